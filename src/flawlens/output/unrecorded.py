"""Telling our results by their content, where they have no record: from release 0.1, or copied without hidden files."""

import csv
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from flawlens.output import record
from flawlens.output.job import (
    BASELINE,
    BRIEF,
    CALIBRATION,
    DEMO_DATA,
    INSPECTOR,
    NEW_BASELINE,
    REPORT,
    SUMMARY,
    WRITES,
    Job,
)
from flawlens.output.record import Record
from flawlens.output.writers import sealed

_REGION = {"image", "group", "label", "x", "y", "width", "height", "hue_mean"}

#: The tables of reports, and sets of columns that tell each from a user's table of the same name.
_REPORT_TABLES = {
    "defects.csv": [_REGION],
    "kept-predictions.csv": [_REGION],
    "slices.csv": [{"finding", "image", "rows", "failures"}],
    "images.csv": [
        {"image", "predicted_label", "red_ratio"},
        {"image", "haar_horizontal", "pc_1"},
        {"image", "predictions", "score", "predicted_label"},
    ],
    "suspects.csv": [{"image", "kind", "score", "suggested"}],
    "leaks.csv": [{"image", "other", "how", "likeness"}],
    "pool.csv": [{"finding", "image", "regions", "score"}],
    "trials.csv": [{"experiment", "change", "misses_before", "margin_after"}],
    "tolerances.csv": [{"change", "rise", "bound", "fails_below"}],
    "residuals.csv": [{"row", "fitted", "left_out_error", "leverage"}],
    "points.csv": [{"point", "statistic", "centre", "alarm"}],
}
_TABLES = _REPORT_TABLES | {
    "measurements.csv": [{"part", "measurement", "value", "status", "unit", "kind"}],
    "readings.csv": [{"measurement", "trial"}],
}
#: What a command writes only with some options.
_SOMETIMES = {
    "explain": ["pool.csv"],
    "demo": ["tolerances.csv"],
    "audit": [INSPECTOR],
    "predict": ["overlays"],
    "gauge": ["drawn"],
    "explore": ["images.csv"],
    "chart": [BASELINE, NEW_BASELINE],
}


def earlier_summary(out: Path) -> dict[str, Any]:
    """The summary that a run left in a folder; empty if there is none."""
    return read_json(out / SUMMARY)


def read_json(path: Path) -> dict[str, Any]:
    with suppress(OSError, msgspec.MsgspecError, UnicodeError):
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any]) if path.is_file() else {}
    return {}


def inspector_card(path: Path) -> dict[str, Any]:
    """What an inspector says of itself, in the metadata at its end; empty for any other file. It needs no extra."""
    _, start, rest = path.read_bytes().rpartition(b'{"format":')
    if not start:
        return {}
    with suppress(ValueError):
        card, _ = json.JSONDecoder().raw_decode((start + rest).decode(errors="replace"))
        return dict(card)
    return {}


def is_report_file(path: Path) -> bool:
    """Whether this is a run's summary or one of its report's tables, which a search for labels must pass over."""
    if path.name != SUMMARY and path.name not in _REPORT_TABLES:
        return False
    if path.name in _REPORT_TABLES and not _is_table(path):
        return False
    return (path.parent / record.RESULTS).exists() or bool(_command(earlier_summary(path.parent)))


def recognise(out: Path, job: Job) -> Record:
    """The record that the folder would have."""
    summary = earlier_summary(out)
    command = _command(summary)
    if not command:
        return _lone_table(out, job)
    expected = [*WRITES[command], *_SOMETIMES.get(command, ())]
    own = [name for name in expected if _untouched(out / name, summary)]
    own += [name for name in _left_over(out, job) if name not in expected and _untouched(out / name, summary)]
    return Record(command=command, files={name: record.digest(out / name) for name in own})


def _command(summary: dict[str, Any]) -> str:
    match summary:
        case {"schema": int(), "flawlens": str(), "command": str(command)} if command in WRITES:
            return command
    return ""


def _lone_table(out: Path, job: Job) -> Record:
    """`measure` writes no summary, so nothing shows that its table is unchanged. Only `measure` may replace it."""
    table = out / "defects.csv"
    if not table.is_file() or not _is_table(table, without="outcome"):
        return Record(files={})
    digest = record.digest(table) if job.command == "measure" else ""
    return Record(command="measure", files={table.name: digest})


def _left_over(out: Path, job: Job) -> list[str]:
    """Release 0.1 wrote over other commands' results. What remains of those is older than the summary."""
    written = (out / SUMMARY).stat().st_mtime
    tables = [name for name in _REPORT_TABLES if (out / name).is_file() and (out / name).stat().st_mtime <= written]
    unread = [name for name in (*tables, "overlays", "drawn") if not job.reads(out / name)]
    rewritten = job.writes & _REPORT_TABLES.keys()
    return [*unread, DEMO_DATA, *rewritten]


def _untouched(path: Path, summary: dict[str, Any]) -> bool:
    """Whether it has the form that we give it, and was written along with the summary."""
    if path.is_dir():
        return (path / record.MANIFEST).is_file()
    if not path.is_file() or record.younger(path, path.with_name(SUMMARY)):
        return False
    if path.name in _TABLES:
        return _is_table(path)
    if path.name == INSPECTOR:  # the summary repeats its card, but for what an export adds
        return _as_audited(inspector_card(path)) == _as_audited(dict(summary.get("model", {})))
    if path.name == REPORT:
        return _is_report(path.read_bytes())
    if path.name == BRIEF:
        return path.read_bytes().rstrip().rpartition(b"\n")[2].startswith(b"Made by flawlens ")
    if path.name == "data.yaml":
        return path.name in summary.get("files", ()) and _is_our_settings(path.read_text("utf-8", errors="replace"))
    return _is_our_json(path, summary)


def _as_audited(card: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in card.items() if key not in ("bits", "brightness", "guard_images")}


def _is_report(page: bytes) -> bool:
    return page.startswith(b"<!doctype") and page.endswith(b"</html>") and b"<footer>Made by flawlens " in page


def _is_our_json(path: Path, summary: dict[str, Any]) -> bool:
    """Laid out byte for byte as we write JSON, and with the content that its name calls for."""
    data = path.read_bytes()
    content = read_json(path)
    if not content or data != msgspec.json.format(data) + b"\n":
        return False
    if path.name == CALIBRATION:
        return content.get("format") == "flawlens calibration" and content.get("terms") == summary.get("terms")
    if path.name in (BASELINE, NEW_BASELINE):
        return content.get("format") == "flawlens baseline"
    return path.name == SUMMARY or (path.name in summary.get("files", ()) and content.get("info") == {})


def _is_our_settings(text: str) -> bool:
    """Whether a data.yaml is as `prepare` sealed it or, as release 0.1 wrote it, has no key but the names."""
    keys = [line for line in text.splitlines() if not line.startswith(" ")]
    return text == sealed(text.partition("\n")[2]) or keys in (["names:"], ["names: {}"])


def _is_table(path: Path, without: str = "") -> bool:
    """Our columns, in whole rows. A spreadsheet saves other line ends, or a byte order mark."""
    with suppress(UnicodeError, csv.Error), path.open(encoding="utf-8", newline="") as file:
        first = file.readline()
        if first.endswith("\r\n") or first.startswith("\ufeff"):
            return False
        header = next(csv.reader([first]), [])
        ours = any(columns.issubset(header) for columns in _TABLES[path.name]) and without not in header
        return ours and all(len(row) == len(header) for row in csv.reader(file))
    return False
