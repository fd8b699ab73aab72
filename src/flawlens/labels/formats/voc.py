"""Pascal VOC: one XML file for each image. Corners are taken as written, and `difficult` objects count."""

import math
from xml.etree.ElementTree import Element

from flawlens.imaging.samples import Region
from flawlens.labels import shapes
from flawlens.labels.label_set import LabelSet, class_name, own_entry, size_of
from flawlens.options import ReaderOptions


def read(root: Element, where: str, options: ReaderOptions) -> LabelSet:
    regions = [_region(item) for item in root.findall("object")]
    size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    return LabelSet(where, "Pascal VOC", [own_entry(where, root.findtext("filename"), regions, size)])


def _numbers(parent: Element, *tags: str) -> list[float]:
    texts = {tag: (parent.findtext(tag) or "").strip() for tag in tags}
    if missing := [tag for tag, text in texts.items() if not text]:
        raise ValueError(f"a <{parent.tag}> has no <{missing[0]}>")
    return [float(text.replace(",", ".")) for text in texts.values()]


def _region(item: Element) -> Region:
    box = shape = None
    if (corners := item.find("bndbox")) is not None and len(corners):
        box = shapes.corners_box(*_numbers(corners, "xmin", "ymin", "xmax", "ymax"))
    if (turned := item.find("robndbox")) is not None:
        x, y, width, height, angle = _numbers(turned, "cx", "cy", "w", "h", "angle")
        box, shape = None, shapes.turned_box(x, y, width, height, math.degrees(angle))
    elif (outline := item.find("polygon")) is not None:
        points = [_numbers(point, "x", "y") for point in outline.findall("pt")]
        numbered = (_numbers(outline, f"x{at}", f"y{at}") for at in range(1, len(outline) // 2 + 1))
        shape = shapes.polygon(points or numbered)
    score = next((_numbers(item, tag)[0] for tag in ("confidence", "score") if item.findtext(tag)), None)
    return Region(class_name(item.findtext("name")), box, shape, score)
