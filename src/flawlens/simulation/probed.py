"""The demo's few experiments on its detector, as further sections of its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

from flawlens.detection import loading
from flawlens.detection.explanation import Explanation
from flawlens.detection.operating_point import Criteria
from flawlens.detection.reading import Inputs
from flawlens.detection.run import match
from flawlens.experiments import detectors, probing
from flawlens.experiments.commands import Commands
from flawlens.experiments.result import Experiments
from flawlens.experiments.summary import Answer, ExperimentSummary
from flawlens.inputs import FilePath
from flawlens.models.detectors.detector import Detector
from flawlens.report.section import Section
from flawlens.simulation import detector

_OPTIONS = probing.ProbeOptions(questions=("causes", "tolerances"), runs=750, margin=0.05, changes=("blur",))
_AFTER = "findings"  # the section that they follow


@dataclass(frozen=True)
class _Introduction(Section):
    template = "simulation/probed.html"
    anchor = "experiments"
    link = "Experiments"

    answers: Sequence[Answer]

    def lines(self) -> Iterator[str]:
        yield "\nExperiments on the detector, as `flawlens probe` makes them"
        yield from (f"  {answer.question} {answer.text}" for answer in self.answers)


@dataclass(frozen=True, repr=False, kw_only=True)
class ProbedExplanation(Explanation):
    experiments: Experiments

    @cached_property
    def sections(self) -> Sequence[Section]:
        explained = list(super().sections)
        place = 1 + [section.anchor for section in explained].index(_AFTER)
        answers = list(ExperimentSummary(self.experiments).answers())
        return *explained[:place], _Introduction(answers), *_shown(self.experiments), *explained[place:]

    def lines(self) -> Iterator[str]:
        """The introduction speaks for the sections that follow it."""
        evidence = [id(section) for section in self.experiments.evidence]
        for section in sorted(self.sections, key=lambda section: not section.opens_terminal):
            if id(section) not in evidence:
                yield from section.lines()


def _shown(experiments: Experiments) -> list[Section]:
    return [section for section in experiments.evidence if section.anchor in ("causes", "tolerances")]


def probed(result: Explanation, inputs: Inputs, predictions: FilePath, criteria: Criteria) -> Explanation:
    """Their pictures are drawn now, since the images will not stay where they are."""
    run = match(loading.load(inputs, predictions=predictions, criteria=criteria), criteria)
    model = Detector(model=detector.regions, name="the demo's detector", kind="Python callable")
    setup = detectors.of_run(run, model, result.findings, result.searched_rows)
    experiments = probing.probe(setup, _OPTIONS, Commands(setup=setup, predict=_no_line, prepare=_no_line))
    for section in _shown(experiments):
        section.galleries  # noqa: B018
    return ProbedExplanation(**{one.name: getattr(result, one.name) for one in fields(result)}, experiments=experiments)


def _no_line(_: Mapping[str, object]) -> str:
    """The demo's detector lies in no file."""
    return ""
