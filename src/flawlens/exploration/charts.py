"""The displays of principles C1 to C4: by stratum, over time, over position and in two components."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from flawlens.exploration import selection
from flawlens.exploration.limits import Bounds
from flawlens.exploration.pictures import LinkedPictures
from flawlens.exploration.salient.hypothesis import NO_ROWS, OF_SINGLE_ROWS, Hypothesis
from flawlens.exploration.salient.study import Study, StudyFactor, Variable
from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.statistics import control
from flawlens.words import number, rough

_SHADES = 5  # the colours that the style sheet has for a map
_MOST_BOXES = 12
_MOST_HOT = 400  # rows marked in one hypothesis's chart
_MOST_PLACES = 1500  # on a map
_AXIS_LETTERS = 62  # that fit under a chart
_LABEL_LETTERS = 18


@dataclass(frozen=True, kw_only=True)
class _Box:
    name: str
    variable: Variable
    rows: Array  #: those with a value
    odd: bool

    @property
    def values(self) -> Array:
        return np.asarray(self.variable.values[self.rows])


class StudyCharts:
    """Charts whose points lead to their images. Of a large study they draw some rows, and those that stand out."""

    def __init__(
        self, study: Study, hypotheses: list[Hypothesis], pictures: LinkedPictures, limits: Mapping[str, Bounds]
    ) -> None:
        self._study = study
        self._hypotheses = hypotheses
        self._pictures = pictures
        self._limits = limits
        self._drawn = np.union1d(pictures.shown, pictures.marked)
        self._radius = 2.8 if len(pictures.shown) < 300 else 2.1
        self._labels = study.clock or [re.sub(r"\.[A-Za-z]{3,4}$", "", name)[-_LABEL_LETTERS:] for name in study.names]
        if study.baseline and not study.clock:
            self._labels[: study.baseline] = [""] * study.baseline

    def evidence(self, hypothesis: Hypothesis) -> svg.Chart:
        """The chart that shows a hypothesis."""
        study = self._study
        effect = hypothesis.effect
        variable = study.variables.get(effect.variable)
        if variable is None:  # a camera's own readings
            unit = "" if study.of_images else " px"
            variable = Variable(effect.variable, effect.values, title=effect.variable.rstrip(", "), unit=unit)
        match hypothesis.kind:
            case "stratum" | "spread":
                return self.by_stratum(variable, study.factors[effect.about], hypothesis.rows)
            case "location" | "unsteady":
                return self.by_location(effect.about, variable.name)
            case "region" | "gradient":
                return self.over_position(variable)
            case "correlation" if effect.is_pair(study):
                other = study.variables[effect.about]
                return self.scatter(other.values, other.heading, variable)
            case "correlation":
                return self.scatter(study.factors[effect.about].values, effect.about, variable)
            case _:
                return self._evidence_in_time(hypothesis, variable)

    def _evidence_in_time(self, hypothesis: Hypothesis, variable: Variable) -> svg.Chart:
        effect = hypothesis.effect
        tested = replace(variable, values=effect.values, prose=False)
        limits = self._finite_limits(variable)
        if effect.adjusted(variable):
            tested = replace(tested, title=f"{variable.title}, less the stronger patterns")
            limits = []  # they hold for readings
        if hypothesis.kind == "wander":
            return self._in_time(tested, limits=limits)
        if hypothesis.kind in OF_SINGLE_ROWS or hypothesis.kind == "scatter":
            hot = effect.rows if self._study.baseline else hypothesis.rows  # a change can outlast this measure's part
            return self._in_time(tested, hot=series.thinned(np.sort(hot), _MOST_HOT), limits=limits)
        return self._in_time(tested, fitted=effect.fitted, limits=limits)

    def over_time(self, variable: Variable) -> svg.Chart:
        own = [hypothesis for hypothesis in self._hypotheses if variable.name in hypothesis.variables]
        return self._in_time(variable, hot=selection.marked_rows(own), limits=self._finite_limits(variable))

    def _finite_limits(self, variable: Variable) -> list[float]:
        return [limit for limit in self._limits.get(variable.name, ()) if np.isfinite(limit)]

    def _in_time(
        self, variable: Variable, *, limits: list[float], hot: Array = NO_ROWS, fitted: Array | None = None
    ) -> svg.Chart:
        """The points behind a `fitted` pattern, or else behind their moving average."""
        size = self._study.size
        rows = np.union1d(self._drawn, hot)
        line = _smoothed(variable) if fitted is None else fitted
        plot = svg.Plot((1, size), series.span(variable.values[rows], line, limits), height=230)
        parts = self._baseline(plot)
        parts += self._dots(plot, np.arange(size) + 1.0, variable, rows, dict.fromkeys(hot.tolist(), "hot"))
        parts += series.trace(plot, line, "trace hue0" if fitted is None else "line hot")
        for limit in limits:
            parts.append(svg.line(62, plot.y(limit), plot.width - 10, plot.y(limit), "trace limit"))
        parts += self._missing(plot, variable, hot[np.isnan(variable.values[hot])])
        return plot.draw(f"In {self._study.order}", _title(variable), parts, series.marks(self._labels, plot.width))

    def _baseline(self, plot: svg.Plot) -> list[str]:
        if not self._study.baseline:
            return []
        width = plot.x(self._study.baseline + 0.5) - plot.left
        band = svg.rect(plot.left, plot.top, width, plot.bottom - plot.top, "baseline")
        return [band, svg.text(plot.left + 4, plot.top + 13, "baseline")]

    def _missing(self, plot: svg.Plot, variable: Variable, rows: Array) -> list[str]:
        """Rings on the axis for rows with no value, and their key."""
        if not len(rows):
            return []
        parts = [svg.dot(plot.width - 82, 6, "none", 3.5), svg.text(plot.width - 74, 10, "no reading")]
        for row, picture in zip(rows.tolist(), self._pictures.names(variable.name, rows), strict=True):
            title = f"{self._study.names[row]}: no reading"
            parts.append(svg.dot(plot.x(row + 1), plot.height - 41, "none", 3.5, title, picture))
        return parts

    def _dots(self, plot: svg.Plot, xs: Array, variable: Variable, rows: Array, styles: Mapping[int, str]) -> list[str]:
        """Rows with a style of their own lie on top."""
        placed = rows[~np.isnan(xs[rows] + variable.values[rows])]
        placed = placed[np.argsort([row in styles for row in placed.tolist()], kind="stable")]
        pictures = self._pictures.names(variable.name, placed)
        points = zip(placed.tolist(), xs[placed].tolist(), variable.values[placed].tolist(), pictures, strict=True)
        parts = []
        for row, x, value, picture in points:
            style = styles.get(row, "soft")
            radius = self._radius + 1 if style == "hot" else self._radius
            title = f"{self._study.names[row]}: {number(value, 4)}"
            parts.append(svg.dot(plot.x(x), plot.y(value), style, radius, title, picture))
        return parts

    def by_stratum(self, variable: Variable, factor: StudyFactor, odd_rows: Array = NO_ROWS) -> svg.Chart:
        odd_codes = set(factor.values[odd_rows].tolist())
        boxes = []
        for code, level in enumerate(factor.levels or ()):
            rows = np.flatnonzero((factor.values == code) & ~np.isnan(variable.values))
            boxes.append(_Box(name=level, variable=variable, rows=rows, odd=code in odd_codes))
        return self._box_plot(boxes, factor.name, _title(variable))

    def by_location(self, family: str, odd: str = "") -> svg.Chart:
        boxes = []
        for variable in self._study.families[family]:
            rows = np.flatnonzero(~np.isnan(variable.values))
            boxes.append(_Box(name=variable.title, variable=variable, rows=rows, odd=variable.name == odd))
        return self._box_plot(boxes, "Location", family)

    def _box_plot(self, boxes: list[_Box], x_title: str, y_title: str) -> svg.Chart:
        boxes = [box for box in boxes if len(box.rows)]
        if len(boxes) > _MOST_BOXES:
            x_title += f" ({_MOST_BOXES} of {len(boxes)})"
            boxes = sorted(boxes, key=lambda box: not box.odd)[:_MOST_BOXES]
        plot = svg.Plot((-0.5, max(len(boxes), 1) - 0.5), series.span([], *(box.values for box in boxes)))
        jitter = np.random.default_rng(0).uniform(-0.22, 0.22, self._study.size)
        parts = []
        for place, box in enumerate(boxes):
            parts += self._dots(plot, place + jitter, box.variable, np.intersect1d(box.rows, self._drawn), {})
            parts += _box_and_whiskers(plot, place, box)
        marks = list(enumerate(_shortened([box.name for box in boxes])))
        return plot.draw(x_title, y_title, parts, marks)

    def scatter(
        self, xs: Array, x_title: str, variable: Variable, styles: Mapping[int, str] | None = None
    ) -> svg.Chart:
        rows = self._drawn
        plot = svg.Plot(series.span(xs[rows]), series.span(variable.values[rows]), height=300)
        return plot.draw(x_title, _title(variable), self._dots(plot, xs, variable, rows, styles or {}))

    def coloured_by(self, factor: StudyFactor | None) -> dict[int, str]:
        """The styles of a scatter plot's rows: a hue for each of the first strata, and red for rows that stand out."""
        styles = {}
        for row in self._pictures.shown.tolist():
            if factor and factor.values[row] < svg.HUES:
                styles[row] = f"point hue{factor.values[row]:.0f}"
        return styles | dict.fromkeys(self._pictures.marked.tolist(), "hot")

    def over_position(self, variable: Variable) -> svg.Chart:
        """Against one coordinate, or a map of two."""
        across, *up = self._study.position
        if up:
            return self._map(across, up[0], variable)
        return self.scatter(across.values, across.name, variable)

    def _map(self, across: StudyFactor, up: StudyFactor, variable: Variable) -> svg.Chart:
        """Each place is coloured by its mean."""
        known = np.flatnonzero(~np.isnan(across.values + up.values + variable.values))
        points = np.column_stack([across.values, up.values])[known]
        _, first, place = np.unique(points, axis=0, return_index=True, return_inverse=True)
        means = np.bincount(place, variable.values[known]) / np.bincount(place)
        low, high = np.quantile(means, (0.02, 0.98)) if len(means) else (0, 1)
        plot = svg.Plot(series.span(points[:, 0]), series.span(points[:, 1]), height=340)
        radius = 8 if len(means) < 150 else 4
        step = len(means) // _MOST_PLACES + 1
        parts = []
        rows = known[first[::step]]
        for row, mean, picture in zip(rows, means[::step], self._pictures.names(variable.name, rows), strict=True):
            shade = int(np.clip(_SHADES * (mean - low) / max(high - low, 1e-300), 0, _SHADES - 1))
            title = f"{self._study.names[row]}: {number(mean, 4)}"
            x = plot.x(across.values[row])
            parts.append(svg.dot(x, plot.y(up.values[row]), f"shade{shade}", radius, title, picture))
        key = f"{up.name}. {variable.heading}: {rough(low)} (blue) to {rough(high)} (red)"
        return plot.draw(across.name, key, parts)


def _box_and_whiskers(plot: svg.Plot, place: int, box: _Box) -> list[str]:
    """The quartiles, and whiskers to the last value within one and a half boxes."""
    values = box.values
    low, median, high = np.quantile(values, (0.25, 0.5, 0.75))
    near = values[np.abs(values - (low + high) / 2) <= 2 * (high - low)]
    middle = plot.x(place)
    left = plot.x(place - 0.32)
    right = plot.x(place + 0.32)
    style = "box odd" if box.odd else "box"
    return [
        svg.line(middle, plot.y(near.min(initial=low)), middle, plot.y(low), style),
        svg.line(middle, plot.y(high), middle, plot.y(near.max(initial=high)), style),
        svg.rect(left, plot.y(high), right - left, plot.y(low) - plot.y(high), style),
        svg.line(left, plot.y(median), right, plot.y(median), f"{style} median"),
    ]


def _shortened(names: list[str]) -> list[str]:
    """Names that fit side by side. Those that begin as the others do keep their ends."""
    room = max(4, _AXIS_LETTERS // max(len(names), 1))
    short = []
    for name in names:
        if len(name) <= room:
            short.append(name)
        elif name[:3] == names[0][:3] == names[-1][:3]:
            short.append(f"…{name[1 - room :]}")
        else:
            short.append(f"{name[: room - 1]}…")
    return short


def _title(variable: Variable) -> str:
    return f"{variable.heading} ({variable.unit.strip()})" if variable.unit else variable.heading


def _smoothed(variable: Variable) -> Array:
    """The exponentially weighted moving average, over about a tenth of the rows."""
    values = variable.values
    if variable.empty:
        return values
    smoothing = np.clip(10 / len(values), 0.002, 0.2)
    return control.ewma(control.points(values), float(np.nanmedian(values)), 1, 3, smoothing).statistic
