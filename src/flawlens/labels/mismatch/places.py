"""Predictions that miss the defects, but would not with other coordinates or on other images."""

from collections.abc import Sequence

import numpy as np

from flawlens.imaging.samples import Sample
from flawlens.labels.mismatch import corrections
from flawlens.labels.mismatch.boxes import Boxes, centres
from flawlens.labels.mismatch.doubt import Doubts
from flawlens.runtime.arrays import Array, starts

_LOOSE, _FITTING, _TIGHT = 0.1, 0.5, 0.9  # IoU
_FEWEST = 3  # images or hits, for more than a coincidence
_SHIFTS = 5  # other images on which each image's predictions are tried
_EXPORT = "Export them as x, y, width, height from the top left, at the images' scale."


def check(samples: Sequence[Sample], where: str, doubts: Doubts) -> None:
    if cause := _wrong_coordinates(_where_both_have_boxes(samples)):
        doubts.stop(f"{where}: {cause} {_EXPORT}")
    elif outside := _many_outside(samples):
        doubts.stop(f"{where}: {outside:,} of its boxes lie wholly outside their images. {_EXPORT}")
    elif _unrelated(samples):
        doubts.stop(
            f"{where}: its predictions lie on their images' defects no more often than on those of other images. "
            "Are they of another split, or are the images numbered differently?"
        )


def check_stretched_maps(samples: Sequence[Sample], where: str, doubts: Doubts) -> None:
    """A map of another size was stretched over its image, which is wrong if the model saw a crop or padding."""
    boxes = _where_both_have_boxes(samples)
    as_read = _distances(boxes, boxes.predicted)
    for cause, corrected in corrections.resizings(boxes):
        distances = _distances(boxes, corrected)
        nearer = np.count_nonzero(2 * distances < as_read)
        farther = np.count_nonzero(2 * as_read < distances)
        if nearer - farther > 2.5 * np.sqrt(nearer + farther):
            doubts.stop(f"{where}: its maps seem to show {cause}. Save them with each pixel in its image's place.")
            return


def _where_both_have_boxes(samples: Sequence[Sample]) -> Boxes:
    return Boxes.of([sample for sample in samples if sample.truth and sample.predictions])


def _distances(boxes: Boxes, predicted: Array) -> Array:
    """In each image, from the surest prediction's centre to the nearest defect's. Under a pixel is as good as none."""
    surest = centres(predicted)[starts(boxes.predicted_image)[:-1]]
    nearest = np.full(len(boxes.frames), np.inf)
    np.minimum.at(nearest, boxes.true_image, np.linalg.norm(centres(boxes.true) - surest[boxes.true_image], axis=1))
    return nearest.clip(1)


def _wrong_coordinates(boxes: Boxes) -> str | None:
    possible = boxes.possible_hits
    if not possible:
        return None
    now = boxes.hits(boxes.predicted, _FITTING)
    candidates = list(corrections.conventions(boxes))
    if possible >= _FEWEST:  # a scale can be fitted to any one box
        candidates += corrections.scalings(boxes)
    hits = [boxes.hits(corrected, _FITTING) for _, corrected in candidates]
    then = max(hits)
    cause, corrected = candidates[hits.index(then)]
    many_more = then >= max(_FEWEST, 0.4 * possible, 2 * now)
    # Boxes do not fit tightly by chance, so there even a few tell.
    tight_fit = then > now and boxes.hits(corrected, _TIGHT) > max(possible / 2, boxes.hits(boxes.predicted, _TIGHT))
    if not many_more and not tight_fit:
        return None
    return (
        f"its coordinates seem to be {cause}. As written {now} of {possible} predictions lie on a defect, "
        f"and {then} would once corrected."
    )


def _many_outside(samples: Sequence[Sample]) -> int:
    """How many predicted boxes miss their image, if that is more than the few that a model puts in its padding."""
    outside = [
        x >= sample.width or y >= sample.height or x + width <= 0 or y + height <= 0
        for sample in samples
        for x, y, width, height in (region.box for region in sample.predictions if region.box)
    ]
    return sum(outside) if 5 * sum(outside) > len(outside) else 0


def _unrelated(samples: Sequence[Sample]) -> bool:
    """Whether few defects are hit, and no more than by the predictions of other images. A poor model beats that."""
    boxes = Boxes.of([sample for sample in samples if sample.truth])
    if len(boxes.frames) < _FEWEST or boxes.hits(boxes.predicted, _FITTING) >= len(boxes.true) / 3:
        return False
    if not _marks_many_places(samples):
        return False
    others = [boxes.on_other_images(shift) for shift in range(1, min(len(boxes.frames), _SHIFTS + 1))]
    for iou, least_lead in ((_LOOSE, 2), (_FITTING, 1), (_TIGHT, 1)):
        by_chance = np.mean([moved.hits(moved.predicted, iou) for moved in others])
        if boxes.hits(boxes.predicted, iou) > by_chance + 3 * np.sqrt(by_chance) + least_lead:
            return False
    return True


def _marks_many_places(samples: Sequence[Sample]) -> bool:
    """A model that is silent, or marks the same place in every image, is broken. Its files are not mixed up."""
    boxes = Boxes.of([sample for sample in samples if sample.predictions])
    surest = boxes.predicted[starts(boxes.predicted_image)[:-1]]
    return len(surest) >= _FEWEST and 2 * len(np.unique(surest.round(), axis=0)) > len(surest)
