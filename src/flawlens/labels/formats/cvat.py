"""CVAT's XML, for images and for video: boxes, polygons, polylines, ellipses and masks."""

from collections import defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from flawlens.imaging import masks
from flawlens.imaging.samples import Box, Region, Runs, Shape
from flawlens.labels import shapes
from flawlens.labels.label_set import Entry, LabelSet, class_name, frame_size, size_of
from flawlens.options import ReaderOptions

_SKIPPED = {"points": "keypoints", "skeleton": "skeletons", "tag": "image tags", "cuboid": "cuboids"}


def read(root: Element, where: str, options: ReaderOptions) -> LabelSet:
    labels = LabelSet(where, "CVAT", [], lists_good=root.find("track") is None)

    def add(name: str, size: tuple[int, int] | None, drawn: Iterable[tuple[Element, Element]]) -> None:
        members = []
        for owner, item in drawn:
            if geometry := _geometry(item, labels, options):
                scores = (tag.text for tag in item if tag.get("name", "").lower() in ("score", "confidence"))
                score = item.get("score") or next(scores, None)
                region = Region(class_name(owner.get("label")), *geometry, float(score) if score else None)
                members.append((int(owner.get("group_id") or 0) or None, region))
        labels.entries.append(Entry(name, shapes.merge_groups(members, size), size))

    images = root.findall("image")
    several = len({image.get("subset") for image in images}) > 1
    for image in images:
        name = f"{image.get('subset')}/" * several + image.attrib["name"]
        add(name, size_of(image.get("width"), image.get("height")), ((item, item) for item in image))
    frames: dict[int, list[tuple[Element, Element]]] = defaultdict(list)
    for track in root.findall("track"):
        for item in track:
            frames[int(item.attrib["frame"])] += [(track, item)] * (item.get("outside") != "1")
    size = size_of(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
    for frame in sorted(frames):
        add(f"frame_{frame:06}", size, frames[frame])
    labels.skipped["image tags"] += len(root.findall("tag"))
    return labels


def _geometry(item: Element, labels: LabelSet, options: ReaderOptions) -> tuple[Box | None, Shape | None] | None:
    def numbers(*names: str) -> list[float]:
        return [float(item.attrib[name]) for name in names]

    degrees = float(item.get("rotation") or 0)
    if item.tag == "box":
        x, y, width, height = box = shapes.corners_box(*numbers("xtl", "ytl", "xbr", "ybr"))
        return (
            (None, shapes.turned_box(x + width / 2, y + height / 2, width, height, degrees)) if degrees else (box, None)
        )
    if item.tag in ("polygon", "polyline"):
        points = [[float(value) for value in point.split(",")] for point in item.attrib["points"].split(";") if point]
        return None, shapes.polygon(points) if item.tag == "polygon" else labels.stroke(points, options)
    if item.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return None, shapes.ellipse(x, y, across, down, degrees)
    if item.tag == "mask":
        left, top, wide, high = map(int, numbers("left", "top", "width", "height"))
        # Its runs go along the rows, so they are COCO's runs of the transposed mask.
        patch = masks.decode(Runs([int(run) for run in item.attrib["rle"].split(",")], *frame_size(wide, high)))
        return None, shapes.bitmap(patch.mask.T, left + patch.y, top + patch.x)
    labels.skipped[_SKIPPED.get(item.tag, f"shapes of the kind {item.tag}")] += 1
    return None
