"""Running a plan: every defect is made like the found ones in one run, and like the missed ones in another.

For a miss the first run is the repair and the second its control; for a found defect the second spoils it and the
first is the control. A score that lies near its threshold flips under either, and so counts for nothing.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from flawlens.experiments.causes.editing import Picture
from flawlens.experiments.causes.plans import Plan, Trait
from flawlens.experiments.causes.survey import Key
from flawlens.experiments.judging import Judge, Outcome
from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.trials import Trial, of_defect
from flawlens.imaging.edits.located import Defect, locate
from flawlens.runtime.arrays import Array

#: A defect that is both too faint and too small needs both repairs, so each is also tried on top of the other.
PARTNER = {Trait.CONTRAST: Trait.SIZE, Trait.SIZE: Trait.CONTRAST}


@dataclass(frozen=True, kw_only=True)
class Response:
    """What became of one defect when one trait was edited."""

    trait: Trait
    key: Key
    group: int
    missed: bool  #: unedited
    flipped: bool  #: the repair recovered it, or the spoiling lost it
    flipped_anyway: bool  #: the control did the same, or the model fired at the repair's sham
    amount: float | None  #: of the repair or the spoiling
    trials: list[Trial]
    joint: bool = False  #: the partner's repair was made too, and is the control


def runs_per_image(plans: Sequence[Plan]) -> int:
    return 2 * len(plans) + 1


def run(subject: Subject, cases: Sequence[Case], plans: Sequence[Plan]) -> list[Response]:
    by_case = subject.visit(partial(_of_image, subject.judge, plans), cases, "Editing defects")
    return [response for responses in by_case for response in responses]


def pictures(plan: Plan, case: Case, pixels: Array, defects: Sequence[Defect]) -> tuple[Picture, Picture]:
    """Like the found ones, and like the missed ones. The second also holds a sham of each repair."""
    better = Picture(case, pixels, defects, plan.like_found)
    repairs = {Key(case.name, place): edit for place, edit in better.edited.items() if not case.outcome.found[place]}
    return better, Picture(case, pixels, defects, plan.like_missed, shams=repairs)


def _of_image(judge: Judge, plans: Sequence[Plan], case: Case, pixels: Array) -> list[Response]:
    defects = locate(pixels, case.defects)
    rows = [row for plan in plans for row in _responses(judge, plan.trait, *pictures(plan, case, pixels, defects))]
    misses = {(row.trait, row.key): row for row in rows if row.missed and row.trait in PARTNER}
    pairs = [
        (row, misses[PARTNER[trait], key]) for (trait, key), row in misses.items() if (PARTNER[trait], key) in misses
    ]
    if not pairs:
        return rows
    repairs = {plan.trait: plan.like_found for plan in plans}
    stronger = Picture(case, pixels, defects, repairs[Trait.CONTRAST]).canvas
    both = Picture(case, stronger.pixels, locate(stronger.pixels, stronger.regions), repairs[Trait.SIZE])
    outcome = both.judged(judge)
    return rows + [_joint(case, outcome, row, partner) for row, partner in pairs if row.key.place in both.edited]


def _joint(case: Case, outcome: Outcome, row: Response, partner: Response) -> Response:
    trial = replace(of_defect(case, outcome, row.key.place, change="contrast and size"), like="found")
    return dataclasses.replace(
        row,
        joint=True,
        flipped=not trial.misses_after,
        flipped_anyway=partner.flipped or row.flipped_anyway,
        trials=[trial] if row.trait is Trait.SIZE else [],
    )


def _responses(judge: Judge, trait: Trait, better: Picture, worse: Picture) -> list[Response]:
    """A defect whose control could not be made is left out: being disturbed at all may be what flips it."""
    case = better.case
    tried = [place for place in better.edited if place in worse.edited]
    if judge.whole_images:  # one verdict stands for all of its defects
        tried = sorted(tried, key=lambda place: better.canvas.defects[place].own.area)[-1:]
    if not tried:
        return []
    when_better = better.judged(judge)
    when_worse = worse.judged(judge)

    def response(place: int) -> Response:
        trials = [
            replace(better.trial(when_better, place, trait.value), like="found"),
            replace(worse.trial(when_worse, place, trait.value), like="missed"),
        ]
        if place in worse.shams:
            trials.append(worse.sham_trial(when_worse, place, trait.value, trials[0].amount))
        missed = not case.outcome.found[place]
        flips = [trial.misses_after != trial.misses_before for trial in trials]
        edited = 0 if missed else 1
        return Response(
            trait=trait,
            key=Key(case.name, place),
            group=case.group,
            missed=missed,
            flipped=flips.pop(edited),
            flipped_anyway=any(flips),
            amount=trials[edited].amount,
            trials=trials,
        )

    return list(map(response, tried))
