"""What becomes of the things in a folder when new results arrive: each leaves, stays, or stops the run."""

import os
from dataclasses import dataclass
from pathlib import Path

from flawlens.errors import InputError
from flawlens.output import purpose, record, unrecorded
from flawlens.output.job import BASELINE, CALIBRATION, DEMO_DATA, FOLDERS, INSPECTOR, NEW_BASELINE, SUMMARY, Job, within
from flawlens.output.record import Purpose, Record
from flawlens.words import listing

#: Results that other work is built on, in words. No command removes one, but to write its own successor.
_LASTING = {
    CALIBRATION: "a calibration",
    BASELINE: "a baseline",
    INSPECTOR: "a trained inspector",
    "measurements.csv": "a gauge's readings",
    "images": "a prepared set",
    DEMO_DATA: "the demo's data",
}


@dataclass(frozen=True)
class Succession:
    leaving: list[str]  #: earlier results, to be replaced or removed
    staying: dict[str, str]  #: earlier results that belong to the new run too, with their digests; empty if not ours
    made_for: Purpose | None  #: of the calibration, baseline or inspector that the folder will then hold


def record_name(job: Job) -> str:
    return record.SIMULATED if job.simulated else record.RESULTS


def plan(out: Path, job: Job, new: Path | None) -> Succession:
    """Raise unless the results in `new` can go into `out`. Without `new`, judge what is known before the work."""
    present = {path.name for path in out.iterdir()}
    earlier = _earlier_record(out, job)
    arriving = {path.name for path in new.iterdir()} if new else set(job.writes)
    staying = {name: earlier.files.get(name, "") for name in _staying(out, earlier, job, new) & present}
    needed = arriving | job.writes
    earlier_results = earlier.files.keys() & present
    affected = sorted((needed | earlier_results) - staying.keys())

    for name in affected:
        _spare_inputs(out / name, job)
        successor = new / name if new else None
        _spare_foreign(out / name, earlier.files.get(name), successor, needed=name in needed)
    leaving = [name for name in affected if os.path.lexists(out / name)]
    if not job.simulated:
        for name in sorted(_LASTING.keys() & earlier.files.keys() & set(leaving)):
            _spare_lasting(out / name, earlier, job, has_successor=name in arriving)
        _spare_other_purposes(out, earlier, job, new, leaving)
    made_for = earlier.made_for if BASELINE in staying else purpose.of(out, job)
    return Succession(leaving=leaving, staying=staying, made_for=made_for)


def _earlier_record(out: Path, job: Job) -> Record:
    written = record.read(out / record_name(job))
    if written:
        return written
    return Record(files={}) if job.simulated else unrecorded.recognise(out, job)


def _staying(out: Path, earlier: Record, job: Job, new: Path | None) -> set[str]:
    """What is left as it is, whatever the new run writes under its name."""
    names = set()
    if job.command == "chart":
        for name in (BASELINE, NEW_BASELINE):
            if new is None or job.is_held_to(out / name):  # yet to be decided, or in use
                names.add(name)
        if new and (new / NEW_BASELINE).exists():
            names.add(BASELINE)
    if job.command != "demo" and job.reads(out / DEMO_DATA):
        names.add(DEMO_DATA)
    if new and (new / SUMMARY).exists() and record.digest(new / SUMMARY) == earlier.files.get(SUMMARY):
        # The same result is saved again. The pictures that its run wrote are still its own.
        names |= {name for name in job.writes & earlier.files.keys() if not (new / name).exists()}
    return names


def _spare_inputs(target: Path, job: Job) -> None:
    if job.reads(target):
        raise InputError(f"{target}: the results would replace this input. Choose another --out.")
    if target.name not in FOLDERS:
        return
    for source in job.inputs:
        if within(target.parent, source):
            raise InputError(f"{target.parent}: --out lies inside {source}, which is never written to. Choose another.")


def _spare_foreign(target: Path, recorded: str | None, successor: Path | None, *, needed: bool) -> None:
    way_out = "Move it, or choose another --out."
    folder_needed = successor.is_dir() if successor and successor.exists() else target.name in FOLDERS
    if needed and target.exists() and target.is_dir() != folder_needed:
        raise InputError(f"{target}: this is in the way of a result, and flawlens did not write it. {way_out}")
    lost = record.foreign(target, recorded, successor)
    if lost and lost != [target]:
        out = target.parent
        names = listing((path.relative_to(out).as_posix() for path in lost), 2)
        raise InputError(f"{out}: it holds {names}, which flawlens did not write, or not as it is now. {way_out}")
    if lost and recorded is None:
        raise InputError(f"{target}: flawlens did not write this, or not as it is now, and needs its name. {way_out}")
    if lost:
        raise InputError(f"{target}: an earlier run left this, but perhaps did not write it as it is now. {way_out}")


def _spare_lasting(target: Path, earlier: Record, job: Job, *, has_successor: bool) -> None:
    if not has_successor or (target.name == INSPECTOR and earlier.command != job.command):
        raise InputError(
            f"{target}: this is {_LASTING[target.name]} from an earlier run of {earlier.command}, and would be lost. "
            "Choose another --out, or delete it if it is no longer needed."
        )


def _spare_other_purposes(out: Path, earlier: Record, job: Job, new: Path | None, names: list[str]) -> None:
    others = {}
    if INSPECTOR in names and INSPECTOR in earlier.files:
        others[INSPECTOR] = purpose.other_inspector(out, earlier, job)
    if new and CALIBRATION in names:
        others[CALIBRATION] = purpose.other_calibration(out, earlier, job, new)
    if new and BASELINE in names and BASELINE in earlier.files:
        others[BASELINE] = purpose.other_baseline(out, earlier, job, new)
    for name, other in others.items():
        if other:
            raise InputError(
                f"{out / name}: this is {_LASTING[name]} for something else: {other}. "
                "Choose another --out, or delete it if it is no longer needed."
            )
