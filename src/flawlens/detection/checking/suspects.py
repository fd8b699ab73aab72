"""The ranked table of suspects, and the list that a person goes through."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from flawlens.detection.checking import against_model, among_labels
from flawlens.detection.checking.evidence import FAINT, Evidence, Kind, Suspect
from flawlens.detection.checking.of_images import GOOD
from flawlens.imaging.samples import Sample
from flawlens.report import outlines

LIKELY = 0.5  #: the score from which a suspect is counted
RANDOM = "random"  #: the kind of a label that is shown although nothing speaks against it
COLUMNS = ("image", "kind", "score", "x", "y", "width", "height", "label", "suggested", "why")

_SUSPECTS_PER_RANDOM = 4
_FEWEST_RANDOM = 30
_MOST_RANDOM = 300  # with none of them wrong, under 1% of the others are
_SCHEMA = {
    **dict.fromkeys(COLUMNS, pl.String),
    **dict.fromkeys(("score", "x", "y", "width", "height"), pl.Float64),
    **dict.fromkeys(("_sample", "_defect", "_prediction"), pl.Int64),
}


def region_kinds(evidence: Evidence) -> list[Kind]:
    kinds = [among_labels.Doubled, among_labels.Speck, among_labels.OddSize, among_labels.Blank]
    kinds += [among_labels.Unnamed, among_labels.Misspelt]
    if evidence.modelled.any():
        kinds += [against_model.Missing, against_model.WrongClass, against_model.Misplaced, against_model.Unseen]
    return [kind(evidence) for kind in kinds]


def ranked(kinds: Iterable[Kind], samples: Sequence[Sample], *, whole_images: bool = False) -> pl.DataFrame:
    """A row for each label or place that is in doubt, under its likeliest kind, and with the viewer's links."""
    found = [(kind.name, suspect) for kind in kinds for suspect in kind.find() if suspect.score >= FAINT]
    found.sort(key=lambda named: -named[1].score)
    once: dict[tuple[int, int | None, int | None], tuple[str, Suspect]] = {}
    for kind, suspect in found:
        unlabelled = suspect.prediction if suspect.defect is None else None
        once.setdefault((suspect.image, suspect.defect, unlabelled), (kind, suspect))
    return _table(once.values(), samples, whole_images)


def counts(suspects: pl.DataFrame) -> dict[str, int]:
    """The likely suspects by kind, the commonest first."""
    kinds = suspects.filter(pl.col("score") >= LIKELY)["kind"]
    return dict(Counter(kinds).most_common())


def with_random_sample(
    suspects: pl.DataFrame, samples: Sequence[Sample], seed: int, *, whole_images: bool
) -> pl.DataFrame:
    """Among every few suspects, one of the other labels or good images, drawn at random.

    To correct labels only where the model disagrees would flatter it. The sample shows what the suspects leave out.
    """
    asked = set(suspects.select("_sample", "_defect").rows())
    places = [
        (image, defect)
        for image, sample in enumerate(samples)
        for defect in ([None] if whole_images or not sample.truth else range(len(sample.truth)))
    ]
    others = [place for place in places if place not in asked]
    size = min(len(others), max(_FEWEST_RANDOM, min(len(suspects) // _SUSPECTS_PER_RANDOM, _MOST_RANDOM)))
    drawn = [others[place] for place in np.random.default_rng(seed).choice(len(others), size, replace=False)]
    why = "Drawn at random. Nothing speaks against it."
    sample = _table([(RANDOM, Suspect(image, 0, why, defect)) for image, defect in drawn], samples, whole_images)
    turns = np.concatenate([np.arange(len(suspects)), (np.arange(size) + 1) * _SUSPECTS_PER_RANDOM - 0.5])
    return pl.concat([suspects, sample.with_columns(score=None)])[np.argsort(turns)]


def _table(found: Iterable[tuple[str, Suspect]], samples: Sequence[Sample], whole_images: bool) -> pl.DataFrame:
    rows = [_row(kind, suspect, samples[suspect.image], whole_images) for kind, suspect in found]
    table = pl.DataFrame(rows, schema=_SCHEMA)
    return table.with_columns(pl.col("score").round(4), pl.col("x", "y", "width", "height").round(2))


def _row(kind: str, suspect: Suspect, sample: Sample, whole_images: bool) -> dict[str, object]:
    """The box is the label's, or else the prediction's."""
    row: dict[str, object] = {"image": sample.name, "kind": kind, "score": suspect.score}
    row |= {"suggested": suspect.suggested, "why": suspect.why}
    row |= {"_sample": suspect.image, "_defect": suspect.defect, "_prediction": suspect.prediction}
    if suspect.defect is not None:
        region = sample.truth[suspect.defect]
        row["label"] = region.label
    elif suspect.prediction is not None:
        region = sample.predictions[suspect.prediction]
    else:
        return row | {"label": sample.truth[0].label if sample.truth else GOOD if whole_images else None}
    box = outlines.box(region, sample)
    return row | dict(zip(("x", "y", "width", "height"), map(float, box), strict=True))
