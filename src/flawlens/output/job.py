"""What a run reads and what it will write, as far as its arguments tell."""

import os
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

SUMMARY = "summary.json"
REPORT = "report.html"
CALIBRATION = "calibration.json"
BASELINE = "baseline.json"
NEW_BASELINE = "baseline.new.json"
INSPECTOR = "inspector.onnx"
DEMO_DATA = "demo-data"

#: The results that are folders.
FOLDERS = frozenset({"overlays", "drawn", "images", "labels", DEMO_DATA})

_EXPLAINED = (SUMMARY, REPORT, "defects.csv", "kept-predictions.csv", "slices.csv")

#: The names that each command needs for itself. They allow a refusal before the work; what a run really wrote is
#: checked again afterwards. Labels would pass for those of the images beside them, so `prepare` always claims theirs.
WRITES = {
    "explain": _EXPLAINED,
    "demo": (*_EXPLAINED, DEMO_DATA),
    "compare": (SUMMARY, REPORT, "defects.csv"),
    "measure": ("defects.csv",),
    "reason": (SUMMARY, REPORT),
    "prepare": (SUMMARY, "images", "labels", "truth.json", "data.yaml"),
    "audit": (SUMMARY, REPORT, "images.csv"),
    "train": (SUMMARY, REPORT, "images.csv", INSPECTOR),
    "predict": (SUMMARY, REPORT, "images.csv", "predictions.json"),
    "probe": (SUMMARY, REPORT, "trials.csv"),
    "check": (SUMMARY, REPORT, "suspects.csv", "leaks.csv"),
    "explore": (SUMMARY, REPORT),
    "gauge": (SUMMARY, REPORT, "measurements.csv"),
    "calibrate": (SUMMARY, REPORT, "residuals.csv", CALIBRATION),
    "chart": (SUMMARY, REPORT, "points.csv"),
    "study": (SUMMARY, REPORT, "readings.csv"),
}
_WRITTEN_ON_REQUEST = {"overlays": "overlays", "draw": "drawn", "export": INSPECTOR}

# The arguments that say what a calibration, baseline or inspector is for: its source, and the choice within that.
_SOURCE = {"calibrate": "table", "chart": "table", "train": "images", "audit": "model"}
_CHOICE = {"calibrate": "measurement", "chart": "measurement", "train": "label"}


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
    simulated: bool = False  #: it generates data, which commands then take for the user's own

    @classmethod
    def of(cls, command: str, arguments: Mapping[str, Any], inputs: Iterable[object]) -> "Job":
        requested = [name for option, name in _WRITTEN_ON_REQUEST.items() if arguments.get(option)]
        out = arguments.get("out")
        source = arguments.get(_SOURCE.get(command, ""))
        choice = arguments.get(_CHOICE.get(command, ""))
        images_in_memory = command == "train" and isinstance(source, Mapping)
        job = cls(
            command=command,
            out=None if out is None else Path(out),
            writes=frozenset([*WRITES[command], *requested]),
            baseline=_path(arguments.get("baseline")),
            source=source if images_in_memory else _path(source),
            choice=str(choice or "").strip().casefold(),
        )
        return job.reading(inputs)

    def reading(self, inputs: Iterable[object]) -> "Job":
        """The same job with more inputs. Those held in memory need no protection."""
        paths = [path for path in map(_path, inputs) if path is not None]
        return replace(self, inputs=(*self.inputs, *paths))

    def reads(self, path: Path) -> bool:
        """Whether an input is this file, or lies in this folder."""
        return any(within(source, path) for source in self.inputs)

    def is_held_to(self, path: Path) -> bool:
        """Whether this file is its --baseline."""
        return self.baseline is not None and (within(self.baseline, path) or within(self.baseline / BASELINE, path))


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
