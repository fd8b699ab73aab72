"""Findings for a classifier: the conditions under which its verdicts are wrong."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from flawlens.classifier.class_labels import LabelledImages
from flawlens.classifier.image_table import ImageOutcome
from flawlens.classifier.inspection import TONES
from flawlens.classifier.inspector import Card
from flawlens.findings import candidates
from flawlens.findings.causes import Causes, Target, find_causes
from flawlens.findings.evidence import Finding
from flawlens.findings.rules import by_feature
from flawlens.findings.terms import Terms
from flawlens.notes import Account
from flawlens.tables.metadata import beside

_TERMS = {
    ImageOutcome.ESCAPE: Terms(title="Escapes", noun="bad image", verb="escape", failures="escapes", ours=False),
    ImageOutcome.FALSE_REJECT: Terms(
        title="False rejects", noun="good image", verb="are rejected", failures="false rejects", ours=False
    ),
    ImageOutcome.WRONG_CLASS: Terms(
        title="Wrong class", noun="image", verb="get the wrong class", failures="wrong classes", ours=False
    ),
}

_EXAMPLES = 6
_ADVICE = {
    "area_share": "area_share is the part of the image that is defect. Small defects need more pixels: crop closer, "
    "cut the images into tiles, or raise the network's input size.",
    "brightness": "brightness is the image's mean grey level. Even out the exposure, and train on more such images.",
    "contrast": "contrast is the spread of the image's grey levels. Check the light and what else is in view, "
    "and train on more such images.",
    "sharpness": "sharpness is the image's fine detail over its contrast. Check focus, motion blur and noise, "
    "and train on more such images.",
}


@dataclass(frozen=True)
class WrongVerdicts:
    causes: Causes = field(default_factory=Causes)
    searched: dict[str, pl.Series] = field(default_factory=dict)  #: the images at risk, by target

    @property
    def failing(self) -> list[pl.Series]:
        """For each finding, the images that it covers and that fail."""
        return [self.searched[finding.target].filter(finding.failed_rows) for finding in self.causes.findings]

    @property
    def examples(self) -> list[list[str]]:
        return [names.sample(fraction=1, shuffle=True, seed=0)[:_EXAMPLES].to_list() for names in self.failing]


def explain(
    table: pl.DataFrame, labelled: LabelledImages, card: Card, account: Account, *, seed: int, threads: int
) -> WrongVerdicts:
    """Search each kind of wrong verdict. Nothing that the model gave is a candidate."""
    images = labelled.images
    measured = table.select("image", "label", pl.selectors.by_name(*TONES, "area_share", require_all=False))
    not_causes = {"image", "group", images.grouped_by, labelled.column}
    frame = beside(measured, images.table.drop(name for name in images.table.columns if name in not_causes))
    usable, left_out = candidates.choose(frame, frame.columns[1:], int(images.group.max()) + 1)
    targets = {}
    for outcome, at_risk in _rows_at_risk(card).items():
        rows = np.flatnonzero(table.select(at_risk.fill_null(False)).to_series())
        if len(rows):
            targets[outcome.value] = Target(
                name=outcome.value,
                terms=_TERMS[outcome],
                rows=frame[rows],
                failed=(table["outcome"][rows] == outcome.value).to_numpy(),
                candidates=list(usable),
                vouched_for=measured.columns,
                group=images.group[rows],
                unit=images.unit[rows],
                sequences=tuple(places[rows] for places in images.sequences),
            )
    causes = find_causes(list(targets.values()), account, left_out=left_out, seed=seed, threads=threads)
    findings = [_with_own_advice(finding) for finding in causes.findings]
    searched = {name: target.rows["image"] for name, target in targets.items()}
    return WrongVerdicts(replace(causes, findings=findings), searched)


def _rows_at_risk(card: Card) -> dict[ImageOutcome, pl.Expr]:
    """The kinds of wrong verdict that this inspector can give, and the images that could get each."""
    label = pl.col("label")
    if card.good is None:
        return {ImageOutcome.WRONG_CLASS: label.is_not_null()}
    good = label == card.good_name
    at_risk = {ImageOutcome.ESCAPE: ~good, ImageOutcome.FALSE_REJECT: good}
    if len(card.classes) > 2:
        at_risk[ImageOutcome.WRONG_CLASS] = ~good & (pl.col("outcome") != ImageOutcome.ESCAPE.value)
    return at_risk


def _with_own_advice(finding: Finding) -> Finding:
    features = by_feature(finding.conditions)
    advice = [_ADVICE.get(name, line) for name, line in zip(features, finding.advice, strict=False)]
    return replace(finding, advice=advice)
