"""Labels that stand out among the others. These kinds need no model."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

import cv2
import numpy as np

from flawlens.detection.checking.against_model import Unseen, WrongClass
from flawlens.detection.checking.evidence import FAINT, Evidence, RegionKind, Suspect, box_overlaps, surprise
from flawlens.imaging.masks import Patch, footprint
from flawlens.imaging.samples import SPECK, UNCLASSIFIED, Sample
from flawlens.runtime.arrays import Array
from flawlens.words import count, percent, plain_name, rough

_DOUBLE = 0.45  # the IoU from which two labels may be of one defect
_FEWEST_OF_CLASS = 10  # labels that show what is usual
_SPECK_OF_USUAL = 500
_CUT_OFF = 0.7  # of its score, for a small label that may be the tip of a defect beyond the edge
_ODD_SIZE = 5.0  # deviations of the logarithm of the area
_LEAST_SPREAD = 0.25  # of that logarithm
_BLANK = 0.35  # of the salience that nine in ten of the class have
_RARE_SPELLING = 0.2  # of the labels of the usual one
_SURROUND = 4  # pixels


class Doubled(RegionKind):
    name = "doubled"
    question = "Is this defect labelled twice?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        doubles = []
        first = 0
        for sample in evidence.samples:
            doubles += [(first + place, iou) for place, iou in self._doubles(sample, first)]
            for place, region in enumerate(sample.truth if sample.repeats else ()):
                if region in sample.repeats:
                    why = "It is in the file twice, and counts once. Any corrected copy has it once."
                    yield evidence.suspect(0.95, why, label=first + place, suggested=region.label)
            first += len(sample.truth)
        habit = len(doubles) / max(first, _FEWEST_OF_CLASS)  # in some sets, labels overlap on purpose
        for label, iou in doubles:
            score = np.interp(iou, (_DOUBLE, 0.7, 1), (0.4, 0.9, 0.99)) * (1 - habit * (1 - iou))
            yield evidence.suspect(score, f"It overlaps another label by {percent(iou)}.", label=label)

    def _doubles(self, sample: Sample, first: int) -> Iterator[tuple[int, float]]:
        """The later label of each two that overlap, with their IoU."""
        if len(sample.truth) < 2:
            return
        overlaps = np.triu(box_overlaps(self.evidence.boxes[first : first + len(sample.truth)]), 1)
        for earlier, later in np.argwhere(overlaps >= _DOUBLE).tolist():
            regions = sample.truth[earlier], sample.truth[later]
            iou = overlaps[earlier, later]
            if all(region.shape for region in regions):  # two scratches that cross have much the same box
                one, other = (footprint(region, sample.width, sample.height) for region in regions)
                iou = one.shared_area(other) / (one.area + other.area - one.shared_area(other))
            if iou >= _DOUBLE and not any(region.crowd for region in regions):
                yield later, iou


class Speck(RegionKind):
    name = "speck"
    question = "Is this a defect, or a stray click?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        for labels in evidence.by_label_class():
            areas = evidence.areas[labels]
            usual = np.average(areas, weights=areas) if np.median(areas) <= SPECK else np.median(areas)
            for label in labels[areas <= max(SPECK, usual / _SPECK_OF_USUAL)]:
                yield _of_size(evidence, label, 0.95 * (1 - evidence.areas[label] / usual), usual)


def _of_size(evidence: Evidence, label: int, score: float, usual: float) -> Suspect:
    area = evidence.areas[label]
    why = f"It has {count(int(area), 'pixel')}, where {rough(usual)} are usual in its class."
    sample = evidence.samples[evidence.scene.truth_image[label]]
    x, y, width, height = evidence.boxes[label]
    at_edge = min(x, y, sample.width - x - width, sample.height - y - height) < 1
    if at_edge and area < usual:
        return evidence.suspect(_CUT_OFF * score, f"{why} The image's edge may have cut the rest off.", label=label)
    return evidence.suspect(score, why, label=label)


class OddSize(RegionKind):
    name = "odd_size"
    question = "Is a defect of this class ever of this size?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        overlaps = evidence.scene.pairs.iou
        borne_out = evidence.support(overlaps >= 0.5)
        for labels in evidence.by_label_class():
            if len(labels) < _FEWEST_OF_CLASS:
                continue
            sizes = np.log(evidence.areas[labels])
            low, usual, high = np.percentile(sizes, (10, 50, 90))
            spread = np.where(sizes < usual, usual - low, high - usual) / 1.28  # sizes are skewed, also in logarithms
            deviations = np.abs(sizes - usual) / np.maximum(spread, _LEAST_SPREAD)
            scores = 0.8 * surprise(deviations, _ODD_SIZE) * (1 - borne_out[labels])
            for label, score in zip(labels[scores > FAINT], scores[scores > FAINT], strict=True):
                yield _of_size(evidence, label, score, np.exp(usual))


class Blank(RegionKind):
    name = Unseen.name
    question = Unseen.question

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        if evidence.salience is None:
            return
        borne_out = evidence.support(evidence.nearest)
        for labels in evidence.by_label_class():
            faintest = np.percentile(evidence.salience[labels], 10)
            if len(labels) < _FEWEST_OF_CLASS or not faintest:
                continue
            for label in labels[evidence.salience[labels] < _BLANK * faintest]:
                score = (0.9 - evidence.salience[label] / faintest) * (1 - borne_out[label])
                varied = count(int(evidence.salience[label]), "grey level")
                why = f"Its pixels vary by {varied}, and those of most of its class by {faintest:.0f} or more."
                yield evidence.suspect(score, why, label=label)


def salience(pixels: Array, patch: Patch) -> float:
    """The range of the smoothed pixels in and just around a label's box, in the channel where it is widest."""
    left, top, right, bottom = patch.edges
    window = pixels[max(top - _SURROUND, 0) : bottom + _SURROUND, max(left - _SURROUND, 0) : right + _SURROUND]
    return float(np.ptp(cv2.blur(window, (3, 3)), axis=(0, 1)).max())


class Unnamed(RegionKind):
    name = WrongClass.name
    question = WrongClass.question

    def find(self) -> Iterator[Suspect]:
        labels = self.evidence.labels
        unnamed = [label for label, region in enumerate(labels) if region.label == UNCLASSIFIED]
        named = 1 - len(unnamed) / max(len(labels), 1)
        for label in unnamed:
            sample = self.evidence.samples[self.evidence.scene.truth_image[label]]
            beside = Counter(region.label for region in sample.truth if region.label != UNCLASSIFIED)
            likeliest = max(beside, key=beside.__getitem__, default=None)
            why = f"It has no class, where {percent(named)} of the labels have one."
            yield self.evidence.suspect(0.9 * named, why, label=label, suggested=likeliest)


class Misspelt(RegionKind):
    name = WrongClass.name
    question = WrongClass.question

    def find(self) -> Iterator[Suspect]:
        sizes = Counter(region.label for region in self.evidence.labels)
        meant = {name: usual for name in sizes if (usual := _usual_spelling(name, sizes))}
        for label, region in enumerate(self.evidence.labels if meant else ()):
            if usual := meant.get(region.label):
                why = f"{count(sizes[region.label], 'label')} spelt so, and {sizes[usual]:,} spelt {usual}."
                yield self.evidence.suspect(0.85, why, label=label, suggested=usual)


def _usual_spelling(name: str, sizes: Counter[str]) -> str | None:
    """Names that differ in a number, or in a letter that stands alone, are other classes: `type 1`, `grade B`."""
    common = {plain_name(other): other for other in sizes if sizes[name] <= _RARE_SPELLING * sizes[other]}
    plain = plain_name(name)
    alike = [other for other in get_close_matches(plain, common, cutoff=0.8) if _marks(other) == _marks(plain)]
    return common[alike[0]] if alike else None


def _marks(name: str) -> list[str]:
    return [*filter(str.isdigit, name), *(word for word in name.split() if len(word) == 1)]
