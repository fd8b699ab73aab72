"""What can speak against a chart, and the gate that follows from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from flawlens.gate import Check, Gate, Status
from flawlens.monitoring.charted_series import ChartedSeries
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing


class Fault(Enum):
    """The weightiest first, each with its title over several charts."""

    NOT_CAPABLE = "Not capable"
    SPECIFICATION = "Out of specification"
    ALARMS = "Alarms"
    SHIFT = "A shift"
    SCATTER = "More scatter"
    BEYOND_GAUGE = "Parts beyond the gauge"
    ERROR_CODES = "Error codes"
    OUTLIERS = "Gross outliers"
    STUCK = "A stuck gauge"
    WIDE_LIMITS = "Limits too wide to judge by"
    UNREAD = "Too many missing readings"
    LITTLE_DATA = "Too little data to judge by"

    @property
    def status(self) -> Status:
        """Some faults show a bad process. With the others, the data cannot show a good one."""
        shows_bad_process = self in (Fault.NOT_CAPABLE, Fault.SPECIFICATION, Fault.ALARMS, Fault.SHIFT, Fault.SCATTER)
        return Status.FAILED if shows_bad_process else Status.UNPROVEN


@dataclass(frozen=True)
class Concern:
    fault: Fault
    headline: str
    text: str  #: in whole sentences


#: The concerns of each chart.
Concerns = dict[ChartedSeries, list[Concern]]


def by_fault(concerns: Concerns) -> dict[Fault, dict[ChartedSeries, Concern]]:
    """The faults that were found, the weightiest first, each with its first concern in every chart that has it."""
    grouped: dict[Fault, dict[ChartedSeries, Concern]] = {fault: {} for fault in Fault}
    for chart, own in concerns.items():
        for concern in own:
            grouped[concern.fault].setdefault(chart, concern)
    return {fault: charts for fault, charts in grouped.items() if charts}


def gate(concerns: Concerns, skipped: Sequence[str], excused: Mapping[ChartedSeries, Array]) -> Gate:
    checks = []
    for fault, by_chart in by_fault(concerns).items():
        first, *others = by_chart
        likewise = f" Likewise {listing((chart.name for chart in others), 3)}." if others else ""
        checks.append(Check(fault.name.lower(), fault.status, by_chart[first].text + likewise))
    if skipped:
        checks.append(Check("not_charted", Status.UNPROVEN, f"There is no chart of {listing(skipped, 3)}."))
    return Gate(tuple(checks or _passed(list(concerns), excused)))


def _passed(charts: Sequence[ChartedSeries], excused: Mapping[ChartedSeries, Array]) -> Iterator[Check]:
    points = sum(int(np.count_nonzero(chart.series.points.size[chart.first_judged :])) for chart in charts)
    since = " after the baseline" if any(chart.first_judged for chart in charts) else ""
    places = [f"{chart.name} at {chart.place(point)}" for chart, alarms in excused.items() for point in alarms]
    but = f", but for what chance explains: {listing(places, 3)}" if excused else ""
    yield Check("alarms", Status.PASSED, f"There is no alarm in {count(points, 'point')}{since}{but}.")
    specified = [chart for chart in charts if chart.standard.is_specified]
    if specified:
        readings = sum(int(chart.series.points.size.sum()) for chart in specified)
        yield Check("specification", Status.PASSED, f"None of {count(readings, 'reading')} is out of specification.")
