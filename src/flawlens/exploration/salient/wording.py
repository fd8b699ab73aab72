"""A hypothesis in words: what may cause it, and the evidence of all its effects."""

from collections.abc import Iterator

import numpy as np

from flawlens.exploration.salient.hypothesis import IN_TIME, OF_LOCATION, Effect, EffectKind, Imaging
from flawlens.exploration.salient.optics import OF_DETAIL
from flawlens.exploration.salient.statements import state
from flawlens.exploration.salient.study import Study
from flawlens.features.texture import COLOURS
from flawlens.runtime.arrays import Array
from flawlens.words import listing

_WITH_A_SIDE = IN_TIME | {"outlier", "populations"}
_MOST_LOOKS = 3
_NEARLY_ALL = 0.9  # the overlap from which a stratum and a time cannot be told apart

_OF_PROCESS: dict[EffectKind, str] = {
    "stratum": "Something in how the parts are made differs by {about}. Compare material, tools and settings.",
    "spread": "The process is less well held there: look for play, a loose clamp or mixed material.",
    "shift": "Something was changed at that point: a setting, a tool or a batch of material. Check the line's log.",
    "stretch": "Something was different for a while: a batch of material, a crew or a stand-in tool. Check the log.",
    "trend": "Something accumulates and is not corrected: tool wear, a fixture that distorts, dirt or warming.",
    "cycle": "Something repeats with this period: a cavity, a pallet, a roller, a refill or a control loop.",
    "scatter": "The process is less well held in that time: look for play, wear, mixed material or a failing gauge.",
    "populations": "Two things are mixed: parts, tools, materials or ways of seating. Find what these have in common.",
    "location": "The cause is local: the fixture, clamp or die at this location, unless its nominal value differs.",
    "unsteady": "This location is less well held: look for play, a loose clamp or a part that springs.",
    "region": "The cause is local: look at the fixture, the nozzle or the heating at this place.",
    "gradient": "Something is uneven across the part: a tilt, a temperature or a feed from one side.",
    "correlation": "One drives the other, or they share a cause. Change one on purpose and watch the other.",
    "wander": "No one moment has a cause. If the range matters, this reading needs a control loop or a reset.",
    "relation": "Something is being made up for, or a sensor is off. Compare it with the readings that it drives.",
    "no_reading": "The sensor, its cable or its logging fails, or the parts have left its range.",
    "outlier": "A one-off cause: a damaged, wrong or badly seated part. Look at the pictures or the parts.",
}
_OF_IMAGING: dict[Imaging, str] = {
    "dark": "The light or the exposure failed for these, unless the parts themselves are darker.",
    "bright": "Stray light or a wrong exposure, unless the parts themselves are brighter.",
    "blurred": "The camera was out of focus or shaken, or the part moved, unless these parts have smoother faces.",
    "brightness": "The light or the exposure changes, unless the parts' own shade does. Photograph a reference part.",
    "setting": "The imaging differs by {about}, and the parts need not. Measure one reference part under each.",
    "sharpness": "The focus changes, or the lens is dirty or shaken. Photograph a reference part.",
}


def headline(study: Study, lead: Effect, rows: Array) -> str:
    return state(study, lead, rows).headline


def suggestion(study: Study, lead: Effect, imaging: Imaging | None) -> str:
    """What may cause an effect. `imaging` is what explains it on the camera's side, if anything does."""
    if imaging:
        return _OF_IMAGING[imaging].format(about=lead.about)
    if lead.kind == "scatter" and lead.change < 1:
        return "A sensor is stuck or smoothed, or the parts have become more alike."
    text = _OF_PROCESS[lead.kind].format(about=lead.about)
    if study.of_images and lead.variable in COLOURS:
        text += " Another lamp or white balance would look the same, so photograph a reference part."
    elif study.of_images and lead.variable in OF_DETAIL and lead.kind in IN_TIME:
        text += " A lens that was set or cleaned, or more gain, can look the same, so photograph a reference part."
    return text


def evidence(study: Study, members: list[Effect], rows: Array) -> list[str]:
    """Of effects with one cause, of which the first shows it best."""
    lead, *others = members
    lines = state(study, lead, rows).evidence
    says_so_itself = lead.kind in OF_LOCATION or lead.is_pair(study)
    if lead.adjusted(study.variables[lead.variable]) and not says_so_itself:
        lines.append("These figures are of what is left once the stronger patterns are taken out.")
    return [*lines, *_looks(study, members), *_other_effects(study, lead, others), *_coincidences(study, lead)]


def _looks(study: Study, members: list[Effect]) -> Iterator[str]:
    """What can be seen in the pictures that stand out."""
    seen = []
    for effect in members:
        looks = study.variables[effect.variable].looks
        if looks and effect.kind == members[0].kind and effect.kind in _WITH_A_SIDE:
            seen.append(looks[effect.change > 0])
    if seen:
        yield f"These pictures {listing(list(dict.fromkeys(seen))[:_MOST_LOOKS])}."


def _other_effects(study: Study, lead: Effect, others: list[Effect]) -> Iterator[str]:
    def title(name: str) -> str:
        return study.variables[name].title

    if lead.is_pair(study):
        pairs = [f"{title(pair.variable)} and {title(pair.about)} ({pair.change:.2f})" for pair in others]
        if pairs:
            yield f"These go together too: {listing(pairs)}."
        return
    elsewhere = dict.fromkeys(title(effect.variable) for effect in others if effect.variable != lead.variable)
    if elsewhere:
        yield f"It also shows in {listing(elsewhere, 6)}."
    for effect in others:
        if effect.kind in ("spread", "unsteady") and effect.variable == lead.variable:
            yield headline(study, effect, effect.rows)


def _coincidences(study: Study, effect: Effect) -> Iterator[str]:
    """Where time and a stratum cannot be told apart."""
    rows = effect.rows
    if effect.kind == "stratum" and len(rows) >= _NEARLY_ALL * (np.ptp(rows) + 1):
        yield f"These follow one another in {study.order}, so anything else that changed then would look the same."
    if effect.kind not in IN_TIME:
        return
    for factor in study.factors.values():
        codes = factor.values[rows]
        codes = codes[~np.isnan(codes)]
        if not factor.levels or not len(codes):
            continue
        commonest = np.bincount(codes.astype(int)).argmax()
        in_stratum = np.sum(factor.values == commonest)
        if np.sum(codes == commonest) >= _NEARLY_ALL * max(len(rows), in_stratum):
            yield f"This is when {factor.name} is {factor.levels[commonest]}."
