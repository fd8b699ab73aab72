"""The displays that are drawn whatever was found: by stratum, over time, over position and in two components."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from flawlens.exploration.salient.study import Study, StudyFactor, Variable
from flawlens.exploration.selection import MOST_CHARTS, charted_variables
from flawlens.report.section import Section
from flawlens.words import number, percent

if TYPE_CHECKING:
    from flawlens.exploration.result import Exploration
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart

_MOST_MAPS = 4
_MOST_LOADINGS = 8


class Loading(NamedTuple):
    measure: str
    first: float
    second: float


class ColourKey(NamedTuple):
    title: str
    levels: tuple[str, ...]  #: those with a hue
    has_others: bool


@dataclass(frozen=True)
class DisplaysSection(Section):
    template = "exploration/displays.html"
    anchor = "displays"
    link = "Displays"
    fold = "Charts of every measure"

    result: "Exploration"

    @property
    def study(self) -> Study:
        return self.result.subject.study

    def summary(self) -> dict[str, Any]:
        components = self.result.components
        if components is None:
            return {"components": []}
        entries = [
            {"explained": float(share), "loadings": dict(zip(self.study.variables, loadings.tolist(), strict=True))}
            for share, loadings in zip(components.explained, components.loadings, strict=True)
        ]
        return {"components": entries}

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        return self.by_stratum | self.over_time | self.over_position | self.in_components | self.by_haar_norms

    @cached_property
    def _variables(self) -> list[Variable]:
        return charted_variables(self.study, self.result.hypotheses)

    @property
    def _factors_with_strata(self) -> list[StudyFactor]:
        return [factor for factor in self.study.factors.values() if factor.levels]

    @cached_property
    def by_stratum(self) -> "dict[str, Chart]":
        """For each factor, the variable that it moves most, or else the first."""
        charts = {}
        for factor in self._factors_with_strata[:MOST_CHARTS]:
            moved = [found.variables[0] for found in self.result.hypotheses if found.about == factor.name]
            variables = [self.study.variables[name] for name in moved] or self._variables
            if variables:
                charts[f"{variables[0].name} by {factor.name}"] = self.result.draw.by_stratum(variables[0], factor)
        return charts

    @cached_property
    def over_time(self) -> "dict[str, Chart]":
        return {f"{variable.name} over time": self.result.draw.over_time(variable) for variable in self._variables}

    @cached_property
    def over_position(self) -> "dict[str, Chart]":
        charts = {}
        for family in list(self.study.families)[:MOST_CHARTS]:
            charts[f"{family} by location"] = self.result.draw.by_location(family)
        if self.study.position:
            for variable in self._variables[:_MOST_MAPS]:
                charts[f"{variable.name} over position"] = self.result.draw.over_position(variable)
        return charts

    @cached_property
    def in_components(self) -> "dict[str, Chart]":
        components = self.result.components
        if components is None:
            return {}
        first, second = components.explained
        # It takes the first variable's name, so that its points lead to that variable's images.
        title = f"Component 2 ({percent(second)} of the variance)"
        up = Variable(self._variables[0].name, components.scores[:, 1], title=title)
        x_title = f"Component 1 ({percent(first)} of the variance)"
        draw = self.result.draw
        return {"components": draw.scatter(components.scores[:, 0], x_title, up, draw.coloured_by(self._colours))}

    @cached_property
    def by_haar_norms(self) -> "dict[str, Chart]":
        """The horizontal norm against each of the other two, as in the paper's Figure 8."""
        if not self.study.of_images or self.result.components is None:
            return {}
        draw = self.result.draw
        styles = draw.coloured_by(self._colours)
        across = self.study.variables["haar_horizontal"]
        return {
            f"{name} by {across.name}": draw.scatter(across.values, across.heading, self.study.variables[name], styles)
            for name in ("haar_vertical", "haar_diagonal")
        }

    @cached_property
    def _colours(self) -> StudyFactor | None:
        """What colours the scatter plots: the stratum that matters most, else each image's main topic."""
        for hypothesis in self.result.hypotheses:
            if hypothesis.kind == "stratum":
                return self.study.factors[hypothesis.about]
        topics = self.result.topics
        if len(topics) < 2:
            return next(iter(self._factors_with_strata), None)
        main = np.argmax([self.study.variables[topic.column].values for topic in topics], axis=0)
        return StudyFactor("Main topic", main, tuple(topic.name or str(topic.number) for topic in topics))

    @property
    def colour_key(self) -> ColourKey | None:
        from flawlens.report.svg import HUES

        if self._colours is None:
            return None
        levels = self._colours.levels or ()
        return ColourKey(self._colours.name, levels[:HUES], has_others=len(levels) > HUES)

    @property
    def heaviest_loadings(self) -> list[Loading]:
        assert self.result.components
        loadings = self.result.components.loadings
        headings = [variable.heading for variable in self.study.variables.values()]
        heaviest = np.argsort(-np.square(loadings).sum(axis=0), kind="stable")[:_MOST_LOADINGS]
        return [Loading(headings[column], *loadings[:, column]) for column in heaviest]

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        fitted = self.result.subject.topics
        if fitted is None:
            return {}
        from flawlens.exploration.topic_charts import map_of
        from flawlens.report.gallery import Gallery, Picture, Tile

        scale = f"Where they vary: white is a deviation of {number(fitted.deviation.max(), 2)} grey levels"
        tiles = [
            Tile(pictures=[Picture(map_of(fitted.mean, 255))], remark=f"The mean {self.study.noun}", kind="computed"),
            Tile(pictures=[Picture(map_of(fitted.deviation))], remark=scale, kind="computed"),
        ]
        return {"mean and deviation": Gallery(tiles, aspect=self.result.pictures.aspect)}
