"""What a run reads and what it will write, as far as its arguments tell."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

SUMMARY = "summary.json"
REPORT = "report.html"
BRIEF = "summary.md"
CALIBRATION = "calibration.json"
BASELINE = "baseline.json"
NEW_BASELINE = "baseline.new.json"
INSPECTOR = "inspector.onnx"
DEMO_DATA = "demo-data"

#: The results that are folders.
FOLDERS = frozenset({"overlays", "drawn", "images", "labels", DEMO_DATA})

_REPORTED = (SUMMARY, REPORT, BRIEF)
_EXPLAINED = (*_REPORTED, "defects.csv", "kept-predictions.csv", "slices.csv")

#: The names that each command needs for itself. They allow a refusal before the work; what a run really wrote is
#: checked again afterwards. Labels would pass for those of the images beside them, so `prepare` always claims theirs.
WRITES = {
    "explain": _EXPLAINED,
    "demo": (*_EXPLAINED, DEMO_DATA),
    "compare": (*_REPORTED, "defects.csv"),
    "measure": ("defects.csv",),
    "reason": _REPORTED,
    "prepare": (SUMMARY, "images", "labels", "truth.json", "data.yaml"),
    "audit": (*_REPORTED, "images.csv"),
    "train": (*_REPORTED, "images.csv", INSPECTOR),
    "predict": (*_REPORTED, "images.csv"),
    "probe": (*_REPORTED, "trials.csv", "tolerances.csv"),
    "check": (*_REPORTED, "suspects.csv", "leaks.csv"),
    "explore": _REPORTED,
    "gauge": (*_REPORTED, "measurements.csv"),
    "calibrate": (*_REPORTED, "residuals.csv", CALIBRATION),
    "chart": (*_REPORTED, "points.csv"),
    "study": (*_REPORTED, "readings.csv"),
}
_WRITTEN_ON_REQUEST = {"overlays": "overlays", "draw": "drawn", "export": INSPECTOR, "pool": "pool.csv"}

# The arguments that say what a calibration, baseline or inspector is for: its source, and the choice within that.
_SOURCE = {"calibrate": "table", "chart": "table", "train": "images", "audit": "model"}
_CHOICE = {"calibrate": "measurement", "chart": "measurement", "train": "label"}

_NO_BEARING_ON_RESULTS = ("out", "workers", "cluster")
_LONGEST_SETTING = 300


@dataclass(frozen=True, kw_only=True)
class Given:
    """One argument, as a report's record names it."""

    parameter: str
    text: str
    is_input: bool = False  #: it is data or a model, and no setting
    path: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Job:
    """One run of a command, as the --out folder sees it."""

    command: str = ""
    out: Path | None = None
    inputs: tuple[Path, ...] = ()
    writes: frozenset[str] = frozenset()
    baseline: Path | None = None  #: the saved baseline that it is held to, or its folder
    source: Any = field(default=None, repr=False)  #: a path, or images in memory
    choice: str = ""  #: its --measurement or --label
    classes: tuple[str, ...] = ()  #: of its inspector, once they are known
    given: list[Given] = field(default_factory=list)  #: its arguments, and then the inputs that those lead to
    threads: int | None = None  #: its --workers, for work on this computer
    started: float = field(default_factory=time.time)
    simulated: bool = False  #: it generates data, which commands then take for the user's own

    @classmethod
    def of(cls, command: str, arguments: Mapping[str, Any], inputs: Iterable[object]) -> "Job":
        requested = [name for option, name in _WRITTEN_ON_REQUEST.items() if arguments.get(option)]
        inputs = list(inputs)
        out = arguments.get("out")
        source = arguments.get(_SOURCE.get(command, ""))
        choice = arguments.get(_CHOICE.get(command, ""))
        workers = arguments.get("workers")
        images_in_memory = command == "train" and isinstance(source, Mapping)
        job = cls(
            command=command,
            out=None if out is None else Path(out),
            writes=frozenset([*WRITES[command], *requested]),
            baseline=_path(arguments.get("baseline")),
            source=source if images_in_memory else _path(source),
            choice=str(choice or "").strip().casefold(),
            given=list(_given(arguments, inputs)),
            threads=workers if isinstance(workers, int) else None,
        )
        return job.reading(inputs)

    def reading(self, inputs: Iterable[object]) -> "Job":
        """The same job with more inputs. Those held in memory need no protection."""
        each = (one for given in inputs for one in (given if isinstance(given, list | tuple) else [given]))
        paths = [path for path in map(_path, each) if path is not None]
        return replace(self, inputs=(*self.inputs, *paths))

    def reads(self, path: Path) -> bool:
        """Whether an input is this file, or lies in this folder."""
        return any(within(source, path) for source in self.inputs)

    def is_held_to(self, path: Path) -> bool:
        """Whether this file is its --baseline."""
        return self.baseline is not None and (within(self.baseline, path) or within(self.baseline / BASELINE, path))


def _given(arguments: Mapping[str, Any], inputs: list[object]) -> Iterator[Given]:
    for parameter, value in arguments.items():
        if value is None or parameter in _NO_BEARING_ON_RESULTS:
            continue
        if not any(value is source for source in inputs):
            yield Given(parameter=parameter, text=_setting(value))
        elif isinstance(value, list | tuple) and any(map(_exists, value)):
            for number, one in enumerate(value, start=1):
                yield _input(f"{parameter} {number}" if len(value) > 1 else parameter, one)
        else:
            yield _input(parameter, value)


def _input(parameter: str, value: object) -> Given:
    """A parameter that takes a file may take a setting too, as --baseline takes a number."""
    if _exists(value):
        return Given(parameter=parameter, text=str(value), is_input=True, path=_path(value))
    if _is_plain(value):
        return Given(parameter=parameter, text=_setting(value))
    return Given(parameter=parameter, text=getattr(value, "__name__", type(value).__name__), is_input=True)


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(one, str | int | float) for one in value)
    return isinstance(value, str | int | float)


def _setting(value: object) -> str:
    between = "; " if isinstance(value, list | tuple) and any("," in str(one) for one in value) else ","
    text = between.join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return text if len(text) <= _LONGEST_SETTING else f"{text[:_LONGEST_SETTING]}…"


def _exists(value: object) -> bool:
    return isinstance(value, str | Path) and os.path.exists(value)  # noqa: PTH110


def within(inner: Path, outer: Path) -> bool:
    """Whether `inner` is `outer` or lies in it, through whatever link or in whatever case either is spelt."""
    if not os.path.exists(outer):  # noqa: PTH110 - it is also false for text that can be no path
        return False
    real = Path(os.path.realpath(inner))
    return any(os.path.exists(path) and path.samefile(outer) for path in (real, *real.parents))  # noqa: PTH110


def _path(given: object) -> Path | None:
    """Absolute, since a result may be saved after the working folder has changed."""
    return Path(given).absolute() if isinstance(given, str | Path) else None


#: The command that is running.
current_job: ContextVar[Job] = ContextVar("current_job", default=Job())  # noqa: B039 - a job cannot be changed


@contextmanager
def writing_to(out: Path, job: Job) -> Iterator[None]:
    """Tell a page where it will lie, for its links to the images."""
    token = current_job.set(replace(job, out=out))
    try:
        yield
    finally:
        current_job.reset(token)


def also_reads(role: str, path: Path) -> None:
    """Put into the running command's record an input that no argument names, such as the labels of a data.yaml."""
    job = current_job.get()
    if job.command and not any(given.path and within(path, given.path) for given in job.given):
        job.given.append(_input(role, path))
