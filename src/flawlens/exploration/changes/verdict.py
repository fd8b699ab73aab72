"""The gate of `explore --fail-on-alarm`."""

import numpy as np

from flawlens.exploration.changes.signals import Aspect, Watch
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.exploration.salient.residuals import ALPHA
from flawlens.exploration.salient.study import Study
from flawlens.gate import Check, Gate, Status
from flawlens.statistics.departures import least_shown
from flawlens.words import count, listing

_FEWEST_GROUPS = 20  # in the baseline
_GROSS = 6  # standard deviations; a reading in which so large a change would not show is hardly watched


def sensitivities(watch: Watch) -> dict[str, float]:
    """For each reading, the least lasting change that would have shown, in standard deviations of the baseline."""
    alpha = ALPHA / watch.allowance(Aspect.LEVEL) if watch.levels else ALPHA
    return {
        name: least_shown(level.baseline, len(level.later), alpha, level.shortest, level.lots)
        for name, level in watch.levels.items()
        if len(level.later) >= level.shortest
    }


def reach(study: Study, least: dict[str, float]) -> str:
    """What silence is worth."""
    if not least:
        return "There are too few independent groups to compare."
    text = f"A lasting change of about {np.median(list(least.values())):.1f} standard deviations"
    text += " would show in a typical measure."
    hardly = [study.variables[name].title for name, size in least.items() if size > _GROSS]
    if 0 < len(hardly) <= len(least) / 2:
        text += f" The baseline is too short or too unsteady to watch {listing(hardly)} closely."
    return text


def gate(study: Study, hypotheses: list[Hypothesis], least: dict[str, float]) -> Gate:
    if hypotheses:
        change = Check("change", Status.FAILED, hypotheses[0].headline)
    else:
        change = Check("change", Status.PASSED, "Nothing has changed since the baseline.")
    return Gate((change, _enough(study, least)))


def _enough(study: Study, least: dict[str, float]) -> Check:
    groups = len(np.unique(study.groups[: study.baseline]))
    if groups < _FEWEST_GROUPS:
        text = f"The baseline has {count(groups, 'independent group')}, and a pass takes {_FEWEST_GROUPS}."
        return Check("evidence", Status.UNPROVEN, text)
    if not least:
        return Check("evidence", Status.UNPROVEN, reach(study, least))
    if np.median(list(least.values())) > _GROSS:
        text = f"{reach(study, least)} A pass takes {_GROSS} or less, so give more rows or a steadier baseline."
        return Check("evidence", Status.UNPROVEN, text)
    return Check("evidence", Status.PASSED, reach(study, least))
