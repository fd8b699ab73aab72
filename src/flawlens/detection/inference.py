"""A detector's pass over a set of images, with its answers as the labels that a file of them would give."""

import shlex
from dataclasses import dataclass

from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import UNCLASSIFIED, Sample, score
from flawlens.labels.label_set import NO_CLASS, Entry, LabelSet
from flawlens.models.detectors.detector import MOST_REGIONS, Detector
from flawlens.models.model import Inference
from flawlens.notes import Account, Note
from flawlens.runtime.arrays import Array

_SURE = 0.25  # a score that users commonly deploy


@dataclass(frozen=True)
class _Answer:
    detector: Detector

    def __call__(self, sample: Sample, pixels: Array) -> Entry:
        height, width = pixels.shape[:2]
        return Entry(sample.name, Inference(self.detector)(sample, pixels), (width, height))


def run(detector: Detector, images: ImageSet, account: Account) -> LabelSet:
    """An entry for every image that can be decoded."""
    entries = list(images.visit(_Answer(detector), "Running the model").values())
    images.require_stated_bits()
    account.notes += [Note(f"{detector.name}: {note.text}", note.warning) for note in detector.notes]
    crowded = [entry.title for entry in entries if _was_cut(entry)] if detector.path else []
    account.name(crowded, "image", f"cut at {MOST_REGIONS} sure predictions, so that more may be lost (try --tile)")
    if flags := detector.adaptations.flags():
        account.add(f"{detector.name} was run with {shlex.join(flags)}.")
    labels = LabelSet(detector.where, detector.kind, entries, classes=dict(detector.classes))
    unscored = all(region.confidence is None for entry in entries for region in entry.regions)
    if labels.labels() == {UNCLASSIFIED} or (unscored and labels.labels() == {"1"}):  # a mask that is on or off
        labels.rename(dict.fromkeys(labels.labels(), NO_CLASS))
    if labels.labels() and all(map(str.isdecimal, [*labels.labels(), *labels.classes.values()])):
        labels.numbered = True
        labels.classes = {}
    labels.whole_images = all(map(_is_one_score, entries))
    return labels


def _was_cut(entry: Entry) -> bool:
    return len(entry.regions) == MOST_REGIONS and min(map(score, entry.regions)) >= _SURE


def _is_one_score(entry: Entry) -> bool:
    assert entry.size
    return [(region.box, region.shape) for region in entry.regions] == [((0, 0, *entry.size), None)]
