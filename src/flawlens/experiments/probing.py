"""The work of `probe`: sharing out the runs of the model, and putting its three questions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from flawlens.experiments import glimpses
from flawlens.experiments.causes import inquiry
from flawlens.experiments.causes.answer import why
from flawlens.experiments.clock import Clock
from flawlens.experiments.commands import Commands
from flawlens.experiments.cures import treatments, trying, tuning
from flawlens.experiments.cures.cure import Treatment
from flawlens.experiments.cures.section import CureSection
from flawlens.experiments.judging import Judge
from flawlens.experiments.result import Experiments
from flawlens.experiments.setup import Setup
from flawlens.experiments.subject import Subject
from flawlens.experiments.tolerances import ladders, readings, search
from flawlens.experiments.tolerances.section import ToleranceSection
from flawlens.imaging.edits.camera import CAMERA_CHANGES

#: Of the runs, in the order of the work. What one question has no use for goes to the later ones.
_SHARES = {"causes": 0.25, "cures": 0.3, "tolerances": 0.45}
_MOST_FOR_CAUSES = 150  # images; their experiments use no more


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    questions: Collection[str]
    runs: int
    margin: float
    changes: Collection[str] = tuple(CAMERA_CHANGES)  #: those whose tolerances are wanted


def probe(setup: Setup, options: ProbeOptions, commands: Commands) -> Experiments:
    clock = Clock()
    subject = replace(setup.subject, judge=_counting(setup.subject.judge, clock))
    seen = glimpses.take(subject)
    colour = any(glimpse.colour for glimpse in seen)
    climbed = [ladder for ladder in ladders.ladders(colour=colour) if ladder.change.name in options.changes]
    offered = treatments.offered(setup, seen) if "cures" in options.questions else []
    per_image = {"cures": sum(treatment.runs for treatment in offered), "tolerances": search.runs_per_image(climbed)}
    left = _shared_out(subject, options, per_image)

    result = Experiments(setup=setup, commands=commands, runs=options.runs)
    if "causes" in left:
        with clock.time_left(sum(left.values())):
            result = replace(result, why=why(replace(subject, runs=left.pop("causes"))))
    if "cures" in left:
        with clock.time_left(sum(left.values())):
            today = _cures(setup, offered, left.pop("cures") // per_image["cures"], clock, commands)
        result = replace(result, today=today)
    if "tolerances" in left:
        with clock.time_left(sum(left.values())):
            found = search.search(replace(subject, runs=left.pop("tolerances")), climbed, options.margin)
        camera = ToleranceSection(subject=subject, tolerances=found, readings=readings.of(subject, found.by_change))
        result = replace(result, camera=camera)
    return result


def _counting(judge: Judge, clock: Clock, runs: int = 1) -> Judge:
    return replace(judge, model=clock.counting(judge.model, runs))


def _cures(setup: Setup, offered: Sequence[Treatment], images: int, clock: Clock, commands: Commands) -> CureSection:
    subject = setup.subject
    cases = subject.sampled(images)
    counted = [replace(one, judge=_counting(one.judge, clock, one.runs)) for one in offered]
    tried = [*trying.run(subject, cases, counted), *tuning.tried(setup, cases)]
    return CureSection(subject=subject, cures=trying.judged(cases, tried, subject.seed), commands=commands)


def _shared_out(subject: Subject, options: ProbeOptions, per_image: Mapping[str, int]) -> dict[str, int]:
    """The runs for each question that is asked."""
    useful = {question: cost * len(subject.cases) for question, cost in per_image.items()}
    labelled = sum(bool(case.defects) for case in subject.cases)
    useful["causes"] = inquiry.RUNS_PER_IMAGE * min(labelled, _MOST_FOR_CAUSES)
    waiting = {question: share for question, share in _SHARES.items() if question in options.questions}
    spare = options.runs
    runs = {}
    for question in list(waiting):
        fair = int(spare * waiting[question] / sum(waiting.values()))
        runs[question] = min(fair, useful[question])
        spare -= runs[question]
        del waiting[question]
    return runs
