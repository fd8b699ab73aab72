"""Making samples of what comes without outlines: score maps, and a class or a score for each whole image."""

from collections.abc import Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Region, Runs, Sample
from flawlens.labels.label_set import LabelSet
from flawlens.labels.mismatch.doubt import Doubts
from flawlens.words import count, listing

_STAND_IN = (0.0, 0.0, 1.0, 1.0)


def give_places(labels: LabelSet) -> None:
    """Before they are joined, whole images' regions get a box that fits an image of any size."""
    for entry in labels.entries if labels.whole_images else ():
        entry.regions = [replace(region, box=_STAND_IN) for region in entry.regions]


def complete(samples: Sequence[Sample], truth: LabelSet, predictions: LabelSet, doubts: Doubts) -> list[Sample]:
    """The joined samples with maps at their images' size, and judged as whole images if either side speaks of those."""
    if any(sample.maps for sample in samples):
        _require_all([sample.name for sample in samples if not sample.maps], "map", predictions, doubts)
        if stretched := sum(is_stretched(sample) for sample in samples):
            predictions.notes.append(f"{count(stretched, 'map')} of another size: stretched over the whole image.")
        samples = [_at_image_size(sample, predictions.where) for sample in samples]
    if predictions.whole_images:
        _require_all([sample.name for sample in samples if not sample.predictions], "score", predictions, doubts)
    if truth.whole_images or predictions.whole_images:
        doubts.account.add(
            "Each image is judged as a whole. A bad one counts as one defect, its largest, and is found if the image "
            "reaches the confidence."
        )
        samples = [_as_whole_image(sample, truth.whole_images) for sample in samples]
    return list(samples)


def _require_all(absent: list[str], what: str, predictions: LabelSet, doubts: Doubts) -> None:
    if absent:
        doubts.stop(
            f"{predictions.where}: it has no {what} for {count(len(absent), 'image')} ({listing(absent, 3)}), which "
            "would pass as if the model had seen them. Run it on those too, or give a narrower IMAGES."
        )


def is_stretched(sample: Sample) -> bool:
    return bool(sample.maps) and sample.frame != "open" and sample.maps[0].size != (sample.width, sample.height)


def _at_image_size(sample: Sample, where: str) -> Sample:
    if len({score_map.size for score_map in sample.maps}) > 1:
        raise InputError(f"{where}: the maps of {sample.name} differ in size. Save them all alike.")
    if not is_stretched(sample):
        return sample
    map_width, map_height = sample.maps[0].size
    across = sample.width / map_width
    down = sample.height / map_height
    return replace(sample, predictions=[_stretched(region, across, down) for region in sample.predictions])


def _stretched(region: Region, across: float, down: float) -> Region:
    assert isinstance(region.shape, Runs)
    patch = masks.decode(region.shape)
    left, top, right, bottom = patch.edges
    x = int(left * across)
    y = int(top * down)
    size = max(1, round(right * across) - x), max(1, round(bottom * down) - y)
    cover = cv2.resize(patch.mask.astype(np.float32), size, interpolation=cv2.INTER_LINEAR)
    return replace(region, shape=masks.encode(masks.crop(cover >= min(0.5, cover.max()), x, y)))


def _as_whole_image(sample: Sample, no_true_outlines: bool) -> Sample:
    """A bad image is one defect, its largest, and the image's highest score is a prediction of exactly that.

    So a miss is an escape, and a false alarm is a false reject. Their causes can be sought as any others.
    """
    whole = (0.0, 0.0, float(sample.width), float(sample.height))
    defects = [region for region in sample.truth if not region.crowd]
    if no_true_outlines:
        truth = [replace(region, box=whole) for region in defects[:1]]
    elif defects:
        truth = [max(defects, key=lambda region: masks.footprint(region, *_size(sample)).area)]
    else:
        truth = sample.truth[:1]
    if not sample.predictions:
        return replace(sample, truth=truth)
    surest = max(sample.predictions, key=lambda region: region.confidence or 0)
    box, shape = (truth[0].box, truth[0].shape) if truth else (whole, None)
    return replace(sample, truth=truth, predictions=[replace(surest, box=box, shape=shape)])


def _size(sample: Sample) -> tuple[int, int]:
    return sample.width, sample.height
