"""The rates per part that someone can sign for, and the probability of detection."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.detection.sections.summary import KeyFigure
from flawlens.findings.parts import Claim
from flawlens.report.filters import PER_PART, Filter
from flawlens.report.section import Section
from flawlens.statistics.intervals import Rate
from flawlens.words import at_most, count, natural, percent

if TYPE_CHECKING:
    from flawlens.detection.explanation import Explanation
    from flawlens.report.svg import Chart

NO_GOOD_PARTS = KeyFigure(label="False rejects", value="–", detail="there are no good parts")


@dataclass(frozen=True)
class SignOffSection(Section):
    template = "detection/sign_off.html"
    anchor = "sign-off"
    link = "Sign-off"

    result: "Explanation"

    @property
    def part(self) -> str:
        column = self.result.part_column
        return f"the images that share their {column}" if column else "one image"

    def figures(self) -> Iterator[KeyFigure]:
        point = self.result.sign_off.point
        yield KeyFigure(
            label="Escapes",
            value=percent(point.escapes.value),
            detail=_tally(point.escapes, "bad part"),
            kind="bad" if point.escapes.events else "",
            view=self._parts(point.escapes, "escape"),
        )
        strict = point.escapes_without_luck
        lucky = f", with the {point.lucky:,} that only a false alarm stops" if point.lucky else ""
        yield KeyFigure(
            label="Escapes without luck",
            value=percent(strict.value),
            detail=f"{strict.events:,} of {strict.rows:,}{lucky}; at most {at_most(strict.high)}. A gate judges this.",
            kind="bad" if strict.events else "",
            view=self._parts(strict, "escape", "stopped_by_luck"),
        )
        rejects = point.false_rejects
        if rejects.rows:
            yield KeyFigure(
                label="False rejects",
                value=percent(rejects.value),
                detail=_tally(rejects, "good part"),
                view=self._parts(rejects, "false_reject"),
            )
        else:
            yield NO_GOOD_PARTS

    def _parts(self, rate: Rate, *outcomes: str) -> Filter | None:
        """Held-out figures come from several thresholds, and the viewer's list from one."""
        return {"part_outcome": outcomes, **PER_PART} if rate.events and not self.result.sign_off.held_out else None

    @property
    def threshold_chart(self) -> "Chart":
        """As the page has it, where a click sets the viewer's slider."""
        from flawlens.detection.browsing import Browsing

        run = self.result.cropper.run
        return self._trade_off(Browsing(run).lowest_threshold if run else None)

    def _trade_off(self, linked_from: float | None) -> "Chart":
        from flawlens.detection import charts

        sign_off = self.result.sign_off
        chosen = sign_off.chosen.threshold if sign_off.chosen else None
        return charts.trade_off(sign_off.curve, sign_off.point.threshold, chosen, linked_from)

    @property
    def by_class(self) -> list[tuple[str, Rate]]:
        """The worst first."""
        return sorted(self.result.sign_off.by_class.items(), key=lambda item: (-item[1].value, natural(item[0])))

    @property
    def parts_share_groups(self) -> bool:
        return self.result.sign_off.groups < self.result.sign_off.point.escapes.rows

    def parts_needed(self, claim: Claim) -> str:
        if claim.parts is None:
            return "millions"
        return f"{claim.parts:,}" if claim.parts else "none: it holds"

    @property
    def first_step(self) -> str:
        """What must come before more parts, where today's escape rate is above the first claim."""
        sign_off = self.result.sign_off
        if sign_off.point.escapes_without_luck.value <= sign_off.claims[0].rate:
            return ""
        if self.result.low_scores and self.result.low_scores.under_threshold:
            return "Lower the threshold or improve the model first."
        return "Improve the model first."

    def summary(self) -> dict[str, Any]:
        curve = self.result.detection_curve
        return {"sign_off": self.result.sign_off.to_dict(), "detection_curve": curve and curve.to_dict()}

    def lines(self) -> Iterator[str]:
        yield "\nSign-off (at thresholds chosen on other groups)" if self.result.sign_off.held_out else "\nSign-off"
        yield f"  {self.result.sign_off.text}"
        if self.result.detection_curve:
            yield f"  {self.result.detection_curve.text}"

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.detection import charts

        drawn = {}
        if len(self.result.sign_off.curve) > 1:
            drawn["threshold"] = self._trade_off(None)
        if self.result.detection_curve:
            drawn["probability of detection"] = charts.detection(self.result.detection_curve)
        return drawn


def _tally(rate: Rate, noun: str) -> str:
    return f"{rate.events:,} of {count(rate.rows, noun)}; at most {at_most(rate.high)}"
