"""The viewer's filters for the four numbers of a count in a comparison."""

from typing import NamedTuple

from flawlens.detection import changed_alarms
from flawlens.detection.paired_counts import Count, Metric
from flawlens.report.filters import PER_PART, Filter

_NONE = ""  # an empty cell


class ChangeFilters(NamedTuple):
    old: Filter
    new: Filter
    better: Filter
    worse: Filter


def of(count: Count) -> ChangeFilters:
    if count.metric is Metric.FALSE_ALARMS:
        alarms = _between("outcome", "candidate_outcome", ["false_alarm"], [])
        return alarms._replace(better={"change": changed_alarms.GONE}, worse={"change": changed_alarms.NEW})
    if count.metric is Metric.ESCAPES:
        return _of_parts(["escape", "stopped_by_luck"])
    if count.metric is Metric.FALSE_REJECTS:
        return _of_parts(["false_reject"])
    failed = ["missed"] if count.metric is Metric.MISSED else ["missed", "misclassified"]
    others = [outcome for outcome in ("misclassified", "correct") if outcome not in failed]
    filters = _between("outcome", "candidate_outcome", failed, others)
    return filters if count.label is None else _narrowed(filters, {"label": count.label})


def _of_parts(failed: list[str]) -> ChangeFilters:
    return _narrowed(_between("old_part_outcome", "part_outcome", failed, [_NONE]), PER_PART)


def _between(old: str, new: str, failed: list[str], others: list[str]) -> ChangeFilters:
    return ChangeFilters(
        old={old: failed}, new={new: failed}, better={old: failed, new: others}, worse={old: others, new: failed}
    )


def _narrowed(filters: ChangeFilters, further: Filter) -> ChangeFilters:
    return ChangeFilters(*({**one, **further} for one in filters))
