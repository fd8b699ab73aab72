"""The first screen of a comparison: its verdict, and the change in every count."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.detection import change_filters
from flawlens.detection.judgement import Standing
from flawlens.detection.paired_counts import Count, Metric
from flawlens.detection.sections.sign_off import NO_GOOD_PARTS
from flawlens.detection.sections.summary import KeyFigure
from flawlens.report.section import Section
from flawlens.statistics.paired import Change, Direction
from flawlens.words import count, listing, natural, sentence

if TYPE_CHECKING:
    from flawlens.detection.comparison import Comparison
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart

_KINDS = {Direction.WORSE: "bad", Direction.BETTER: "good"}
_NARROWEST_SCALE = 0.05  # so that tiny changes do not look large
_MOST_UNFOLDED = 12  # rows of the table
_LONGEST_HEADLINE = 80
_GISTS = {
    Standing.WORSE: "The new model is worse",
    Standing.BETTER: "The new model is better",
    Standing.LEVEL: "The new model is not clearly better or worse",
}
_ADVICE = {
    Standing.WORSE: (
        "Keep the old model.",
        "Go through what the new one lost. If the labels there are wrong, mark them, and compare again.",
    ),
    Standing.UNPROVEN: ("Keep the old model until you have compared both on more parts, from more lots.",),
    Standing.BETTER: ("Take the new model, and sign it off with flawlens explain at the threshold that you deploy.",),
    Standing.LEVEL: ("Either model will do on this evidence. The intervals show how large a loss is still possible.",),
}
#: The galleries that can bear a verdict out, with their titles.
_LOSSES = {"newly missed new": "Newly missed", "new false alarms new": "New false alarms"}
_GAINS = {"fixed new": "Found now, and missed before", "false alarms that are gone old": "False alarms that are gone"}


@dataclass(frozen=True)
class Changes(Section):
    template = "detection/changes.html"
    anchor = "summary"
    link = "Summary"

    result: "Comparison"

    @property
    def extent(self) -> str:
        defects = self.result.regression.overall[Metric.MISSED].rows
        return f"{count(defects, 'defect')} on {count(len(self.result.old.samples), 'image')}"

    @property
    def operating_points(self) -> str:
        old = self.result.old.point
        new = self.result.new.point
        if old.kept_text == new.kept_text:
            return f"Both at {old.kept_text}; {old.overlap_text}."
        return f"Old at {old.kept_text}; new at {new.kept_text}; {old.overlap_text}."

    @property
    def luck(self) -> str:
        """The bad parts that really pass, where they are not all of the escapes that are tested."""
        old, new = (run.parts.point(run.kept) for run in (self.result.old, self.result.new))
        if not old.lucky and not new.lucky:
            return ""
        return (
            f"Escapes go from {old.escapes.events:,} to {new.escapes.events:,}. Without luck, they also count the "
            f"bad parts that only a false alarm stops: {old.lucky:,} and {new.lucky:,}."
        )

    def figures(self) -> Iterator[KeyFigure]:
        overall = self.result.regression.overall
        yield _figure(Metric.ESCAPES, overall, "of", "bad part")
        if Metric.FALSE_REJECTS in overall:
            yield _figure(Metric.FALSE_REJECTS, overall, "of", "good part")
        else:
            yield NO_GOOD_PARTS
        yield _figure(Metric.MISSED, overall, "of", "defect")
        yield _figure(Metric.FALSE_ALARMS, overall, "on", "image")

    @property
    def advice(self) -> tuple[str, ...]:
        standing = self.result.judgement.standing
        untested = self.result.regression.going(Direction.WORSE_UNTESTED)
        if untested and standing in (Standing.BETTER, Standing.LEVEL):
            return f"First look at the losses that are too few to test: {listing(untested, 3)}.", *_ADVICE[standing]
        return _ADVICE[standing]

    @property
    def headline(self) -> str:
        """The verdict or, if that names too much, its gist."""
        verdict = self.result.verdict
        return verdict if len(verdict) <= _LONGEST_HEADLINE else _GISTS[self.result.judgement.standing]

    @property
    def pictures(self) -> "Gallery | None":
        """What a better model gains, or what any other loses; false alarms, if the verdict rests on them alone."""
        is_better = self.result.judgement.standing is Standing.BETTER
        titles = list((_GAINS if is_better else _LOSSES).items())
        deciding = self.result.regression.going(Direction.BETTER if is_better else Direction.WORSE)
        if deciding and all(name.metric in (Metric.FALSE_ALARMS, Metric.FALSE_REJECTS) for name in deciding):
            titles.reverse()
        galleries = self.result.galleries
        return next((replace(galleries[name], title=title) for name, title in titles if name in galleries), None)

    @property
    def is_long(self) -> bool:
        return len(self.result.regression.changes) > _MOST_UNFOLDED

    def filters(self, name: Count) -> change_filters.ChangeFilters:
        return change_filters.of(name)

    def per_hundred(self, share: float) -> str:
        """With its sign. Only no change reads as 0."""
        text = f"{100 * share:+.1g}" if 0 < abs(share) < 0.001 else f"{100 * share:+.1f}"
        return text.replace("-", "−") if share else "0"

    @cached_property
    def _scale(self) -> float:
        changes = self.result.regression.changes.values()
        return max(_NARROWEST_SCALE, *(max(change.high, -change.low) for change in changes))

    def interval_chart(self, change: Change) -> "Chart":
        from flawlens.detection import charts

        return charts.difference(change, self._scale)

    def for_the_record(self) -> dict[str, str]:
        return {"Result": f"{self.result.called}: {self.result.verdict}.", "Judged": self.operating_points}

    def summary(self) -> dict[str, Any]:
        result = self.result
        regression = result.regression
        runs = {"old": result.old, "candidate": result.new}
        kept = {name: run.point.kept_text for name, run in runs.items()}
        return {
            "command": "compare",
            "seed": result.seed,
            "operating_point": kept | {"overlap": result.old.point.overlap_text},
            "thresholds": {name: run.point.to_dict() for name, run in runs.items()},
            "verdict": result.verdict,
            "regression": regression.worse,
            "counts": result.old.outcomes.counts(),
            "candidate_counts": result.new.outcomes.counts(),
            "parts": {name: run.parts.point(run.kept, run.point.confidence).to_dict() for name, run in runs.items()},
            "fixed": regression.overall[Metric.MISSED].better,
            "newly_missed": regression.overall[Metric.MISSED].worse,
            "changes": _to_dicts(regression.overall),
            "classes": _to_dicts(regression.by_class(Metric.MISSED)),
            "classes_not_correct": _to_dicts(regression.by_class(Metric.NOT_CORRECT)),
        }

    def lines(self) -> Iterator[str]:
        result = self.result
        old = result.old.point
        yield f"\nOld: {old.kept_text}. New: {result.new.point.kept_text}. {old.overlap_text}."
        yield f"{result.verdict}."
        yield from self.count_lines(all_classes=True)

    def rows(self, *, all_classes: bool) -> list[tuple[Count, Change]]:
        """The overall counts, and then the classes. Without `all_classes`, only those that clearly changed."""
        rows = self.result.regression.changes.items()
        wanted = [(name, one) for name, one in rows if all_classes or name.label is None or one.verdict in _KINDS]
        return sorted(wanted, key=lambda row: (row[0].label is not None, natural(row[0].label or "")))

    def count_lines(self, *, all_classes: bool) -> Iterator[str]:
        for name, change in self.rows(all_classes=all_classes):
            moved = f"{change.old:,} to {change.new:,} ({change.better:,} fixed, {change.worse:,} new)"
            yield f"  {sentence(str(name))}: {moved}: {change.verdict}"
        if self.luck:
            yield f"  {self.luck}"
        if self.result.judgement.doubt:
            yield f"  {self.result.judgement.doubt}"


def _figure(metric: Metric, overall: Mapping[str, Change], preposition: str, noun: str) -> KeyFigure:
    """It leads to the new model's failures."""
    change = overall[metric]
    return KeyFigure(
        label=sentence(str(Count(metric))),
        view=change_filters.of(Count(metric)).new if change.new else None,
        value=f"{change.old:,} → {change.new:,}",
        detail=f"{preposition} {count(change.rows, noun)}; {change.verdict}",
        kind=_KINDS.get(change.verdict, ""),
    )


def _to_dicts(changes: Mapping[str, Change]) -> dict[str, Any]:
    return {name: change.to_dict() for name, change in changes.items()}
