"""The displays of principles C1 to C4: by stratum, over time, over position and in two components."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import numpy as np

from flawlens.exploration.salient.study import Hypothesis, Study, StudyFactor, Variable
from flawlens.report import series, svg
from flawlens.runtime.arrays import Array
from flawlens.statistics import control
from flawlens.statistics.components import Components
from flawlens.words import number, percent, rough

MOST_CARDS, MOST_CHARTS, HUES = 20, 24, 6
_MOST_STRATA, _MOST_MARKED, _EXAMPLES = 12, 40, 6
_MOST_PICTURES, _MOST_BYTES = 1200, 14_000_000
_SINGLE: tuple[str, ...] = (
    "outlier",
    "dark",
    "bright",
    "blurred",
    "limit",
    "black",
    "frozen",
    "camera_failure",
    "no_reading",
)
_SINGLE += ("populations",)
_NONE: Array = np.zeros(0, dtype=int)


class Displays:
    """Charts whose points lead to their images. A large study is drawn by its `shown` rows and those that stand out."""

    def __init__(
        self,
        study: Study,
        hypotheses: list[Hypothesis],
        shown: Array,
        links: Mapping[str, list[str | None]],
        limits: Mapping[str, tuple[float, float]],
    ) -> None:
        self.study, self.hypotheses, self.shown, self.links, self.limits = study, hypotheses, shown, links, limits
        self._labels = study.clock or [re.sub(r"\.[A-Za-z]{3,4}$", "", name)[-18:] for name in study.names]
        self.pictures: dict[str, str] = {}
        singles = [one.rows[:_MOST_MARKED] for one in hypotheses[:MOST_CARDS] if one.kind in _SINGLE]
        self.marked = np.unique(np.concatenate([_NONE, *singles]))
        first = [name for one in hypotheses for name in one.variables[:1]]
        first += [name for name in ("topic_1", "brightness") if study.of_images]
        self.variables = [
            study.variables[name] for name in dict.fromkeys([*first, *study.variables]) if name in study.variables
        ]
        self.variables = [one for one in self.variables if not np.isnan(one.values).all()][:MOST_CHARTS]

    def show(self, fetch: Callable[[Collection[str]], dict[str, str]], typical: Iterable[int]) -> None:
        """Get the pictures, the most telling first, until the page has no more room."""
        wanted = [self._link("", row) for row in typical]
        for one in self.hypotheses[:MOST_CARDS]:
            wanted += [self._link(_key(one), row) for _, rows in self._examples(one) for row in rows]
        for rows in (self.marked, self.shown):
            wanted += [self._link(one.name, row) for one in self.variables[: len(self.links)] for row in rows]
        names, size = [name for name in dict.fromkeys(wanted) if name][:_MOST_PICTURES], 0
        found = fetch(names)
        for name in filter(found.__contains__, names):
            if (size := size + len(found[name])) <= _MOST_BYTES:
                self.pictures[name] = found[name]
        if self.study.of_images:
            self.shown = self.shown[[self.study.names[row] in self.pictures for row in self.shown]]

    def _link(self, variable: str, row: int) -> str | None:
        names = self.links.get(variable) or self.links.get("")
        return names[row] if names else None

    def _examples(self, one: Hypothesis) -> list[tuple[str, Array]]:
        """Rows that show a hypothesis, and rows to compare them with."""
        if one.effect is None or one.kind in ("location", "unsteady"):
            return []
        values, fitted = one.effect.values, one.effect.fitted
        usable = self.shown[~np.isnan(values[self.shown])]
        if one.kind in _SINGLE:
            rest = np.setdiff1d(usable, one.rows)
            return [("These", one.rows[:_EXAMPLES]), ("Usual ones", _middle(rest, values))]
        if one.kind in ("spread", "scatter") or not len(usable := usable[~np.isnan(fitted[usable])]):
            return []
        low, high = (
            np.quantile(fitted[usable], (0.1, 0.9)) if one.kind == "correlation" else np.sort(fitted[usable])[[0, -1]]
        )
        near = 0.1 * (high - low)
        ends = usable[fitted[usable] <= low + near], usable[fitted[usable] >= high - near]
        return [
            (title, _middle(rows, values))
            for title, rows in zip(("Typical of the low end", "Typical of the high end"), ends, strict=True)
        ]

    def galleries(self, one: Hypothesis) -> list[tuple[str, list[str]]]:
        named = [(title, [self._link(_key(one), row) for row in rows]) for title, rows in self._examples(one)]
        kept = [(title, [name for name in names if name in self.pictures]) for title, names in named]
        return [(title, names) for title, names in kept if names]

    def evidence(self, one: Hypothesis) -> svg.Chart | None:
        """The chart that shows a hypothesis."""
        study, feature = self.study, one.effect
        if feature is None:
            return None
        variable = study.variables.get(feature.variable) or Variable(
            feature.variable, feature.values, title=feature.variable.rstrip(", "), unit=" px"
        )
        if one.kind in ("stratum", "spread"):
            return self.by_stratum(variable, study.factors[one.about], one.rows)
        if one.kind in ("location", "unsteady"):
            return self.by_location(one.about, variable.name)
        if one.kind in ("region", "gradient"):
            return self.over_position(variable)
        if one.kind == "correlation":
            other = study.variables.get(one.about)
            across = other.values if other else study.factors[one.about].values
            return self._scatter(across, variable, other.heading if other else one.about)
        adjusted = feature.adjusted(variable)
        title = f"{variable.title}, less the stronger patterns" if adjusted else variable.title
        variable = Variable(variable.name, feature.values, title=title, unit=variable.unit)
        single = one.kind in (*_SINGLE, "scatter")
        hot, fitted = (one.rows[:400], None) if single else (_NONE, feature.fitted)
        return self.over_time(variable, hot, fitted, limited=not adjusted)

    def strata(self) -> Iterator[svg.Chart]:
        """For each factor, the variable that it moves most, or else the first."""
        for factor in [one for one in self.study.factors.values() if one.levels][:MOST_CHARTS]:
            moved = (self.study.variables[one.variables[0]] for one in self.hypotheses if one.about == factor.name)
            if variable := next(moved, next(iter(self.variables), None)):
                yield self.by_stratum(variable, factor)

    def families(self) -> list[str]:
        every = [one.family for one in self.study.variables.values() if one.family]
        return [family for family in dict.fromkeys(every) if every.count(family) > 1][:MOST_CHARTS]

    def _dots(
        self, plot: svg.Plot, xs: Array, variable: Variable, rows: Array, kinds: Mapping[int, str], plain: str = "soft"
    ) -> list[str]:
        parts, radius = [], 2.8 if len(self.shown) < 300 else 2.1
        for row in sorted(rows[~np.isnan(xs[rows] + variable.values[rows])].tolist(), key=kinds.__contains__):
            value, link = variable.values[row], self._link(variable.name, row)
            title, picture = f"{self.study.names[row]}: {number(value, 4)}", link if link in self.pictures else None
            size = radius + (kinds.get(row) == "hot")
            parts.append(svg.dot(plot.x(xs[row]), plot.y(value), kinds.get(row, plain), size, title, picture))
        return parts

    def _rows(self, *more: Array) -> Array:
        return np.unique(np.concatenate([self.shown, self.marked, *more]))

    def _marked(self, variable: Variable) -> Array:
        own = (one for one in self.hypotheses if one.kind in _SINGLE and variable.name in one.variables)
        return np.concatenate([_NONE, *(one.rows[:_MOST_MARKED] for one in own)])

    def over_time(
        self, variable: Variable, hot: Array | None = None, fitted: Array | None = None, limited: bool = True
    ) -> svg.Chart:
        """The limits hold for readings, so adjusted values are not `limited`."""
        study, values = self.study, variable.values
        hot, size = self._marked(variable) if hot is None else hot, len(values)
        limits = [limit for limit in self.limits.get(variable.name, ()) if limited and np.isfinite(limit)]
        rows = self._rows(hot)
        line = fitted if fitted is not None else values if np.isnan(values).all() else _smoothed(values)
        plot = svg.Plot((1, size), series.span(values[rows], line, limits), height=230)
        parts = self._dots(plot, np.arange(size) + 1.0, variable, rows, dict.fromkeys(hot.tolist(), "hot"))
        parts += series.trace(plot, line, "trace hue0" if fitted is None else "line hot")
        parts += [svg.line(62, plot.y(limit), plot.width - 10, plot.y(limit), "trace limit") for limit in limits]
        if len(missing := hot[np.isnan(values[hot])]):
            parts += [svg.dot(plot.width - 82, 6, "none", 3.5), svg.text(plot.width - 74, 10, "no reading")]
        for row in missing.tolist():
            link = self._link(variable.name, row)
            title, picture = f"{study.names[row]}: no reading", link if link in self.pictures else None
            parts.append(svg.dot(plot.x(row + 1), plot.height - 41, "none", 3.5, title, picture))
        return plot.draw(f"In {study.order}", _title(variable), parts, series.marks(self._labels, plot.width))

    def _boxes(self, boxes: list[tuple[str, Variable, Array, bool]], across: str, up: str) -> svg.Chart:
        """Quartiles, and whiskers to the last value within one and a half boxes, behind the points."""
        drawn = self._rows()
        boxes = [(name, one, rows[~np.isnan(one.values[rows])], hot) for name, one, rows, hot in boxes]
        boxes = sorted((box for box in boxes if len(box[2])), key=lambda box: len(boxes) > _MOST_STRATA and not box[3])
        across += f" ({_MOST_STRATA} of {len(boxes)})" * (len(boxes) > _MOST_STRATA)
        boxes = boxes[:_MOST_STRATA]
        plot = svg.Plot(
            (-0.5, max(len(boxes), 1) - 0.5), series.span([], *(one.values[rows] for _, one, rows, _ in boxes))
        )
        jitter, parts = np.random.default_rng(0).uniform(-0.22, 0.22, len(self.study.names)), []
        for at, (_, variable, rows, hot) in enumerate(boxes):
            values = variable.values[rows]
            low, middle, high = np.quantile(values, (0.25, 0.5, 0.75))
            near = values[np.abs(values - (low + high) / 2) <= 2 * (high - low)]
            left, right, kind = plot.x(at - 0.32), plot.x(at + 0.32), "box odd" if hot else "box"
            ends = np.r_[near, low, high]
            parts += self._dots(plot, at + jitter, variable, np.intersect1d(rows, drawn), {})
            parts += [
                svg.line(plot.x(at), plot.y(ends.min()), plot.x(at), plot.y(low), kind),
                svg.line(plot.x(at), plot.y(high), plot.x(at), plot.y(ends.max()), kind),
                svg.rect(left, plot.y(high), right - left, plot.y(low) - plot.y(high), kind),
                svg.line(left, plot.y(middle), right, plot.y(middle), f"{kind} median"),
            ]
        room = max(4, 62 // max(len(boxes), 1))
        names = [
            name
            if len(name) <= room
            else f"…{name[1 - room :]}"
            if name[:3] == boxes[0][0][:3] == boxes[-1][0][:3]
            else f"{name[: room - 1]}…"
            for name, *_ in boxes
        ]
        return plot.draw(across, up, parts, list(enumerate(names)))

    def by_stratum(self, variable: Variable, factor: StudyFactor, hot: Array = _NONE) -> svg.Chart:
        odd = set(factor.values[hot].tolist())
        boxes = [
            (name, variable, np.flatnonzero(factor.values == at), at in odd)
            for at, name in enumerate(factor.levels or ())
        ]
        return self._boxes(boxes, factor.name, _title(variable))

    def by_location(self, family: str, odd: str = "") -> svg.Chart:
        every = np.arange(len(self.study.names))
        boxes = [
            (one.title, one, every, one.name == odd) for one in self.study.variables.values() if one.family == family
        ]
        return self._boxes(boxes, "Location", family)

    def _scatter(self, xs: Array, variable: Variable, across: str, kinds: Mapping[int, str] | None = None) -> svg.Chart:
        rows = self._rows()
        plot = svg.Plot(series.span(xs[rows]), series.span(variable.values[rows]), height=300)
        return plot.draw(across, _title(variable), self._dots(plot, xs, variable, rows, kinds or {}))

    def over_position(self, variable: Variable) -> svg.Chart:
        """Against one coordinate, or a map of two on which each place is coloured by its mean."""
        first, *others = self.study.position
        if not others:
            return self._scatter(first.values, variable, first.name)
        known = np.flatnonzero(~np.isnan(first.values + others[0].values + variable.values))
        points = np.column_stack([first.values, others[0].values])[known]
        _, starts, place = np.unique(points, axis=0, return_index=True, return_inverse=True)
        means = np.bincount(place, variable.values[known]) / np.bincount(place)
        low, high = np.quantile(means, (0.02, 0.98)) if len(means) else (0, 1)
        plot, parts = svg.Plot(series.span(points[:, 0]), series.span(points[:, 1]), height=340), []
        for at in range(0, len(means), len(means) // 1500 + 1):
            row, shade = known[starts[at]], int(np.clip(5 * (means[at] - low) / max(high - low, 1e-300), 0, 4))
            x, y, link = plot.x(first.values[row]), plot.y(others[0].values[row]), self._link(variable.name, row)
            title, picture = f"{self.study.names[row]}: {number(means[at], 4)}", link if link in self.pictures else None
            parts.append(svg.dot(x, y, f"shade{shade}", 8 if len(means) < 150 else 4, title, picture))
        key = f"{others[0].name}. {variable.heading}: {rough(low)} (blue) to {rough(high)} (red)"
        return plot.draw(first.name, key, parts)

    def _coloured(self, colours: StudyFactor | None) -> dict[int, str]:
        codes = dict(zip(self.shown.tolist(), colours.values[self.shown], strict=True)) if colours else {}
        kinds = {row: f"point hue{code:.0f}" for row, code in codes.items() if code < HUES}
        return kinds | dict.fromkeys(self.marked.tolist(), "hot")

    def components(self, found: Components, colours: StudyFactor | None) -> svg.Chart:
        across, up = (f"Component {at + 1} ({percent(one)} of the variance)" for at, one in enumerate(found.explained))
        name = self.variables[0].name if self.variables else ""
        return self._scatter(
            found.scores[:, 0], Variable(name, found.scores[:, 1], title=up), across, self._coloured(colours)
        )

    def haar(self, colours: StudyFactor | None) -> list[svg.Chart]:
        """The horizontal norm against each of the other two, as in the paper's Figure 8."""
        first, *others = (self.study.variables[f"haar_{way}"] for way in ("horizontal", "vertical", "diagonal"))
        return [self._scatter(first.values, other, first.heading, self._coloured(colours)) for other in others]

    def loadings(self, found: Components) -> list[tuple[str, float, float]]:
        titles = [one.heading for one in self.study.variables.values()]
        heaviest = np.argsort(-np.square(found.loadings).sum(axis=0), kind="stable")[:8]
        return [(titles[at], found.loadings[0, at], found.loadings[1, at]) for at in heaviest]


def _key(one: Hypothesis) -> str:
    return one.effect.variable if one.effect else ""


def _title(variable: Variable) -> str:
    return variable.heading + f" ({variable.unit.strip()})" * bool(variable.unit)


def _middle(rows: Array, values: Array) -> Array:
    return (
        rows[np.argsort(np.abs(values[rows] - np.median(values[rows])), kind="stable")[:_EXAMPLES]]
        if len(rows)
        else rows
    )


def _smoothed(values: Array) -> Array:
    smoothing = np.clip(10 / len(values), 0.002, 0.2)
    return control.ewma(control.points(values), float(np.nanmedian(values)), 1, 3, smoothing).statistic
