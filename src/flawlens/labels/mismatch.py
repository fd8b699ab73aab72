"""Mistakes in the files that would pass for a bad model: shifted class ids, another scale, another split."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging.masks import box_of, rasterise
from flawlens.imaging.names import Name
from flawlens.imaging.samples import Region, Sample
from flawlens.labels.matching import Scene
from flawlens.notes import Account
from flawlens.runtime.arrays import Array

_ENOUGH = 5
_PROBE = 200

Change = Callable[[Array, Sample], Array]


def check_splits(images: object, truth: object, account: Account) -> None:
    """Numbered files join across splits, so the folders' names are the only sign of the mistake."""
    paths = [Path(path).resolve() for path in (images, truth) if isinstance(path, str | Path)]
    splits = [Name.of("/".join((*path.parts[-2:], ""))).split for path in paths]
    if len(set(splits) - {None}) > 1:
        account.add(f"The images are in a {splits[0]} folder and the truth in a {splits[1]} one: another split?", True)


def check_classes(scene: Scene, ids: dict[int, str], where: str, account: Account, *, settled: bool) -> None:
    """Predictions in the right places whose classes are wrong by rule. `settled` ones only get a warning."""
    close = scene.pairs.iou >= 0.5
    true, predicted = (
        scene.truth_class[scene.pairs.truth[close]],
        scene.prediction_class[scene.pairs.prediction[close]],
    )
    if len(true) < _ENOUGH or (true == predicted).mean() > 0.2:
        return
    number = {name: key for key, name in ids.items()}
    keys = np.array([number.get(name, int(name) if name.isdecimal() else np.nan) for name in scene.classes])
    text = f"{where}: of {len(true):,} predictions that lie on a defect, {(true == predicted).sum():,} have its class"
    for shift in (-1, 1):
        if (agreeing := int((keys[predicted] + shift == keys[true]).sum())) >= 0.7 * len(true):
            text += f", and {agreeing:,} would with their class ids shifted by {shift:+d}."
            if not settled:
                raise InputError(f"{text} Use --class-offset {shift}, or --class-offset 0 to keep them.")
            account.add(text, warning=True)
            return
    account.add(f"{text}. Check that both sides list the classes in the same order.", warning=True)


def check_places(samples: Sequence[Sample], where: str, account: Account) -> None:
    """Predictions that miss the defects, but would not with other coordinates."""
    both = [sample for sample in samples if sample.truth and sample.predictions]
    probe = [
        (_boxes(sample.truth, sample), _boxes(sample.predictions, sample), sample)
        for sample in both[:: len(both) // _PROBE + 1]
    ]
    possible = sum(min(len(true), len(predicted)) for true, predicted, _ in probe)

    def hits(change: Change, iou: float = 0.5) -> int:
        return sum(_hits(true, change(predicted, sample), iou) for true, predicted, sample in probe)

    if not possible or (now := hits(lambda boxes, _: boxes)) >= 0.3 * possible:
        return
    for cause, change in _changes(probe):
        if (then := hits(change)) >= max(3, 0.4 * possible, 3 * now):
            raise InputError(
                f"{where}: its coordinates seem to be {cause}. As written {now} of {possible} predictions lie on a "
                f"defect, and {then} would once corrected. Export them as x, y, width, height at the images' scale."
            )
    if possible >= 2 * _ENOUGH and hits(lambda boxes, _: boxes, 0.3) < 0.15 * possible:
        text = "Hardly any prediction lies on a defect. Check that truth and predictions are of the same split"
        account.add(f"{text} and number the images alike.", warning=True)


def _boxes(regions: list[Region], sample: Sample) -> Array:
    best = sorted(regions, key=lambda region: -(region.confidence or 0))[:50]
    return np.array([r.box or box_of(r, rasterise(r, sample.width, sample.height)) for r in best], dtype=float)


def _hits(true: Array, predicted: Array, iou: float) -> int:
    a, b = true[:, None], predicted[None]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    close = (shared > 0) & (shared >= iou * (a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared))
    return int(min(close.any(axis=0).sum(), close.any(axis=1).sum()))


def _changes(probe: list[tuple[Array, Array, Sample]]) -> Iterator[tuple[str, Change]]:
    def size(sample: Sample) -> Array:
        return np.array([sample.width, sample.height] * 2)

    yield "shares (0-1) of the image's size", lambda boxes, sample: boxes * size(sample)
    yield "two corners", lambda boxes, _: np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    yield "a centre and a size", lambda boxes, _: np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])
    yield "swapped, y before x", lambda boxes, _: boxes[:, [1, 0, 3, 2]]

    def middle(boxes: Array) -> Array:
        return np.tile((boxes[:, :2] + boxes[:, 2:] / 2).mean(axis=0).clip(1e-6), 2)

    ratios = np.array([middle(predicted) / middle(true) for true, predicted, _ in probe])
    factor = np.median(ratios, axis=0)
    yield (
        f"at another scale ({factor[0]:.3g} times across, {factor[1]:.3g} down)",
        lambda boxes, _: boxes / factor,
    )
    frame = np.median(ratios * [size(sample) for *_, sample in probe], axis=0)
    cause = f"at another scale (for images resized to about {frame[0]:.0f} x {frame[1]:.0f})"
    yield cause, lambda boxes, sample: boxes / frame * size(sample)
    cause = f"at another scale (for images whose long side is about {frame.max():.0f})"
    yield cause, lambda boxes, sample: boxes / frame.max() * size(sample).max()
