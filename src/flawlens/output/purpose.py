"""Whether a new calibration, baseline or inspector is made for the same thing as the one that it would replace."""

import html
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.output.job import BASELINE, CALIBRATION, INSPECTOR, REPORT, Job
from flawlens.output.record import Purpose, Record
from flawlens.output.unrecorded import inspector_card, read_json
from flawlens.words import listing, number

_IMAGES_COMPARED = 9
_SAME_LEVEL = 3  # sigmas of one reading
_SAME_BRIGHTNESS = 0.5  # grey levels: a large image was measured after shrinking


def of(out: Path, job: Job) -> Purpose | None:
    """What to record of a job that writes a calibration, baseline or inspector."""
    if job.command != "chart" and job.writes.isdisjoint((CALIBRATION, INSPECTOR)):
        return None
    return Purpose(_places(out, job), job.choice)


def _places(out: Path, job: Job) -> list[str]:
    """The first stays true when the results move alone, and the second when they move along with their source."""
    if not isinstance(job.source, Path):
        return []
    source = job.source.resolve()
    with suppress(ValueError):  # on Windows, no path leads to another drive
        return [str(source), Path(os.path.relpath(source, out.resolve())).as_posix()]
    return [str(source)]


def _same_place(out: Path, earlier: Purpose, job: Job) -> bool:
    places = _places(out, job)
    return places == earlier.places or not set(places).isdisjoint(earlier.places)


def _source(earlier: Purpose) -> str:
    return earlier.places[0] if earlier.places else "data held in memory"


def other_calibration(out: Path, earlier: Record, job: Job, new: Path) -> str:
    """What the earlier one is for, if that is something else. Other terms, or a table that has changed, are not."""
    old = read_json(out / CALIBRATION)
    fresh = read_json(new / CALIBRATION)
    if old == fresh:
        return ""
    if old["reference"].casefold() != fresh["reference"].casefold():
        return str(old["reference"])
    if set(old["inputs"]) != set(fresh["inputs"]):
        return f"{old['reference']} from {listing(old['inputs'])}"
    if earlier.made_for:
        return _other_measurement(out, earlier.made_for, job)
    # With no record, only the report names the table, and only the readings tell one measurement from another.
    if old["inputs"] == fresh["inputs"]:
        return ""
    if _reported_table(out) != _reported_table(new):
        return _reported_table(out) or "a table that is no longer known"
    return "other readings, perhaps of another measurement" if job.choice else ""


def _other_measurement(out: Path, earlier: Purpose, job: Job) -> str:
    if earlier.choice != job.choice:
        return f"the measurement {earlier.choice}" if earlier.choice else "a table with one measurement"
    return _other_source(out, earlier, job)


def _other_source(out: Path, earlier: Purpose, job: Job) -> str:
    return "" if _same_place(out, earlier, job) else _source(earlier)


def _reported_table(folder: Path) -> str:
    """The table's name above a report's headline, which is all that release 0.1 kept of it."""
    if not (folder / REPORT).is_file():
        return ""
    page = (folder / REPORT).read_text("utf-8", "replace")
    found = re.search(r'<p class="eyebrow">(.*?) · ', page)
    return html.unescape(found[1]) if found else ""


def other_baseline(out: Path, earlier: Record, job: Job, new: Path) -> str:
    """Likewise. Each month may have its own table, so another table counts only if it shows another product."""
    old = read_json(out / BASELINE)
    fresh = read_json(new / BASELINE)
    if old["column"].casefold() != fresh["column"].casefold():
        return f"the column {old['column']}"
    if earlier.made_for:
        table = _source(earlier.made_for)
        same_table = _same_place(out, earlier.made_for, job)
    else:
        table = "another table"
        same_table = _reported_table(out) == _reported_table(new)
    lacking = [name or old["column"] for name in old["series"] if name not in fresh["series"]]
    rows_went = same_table and not job.choice and len(lacking) < len(old["series"])
    if lacking and not rows_went:
        return listing(lacking)
    if same_table:
        return ""
    for name, limits in old["series"].items():
        difference = _other_product(limits, fresh["series"][name])
        if difference:
            return f"{name or old['column']} in {table}, with {difference}"
    return ""


def _other_product(old: dict[str, Any], fresh: dict[str, Any]) -> str:
    if abs(old["centre"] - fresh["centre"]) > _SAME_LEVEL * old["sigma"]:
        return f"its centre at {number(old['centre'], 6)}"
    if any(old.get(side) not in (None, fresh.get(side)) for side in ("lsl", "usl")):
        return "another specification"
    return ""


def other_inspector(out: Path, earlier: Record, job: Job) -> str:
    """Likewise. Other settings are not, nor is a set of images that has grown or moved."""
    made_for = earlier.made_for
    card = inspector_card(out / INSPECTOR)
    classes = sorted(card.get("classes", ()))
    if job.classes and classes != sorted(job.classes):
        return f"the classes {listing(classes)}"
    if made_for and made_for.choice != job.choice:
        return f"the labels in the column {made_for.choice}" if made_for.choice else "other labels"
    if job.command != "train":
        return _other_source(out, made_for, job) if made_for else ""
    if made_for is None or not made_for.places:
        return "" if _shares_images(out, job, card) else "other images"
    if _same_place(out, made_for, job) or _shares_images(out, job, card):
        return ""
    return f"the images in {_source(made_for)}"


def _shares_images(out: Path, job: Job, card: dict[str, Any]) -> bool:
    """Whether the images that the earlier run lists are here again. Names alone recur from product to product."""
    from flawlens.imaging import decoding, image_files, stacks  # the commands on tables start without OpenCV

    with suppress(OSError, pl.exceptions.PolarsError, InputError):
        given = stacks.unstacked(image_files.listed(job.source), Account())
        listed = pl.read_csv((out / "images.csv").read_bytes(), infer_schema=False)
        common = listed.select("image", pl.col("brightness").cast(float)).filter(pl.col("image").is_in(list(given)))
        sample = common.drop_nulls().gather_every(len(common) // _IMAGES_COMPARED + 1).rows()
        alike = 0
        for name, brightness in sample:
            pixels, _ = decoding.read(given[name], card.get("bits") or 16)
            alike += abs(decoding.grey(pixels).mean() - brightness) < _SAME_BRIGHTNESS
        return 2 * alike > len(sample)
    return False
