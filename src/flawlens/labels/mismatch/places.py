"""Predictions that miss the defects, but would not with other coordinates or on other images."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from flawlens.imaging.masks import box_of, rasterise
from flawlens.imaging.samples import Region, Sample
from flawlens.labels.mismatch.doubt import Doubts
from flawlens.runtime.arrays import Array

_MOST_IMAGES = 200
_MOST_BOXES = 50  # of each image, the most confident
_LOOSE, _FITTING, _TIGHT = 0.1, 0.5, 0.9  # IoU
_USUAL_CROP = 224 / 256
_EXPORT = "Export them as x, y, width, height from the top left, at the images' scale."


class _Image(NamedTuple):
    """Boxes as rows of x, y, width and height."""

    true: Array
    predicted: Array
    frame: Array  #: width, height, width, height


#: From the boxes as they were read, and their image's frame, to what they may have meant.
Correction: TypeAlias = Callable[[Array, Array], Array]


def check(samples: Sequence[Sample], where: str, doubts: Doubts) -> None:
    bad = [sample for sample in samples if sample.truth]
    images = _sampled([sample for sample in bad if sample.predictions])
    if cause := _wrong_coordinates(images):
        doubts.stop(f"{where}: {cause} {_EXPORT}")
    elif outside := _many_outside(samples):
        doubts.stop(f"{where}: {outside:,} of its boxes lie wholly outside their images. {_EXPORT}")
    elif _unrelated(_sampled(bad), _sampled([sample for sample in samples if sample.predictions])):
        doubts.stop(
            f"{where}: its predictions lie on their images' defects no more often than on those of other images. "
            "Are they of another split, or are the images numbered differently?"
        )


def check_stretched_maps(samples: Sequence[Sample], where: str, doubts: Doubts) -> None:
    """A map of another size than its image was stretched over it, which is wrong if the model saw a crop or padding."""
    images = _sampled([sample for sample in samples if sample.truth and sample.predictions])
    as_read = np.array([_distance(image.true, image.predicted) for image in images])
    for cause, correction in _resizings():
        corrected = np.array([_distance(image.true, correction(image.predicted, image.frame)) for image in images])
        nearer = np.count_nonzero(corrected < 0.5 * as_read)
        farther = np.count_nonzero(as_read < 0.5 * corrected)
        if nearer - farther > 2.5 * np.sqrt(nearer + farther):
            doubts.stop(
                f"{where}: its maps seem to show {cause}. Save them at the images' size, each pixel in its place."
            )
            return


def _many_outside(samples: Sequence[Sample]) -> int:
    """How many predicted boxes miss their image, if that is more than a model does at the edges of its padding."""
    outside = [
        x >= sample.width or y >= sample.height or x + width <= 0 or y + height <= 0
        for sample in samples
        for x, y, width, height in (region.box for region in sample.predictions if region.box)
    ]
    return sum(outside) if 5 * sum(outside) > len(outside) else 0


def _sampled(samples: Sequence[Sample]) -> list[_Image]:
    return [
        _Image(
            true=_boxes(sample.truth, sample),
            predicted=_boxes(sample.predictions, sample),
            frame=np.array([sample.width, sample.height] * 2),
        )
        for sample in samples[:: len(samples) // _MOST_IMAGES + 1]
    ]


def _boxes(regions: list[Region], sample: Sample) -> Array:
    surest = sorted(regions, key=lambda region: -(region.confidence or 0))[:_MOST_BOXES]
    boxes = [region.box or box_of(region, rasterise(region, sample.width, sample.height)) for region in surest]
    return np.array(boxes, dtype=float).reshape(-1, 4)


def _hits(true: Array, predicted: Array, iou: float) -> int:
    """How many pairs of a true and a predicted box overlap this much, at most."""
    ours = true[:, None]
    theirs = predicted[None]
    far_corner = np.minimum(ours[..., :2] + ours[..., 2:], theirs[..., :2] + theirs[..., 2:])
    shared = (far_corner - np.maximum(ours[..., :2], theirs[..., :2])).clip(0).prod(axis=-1)
    union = ours[..., 2:].prod(axis=-1) + theirs[..., 2:].prod(axis=-1) - shared
    close = (shared > 0) & (shared >= iou * union)
    return int(min(close.any(axis=0).sum(), close.any(axis=1).sum()))


def _centres(boxes: Array) -> Array:
    return np.asarray(boxes[:, :2] + boxes[:, 2:] / 2)


def _distance(true: Array, predicted: Array) -> float:
    """From the centre of the surest prediction to that of the nearest defect. Under a pixel is as good as none."""
    return max(1.0, float(np.linalg.norm(_centres(true) - _centres(predicted[:1]), axis=1).min()))


def _wrong_coordinates(images: Sequence[_Image]) -> str | None:
    possible = sum(min(len(image.true), len(image.predicted)) for image in images)
    if not possible:
        return None

    def hits(correction: Correction, iou: float) -> int:
        return sum(_hits(image.true, correction(image.predicted, image.frame), iou) for image in images)

    now = hits(lambda boxes, _: boxes, _FITTING)
    tight_now = hits(lambda boxes, _: boxes, _TIGHT)
    conventions = dict(_conventions())
    for cause, correction in (conventions | dict(_scalings(images))).items():
        then = hits(correction, _FITTING)
        many_more = then >= max(3, 0.4 * possible, 2 * now)
        # A box does not fit tightly by chance, so even one tells, unless the correction was fitted to it.
        could_tell = then > now and (cause in conventions or possible >= 3)
        if many_more or (could_tell and hits(correction, _TIGHT) > max(possible / 2, tight_now)):
            return (
                f"its coordinates seem to be {cause}. As written {now} of {possible} predictions lie on a defect, "
                f"and {then} would once corrected."
            )
    return None


def _conventions() -> Iterator[tuple[str, Correction]]:
    def from_corners(boxes: Array) -> Array:
        return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])

    def to_corners(boxes: Array) -> Array:
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

    def from_centres(boxes: Array) -> Array:
        return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])

    def mirrored(boxes: Array, frame: Array, axes: list[int]) -> Array:
        moved = boxes.copy()
        moved[:, axes] = (frame[:2] - boxes[:, :2] - boxes[:, 2:])[:, axes]
        return moved

    swapped = [1, 0, 3, 2]
    yield "shares (0-1) of the image's size", lambda boxes, frame: boxes * frame
    yield "percentages of the image's size", lambda boxes, frame: boxes * frame / 100
    yield "two corners", lambda boxes, _: from_corners(boxes)
    yield "two corners, as shares (0-1)", lambda boxes, frame: from_corners(boxes) * frame
    yield "two corners, y before x", lambda boxes, _: from_corners(boxes)[:, swapped]
    yield "both x, then both y", lambda boxes, _: from_corners(boxes[:, [0, 2, 1, 3]])
    yield "a corner and a size, where two corners are expected", lambda boxes, _: to_corners(boxes)
    yield "a centre and a size", lambda boxes, _: from_centres(boxes)
    yield "a centre and a size, as shares (0-1)", lambda boxes, frame: from_centres(boxes) * frame
    yield "a corner, where a centre is expected", lambda boxes, _: np.hstack([_centres(boxes), boxes[:, 2:]])
    yield "swapped, y before x", lambda boxes, _: boxes[:, swapped]
    yield "swapped, y before x, as shares", lambda boxes, frame: (boxes / frame)[:, swapped] * frame
    yield "swapped, the height before the width", lambda boxes, _: boxes[:, [0, 1, 3, 2]]
    yield "swapped, the size before the place", lambda boxes, _: boxes[:, [2, 3, 0, 1]]
    yield "counted from the bottom", lambda boxes, frame: mirrored(boxes, frame, [1])
    yield "counted from the right", lambda boxes, frame: mirrored(boxes, frame, [0])
    yield "counted from the bottom right", lambda boxes, frame: mirrored(boxes, frame, [0, 1])


def _scalings(images: Sequence[_Image]) -> Iterator[tuple[str, Correction]]:
    """Corrections that are fitted to where the boxes lie on average."""
    predicted = np.array([_centres(image.predicted).mean(axis=0) for image in images])
    true = np.array([_centres(image.true).mean(axis=0) for image in images])
    ratios = np.tile(predicted.clip(1e-6) / true.clip(1e-6), 2)
    factor = np.median(ratios, axis=0)
    yield f"at another scale ({factor[0]:.3g} times across, {factor[1]:.3g} down)", lambda boxes, _: boxes / factor
    resized = np.median(ratios * [image.frame for image in images], axis=0)
    yield (
        f"at another scale (for images resized to about {resized[0]:.0f} x {resized[1]:.0f})",
        lambda boxes, frame: boxes / resized * frame,
    )
    yield (
        f"at another scale (for images whose long side is about {resized.max():.0f})",
        lambda boxes, frame: boxes / resized.max() * frame.max(),
    )
    shift = np.append(np.median(predicted - true, axis=0), [0, 0])
    yield f"from another origin ({shift[0]:+.0f} px across, {shift[1]:+.0f} down)", lambda boxes, _: boxes - shift


def _resizings() -> Iterator[tuple[str, Correction]]:
    def showing(share: Callable[[Array], Array], centred: bool = True) -> Correction:
        """For maps that show this share of each side of the frame."""

        def correction(boxes: Array, frame: Array) -> Array:
            shown = share(frame)
            margin = (1 - shown) * frame / 2 * [1, 1, 0, 0] if centred else 0
            return np.asarray(boxes * shown + margin)

        return correction

    yield "a crop from the middle of each image", showing(lambda _: np.full(4, _USUAL_CROP))
    yield "a square from the middle of each image", showing(lambda frame: frame.min() / frame)
    yield "a smaller square from the middle of each image", showing(lambda frame: _USUAL_CROP * frame.min() / frame)
    yield "each image padded to a square", showing(lambda frame: frame.max() / frame)
    yield "each image padded below or on the right", showing(lambda frame: frame.max() / frame, centred=False)


def _unrelated(bad: Sequence[_Image], marked: Sequence[_Image]) -> bool:
    """Whether few defects are hit, and no more than by the predictions of other images.

    Even a poor model beats that. One that marks the same place in every image does not, but is plainly no mix-up.
    """
    defects = sum(len(image.true) for image in bad)
    surest = np.array([image.predicted[0] for image in marked]).reshape(-1, 4)
    if len(marked) < 3 or len(bad) < 3 or 2 * len(np.unique(surest.round(), axis=0)) <= len(surest):
        return False
    if sum(_hits(image.true, image.predicted, _FITTING) for image in bad) >= defects / 3:
        return False
    for iou in (_LOOSE, _FITTING, _TIGHT):
        own = sum(_hits(image.true, image.predicted, iou) for image in bad)
        shifts = range(1, min(len(bad), 6))
        by_chance = np.mean([_hits_on_others(bad, shift, iou) for shift in shifts])
        if own > by_chance + 3 * np.sqrt(by_chance) + (2 if iou == _LOOSE else 1):
            return False
    return True


def _hits_on_others(images: Sequence[_Image], shift: int, iou: float) -> int:
    """The hits if each image had the predictions of one further down the list."""
    donors = [*images[shift:], *images[:shift]]
    return sum(
        _hits(image.true, donor.predicted / donor.frame * image.frame, iou)
        for image, donor in zip(images, donors, strict=True)
    )
