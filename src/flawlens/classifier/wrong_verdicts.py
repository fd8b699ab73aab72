"""Findings for a classifier: the conditions under which its verdicts are wrong."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from flawlens.classifier.inspection import LOOKS
from flawlens.classifier.networks.inspector import Card
from flawlens.findings import candidates, evidence
from flawlens.findings import search as findings
from flawlens.findings.evidence import Case
from flawlens.findings.search import Problem, Search
from flawlens.findings.wording import Voice
from flawlens.tables.grouping import Images
from flawlens.tables.metadata import beside

VOICES = {
    "escape": Voice("Escapes", "bad image", "escape", "escapes", ours=False),
    "false_reject": Voice("False rejects", "good image", "are rejected", "false rejects", ours=False),
    "wrong_class": Voice("Wrong class", "image", "get the wrong class", "wrong classes", ours=False),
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
class Reasons:
    searches: list[tuple[Search, Voice]] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    examples: list[list[str]] = field(default_factory=list)  #: for each case, images that it covers and that fail
    left_out: dict[str, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        targets = {search.problem.target: search.to_dict() for search, _ in self.searches}
        return {"findings": [case.to_dict() for case in self.cases], "targets": targets, "left_out": self.left_out}


def explain(table: pl.DataFrame, images: Images, card: Card, label: str | None, seed: int, threads: int) -> Reasons:
    """The targets share the 5% chance of a false finding. Nothing that the model gave is a candidate."""
    metadata = images.table.drop("image", "group", *{images.grouped_by or "image", label or "image"} - {"image"})
    frame = table.select("image", "label", pl.selectors.by_name(*LOOKS, "area_share", require_all=False))
    frame = beside(frame, metadata)
    good = pl.lit(None if card.good is None else card.classes[card.good], pl.String)
    bad = pl.col("label").is_not_null() & pl.col("label").ne_missing(good)
    among = {
        "escape": bad,
        "false_reject": pl.col("label") == good,
        "wrong_class": bad & (pl.col("outcome") != "escape"),
    }
    targets = ["wrong_class"] if card.good is None else list(VOICES)[: len(card.classes)]
    _, left_out = candidates.choose(frame, frame.columns[1:], int(images.group.max()) + 1)
    problems, names = [], []
    for target in targets:
        rows = np.flatnonzero(table.select(among[target].fill_null(False)).to_series())
        if len(rows):
            columns, _ = candidates.choose(
                frame[rows], [n for n in frame.columns[1:] if n not in left_out], 2 * len(rows)
            )
            failed = (table["outcome"][rows] == target).to_numpy()
            left_out |= {
                name: "it is the outcome under another name"
                for name in columns
                if candidates.mirrors(columns[name], failed)
            }
            columns = {name: column for name, column in columns.items() if name not in left_out}
            sequences = tuple(places[rows] for places in images.sequences)
            problems.append(Problem(target, columns, failed, images.group[rows], images.unit[rows], sequences))
            names.append(table["image"][rows])
    share = 1 / max(1, sum(findings.testable(problem.failed) for problem in problems))
    result = Reasons(left_out=left_out)
    for problem, own in zip(problems, names, strict=True):
        search, voice = findings.search(problem, share, seed, threads), VOICES[problem.target]
        result.searches.append((search, voice))
        for case in evidence.cases(search, voice):
            features = dict.fromkeys(condition.feature for condition in case.finding.conditions)
            advice = [_ADVICE.get(name, line) for name, line in zip(features, case.advice, strict=False)]
            result.cases.append(replace(case, advice=advice))
            result.examples.append(
                own.filter(case.failures).sample(fraction=1, shuffle=True, seed=0)[:_EXAMPLES].to_list()
            )
    return result
