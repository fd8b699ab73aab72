"""CVAT's XML, for images and for video: boxes, polygons, polylines, ellipses, cuboids and masks."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Region, Runs
from flawlens.labels import shapes
from flawlens.labels.formats import reading_rules
from flawlens.labels.label_set import Entry, LabelSet, class_name, frame_size, size_of
from flawlens.labels.shapes import Geometry
from flawlens.options import ReaderOptions

_NO_REGIONS = {"points": "keypoints", "skeleton": "skeletons", "tag": "image tags"}
_BACKGROUND = "background"
_CUBOID_CORNERS = ("tl1", "bl1", "tr1", "br1", "tl2", "bl2", "tr2", "br2")
_MOST_FRAMES = 1_000_000  # nine hours of video


class _Drawn(NamedTuple):
    """A shape, and the element that has its class and group: the shape itself, or its track."""

    shape: Element
    owner: Element


def read(root: Element, where: str, options: ReaderOptions) -> LabelSet:
    labels = LabelSet(where, "CVAT", [], lists_good=True)
    images = root.findall("image")
    several_subsets = len({image.get("subset") for image in images}) > 1
    for image in images:
        name = image.attrib["name"]
        if several_subsets:
            name = f"{image.get('subset')}/{name}"
        size = size_of(image.get("width"), image.get("height"))
        regions = _regions([_Drawn(shape, shape) for shape in image], size, labels, options)
        labels.entries.append(Entry(name, regions, size))
    if root.find("track") is not None:
        _read_tracks(root, labels, options)
    labels.skipped["image tags"] += len(root.findall("tag"))
    return labels


def _read_tracks(root: Element, labels: LabelSet, options: ReaderOptions) -> None:
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise InputError(f"{labels.where}: it has the frames of several videos. Export each task by itself.")
    shown = _frames_shown(root)
    frames: dict[int, list[_Drawn]] = defaultdict(list)
    labels.lists_good = shown.start > 0 or shown.step > 1  # the frames that nobody saw are not known to be good
    if labels.lists_good:
        frames.update((frame, []) for frame in shown)
    for track in tracks:
        if _has_only_key_frames(track, shown.step) and not options.as_is:
            raise InputError(
                f"{labels.where}: track {track.get('id')} has only its key frames. Export the task as CVAT for images, "
                "which fills the frames between, or take those as good with --as-is."
            )
        for shape in track:
            frames[int(shape.attrib["frame"])].append(_Drawn(shape, track))
    size = size_of(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
    for frame in sorted(frames):
        labels.entries.append(Entry(f"frame_{frame:06}", _regions(frames[frame], size, labels, options), size))


def _frames_shown(root: Element) -> range:
    """The frames of the video that the task or the job put before its labellers."""
    start = int(root.findtext("meta//start_frame") or 0)
    stop = int(root.findtext("meta//stop_frame") or start)
    step = int((root.findtext("meta//frame_filter") or "").partition("=")[2] or 1)
    if stop - start > _MOST_FRAMES * step:
        raise ValueError(f"its task is past the limit of {_MOST_FRAMES:,} frames")
    return range(start, stop + 1, step)


def _has_only_key_frames(track: Element, step: int) -> bool:
    """Whether the defect stays in view over frames for which the file has no shape."""
    if any(shape.get("keyframe") != "1" for shape in track):
        return False
    return any(
        shape.get("outside") != "1" and int(following.attrib["frame"]) - int(shape.attrib["frame"]) > step
        for shape, following in pairwise(track)
    )


def _regions(
    drawn: list[_Drawn], size: tuple[int, int] | None, labels: LabelSet, options: ReaderOptions
) -> list[Region]:
    if any(owner.get("label") == _BACKGROUND for _, owner in drawn):  # only then do layers matter
        drawn = sorted(drawn, key=lambda item: int(item.shape.get("z_order") or 0))
    members = []
    for shape, owner in drawn:
        if shape.get("outside") == "1":
            continue
        if shape.tag in _NO_REGIONS:
            labels.skipped[_NO_REGIONS[shape.tag]] += 1
        elif geometry := _geometry(shape, labels, options):
            group = int(owner.get("group_id") or 0) or None
            members.append((group, Region(class_name(owner.get("label")), *geometry, _confidence(shape, labels))))
    return reading_rules.compose(members, _BACKGROUND, size, labels)


def _confidence(shape: Element, labels: LabelSet) -> float | None:
    attributes = (tag.text for tag in shape if tag.get("name", "").lower() in reading_rules.CONFIDENCE_KEYS)
    return reading_rules.confidence(shape.get("score") or next(attributes, None), labels)


def _numbers(shape: Element, *names: str) -> list[float]:
    return [float(shape.attrib[name]) for name in names]


def _points(shape: Element) -> list[list[float]]:
    return [[float(value) for value in point.split(",")] for point in shape.attrib["points"].split(";") if point]


def _geometry(shape: Element, labels: LabelSet, options: ReaderOptions) -> Geometry | None:
    degrees = float(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            return shapes.box_at_angle(shapes.corners_box(*_numbers(shape, "xtl", "ytl", "xbr", "ybr")), degrees)
        case "polygon":
            return Geometry(shape=shapes.polygon(_points(shape)))
        case "polyline":
            return Geometry(shape=labels.stroke(_points(shape), options))
        case "ellipse":
            x, y, across, down = _numbers(shape, "cx", "cy", "rx", "ry")
            return Geometry(shape=shapes.ellipse(x, y, across, down, degrees))
        case "cuboid":
            corners = [_numbers(shape, f"x{corner}", f"y{corner}") for corner in _CUBOID_CORNERS]
            return Geometry(shape=shapes.hull(corners))
        case "mask":
            return Geometry(shape=_mask(shape))
    reading_rules.pass_over_shape(shape.tag, labels, options)
    return None


def _mask(shape: Element) -> Runs | None:
    """Its runs go along the rows, so they are COCO's runs of the transposed mask."""
    left, top, width, height = map(int, _numbers(shape, "left", "top", "width", "height"))
    counts = [int(run) for run in shape.attrib["rle"].split(",")]
    transposed = masks.decode(Runs(counts, *frame_size(width, height)))
    return shapes.bitmap(transposed.mask.T, left + transposed.y, top + transposed.x)
