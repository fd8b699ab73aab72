"""What the numbers of YOLO's rows mean. One program wrote them all, so the rows of a set are judged together.

Ultralytics writes a class id, then a box, a polygon or a box with keypoints, then perhaps a score, then perhaps a
track's id. Some scripts put the score before the box.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from flawlens.imaging.samples import Polygons, Region
from flawlens.labels.formats.text_rows import TextRow, number
from flawlens.labels.label_set import LabelSet
from flawlens.runtime.arrays import Array

#: The numbers that follow a row's class id.
Values: TypeAlias = list[float]

_BOX = 4
_MOST_TRAILING = 2  # a score and a track's id
_SLACK = 0.5  # how far past the image's edge a share may reach before it must be a pixel count
_ROUNDING = 0.01  # how far past the edge a box may reach that was clipped to it, as Ultralytics allows
_KEYPOINT_REACH = 0.6  # of a box's side, from its centre: keypoints may lie a little outside
_VISIBILITIES = {0, 1, 2}
_FEWEST_TO_TELL = 3  # rows, to be sure that the score comes first
_TELLING_SHARE = 0.25  # of the rows, likewise
_UNCLIPPED_SHARE = 0.1  # of the rows, whose boxes may leave the image since Darknet does not clip them
_DOTA_CELLS = 10


def regions(
    rows: Sequence[TextRow], labels: LabelSet, *, class_count: int | None, keypoint_values: int, as_is: bool
) -> list[Region]:
    """A region for each row. What is left out of them, or assumed, is recorded in `labels`."""
    values = [_numbers(row) for row in rows]
    kinds = [_class_of(row, own.pop(0), labels, class_count) for row, own in zip(rows, values, strict=True)]
    if keypoint_values:
        _require_pose_widths(rows, values, keypoint_values)
    posed = _drop_keypoints(values, keypoint_values or _flagged_keypoints(values))
    if tracked := _drop_track_ids(rows, values):
        labels.notes.append(f"The whole number that ends {tracked:,} of its rows was taken for a track's id.")
    labels.skipped["sets of keypoints"] += posed or _drop_keypoints(values, _enclosed_keypoints(values))
    if _score_comes_first(rows, values, as_is):
        labels.notes.append("Its scores come before the boxes, since only so do the boxes lie inside the images.")
        values = [[*box, score] for score, *box in values]
    return [_region(row, kind, own) for row, kind, own in zip(rows, kinds, values, strict=True)]


def _numbers(row: TextRow) -> list[float]:
    try:
        numbers = list(map(float, " ".join(row.cells).replace(",", ".").split()))
    except ValueError:
        if len(row.cells) == _DOTA_CELLS and number(row.cells[-2]) is None:
            raise row.error("this is DOTA's layout, which is not supported. Export as YOLO OBB or COCO") from None
        raise row.error(f"expected a class id and coordinates with spaces between, found '{row.shown}'") from None
    if len(numbers) <= _BOX or not numbers[0].is_integer() or numbers[0] < 0:
        raise row.error(f"expected a class id and at least 4 coordinates, found '{row.shown}'")
    return numbers


def _class_of(row: TextRow, value: float, labels: LabelSet, class_count: int | None) -> str:
    key = int(value)
    if labels.classes and key not in labels.classes:
        raise row.error(f"class {key} is not among the {len(labels.classes)} named. Name them with --classes")
    if not labels.classes and class_count is not None and key >= class_count:
        raise row.error(f"class {key} is past the {class_count} that `nc` declares, which count from 0")
    return labels.classes.get(key, str(key))


def _region(row: TextRow, label: str, values: Values) -> Region:
    score = values.pop() if len(values) % 2 else None
    if min(values) < -_SLACK or max(values) > 1 + _SLACK:
        raise row.error("its coordinates look like pixels. YOLO needs shares (0-1) of the image's width and height")
    if score is not None and not 0 <= score <= 1:
        raise row.error(f"its last number, {score:g}, is neither a coordinate nor a confidence from 0 to 1")
    if len(values) > _BOX:
        return Region(label, None, Polygons([values]), score)
    x, y, width, height = values
    return Region(label, (x - width / 2, y - height / 2, width, height), None, score)


def _require_pose_widths(rows: Sequence[TextRow], values: Sequence[Values], keypoint_values: int) -> None:
    for row, own in zip(rows, values, strict=True):
        beyond_box = len(own) - _BOX
        if beyond_box > _MOST_TRAILING and not 0 <= beyond_box - keypoint_values <= _MOST_TRAILING:
            raise row.error(f"`kpt_shape` declares {keypoint_values} numbers after the box, and it has {beyond_box}")


def _drop_keypoints(values: Sequence[Values], keypoint_values: int) -> int:
    """Return how many rows had them."""
    posed = [own for own in values if keypoint_values and len(own) >= _BOX + keypoint_values]
    for own in posed:
        del own[_BOX : _BOX + keypoint_values]
    return len(posed)


def _beyond_boxes(values: Sequence[Values]) -> int:
    """How many numbers follow the first four, if that is the same in every row, as it is for poses."""
    widths = set(map(len, values))
    return widths.pop() - _BOX if len(widths) == 1 else 0


def _flagged_keypoints(values: Sequence[Values]) -> int:
    """How many numbers are keypoints, if every third is a flag of visibility."""
    width = _beyond_boxes(values) // 3 * 3
    flags = {flag for own in values for flag in own[_BOX + 2 : _BOX + width : 3]} if width else set()
    return width if 2 in flags and flags <= _VISIBILITIES else 0


def _enclosed_keypoints(values: Sequence[Values]) -> int:
    """How many numbers are keypoints, if most rows make more sense as a box around points than as a polygon.

    A polygon's second point lies near its first. A box's width and height, read as a point, mostly lie outside it.
    """
    beyond = _beyond_boxes(values)
    if beyond < 2:
        return 0
    table = np.array(values)
    centres, sizes = table[:, :2], table[:, 2:_BOX]
    best_width, best_share = 0, 0.5
    with np.errstate(invalid="ignore", over="ignore"):
        no_polygon = (abs(sizes - centres) > sizes / 2).any(axis=1) & ~_parallelograms(table)
        for dimensions in (2, 3):
            width = beyond // dimensions * dimensions
            if not width or beyond - width > 1:
                continue
            points = table[:, _BOX : _BOX + width].reshape(len(table), -1, dimensions)[..., :2]
            inside = (abs(points - centres[:, None]) <= _KEYPOINT_REACH * sizes[:, None]).all(axis=2)
            unseen = (points == 0).all(axis=2)
            share = (no_polygon & (inside | unseen).all(axis=1) & inside.any(axis=1)).mean()
            if share > best_share:
                best_width, best_share = width, share
    return best_width


def _parallelograms(table: Array) -> Array:
    """Which rows are rotated boxes, whose diagonals halve each other."""
    if table.shape[1] // 2 != 4:
        return np.zeros(len(table), dtype=bool)
    first, second, third, fourth = table[:, :8].reshape(-1, 4, 2).transpose(1, 0, 2)
    return np.asarray((abs(first + third - second - fourth) < _ROUNDING / 10).all(axis=1))


def _drop_track_ids(rows: Sequence[TextRow], values: Sequence[Values]) -> int:
    """Return how many rows had one. No share and no score is a whole number above 1."""
    tracked = [own for row, own in zip(rows, values, strict=True) if len(own) > _BOX and row.cells[-1].isdecimal()]
    # Where the only track is number 1, its rows end in a whole number and hold no other.
    lone_track = len(tracked) == len(values) and all(
        len(own) > _BOX + 1 and own[-1] == 1 and not any(value.is_integer() for value in own[:-1]) for own in tracked
    )
    if not lone_track and all(own[-1] <= 1 for own in tracked):
        return 0
    for own in tracked:
        own.pop()
    return len(tracked)


def _score_comes_first(rows: Sequence[TextRow], values: Sequence[Values], as_is: bool) -> bool:
    """Boxes lie inside their images. Read from the wrong place, with a score for a coordinate, many do not."""
    if _beyond_boxes(values) != 1:
        return False
    table = np.array(values)
    outside_if_last = _outside(table[:, :_BOX])
    if_last, if_first = int(outside_if_last.sum()), int(_outside(table[:, 1:]).sum())
    if if_last >= max(_FEWEST_TO_TELL, _TELLING_SHARE * len(rows)) and not if_first:
        return True
    if as_is or if_last <= max(_UNCLIPPED_SHARE * len(rows), 2 * if_first):
        return False
    raise rows[int(outside_if_last.argmax())].error(
        f"its box leaves the image, as those of {if_last:,} of {len(rows):,} rows do. With the score before the box, "
        f"{if_first:,} would. If it is there, move it to the end of each row; if not, add --as-is"
    )


def _outside(boxes: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        reach = abs(boxes[:, :2] - 0.5) + boxes[:, 2:] / 2
    return np.asarray(~(reach <= 0.5 + _ROUNDING).all(axis=1))
