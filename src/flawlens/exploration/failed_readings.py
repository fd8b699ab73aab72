"""The readings that a long table lacks: a hypothesis for each camera that failed, and for each other reason."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from flawlens.exploration.from_gauge import LongTable
from flawlens.exploration.salient import facts
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.tables.readings import BEYOND_GAUGE, CAMERA_FAULT
from flawlens.tables.statuses import STATUSES
from flawlens.words import count, listing

_FAULTS = {
    "failed": "returned a black or blank frame",
    "missing": "gave no image",
    "unreadable": "gave a broken file",
    "frozen": "repeated an old picture",
}


@dataclass(frozen=True, kw_only=True)
class _Failure:
    """The readings with one status."""

    status: str
    readings: Array  #: true for each of them, in the long table
    rows: Array  #: their parts, in the study
    measurements: list[str]

    def parts(self, study: Study) -> str:
        return f"{count(len(self.rows), study.noun)}: {study.listed(self.rows)}."

    @property
    def evidence(self) -> str:
        lost = count(int(self.readings.sum()), "reading")
        return f"{lost} of {listing(self.measurements)}: left out of every test."


def hypotheses(table: LongTable, study: Study, order: Array) -> Iterator[Hypothesis]:
    """`order` gives the table's part for each row of the study."""
    place = np.argsort(order)
    measurement = table.frame["measurement"]
    explored = measurement.is_in(list(study.variables)).to_numpy()
    for status, failed in _by_status(table).items():
        readings = failed & explored
        if not readings.any():
            continue
        failure = _Failure(
            status=status,
            readings=readings,
            rows=np.unique(place[table.part_row[readings]]),
            measurements=measurement.filter(readings).unique(maintain_order=True).to_list(),
        )
        if fault := re.fullmatch(CAMERA_FAULT, status):
            found = _camera_failure(failure, fault, table, study, order)
        else:
            found = _no_reading(failure, study)
        yield replace(found, variables=failure.measurements)


def _by_status(table: LongTable) -> dict[str, Array]:
    """The readings that failed for each reason. A camera that read 0 pixels has failed too."""
    statuses = [status for status in table.status.unique().sort() if status != "ok"]
    failed = {status: (table.status == status).to_numpy() for status in statuses}
    for camera, read_zero in table.read_zero.items():
        status = f"camera_{camera}_failed" if camera else "camera_failed"
        failed[status] = failed.get(status, False) | read_zero
    return failed


def _camera_failure(
    failure: _Failure, fault: re.Match[str], table: LongTable, study: Study, order: Array
) -> Hypothesis:
    camera = (fault[1] or "").removeprefix("_")
    measurement = failure.measurements[0]
    what = _FAULTS[fault[2]]
    shown = study.variables[measurement]
    column = camera if camera in table.pixels else ""  # a gauge with one camera does not name its column
    if column in table.pixels:
        pixels = table.by_part(table.pixels[column], measurement)[order]
        shown = Variable(f"{measurement}, {column}", pixels, title="")
        if table.read_zero[column][failure.readings].all():
            what = "read 0 pixels"
    who = f"Camera {camera}" if camera else "The camera"
    return facts.fact(
        study,
        kind="camera_failure",
        cause="camera",
        rows=failure.rows,
        headline=f"{who} {what} for {failure.parts(study)}",
        suggestion="The fault is the camera's, its cable's or its light's, not the parts'.",
        evidence=failure.evidence,
        shown=shown,
        about=camera,
    )


def _no_reading(failure: _Failure, study: Study) -> Hypothesis:
    status = failure.status
    why = f"The gauge says that {STATUSES[status]}. " if status in STATUSES else ""
    beyond = status in BEYOND_GAUGE
    if beyond:
        what = f"{listing(failure.measurements)} left the gauge's range"
        advice = "Unless the set-up moved, these may be the worst parts. No limit saw them."
    else:
        what = "There is no reading"
        advice = "Look at the pictures: either the set-up or these parts are not as the gauge expects."
    return facts.fact(
        study,
        kind="no_reading",
        cause="process" if beyond else "camera",
        rows=failure.rows,
        headline=f"{what} ({status}) for {failure.parts(study)}",
        suggestion=why + advice,
        evidence=failure.evidence,
        shown=study.variables[failure.measurements[0]],
        about=status,
    )
