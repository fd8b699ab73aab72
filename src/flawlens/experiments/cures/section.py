"""The table of all that was tried without retraining, with pictures of what helps and of what does harm."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.experiments import independence
from flawlens.experiments.commands import Commands
from flawlens.experiments.cures import wording
from flawlens.experiments.cures.cure import Cure, Cures, Verdict
from flawlens.experiments.subject import Subject
from flawlens.report.section import Section
from flawlens.words import count, sentence

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart


@dataclass(frozen=True, kw_only=True)
class CureSection(Section):
    template = "experiments/cures.html"
    anchor = "cures"
    link = "Cures"

    subject: Subject
    cures: Cures
    commands: Commands

    @property
    def answer(self) -> str:
        sentences = [wording.gain(self.cures), wording.harm(self.cures)]
        images = len(self.cures.cases)
        if images < len(self.subject.cases):
            sentences.append(f"That is in a sample of {count(images, 'image')}.")
        return " ".join(filter(None, sentences))

    @property
    def error_names(self) -> tuple[str, str]:
        return wording.error_names(whole_images=self.subject.judge.whole_images)

    @property
    def method(self) -> str:
        misses, false_alarms = self.error_names
        return (
            f"{sentence(misses)} on {independence.extent(self.cures.cases)}, with each change's threshold set for as "
            f"many {false_alarms} as the model has now ({self.cures.as_it_is.false_alarms:,})."
        )

    @property
    def caveat(self) -> str:
        return independence.caveat(self.cures.cases)

    @property
    def threshold_alone(self) -> str:
        """Where the model as it is has room under its threshold."""
        misses, false_alarms = self.error_names
        before = round(self.cures.tried[0].misses.before)
        if before == self.cures.as_it_is.misses:
            return ""
        return (
            f"A lower threshold alone takes its {misses} from {self.cures.as_it_is.misses:,} to {before:,} with no "
            f"more {false_alarms} on these images, so the changes are measured from there."
        )

    @property
    def illustrated(self) -> list[Cure]:
        return [cure for cure in (self.cures.winner, *self.cures.harmful) if cure and cure.flips]

    verdict_text = staticmethod(wording.verdict_text)
    interval_text = staticmethod(wording.interval_text)
    statement = staticmethod(wording.statement)

    def command(self, cure: Cure) -> str | None:
        return self.commands.applying(cure) if cure.verdict is Verdict.BETTER else None

    def summary(self) -> dict[str, Any]:
        return {"cures": [cure.to_dict() | {"command": self.command(cure)} for cure in self.cures.tried]}

    def lines(self) -> Iterator[str]:
        yield f"\nCures. {self.method}"
        width = max(len(cure.treatment.title) for cure in self.cures.tried)
        for cure in self.cures.tried:
            change = f"{cure.misses.before:5,.0f} to {cure.misses.after:<5,.0f}"
            remark = f": {wording.effect(cure)}" if cure.saves_false_alarms else ""
            yield f"  {sentence(cure.treatment.title):{width}} {change} {wording.verdict_text(cure)}{remark}"
        yield from (f"  {line}" for line in (self.threshold_alone, self.caveat) if line)

    def interval(self, cure: Cure) -> "Chart":
        from flawlens.experiments.cures import drawing

        return drawing.interval(cure, self.cures)

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.experiments.cures import drawing

        pairs = {cure.treatment.title: drawing.before_and_after(self.subject, cure) for cure in self.illustrated}
        return {"cures": drawing.under_each(self.subject, self.cures)} | pairs
