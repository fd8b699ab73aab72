"""Effects become hypotheses: those with one cause are joined, and what an engineer would act on comes first."""

from dataclasses import replace

import numpy as np

from flawlens.exploration.salient import optics, wording
from flawlens.exploration.salient.hypothesis import IN_TIME, OF_LOCATION, OF_SCATTER, Effect, Hypothesis
from flawlens.exploration.salient.study import Study
from flawlens.imaging.repeat_shots import connect
from flawlens.runtime.arrays import Array
from flawlens.statistics.outliers import FEW

_ALIKE = 0.8  # correlation of two fitted patterns
_URGENCY = {"trend": 1 / 2, "cycle": 1 / 2, "relation": 1 / 3}  # what is gradual or indirect can wait longer
_FAR_ENOUGH = 6  # standard deviations; an outlier that lies further matters no more
_SAME_MOMENT = 0.03  # of the run
_FAR_BETTER = 2
_HANDFUL = 4  # so many rows are outliers, however few there are in all


def ranked(study: Study, effects: list[Effect], facts: list[Hypothesis]) -> list[Hypothesis]:
    """Facts first, the camera's before the others; then events, the largest first; and last what is always so."""
    if study.of_images:
        effects = optics.name_odd_frames(study, effects)
    tested = [hypothesis(study, members) for members in _by_cause(study, effects)]
    tested.sort(key=lambda one: (one.standing, -weight(study, one.effect)))
    return camera_first(facts) + tested


def camera_first(facts: list[Hypothesis]) -> list[Hypothesis]:
    return sorted(facts, key=lambda fact: (fact.cause != "camera", -len(fact.rows)))


def weight(study: Study, effect: Effect) -> float:
    """How far an effect moves its measure, and on how much of the run."""
    later = study.size - study.baseline
    share = min(len(effect.rows) or later, later / 2) / later
    size = min(effect.size, _FAR_ENOUGH) if effect.kind == "outlier" else effect.size
    return float(_URGENCY.get(effect.kind, 1) * size * np.sqrt(share))


def _by_cause(study: Study, effects: list[Effect]) -> list[list[Effect]]:
    """The effects in sets that have one cause, the largest first in each."""
    timed = [effect for effect in effects if effect.kind in IN_TIME]
    effects = [one for one in effects if one.kind != "wander" or not any(_fit_alike(one, other) for other in timed)]
    effects.sort(key=lambda effect: -effect.size)
    links = [
        (later, earlier)
        for later in range(len(effects))
        for earlier in range(later)
        if _share_cause(study, effects[later], effects[earlier])
    ]
    sets: dict[int, list[Effect]] = {}
    for effect, cause in zip(effects, connect(len(effects), links), strict=True):
        sets.setdefault(cause, []).append(effect)
    return list(sets.values())


def hypothesis(study: Study, members: list[Effect]) -> Hypothesis:
    """Of effects with one cause."""
    of_level = [effect for effect in members if effect.kind not in OF_SCATTER and study.of_images]
    imaging, lead = optics.explanation(study, _plainest_first(study, of_level or members))
    others = [effect for effect in members if effect is not lead]
    rows = lead.rows
    if lead.kind == "outlier":
        measured = np.sum(~np.isnan(lead.values))
        if len(rows) > max(_HANDFUL, FEW * measured):
            lead = replace(lead, kind="populations")
        else:
            rows = _rows_of_any([lead, *(other for other in others if other.kind == "outlier")])
    members = [lead, *others]
    return Hypothesis(
        cause="camera" if imaging else "process",
        headline=wording.headline(study, lead, rows),
        suggestion=wording.suggestion(study, lead, imaging),
        evidence=wording.evidence(study, members, rows),
        variables=_variables(study, members),
        rows=rows,
        items=[study.names[row] for row in rows],
        p_value=float(min(effect.p_value for effect in members)),
        effect=lead,
        standing=lead.kind == "wander" or lead.is_pair(study),
    )


def _plainest_first(study: Study, effects: list[Effect]) -> list[Effect]:
    """A measure that can be seen tells more than an abstract one, unless that shows the cause far better."""

    def plainness(effect: Effect) -> float:
        if study.variables[effect.variable].is_share:  # verdicts are what the line feels
            return _FAR_BETTER**2 * weight(study, effect)
        return weight(study, effect) / (_FAR_BETTER if study.variables[effect.variable].abstract else 1)

    return sorted(effects, key=plainness, reverse=True)


def _rows_of_any(effects: list[Effect]) -> Array:
    """Each row once, in the order in which the effects name them."""
    rows = np.concatenate([effect.rows for effect in effects])
    return np.array(list(dict.fromkeys(rows.tolist())))


def _variables(study: Study, members: list[Effect]) -> list[str]:
    names = [effect.variable for effect in members]
    names += [effect.about for effect in members if effect.is_pair(study)]
    return list(dict.fromkeys(names))


def _share_cause(study: Study, first: Effect, second: Effect) -> bool:
    kinds = {first.kind, second.kind}
    # Pixels that change in level change in scatter too, so in images those two go together.
    timed = IN_TIME | {"scatter"} if study.of_images else IN_TIME
    if "wander" in kinds:
        return kinds == {"wander"}
    if kinds <= timed and _begin_together(study, first, second):
        return True
    if first.against is not None and second.against is not None:
        return False
    if kinds <= timed or kinds in ({"region"}, {"scatter"}):
        return _fit_alike(first, second)
    if kinds == {"stratum", "spread"}:
        return study.of_images and first.about == second.about
    if kinds <= OF_LOCATION:
        return first.variable == second.variable
    return first.kind == second.kind and _same_pattern(study, first, second)


def _begin_together(study: Study, first: Effect, second: Effect) -> bool:
    if not len(first.rows) or not len(second.rows) or (first.against is None and second.against is None):
        return False
    return bool(abs(first.rows[0] - second.rows[0]) <= max(3, _SAME_MOMENT * study.size))


def _same_pattern(study: Study, first: Effect, second: Effect) -> bool:
    """Of two effects of one kind."""
    if first.kind == "cycle":  # over the whole run, they part by no more than one turn
        return abs(1 / first.period - 1 / second.period) <= 1 / study.size
    if first.kind == "outlier":
        return _same_rows(study, first.rows, second.rows)
    if first.is_pair(study) and second.is_pair(study):
        return bool({first.variable, first.about} & {second.variable, second.about})
    return bool(first.about) and first.about == second.about


def _fit_alike(first: Effect, second: Effect) -> bool:
    fits = np.array([first.fitted, second.fitted])
    fits = fits[:, ~np.isnan(fits).any(axis=0)]
    if not fits.size or not np.ptp(fits, axis=1).all():
        return False
    return bool(abs(np.corrcoef(fits)[0, 1]) >= _ALIKE)


def _same_rows(study: Study, first: Array, second: Array) -> bool:
    """Whether half of the fewer rows are among the others."""
    fewer, more = sorted((len(first), len(second)))
    if more > max(4 * fewer, FEW * study.size):  # a few may lie anywhere in a whole population
        return False
    return 2 * int(np.isin(first, second).sum()) >= fewer
