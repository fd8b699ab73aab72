"""The first screen: what is wrong, a picture of it, and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from flawlens.experiments.cures import wording as cure_wording
from flawlens.experiments.tolerances import wording as tolerance_wording
from flawlens.experiments.tolerances.ladders import title
from flawlens.report.section import Section
from flawlens.words import count, listing, percent

if TYPE_CHECKING:
    from flawlens.experiments.result import Experiments
    from flawlens.report.gallery import Gallery

_MOST_NAMED = 3


class Answer(NamedTuple):
    question: str
    text: str
    anchor: str  #: of its evidence


class Action(NamedTuple):
    text: str
    command: str = ""


@dataclass(frozen=True)
class ExperimentSummary(Section):
    template = "experiments/summary.html"
    anchor = "summary"
    link = "Summary"

    result: "Experiments"

    @property
    def headline(self) -> str:
        counts = self.result.counts
        misses = counts["missed"]
        targets = misses + counts["found"]
        share = f" ({percent(misses / targets)})" if misses else ""
        if self.result.subject.judge.whole_images:
            rejected = count(counts["false_alarm"], "good one")
            return f"The model passes {misses:,} of {count(targets, 'bad image')}{share}, and rejects {rejected}"
        alarms = count(counts["false_alarm"], "false alarm")
        return f"The detector misses {misses:,} of {count(targets, 'defect')}{share}, with {alarms}"

    @property
    def groups(self) -> int:
        return len({case.group for case in self.result.subject.cases})

    def answers(self) -> Iterator[Answer]:
        result = self.result
        if result.why:
            yield Answer("Why?", result.why.headline, "causes")
        if result.camera:
            yield Answer("What can the camera get away with?", result.camera.answer, result.camera.anchor)
        if result.today:
            yield Answer("What helps today?", result.today.answer, result.today.anchor)

    def actions(self) -> Iterator[Action]:
        result = self.result
        commands = result.commands
        if result.why and result.why.shortcut:
            yield Action("Find what else the model reacts to, and take it out of the training images.")
        if result.today and (winner := result.today.cures.winner):
            yield Action(f"Today: use {winner.treatment.title}.", commands.applying(winner))
        if result.today and (harmful := result.today.cures.harmful):
            titles = listing((cure.treatment.title for cure in harmful), len(harmful))
            yield Action(f"With this model, avoid {titles}.")
        if result.camera and (tolerances := result.camera.tolerances).narrow:
            ranges = [title(one.change) + tolerance_wording.range_remark(tolerances, one) for one in tolerances.narrow]
            yield Action(f"On the line: control {listing(ranges, _MOST_NAMED)}.")
        if weaknesses := result.weaknesses:
            changes = listing((one.change.replace("_", " ") for one in weaknesses), len(weaknesses))
            text = f"At the next training: add real images that vary in {changes}."
            if command := commands.copying(weaknesses):
                text += (
                    " Edited copies are only an experiment, and did harm in our own trial: "
                    "train with and without them, and judge with flawlens compare."
                )
            yield Action(text, command)

    @cached_property
    def picture(self) -> "Gallery | None":
        """Of the strongest cause, or else of the narrowest tolerance, or else of what most changes the errors."""
        if self.result.why and self.result.why.lead_strip:
            return self.result.why.lead_strip
        for name, caption in self._candidates():
            if gallery := self.result.galleries.get(name):
                return replace(gallery, title=caption, columns=max(6, gallery.columns))
        return None

    def _candidates(self) -> Iterator[tuple[str, str]]:
        result = self.result
        for tolerance in result.camera.tolerances.narrow if result.camera else ():
            yield f"{tolerance.change.name} tolerance", f"One image, as its {title(tolerance.change)} drifts"
        for cure in result.today.illustrated if result.today else ():
            yield cure.treatment.title, cure_wording.statement(cure)
        yield "cures", "One error, under each change that was tried"

    def summary(self) -> dict[str, Any]:
        result = self.result
        return {
            "command": "probe",
            "seed": result.subject.seed,
            "runs": result.runs,
            "model": "classifier" if result.subject.classifier else "detector",
            "operating_point": result.setup.point.to_dict(),
            "groups": self.groups,
            "counts": result.counts,
            "actions": [action._asdict() for action in self.actions()],
            # What was not asked stays empty.
            "causes": [],
            "tolerances": {},
            "cures": [],
        }

    def lines(self) -> Iterator[str]:
        yield f"\nAt {self.result.setup.point}"
        yield f"  {self.headline}"
        for answer in self.answers():
            yield f"\n{answer.question}\n  {answer.text}"
        if actions := list(self.actions()):
            yield "\nWhat to do"
        for action in actions:
            yield f"  {action.text}"
            yield from (f"    {line}" for line in action.command.splitlines())
