"""Features become hypotheses: those with one cause are joined, and the camera's are told from the process's."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flawlens.exploration.salient import wording
from flawlens.exploration.salient.search import IN_TIME
from flawlens.exploration.salient.study import Cause, Effect, Hypothesis, Study
from flawlens.imaging.repeat_shots import connect
from flawlens.runtime.arrays import Array
from flawlens.statistics.outliers import FEW

_OPTICAL = re.compile(r"(?<![a-z])(camera|cam|exposure|gain|light(ing)?|illumination|lamp|lens|focus|shutter)(?![a-z])")
_ALIKE = 0.8  # correlation of two fitted patterns
_PLAIN = 0.2  # the share by which a frame must be darker, brighter or less sharp to be called so
_UNCLIPPED = 32, 245  # grey levels beyond which a tone is too near black or white to follow the light
_SCATTERS = ("spread", "unsteady", "scatter")


def ranked(study: Study, features: list[Effect], facts: list[Hypothesis]) -> list[Hypothesis]:
    """Facts first, the camera's before the others; then the tested features, best supported first."""
    features = sorted(_odd_frames(study, features), key=lambda feature: -feature.size)
    links = [(a, b) for a, one in enumerate(features) for b in range(a) if _one_cause(study, one, features[b])]
    cause_of, found = connect(len(features), links), []
    for number in np.unique(cause_of):
        members = [feature for feature, own in zip(features, cause_of, strict=True) if own == number]
        optical, lead = _cause(study, members)
        cause: Cause = "camera" if optical else "process"
        members.sort(key=lambda feature: feature is not lead)
        rows = lead.rows
        if lead.kind == "outlier" and len(rows) > max(4, FEW * np.sum(~np.isnan(lead.values))):
            lead = members[0] = replace(lead, kind="populations")
        elif lead.kind == "outlier":
            rows = np.array(list(dict.fromkeys(np.concatenate([feature.rows for feature in members]).tolist())))
        paired = [feature.about for feature in members if feature.about in study.variables and not feature.rows.size]
        names = [feature.variable for feature in members] + paired * (lead.kind == "correlation")
        said = wording.describe(study, members, rows, optical)
        items, chance = [study.names[row] for row in rows], float(min(feature.chance for feature in members))
        found.append(
            Hypothesis(lead.kind, cause, *said, list(dict.fromkeys(names)), rows, items, chance, lead.about, lead)
        )
    found.sort(key=lambda one: one.p_value or 0)
    return [*sorted(facts, key=lambda one: (one.cause != "camera", -len(one.rows))), *found]


def _relative(feature: Effect) -> float:
    """A feature's change, as a share of the variable's usual value."""
    return feature.change / max(abs(float(np.nanmedian(feature.values))), 1e-9)


def _odd_frames(study: Study, features: list[Effect]) -> Iterator[Effect]:
    """Name the dark, bright and blurred frames. Whatever else is odd in them follows from that."""
    blamed: Array = np.zeros(0, dtype=int)
    kinds = {("brightness", -1): "dark", ("brightness", 1): "bright", ("sharpness", -1): "blurred"}
    for feature in sorted(features, key=lambda one: (one.variable != "brightness", one.variable != "sharpness")):
        if feature.kind != "outlier" or not study.of_images:
            yield feature
        elif np.isin(feature.rows, blamed).sum() > max(4, FEW * len(study.names), 0.8 * len(feature.rows)):
            continue  # the few others passed its test only along with a whole population
        elif len(rows := feature.rows[~np.isin(feature.rows, blamed)]):
            kind = kinds.get((feature.variable, int(np.sign(feature.change))))
            odd = replace(feature, fitted=np.isin(np.arange(len(study.names)), rows) * 1.0)
            optical = _softer if kind == "blurred" else _all_tones
            if kind and abs(_relative(feature)) >= _PLAIN and optical(study, odd):
                blamed = np.r_[blamed, rows]
                yield replace(feature, kind=kind, rows=rows)
            else:
                yield replace(feature, rows=rows)


def _one_cause(study: Study, one: Effect, other: Effect) -> bool:
    timed = {*IN_TIME, "scatter"} if study.of_images else {*IN_TIME}
    if {one.kind, other.kind} <= timed or (one.kind == other.kind and one.kind in ("region", "scatter")):
        fits = np.array([one.fitted, other.fitted])
        fits = fits[:, ~np.isnan(fits).any(axis=0)]
        return bool(fits.size and np.ptp(fits, axis=1).all() and abs(np.corrcoef(fits)[0, 1]) >= _ALIKE)
    if {one.kind, other.kind} == {"stratum", "spread"}:  # pixels that change in level change in scatter too
        return study.of_images and one.about == other.about
    if {one.kind, other.kind} <= {"location", "unsteady"}:
        return one.variable == other.variable
    if one.kind != other.kind:
        return False
    if one.kind == "cycle":
        return abs(1 / one.period - 1 / other.period) <= 1 / len(study.names)
    if one.kind == "outlier":
        fewer, more = sorted((len(one.rows), len(other.rows)))
        by_luck = more > max(4 * fewer, FEW * len(study.names))  # a few may lie anywhere in a whole population
        return 2 * int(np.isin(one.rows, other.rows).sum()) >= fewer and not by_luck
    if one.kind == "correlation" and one.about in study.variables and other.about in study.variables:
        return bool({one.variable, one.about} & {other.variable, other.about})
    return bool(one.about) and one.about == other.about


def _cause(study: Study, members: list[Effect]) -> tuple[str | None, Effect]:
    """What in the imaging explains a pattern, if anything does, and the feature that shows it best.

    Light scales brightness and contrast alike and leaves the topics alone. Blur takes sharpness with the contrast.
    """
    levels = [feature for feature in members if feature.kind not in _SCATTERS] or members
    lead, of = levels[0], {feature.variable: feature for feature in levels}
    named = lead.about in study.factors and _OPTICAL.search(lead.about.lower())
    if lead.kind in ("dark", "bright", "blurred"):
        return lead.kind, lead
    if study.of_images and lead.kind not in ("outlier", "spread"):
        along = replace(lead, fitted=lead.values) if lead.kind == "scatter" else lead
        moves = {name: _move(one.values, along) for name, one in study.variables.items()}
        shape = max((size for name, (_, size) in moves.items() if re.fullmatch(r"topic_\d+", name)), default=0)
        least = max(shape, moves[lead.variable][1] / 4)
        light, contrast, focus = moves["brightness"], abs(moves["contrast"][0]), moves["sharpness"]
        lit = abs(light[0]) >= contrast / 2 and light[1] >= least and _all_tones(study, along)
        if lit or (named and "brightness" in of):
            return "brightness", of.get("brightness", lead)
        if (
            (-focus[0] if lead.kind in IN_TIME else abs(focus[0])) > contrast / 3
            and focus[1] >= least
            and _softer(study, along)
        ):
            return "sharpness", of.get("sharpness", lead)
    return "setting" if named else None, lead


def _all_tones(study: Study, lead: Effect) -> bool:
    """Whether the dark and the bright parts move with the brightness, as under light. A larger part moves neither."""
    light = _move(study.variables["brightness"].values, lead)[0]
    dark, bright = study.tones
    tones = [dark] * bool(np.nanmedian(dark) > _UNCLIPPED[0]) + [bright] * bool(np.nanmedian(bright) < _UNCLIPPED[1])
    return bool(tones) and all(_move(one, lead)[0] * light >= light**2 / 4 for one in tones)


def _softer(study: Study, lead: Effect) -> bool:
    """Whether contrast goes with sharpness, as under blur. A larger feature gives more contrast and less sharpness."""
    contrast, sharpness = (_move(study.variables[name].values, lead)[0] for name in ("contrast", "sharpness"))
    return contrast * sharpness >= -0.1 * sharpness**2


def _move(values: Array, lead: Effect) -> tuple[float, float]:
    """How far some values go along with a pattern: as a share of their mean, and in standard deviations."""
    known = ~np.isnan(values + lead.fitted)
    values, pattern = values[known], lead.fitted[known]
    if not len(values) or not np.ptp(pattern):
        return 0.0, 0.0
    pattern = (pattern - pattern.mean()) / np.ptp(pattern) * np.sign(lead.change)
    change = float(pattern @ values / (pattern @ pattern))
    return change / max(abs(values.mean()), 1e-9), abs(change) / max(float((values - change * pattern).std()), 1e-9)
