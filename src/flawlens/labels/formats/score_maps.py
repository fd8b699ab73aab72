"""Score maps, as anomaly detectors and semantic segmenters give them, read as regions with scores."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Region, Runs, ScoreMap
from flawlens.labels.formats import mask_classes, mask_values, peaks, single_map
from flawlens.labels.formats.bitmaps import Bitmap
from flawlens.labels.formats.mask_legend import Legend
from flawlens.labels.label_set import NO_CLASS, Entry, LabelSet
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads
from flawlens.words import listing, number

_SAMPLED = 16  # maps that are not blank, from which the set's kind and scale are taken
_GRADED_SHARE = 0.2
_MOST_LOW_PEAKS = 100  # in one map, of those under half the highest peak's height


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the numbers in every map of a set are."""

    dtype: str
    channels: int
    #: Where the classes' shares add up to 1, the channel of no defect. A pixel then scores 1 less that share.
    background_channel: int | None = None

    @property
    def full_scale(self) -> int:
        return {"uint8": 255, "uint16": 65535}.get(self.dtype, 1)


@dataclass(frozen=True, kw_only=True)
class Scale:
    layout: Layout
    background: float  #: the score of an ordinary pixel
    top: float  #: about the highest score


def sample_of_scores(bitmaps: Sequence[Bitmap], workers: Workers) -> list[Bitmap]:
    """Some maps from all over the set, if they hold scores; none if they are masks. The first is not blank."""
    shuffled = [bitmaps[place] for place in np.random.default_rng(0).permutation(len(bitmaps)).tolist()]
    marked: list[Bitmap] = []
    blank: list[Bitmap] = []
    graded = []
    with closing(each(_kind, iter(shuffled), threads(workers))) as kinds:
        for bitmap, kind in zip(shuffled, kinds, strict=True):
            if kind != "blank":
                marked.append(bitmap)
                graded.append(kind == "scores")
            elif len(marked) + len(blank) < _SAMPLED:
                blank.append(bitmap)
            if len(marked) == _SAMPLED:
                break
    return marked + blank if graded and np.mean(graded) >= _GRADED_SHARE else []


def _kind(bitmap: Bitmap) -> Literal["blank", "mask", "scores"]:
    values, in_palette, own_palette = bitmap.read()
    if own_palette and all(red == green == blue for _, red, green, blue in own_palette):  # a grey picture, made small
        values, in_palette, _ = bitmap.read(in_colour=True)
    if not (values.max() or values.min()):
        return "blank"
    return "scores" if not in_palette and _holds_scores(values, bitmap) else "mask"


def _holds_scores(values: Array, bitmap: Bitmap) -> bool:
    values = mask_values.without_idle_channels(values)
    if values.ndim == 3:
        is_rgb = values.shape[2] == 3 and values.dtype.kind != "f"
        return not is_rgb and (values.dtype.kind == "f" or not bitmap.is_picture)
    return bitmap.lossy or bool(values.min() < 0) or mask_values.is_graded(values)


def read(
    bitmaps: Mapping[str, Bitmap], sample: Sequence[Bitmap], where: str, legend: Legend, workers: Workers
) -> LabelSet:
    """The maps by the names of their images, on the scale that the `sample` shows."""
    scale = _scale(sample, legend, workers)
    labels = LabelSet(where=where, format="score maps", entries=[], layered=True)
    classes = _channel_classes(scale.layout, legend, labels)
    folders = sorted({mask_classes.folder_of(name) for name in bitmaps})
    if scale.layout.channels == 1 and len(folders) > 1 and mask_classes.filed_by_class(bitmaps):
        labels.folder_classes = tuple(folders)
    done = each(partial(_read_one, scale=scale), list(bitmaps.values()), workers, "Reading score maps")
    for name, (score_map, found) in zip(bitmaps, done, strict=True):
        own_classes = {0: mask_classes.folder_of(name)} if labels.folder_classes else classes
        regions = [Region(own_classes[channel], None, shape, score) for channel, shape, score in found]
        labels.entries.append(Entry(name=name, regions=regions, score_map=score_map))
    labels.notes.append(_description(scale))
    return labels


def _description(scale: Scale) -> str:
    layout = scale.layout
    unit = f" A value of {layout.full_scale:,} scores 1." if layout.full_scale > 1 else ""
    softmax = layout.background_channel is not None
    return (
        "A region is a peak down to half its height over the background, which scores "
        f"{number(scale.background, 3)}. Its confidence is {peaks.scored(softmax=softmax)}.{unit}"
    )


def _channels_first(bitmap: Bitmap) -> Array:
    values = mask_values.without_idle_channels(bitmap.read(in_colour=True).values)
    if values.ndim == 2:
        return values[None]
    if bitmap.is_picture and values.dtype.kind != "f" and values.shape[2] == 3:
        raise InputError(f"{bitmap.where}: it is in colour, among grey score maps. Give every map's own values.")
    return np.moveaxis(values, 2, 0) if values.shape[2] < values.shape[0] else values


def _planes(bitmap: Bitmap, layout: Layout) -> Array:
    """A map's scores as channels, rows and columns."""
    values = _channels_first(bitmap)
    if (values.dtype.name, len(values)) != (layout.dtype, layout.channels) and values.any():
        raise InputError(
            f"{bitmap.where}: it holds {len(values)} x {values.dtype.name}, and other maps {layout.channels} x "
            f"{layout.dtype}. Save all maps alike and on one scale."
        )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{bitmap.where}: it holds NaN or infinity. Give every pixel a score.")
    return np.asarray(np.divide(values, np.float32(layout.full_scale), dtype=np.float32))


def _defect_planes(planes: Array, layout: Layout) -> Array:
    if layout.background_channel is None:
        return planes
    return np.asarray(1 - planes[layout.background_channel][None])


def _scores(bitmap: Bitmap, layout: Layout) -> Array:
    return np.asarray(reduce(np.maximum, _defect_planes(_planes(bitmap, layout), layout)))


def _scale(sample: Sequence[Bitmap], legend: Legend, workers: Workers) -> Scale:
    layout = _layout(sample[0], legend)

    def median_and_peak(bitmap: Bitmap) -> tuple[float, float]:
        scores = _defect_planes(_planes(bitmap, layout), layout)
        return _median(scores), float(scores.max())

    medians, peaks_seen = zip(*each(median_and_peak, sample, threads(workers)), strict=True)
    # The lower quartile, since a defect may fill most of some maps.
    background = float(np.quantile(medians, 0.25, method="lower"))
    return Scale(layout=layout, background=background, top=float(np.quantile(peaks_seen, 0.9, method="lower")))


def _layout(bitmap: Bitmap, legend: Legend) -> Layout:
    values = _channels_first(bitmap)
    layout = Layout(dtype=values.dtype.name, channels=len(values))
    if layout.channels == 1:
        return layout
    planes = _planes(bitmap, layout)
    if planes.min() < 0 or planes.max() > 1:
        raise InputError(
            f"{bitmap.where}: its {layout.channels} channels hold values outside 0 to 1, which may be logits of a "
            "softmax or of sigmoids. Save the probabilities."
        )
    if not single_map.add_up_to_one(planes):
        return layout
    declared = legend.background_id if len(legend.names) == layout.channels else None
    usual = int(np.argmax([_median(plane) for plane in planes]))
    return Layout(
        dtype=layout.dtype, channels=layout.channels, background_channel=usual if declared is None else declared
    )


def _median(scores: Array) -> float:
    some = scores[..., ::3, ::3].flatten()
    middle = (len(some) - 1) // 2
    some.partition(middle)
    return float(some[middle])


def _channel_classes(layout: Layout, legend: Legend, labels: LabelSet) -> dict[int, str]:
    """The class of each channel that marks defects."""
    channels = [channel for channel in range(layout.channels) if channel != layout.background_channel]
    names = list(legend.names.values())
    if len(channels) == 1 and len(names) != layout.channels:
        return {channels[0]: NO_CLASS}
    if len(names) == layout.channels:
        labels.classes = {channel: names[channel] for channel in channels}
    elif len(names) == len(channels):
        labels.classes = dict(zip(channels, names, strict=True))
    elif names:
        raise InputError(
            f"{labels.where}: its maps have {layout.channels} channels, but {legend.where} names {listing(names)}. "
            "Name the channels in order with --classes."
        )
    labels.numbered = not labels.classes
    return labels.classes or {channel: str(channel) for channel in channels}


def _read_one(bitmap: Bitmap, scale: Scale) -> tuple[ScoreMap, list[tuple[int, Runs, float]]]:
    """The map, and each of its regions as its channel, shape and score."""
    layout = scale.layout
    planes = _planes(bitmap, layout)
    defect_planes = _defect_planes(planes, layout)
    height = scale.top - scale.background
    floor = scale.background + peaks.FLOOR * height
    half = scale.background + height / 2
    found = []
    for channel, scores in enumerate(defect_planes):
        for peak, patch in peaks.regions(scores, scale.background, floor, _MOST_LOW_PEAKS, always_over=half):
            own, score = channel, peak
            if layout.background_channel is not None:
                own, score = peaks.of_softmax(planes, patch, layout.background_channel)
            found.append((own, masks.encode(patch), _as_written(score, layout)))
    highest = defect_planes.max()
    at_top = np.count_nonzero(defect_planes == highest)
    score_map = ScoreMap(
        read=partial(_scores, bitmap, layout),
        background=scale.background,
        full_scale=layout.full_scale,
        size=(planes.shape[2], planes.shape[1]),
        median=_median(defect_planes),
        highest=_as_written(float(highest), layout),
        pointed=bool(10 * at_top < np.count_nonzero(defect_planes > (highest + scale.background) / 2)),
    )
    return score_map, found


def _as_written(score: float, layout: Layout) -> float:
    """Without the error of 32 bits, so that a map's 0.7 reaches a threshold of 0.7."""
    if layout.full_scale > 1:
        return round(score * layout.full_scale) / layout.full_scale
    return float(str(np.float32(score)))
