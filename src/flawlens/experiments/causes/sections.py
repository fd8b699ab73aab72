"""The parts of the report that say why: the causes, the erased defects, and the faintest and smallest defect."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.experiments.causes import wording
from flawlens.experiments.causes.inquiry import Inquiry
from flawlens.experiments.causes.verdicts import Cause, Proof
from flawlens.report.section import Section
from flawlens.words import sentence

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart


@dataclass(frozen=True)
class _OfInquiry(Section):
    words = wording

    inquiry: Inquiry

    @property
    def whole_images(self) -> bool:
        return self.inquiry.subject.judge.whole_images


class CausesSection(_OfInquiry):
    template = "experiments/causes.html"
    anchor = "causes"
    link = "Why"

    def summary(self) -> dict[str, Any]:
        inquiry = self.inquiry
        causes = list(map(self._entry, inquiry.causes))
        if inquiry.erasure:
            text = wording.erased(inquiry.erasure, self.whole_images)
            causes.append({"target": "found", "change": "erase", "text": text} | inquiry.erasure.to_dict())
        findings = [
            {
                "finding": tried.number,
                "target": tried.finding.target,
                "verdict": tried.verdict.value,
                "text": wording.of_finding(tried),
                "changes": {cause.trait.value: cause.verdict.value for cause in tried.causes},
            }
            for tried in inquiry.findings
        ]
        return {"causes": causes, "tested_findings": findings}

    def _entry(self, cause: Cause) -> dict[str, Any]:
        return {
            "target": "escape" if self.inquiry.subject.classifier else "missed",
            "change": cause.trait.value,
            "verdict": cause.verdict.value,
            "text": wording.evidence(cause),
            "finding": cause.finding,
            "repair": cause.repair.to_dict(),
            "joint_repair": cause.joint.to_dict() if cause.joint else None,
            "spoiling": cause.spoiling.to_dict() if cause.spoiling else None,
        }

    def lines(self) -> Iterator[str]:
        yield "\nWhy are defects missed?"
        if not self.inquiry.causes:
            yield f"  {wording.of_misses(self.inquiry)}"
        for cause in self.inquiry.causes:
            yield f"  {sentence(cause.trait)}: {cause.verdict}. {wording.evidence(cause)}"
        for tried in self.inquiry.findings:
            yield f"  Finding {tried.number} ({tried.finding.subject}): {tried.verdict}. {wording.of_finding(tried)}"
        if caveat := wording.caveat(self.inquiry):
            yield f"  {caveat}"

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.experiments.causes import drawing

        return {"causes": drawing.effects(self.inquiry.causes)} if self.inquiry.causes else {}

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.experiments.causes import drawing

        return {f"{cause.trait} edits": drawing.cause_strip(self.inquiry, cause) for cause in self.inquiry.causes}


class ErasureSection(_OfInquiry):
    template = "experiments/erasure.html"
    anchor = "erasure"

    @property
    def shown(self) -> bool:
        return self.inquiry.erasure is not None

    @property
    def shortcut(self) -> bool:
        return self.inquiry.erasure is not None and self.inquiry.erasure.verdict is Proof.CONFIRMED

    def lines(self) -> Iterator[str]:
        if self.inquiry.erasure:
            yield "\nDoes the model use the defects?"
            yield f"  {wording.erased(self.inquiry.erasure, self.whole_images)}"

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.experiments.causes import drawing

        return {"erased": drawing.erasure_strip(self.inquiry)} if self.shown else {}


class LimitsSection(_OfInquiry):
    template = "experiments/limits.html"
    anchor = "limits"

    @property
    def shown(self) -> bool:
        return bool(self.inquiry.limits)

    def summary(self) -> dict[str, Any]:
        limits = self.inquiry.limits
        return {
            "detection_limits": {one.scale.trait.value: one.to_dict() | {"text": wording.limit(one)} for one in limits}
        }

    def lines(self) -> Iterator[str]:
        if self.shown:
            yield "\nHow faint and how small may a found defect get?"
        for limit in self.inquiry.limits:
            yield f"  {wording.limit(limit)} {wording.limit_by_class(limit)}".rstrip()

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.experiments.causes import drawing

        return {f"least {limit.scale.trait}": drawing.limit_curve(limit) for limit in self.inquiry.limits}

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.experiments.causes import drawing

        return {f"least {limit.scale.trait}": drawing.limit_strip(self.inquiry, limit) for limit in self.inquiry.limits}
