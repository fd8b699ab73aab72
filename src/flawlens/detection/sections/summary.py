"""The first screen of a detector's report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flawlens.report.filters import Filter
from flawlens.report.section import Section
from flawlens.statistics.intervals import interval_text
from flawlens.words import count, percent

if TYPE_CHECKING:
    from flawlens.detection.explanation import Explanation


@dataclass(frozen=True, kw_only=True)
class KeyFigure:
    label: str
    value: str
    detail: str
    kind: str = ""  #: `good` or `bad` colours it
    view: Filter | None = None  #: the rows that it counts


@dataclass(frozen=True)
class DetectorSummary(Section):
    template = "detection/summary.html"
    anchor = "summary"
    link = "Summary"

    result: "Explanation"

    @property
    def headline(self) -> str:
        missed = self.result.evaluation.overall.missed
        if self.result.point.whole_images:
            return f"The model passes {missed.events:,} of {count(missed.rows, 'bad image')} ({percent(missed.value)})"
        defects = count(missed.rows, "defect")
        if not missed.events:
            return f"The detector misses none of {defects}"
        return f"The detector misses {missed.events:,} of {defects} ({percent(missed.value)})"

    @property
    def under_threshold(self) -> str:
        low_scores = self.result.low_scores
        return low_scores.text if low_scores and not self.result.point.whole_images else ""

    @property
    def next_steps(self) -> list[str]:
        """What to do where there are failures, but no finding to advise on."""
        counts = self.result.counts
        if not counts["missed"] + counts["misclassified"] + counts["false_alarm"]:
            return []
        steps = []
        if self.result.low_scores and self.result.low_scores.under_threshold:
            steps.append("Try a lower threshold: --max-escape finds one that you can sign for, and its false rejects.")
        steps.append("Go through the failures, and mark those where the label is wrong. flawlens check ranks them.")
        steps.append("With the model's ONNX file, flawlens probe finds causes by experiment, from far fewer failures.")
        return steps

    def figures(self) -> Iterator[KeyFigure]:
        return self._image_figures() if self.result.point.whole_images else self._defect_figures()

    def _image_figures(self) -> Iterator[KeyFigure]:
        missed = self.result.evaluation.overall.missed
        good = count(self.result.account.sides["images"]["good"], "good image")
        passed = f"{percent(missed.value)} (95% interval {interval_text(missed)})"
        yield self._figure("missed", "Bad, and passed", passed, "bad")
        yield self._figure("correct", "Bad, and rejected", f"of {count(missed.rows, 'bad image')}")
        yield self._figure("false_alarm", "Good, and rejected", f"of {good}")

    def _defect_figures(self) -> Iterator[KeyFigure]:
        overall = self.result.evaluation.overall
        by_class = self.result.point.mode != "detection"
        detail = f"{percent(overall.missed.value)} (95% interval {interval_text(overall.missed)})"
        yield self._figure("missed", "Missed", detail, "bad")
        detail = f"{percent(self.result.counts['correct'] / overall.missed.rows)} of defects"
        yield self._figure("correct", "Found and named right" if by_class else "Found", detail, "good")
        if by_class:
            wrong = overall.misclassified
            detail = f"{percent(wrong.value)} of those found" if wrong.rows else "no defect was found"
            yield self._figure("misclassified", "Found, wrong class", detail)
        alarms = overall.false_alarms
        detail = "no prediction was kept"
        if alarms.rows:
            detail = f"{percent(alarms.value)} of {count(alarms.rows, 'kept prediction')}"
        yield self._figure("false_alarm", "False alarms", detail)
        yield self._figure("duplicate", "Duplicates", "extra marks on real defects")

    def _figure(self, outcome: str, label: str, detail: str, kind: str = "") -> KeyFigure:
        """The count of an outcome. A zero has no colour, and leads nowhere."""
        total = self.result.counts[outcome]
        if not total:
            return KeyFigure(label=label, value="0", detail=detail)
        return KeyFigure(label=label, value=f"{total:,}", detail=detail, kind=kind, view={"outcome": outcome})

    @property
    def unexplained(self) -> dict[str, str]:
        """The reach of each target that has no finding. Misses are the main target, and are named even without any."""
        causes = self.result.causes
        if "missed" in causes.searches and not self.result.counts["missed"]:
            return {causes.terms["missed"].title: causes.reach("missed")} | causes.unexplained
        return causes.unexplained

    def for_the_record(self) -> dict[str, str]:
        return {"Result": f"{self.headline}.", "Judged": f"At {self.result.point}."}

    def summary(self) -> dict[str, Any]:
        result = self.result
        return {
            "command": "explain",
            "seed": result.seed,
            "operating_point": result.point.to_dict(),
            "groups": result.groups,
            "counts": result.counts,
            "rates": result.evaluation.overall.rates(),
            "scores": result.low_scores and result.low_scores.to_dict(),
        }

    def lines(self) -> Iterator[str]:
        missed = self.result.evaluation.overall.missed
        counts = self.result.counts
        yield f"\nAt {self.result.point}"
        if self.result.point.whole_images:
            yield f"  {self.headline}, and rejects {count(counts['false_alarm'], 'good one')}"
            return
        yield (
            f"  {missed.events:,} of {count(missed.rows, 'defect')} missed ({percent(missed.value)}; 95% interval "
            f"{interval_text(missed)}), {counts['correct']:,} correct, {counts['misclassified']:,} misclassified; "
            f"{count(counts['false_alarm'], 'false alarm')}, {count(counts['duplicate'], 'duplicate')}"
        )
        if self.under_threshold:
            yield f"  {self.under_threshold}"
        if self.result.class_thresholds:
            yield f"  {self.result.class_thresholds.text}"
