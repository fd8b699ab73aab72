"""Label Studio's JSON export: rectangles, polygons, ellipses and brush strokes."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from flawlens.imaging.names import Name
from flawlens.imaging.samples import Polygons, Region
from flawlens.labels import shapes
from flawlens.labels.label_set import Entry, LabelSet, class_name, frame_size, size_of
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array

_UPLOAD_PREFIX = re.compile(r"(^|(?<=/))[0-9a-f]{8}-(?=[^/]+$)")
_SKIPPED = {"keypoint": "keypoints", "choices": "image tags", "taxonomy": "image tags", "relation": "relations"}


def read(text: str, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    content = json.loads(text)
    tasks = content if isinstance(content, list) else [content]
    labels, doubled = LabelSet(where, "Label Studio", [], lists_good=True), 0
    source = "predictions" if predicted and any(task.get("predictions") for task in tasks) else "annotations"
    for task in tasks:
        given = task.get(source) or (task.get("completions") if source == "annotations" else None) or []
        if any(not isinstance(version, dict) for version in given):
            raise ValueError(f"it has only the ids of its {source}. Export them in full")
        versions = [version for version in given if not version.get("was_cancelled")]
        if not versions:
            labels.skipped["tasks that nobody has annotated"] += not predicted
            continue
        doubled += len(versions) > 1
        chosen = max(versions[::-1], key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or ""))
        labels.entries.append(_entry(_names(task, where), chosen, labels, source == "predictions"))
    if doubled:
        labels.notes.append(f"Tasks with several {source} ({doubled:,}): the ground truth or else the latest was read.")
    return labels


def _names(task: dict[str, Any], where: str) -> list[str]:
    """What the image may be called on disk. An upload gets a prefix that the user's own copy lacks."""
    data = task.get("data") or {}
    links = [
        value for key, value in sorted(data.items(), key=lambda item: item[0] != "image") if isinstance(value, str)
    ]
    paths = [parse_qs(url.query).get("d", [unquote(url.path)])[0] for url in map(urlsplit, links)]
    paths = [re.sub(r"^/data/upload/\d+/|^/", "", path) for path in paths] + [task.get("file_upload") or ""]
    found = [path for path in paths if Name.of(path).suffix] or [path for path in paths if path] or [Path(where).stem]
    return [name for path in found for name in (_UPLOAD_PREFIX.sub("", path), path)]


def _entry(names: list[str], version: dict[str, Any], labels: LabelSet, scored: bool) -> Entry:
    """The results that share an id are one region: its shape, and apart from it its class."""
    by_region, size = defaultdict(list), None
    for at, result in enumerate(version["result"]):
        by_region[result.get("id", at)].append(result)
        size = size or size_of(result.get("original_width"), result.get("original_height"))
    regions = []
    for results in by_region.values():
        value = {key: item for result in results for key, item in result.get("value", {}).items()}
        named = [item for key, item in value.items() if key.endswith("labels") and item] or [value.get("choices", [])]
        scores = [one["score"] for one in (*results, value, version) if scored and one.get("score") is not None]
        if (geometry := _geometry(value, size)) is None:
            kind = results[0]["type"].removesuffix("labels")
            labels.skipped[_SKIPPED.get(kind, f"results of the kind {kind}")] += 1
        else:
            regions.append(Region(class_name("+".join(named[0])), *geometry, float(scores[0]) if scores else None))
    return Entry(names[0], regions, size, relative=True, aliases=tuple(names[1:]))


def _geometry(value: dict[str, Any], size: tuple[int, int] | None) -> tuple[Any, Any] | None:
    """A box and a shape, in shares of the image. The file has percent."""
    if "points" in value:
        return None, shapes.polygon((x / 100, y / 100) for x, y in value["points"])
    sides = [key for key in ("width", "height", "radiusX", "radiusY") if key in value]
    if "rle" not in value and len(sides) < 2:
        return None
    if "rle" not in value and "width" in value and not value.get("rotation"):
        x, y, across, down = (value[key] / 100 for key in ("x", "y", *sides))
        return shapes.corners_box(x, y, x + across, y + down), None
    if size is None:
        raise ValueError("a brush stroke or a turned shape has no original_width and original_height")
    if "rle" in value:
        alpha = _unpack(value["rle"], *frame_size(*size))
        return None, shapes.bitmap(alpha > alpha.max() // 2)
    x, y, across, down = (value[key] / 100 * size[at % 2] for at, key in enumerate(("x", "y", *sides)))
    if "radiusX" in value:
        outline = shapes.ellipse(x, y, across, down, value.get("rotation") or 0)
    else:  # it turns about its top left corner
        outline = shapes.turned([(0, 0), (across, 0), (across, down), (0, down)], x, y, value["rotation"])
    return None, Polygons([[number / size[at % 2] for at, number in enumerate(outline.parts[0])]])


def _unpack(packed: list[int], width: int, height: int) -> Array:
    """The alpha channel of a brush stroke, which is stored as bit-packed runs of RGBA values.

    The header gives the number of values (32 bits), the bits of a value (5) and four widths of a run's length
    (4 each). A run is a flag for repetition, which width it uses (2 bits), its length, and its value or values.
    """
    bits, at = format(int.from_bytes(bytes(packed), "big"), f"0{8 * len(packed)}b"), 0

    def take(number: int) -> int:
        nonlocal at
        at += number
        if at > len(bits):
            raise ValueError("a brush stroke's data ends early")
        return int(bits[at - number : at], 2)

    total, word, widths = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height:
        raise ValueError(f"a brush stroke does not have the image's size, {width} x {height}")
    alpha, done = np.zeros(width * height, dtype=np.uint8), 0
    while done < total:
        repeats, stop = take(1), done + 1 + take(widths[take(2)])
        if repeats:
            alpha[done // 4 : stop // 4] = take(word)
        else:
            alpha[done // 4 : stop // 4] = [take(word) for _ in range(done, stop)][(3 - done) % 4 :: 4]
        done = stop
    return alpha.reshape(height, width)
