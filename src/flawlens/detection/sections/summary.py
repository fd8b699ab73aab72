"""The first screen of a detector's report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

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
        counts = self.result.counts
        missed = self.result.evaluation.overall.missed
        good = count(self.result.account.sides["images"]["good"], "good image")
        passed = f"{percent(missed.value)} (95% interval {interval_text(missed)})"
        yield KeyFigure(
            label="Bad, and passed", value=f"{missed.events:,}", detail=passed, kind="bad" if missed.events else ""
        )
        yield KeyFigure(
            label="Bad, and rejected", value=f"{counts['correct']:,}", detail=f"of {count(missed.rows, 'bad image')}"
        )
        yield KeyFigure(label="Good, and rejected", value=f"{counts['false_alarm']:,}", detail=f"of {good}")

    def _defect_figures(self) -> Iterator[KeyFigure]:
        counts = self.result.counts
        overall = self.result.evaluation.overall
        by_class = self.result.point.mode != "detection"
        yield KeyFigure(
            label="Missed",
            value=f"{counts['missed']:,}",
            detail=f"{percent(overall.missed.value)} (95% interval {interval_text(overall.missed)})",
            kind="bad" if counts["missed"] else "",
        )
        yield KeyFigure(
            label="Found and named right" if by_class else "Found",
            value=f"{counts['correct']:,}",
            detail=f"{percent(counts['correct'] / overall.missed.rows)} of defects",
            kind="good" if counts["correct"] else "",
        )
        if by_class:
            wrong = overall.misclassified
            detail = f"{percent(wrong.value)} of those found" if wrong.rows else "no defect was found"
            yield KeyFigure(label="Found, wrong class", value=f"{counts['misclassified']:,}", detail=detail)
        alarms = overall.false_alarms
        detail = "no prediction was kept"
        if alarms.rows:
            detail = f"{percent(alarms.value)} of {count(alarms.rows, 'kept prediction')}"
        yield KeyFigure(label="False alarms", value=f"{counts['false_alarm']:,}", detail=detail)
        yield KeyFigure(label="Duplicates", value=f"{counts['duplicate']:,}", detail="extra marks on real defects")

    @property
    def unexplained(self) -> dict[str, str]:
        """The reach of each target that has no finding. Misses are the main target, and are named even without any."""
        causes = self.result.causes
        if "missed" in causes.searches and not self.result.counts["missed"]:
            return {causes.terms["missed"].title: causes.reach("missed")} | causes.unexplained
        return causes.unexplained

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
