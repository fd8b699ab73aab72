"""The result of `explore`, from images or from a table."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.exploration.image_topics import Topic
from flawlens.exploration.salient import facts, hypotheses, search
from flawlens.exploration.salient.grouped import shots_in_a_row
from flawlens.exploration.salient.study import Hypothesis, StudyFactor
from flawlens.exploration.subject import Subject
from flawlens.imaging.repeat_shots import connect
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.statistics.components import Components, principal
from flawlens.words import count, listing, percent

_FEW_GROUPS = 20

Limits = dict[str, tuple[float, float]]


@dataclass(frozen=True, repr=False)
class Exploration(Result):
    """The result of `explore`."""

    subject: Subject
    hypotheses: list[Hypothesis]
    components: Components | None
    limits: Limits
    seed: int

    @property
    def account(self) -> Account:
        return self.subject.account

    @property
    def topics(self) -> list[Topic]:
        return self.subject.topics.topics if self.subject.topics else []

    @property
    def images(self) -> pl.DataFrame | None:
        """A row per image, in time order; None for a table."""
        table = self.subject.table
        if table is None:
            return None
        scores = self.components.scores if self.components else np.full((len(table), 2), np.nan)
        at, own = table.get_column_index("status"), pl.DataFrame(scores, ["pc_1", "pc_2"], orient="row").fill_nan(None)
        return table[:, :at].hstack(own).hstack(table[:, at:])

    @property
    def headline(self) -> str:
        rows = count(len(self.subject.study.names), self.subject.study.noun)
        camera = sum(one.cause == "camera" for one in self.hypotheses)
        sides = {"the camera": camera, "the process": len(self.hypotheses) - camera}
        told = [f"{count(n, 'clue')} about {side}" for side, n in sides.items() if n]
        if not told and len(self.topics) > 1:
            largest = self.topics[0]
            return f"{rows} mix {len(self.topics)} topics, led by {largest.name or 'one'} at {percent(largest.share)}"
        return f"{listing(told)}, from {rows}" if told else f"Nothing stands out in {rows}"

    @property
    def searched(self) -> str:
        """What was looked for, so that silence can be judged."""
        study = self.subject.study
        if len(study.names) < search.FEWEST_ROWS:
            return f"Nothing was tested: that takes {count(search.FEWEST_ROWS, study.noun)} or more."
        sought = [f"differences by {listing(study.factors)}"] * bool(study.factors)
        sought += [f"shifts, trends, cycles and changes of scatter in {study.order}"]
        families = [one.family for one in study.variables.values() if one.family]
        sought += ["odd locations"] * bool(study.position or len(families) > len(set(families)))
        sought += ["correlations"] * (not study.of_images and len(study.variables) > 1)
        end = " None passed its test." * all(one.p_value is None for one in self.hypotheses)
        sought += ["and outliers or separate populations"]
        return f"Searched {count(len(study.variables), 'measure')} for {'; '.join(sought)}." + end

    def summary(self) -> dict[str, Any]:
        study, fitted = self.subject.study, self.subject.topics
        topics = [
            {"topic": one.number, "name": one.name, "likeness": one.likeness, "share": one.share, "images": one.images}
            | {"typical": [study.names[row] for row in one.typical]}
            for one in self.topics
        ]
        model = fitted and {"method": fitted.method, "grid": fitted.grid, "held_out_perplexity": fitted.perplexities}
        components = [
            {"explained": float(share), "loadings": dict(zip(study.variables, loadings.tolist(), strict=True))}
            for loadings, share in (zip(*self.components[1:], strict=True) if self.components else ())
        ]
        return {
            "command": "explore",
            "seed": self.seed,
            "rows": len(study.names),
            "groups": len(np.unique(study.groups)),
            "order": study.order,
            "variables": list(study.variables),
            "factors": list(study.factors),
            "hypotheses": [one.to_dict() for one in self.hypotheses],
            "topics": topics,
            "topic_model": model,
            "components": components,
            "left_out": self.subject.left_out,
            "read": self.account.to_dict(),
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {} if (table := self.images) is None else {"images.csv": table}

    def lines(self) -> Iterator[str]:
        yield from self.account.lines(self.subject.left_out)
        if self.topics:
            yield f"\n{count(len(self.topics), 'topic')}"
            yield from (f"  {percent(one.share):>4} {one.title}" for one in self.topics)
        yield f"\n{self.headline}"
        for at, one in enumerate(self.hypotheses, start=1):
            yield f"  {at}. {one.cause.title()}: {one.headline}"
        yield f"  {self.searched}"

    def _colours(self) -> StudyFactor | None:
        """What colours the scatter plots: the stratum that matters most, else each image's main topic."""
        study = self.subject.study
        strata = (study.factors[one.about] for one in self.hypotheses if one.kind == "stratum")
        if (first := next(strata, None)) or len(self.topics) < 2:
            return first or next((one for one in study.factors.values() if one.levels), None)
        main = np.argmax([study.variables[one.column].values for one in self.topics], axis=0)
        return StudyFactor("Main topic", main, tuple(one.name or str(one.number) for one in self.topics))

    def to_html(self) -> str:
        from flawlens.exploration import displays, topic_charts
        from flawlens.report import page

        subject = self.subject
        drawn = displays.Displays(subject.study, self.hypotheses, subject.shown, subject.links, self.limits)
        drawn.show(subject.fetch, [row for one in self.topics for row in one.typical])
        return page.render(
            "exploration/explore.html",
            result=self,
            study=subject.study,
            drawn=drawn,
            displays=displays,
            topic_charts=topic_charts,
            labels=[f"{one.number} {one.name or ''}".strip() for one in self.topics],
            colours=self._colours(),
        )


def refuse(options: Mapping[str, object], fitting: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} is for {fitting}.")


def parse_limits(given: str | Sequence[str]) -> Limits:
    limits = {}
    for text in arguments.names(given):
        figure = r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)?\s*"
        parts = re.fullmatch(rf"(.+?)\s*={figure}:{figure}", text, re.IGNORECASE)
        if not parts or not (parts[2] or parts[3]):
            raise InputError(f"--limits must be like gap=3.5:4.5 or brightness=80:, with decimal points, not {text}.")
        limits[parts[1]] = low, high = float(parts[2] or -math.inf), float(parts[3] or math.inf)
        arguments.require(low <= high, f"--limits {parts[1]}", "the lower limit and then the upper", text)
    return limits


def build(subject: Subject, asked: Limits, seed: int) -> Exploration:
    study, limits = subject.study, Limits()
    for name, bounds in asked.items():
        own = [key for key in study.variables if key.lower() == name.lower()]
        kin = [
            key for key, one in study.variables.items() if (one.family or "").split(" in ")[0].lower() == name.lower()
        ]
        if not (own or kin):
            raise InputError(f"--limits: {name} is not one of the measures ({listing(study.variables, 20)}).")
        limits = limits | dict.fromkeys(own, bounds) if own else dict.fromkeys(kin, bounds) | limits
    table = np.column_stack([one.values for one in study.variables.values()])
    if not subject.grouped and (shots := shots_in_a_row(table)) > 1:
        rows = np.arange(len(table))
        joined = connect(len(rows), np.column_stack([study.groups, study.groups[rows - rows % shots]]))
        study = replace(study, groups=joined[study.groups])
        subject = replace(subject, study=study)
        subject.account.add(
            f"Each {shots} {study.noun}s in a row are alike, so they are taken as repeats of one thing."
        )
    broken = [one for name in limits for one in facts.broken_limit(study, study.variables[name], *limits[name])]
    if len(study.names) >= search.FEWEST_ROWS and (groups := len(np.unique(study.groups))) < _FEW_GROUPS:
        text = f"With {count(groups, 'independent group')}, only a very plain difference between them can be shown."
        subject.account.add(text, warning=True)
    found = hypotheses.ranked(study, search.search(study, seed), subject.facts + broken)
    return Exploration(subject, found, principal(table), limits, seed)
