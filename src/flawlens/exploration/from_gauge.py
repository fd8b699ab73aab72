"""A long table, such as `gauge` writes, as `explore` takes it: its measurements, its images and its failures."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from flawlens.exploration.salient import facts
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.exploration.salient.study import Study, Variable
from flawlens.notes import Account
from flawlens.runtime.arrays import Array, encode
from flawlens.tables import readings
from flawlens.tables.reading import Table
from flawlens.tables.statuses import STATUSES
from flawlens.words import count, listing

_KINDS = re.compile(r"(?<![a-z])(gap|flush|misalignment)(?![a-z])")
_CAMERA = re.compile(r"camera(?:_(.+))?_(failed|missing|unreadable|frozen)")
_FAULTS = {"failed": "returned a black or blank frame", "missing": "gave no image", "unreadable": "gave a broken file"}
_FAULTS["frozen"] = "repeated an old picture"
_OWN = re.compile(r"(image|pixels)(_.+)?|measurement|value|status|unit|kind|location|extrapolated")


def family_of(name: str, bare: bool = False) -> str | None:
    """What a reading measures, as far as its name tells: gap_A and gap_C1 are gaps. With `bare`, so are A and C1."""
    if kind := _KINDS.search(name.lower()):
        return kind[1]
    place = re.fullmatch(r"(?:(.+?)[_ .-])?([A-Z]\d{0,2}|\d{1,2})", name)
    if not place or place[2] in "XYZ" or not (bare or (place[1] and place[2][0].isalpha())):
        return None
    return place[1] or "reading"


def recognise(table: Table, account: Account) -> "Long | None":
    """The table as a long one, if it has the columns measurement and value, in any case."""
    lower = {name: re.sub("^[A-Za-z]+", lambda word: word[0].lower(), name) for name in table.frame.columns}
    ours = {name: own for name, own in lower.items() if (own == "part" or _OWN.fullmatch(own)) and own not in lower}
    frame = table.frame.rename({name: own for own, name in {own: name for name, own in ours.items()}.items()})
    if "value" not in frame or "measurement" not in frame or not frame["measurement"].count():
        return None
    names = frame["measurement"]
    if names.dtype != pl.String or ("part" not in frame and names.n_unique() > len(names) / 2):  # it numbers the rows
        return None
    return Long(table._replace(frame=frame), account)


class Long:
    """A table with a row per part and measurement, turned to a row per part. A repeat reading is a further row."""

    def __init__(self, table: Table, account: Account) -> None:
        if lost := table.frame["measurement"].null_count():
            account.add(f"{count(lost, 'row')} with no measurement: left out.", warning=True)
        self.table = table = table._replace(frame=table.frame.drop_nulls("measurement"))
        frame, key = table.frame, [name for name in ("part",) if name in table.frame]
        turn = frame.select(pl.int_range(pl.len()).over(*key, "measurement")).to_series()
        self.row = encode(zip(*(frame[name] for name in key), turn, strict=True))
        self.size = int(self.row.max()) + 1
        values = readings.numbers(table, "value").copy()
        status = pl.col("status").cast(pl.String) if "status" in frame else pl.lit(None, pl.String)
        # Beside a value, a status such as NOK is a verdict, and the reading stands.
        failed = status.str.contains(f"^{_CAMERA.pattern}$") | pl.lit(pl.Series(np.isnan(values)))
        failed &= status.str.to_lowercase() != "ok"
        self.status = frame.with_columns(status=pl.when(failed).then(status).otherwise(pl.lit("ok")))["status"]
        self.cameras = {
            name[7:]: readings.numbers(table, name) for name in frame.columns if re.fullmatch("pixels(_.+)?", name)
        }
        names = frame["measurement"].unique(maintain_order=True).to_list()
        self.rows_of = {name: (frame["measurement"] == name).arg_true().to_numpy() for name in names}
        self.dead = {camera: self._zero(pixels) for camera, pixels in self.cameras.items()}
        values[(self.status != "ok").to_numpy() | np.any([*self.dead.values()], axis=0)] = np.nan
        self.variables, self.links = {}, dict[str, list[str | None]]()
        for name, rows in self.rows_of.items():
            unit, kind = (frame[rows][one].drop_nulls().first() if one in frame else None for one in ("unit", "kind"))
            family = f"{kind} in {unit}" if kind and unit else str(kind) if kind else family_of(name, bare=True)
            self.variables[name] = Variable(
                name, self._by_part(values, rows), title=name, unit=f" {unit}" * bool(unit), family=family
            )
            shots = [column for column in frame if re.fullmatch("image(_.+)?", column.name) and column[rows].count()]
            for column in shots:
                self.links[f"{name}, {column.name[6:]}"] = self._by_part(column.to_numpy(), rows, None).tolist()
            if shots:
                self.links[name] = self.links[f"{name}, {shots[len(shots) // 2].name[6:]}"]
        others = [name for name in frame.columns if not _OWN.fullmatch(name)]
        parts = frame.select(*others, value=pl.Series(self.row)).group_by("value", maintain_order=True)
        varying = parts.agg(pl.all().drop_nulls().n_unique() > 1).drop("value")
        mixed = [one.name for one in varying if one.any() and not frame[one.name].dtype.is_temporal()]
        account.name(mixed, "column", "left out, since a part has several values in it", warning=False)
        self.parts = parts.agg(pl.all().drop_nulls().first()).drop(mixed).with_columns(value=None)

    def _by_part(self, values: Array, rows: Array, empty: float | None = np.nan) -> Array:
        whole = np.full(self.size, empty)
        whole[self.row[rows]] = values[rows]
        return whole

    def _zero(self, pixels: Array) -> Array:
        """Where a camera reads exactly 0 pixels and its other readings are nowhere near, as the paper's failed ones."""
        dead = np.zeros(len(pixels), dtype=bool)
        for rows in self.rows_of.values():
            others = pixels[rows][np.isfinite(pixels[rows]) & (pixels[rows] != 0)]
            if len(others) > 2 and np.median(others) > 5 * np.median(np.abs(others - np.median(others))) + 2:
                dead[rows] = pixels[rows] == 0
        return dead

    def failures(self, study: Study, order: Array) -> Iterator[Hypothesis]:
        """A hypothesis for each camera that failed, and for each other reason that a reading is missing."""
        reasons = {str(status): (self.status == status).to_numpy() for status in self.status.unique().sort()}
        for camera, dead in self.dead.items():
            status = "_".join(filter(None, ["camera", camera, "failed"]))
            reasons[status] = reasons.get(status, False) | dead
        place, measurement = np.argsort(order), self.table.frame["measurement"]
        for status, hit in reasons.items():
            hit = hit & measurement.is_in(list(study.variables)).to_numpy()
            if status == "ok" or not hit.any():
                continue
            rows, names = np.unique(place[self.row[hit]]), measurement.filter(hit).unique(maintain_order=True).to_list()
            parts = f"{count(len(rows), study.noun)}: {study.listed(rows)}."
            lost = f"{count(int(hit.sum()), 'reading')} of {listing(names)}: left out of every test."
            shown = study.variables[names[0]]
            if fault := _CAMERA.fullmatch(status):
                camera = fault[1] or ""
                own = camera if camera in self.cameras else ""
                what = "read 0 pixels" if own in self.dead and self.dead[own][hit].all() else _FAULTS[fault[2]]
                headline = f"{f'Camera {camera}' if camera else 'The camera'} {what} for {parts}"
                words = headline, "The fault is the camera's, its cable's or its light's, not the parts'.", lost
                if own in self.cameras:
                    pixels = self._by_part(self.cameras[own], self.rows_of[names[0]])[order]
                    shown = Variable(f"{names[0]}, {own}", pixels, title="")
                found = facts.fact(
                    study,
                    kind="camera_failure",
                    cause="camera",
                    rows=rows,
                    headline=words[0],
                    suggestion=words[1],
                    evidence=words[2],
                    shown=shown,
                    about=camera,
                )
            else:
                why = f"The gauge says that {STATUSES[status]}. " if status in STATUSES else ""
                advice = f"{why}Look at the pictures: either the set-up or these parts are not as the gauge expects."
                words = f"There is no reading ({status}) for {parts}", advice, lost
                if beyond := status in readings.BEYOND_GAUGE:
                    headline = f"{listing(names)} left the gauge's range ({status}) for {parts}"
                    words = (
                        headline,
                        f"{why}Unless the set-up moved, these may be the worst parts. No limit saw them.",
                        lost,
                    )
                found = facts.fact(
                    study,
                    kind="no_reading",
                    cause="process" if beyond else "camera",
                    rows=rows,
                    headline=words[0],
                    suggestion=words[1],
                    evidence=words[2],
                    shown=shown,
                    about=status,
                )
            yield replace(found, variables=names)
