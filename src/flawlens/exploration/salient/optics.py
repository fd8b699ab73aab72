"""Telling the camera's effects from the process's.

Light scales brightness and contrast alike and leaves the topics alone. Blur takes the fine detail in more than
one direction, and leaves the brightness alone.
"""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient.hypothesis import IN_TIME, NO_ROWS, Effect, EffectKind, Imaging
from flawlens.exploration.salient.study import Study
from flawlens.features.texture import HAAR, TEXTURE
from flawlens.runtime.arrays import Array
from flawlens.statistics.outliers import FEW

_IMAGING_COLUMN = re.compile(
    r"(?<![a-z])(camera|cam|exposure|gain|light(ing)?|illumination|lamp|lens|focus|shutter)(?![a-z])"
)
_TOPIC_SHARE = re.compile(r"topic_\d+")
_PLAIN_CHANGE = 0.2  # the share of brightness or sharpness from which nothing else need bear it out
OF_DETAIL = frozenset({"sharpness", *HAAR, *TEXTURE})
_NEAR_BLACK = 32  # grey levels beyond which a tone is clipped, and cannot follow the light
_NEAR_WHITE = 245


class _Movement(NamedTuple):
    """How far some values go along with a pattern."""

    relative: float  #: signed, as a share of their mean
    size: float  #: in standard deviations


@dataclass(frozen=True)
class _Course:
    """A pattern over the images of a study, along which their other measures are followed."""

    study: Study
    pattern: Array
    sign: float  #: of the effect that has this pattern

    def movement(self, values: Array) -> _Movement:
        known = ~np.isnan(values + self.pattern)
        values = values[known]
        pattern = self.pattern[known]
        if not len(values) or not np.ptp(pattern):
            return _Movement(0.0, 0.0)
        pattern = (pattern - pattern.mean()) / np.ptp(pattern) * (self.sign or 1)
        change = float(pattern @ values / (pattern @ pattern))
        noise = float((values - change * pattern).std())
        return _Movement(change / max(abs(values.mean()), 1e-9), abs(change) / max(noise, 1e-9))

    def of(self, variable: str) -> _Movement:
        return self.movement(self.study.variables[variable].values)

    def of_topics(self) -> float:
        """The size of the largest movement of a topic's share. Light or focus must move as plainly to be the cause."""
        return max((self.of(name).size for name in self.study.variables if _TOPIC_SHARE.fullmatch(name)), default=0)

    def moves_all_tones(self) -> bool:
        """Whether dark and bright parts move with the brightness, as under light. A larger part moves neither."""
        assert self.study.tones
        dark, bright = self.study.tones
        unclipped = []
        if np.nanmedian(dark) > _NEAR_BLACK:
            unclipped.append(dark)
        if np.nanmedian(bright) < _NEAR_WHITE:
            unclipped.append(bright)
        light = self.of("brightness").relative
        # Each must go the same way, and at least a quarter as far.
        return bool(unclipped) and all(self.movement(tone).relative * light >= light**2 / 4 for tone in unclipped)

    def softens(self) -> bool:
        """Whether contrast goes with sharpness, as under blur. A larger feature gives more contrast, less sharpness."""
        contrast = self.of("contrast").relative
        sharpness = self.of("sharpness").relative
        return contrast * sharpness >= -0.1 * sharpness**2


def name_odd_frames(study: Study, effects: list[Effect]) -> list[Effect]:
    """Name the dark, bright and blurred frames. Whatever else is odd in them follows from that."""
    named = []
    blamed = NO_ROWS
    light_first = sorted(effects, key=lambda effect: (effect.variable != "brightness", effect.variable != "sharpness"))
    for effect in light_first:
        if effect.kind != "outlier":
            named.append(effect)
            continue
        explained = np.isin(effect.rows, blamed)
        if explained.all() or _is_most_of_a_population(study, explained):
            continue
        effect = replace(effect, rows=effect.rows[~explained])
        fault = _frame_fault(study, effect)
        if fault:
            effect = replace(effect, kind=fault)
            blamed = np.r_[blamed, effect.rows]
        named.append(effect)
    return named


def _is_most_of_a_population(study: Study, explained: Array) -> bool:
    """If so, the few other rows passed the outliers' test only along with it."""
    return bool(explained.sum() > max(4, FEW * study.size, 0.8 * len(explained)))


def _frame_fault(study: Study, outliers: Effect) -> EffectKind | None:
    course = _Course(study, np.isin(np.arange(study.size), outliers.rows).astype(float), 1)
    usual = max(abs(float(np.nanmedian(outliers.values))), 1e-9)
    plain = outliers.variable if abs(outliers.change) / usual >= _PLAIN_CHANGE else None
    if (plain == "brightness" and course.moves_all_tones()) or _is_light(course, outliers):
        return "dark" if course.of("brightness").relative < 0 else "bright"
    if course.of("sharpness").relative >= 0:
        return None
    return "blurred" if (plain == "sharpness" and course.softens()) or _is_focus(course, outliers) else None


def explanation(study: Study, effects: list[Effect]) -> tuple[Imaging | None, Effect]:
    """What in the imaging explains effects with one cause, if anything does, and the effect that shows it best."""
    largest = effects[0]
    if largest.kind in ("dark", "bright", "blurred"):
        return largest.kind, largest
    by_variable = {effect.variable: effect for effect in effects}
    of_setting = largest.about in study.factors and _IMAGING_COLUMN.search(largest.about.lower())
    if study.of_images and largest.kind not in ("outlier", "spread"):
        pattern = largest.values if largest.kind == "scatter" else largest.fitted
        course = _Course(study, pattern, np.sign(largest.change))
        if _is_light(course, largest) or (of_setting and "brightness" in by_variable):
            return "brightness", by_variable.get("brightness", largest)
        improves = largest.kind in IN_TIME and course.of("sharpness").relative > 0  # no lens does by itself
        if _is_focus(course, largest) and not improves:
            return "sharpness", by_variable.get("sharpness", largest)
    return ("setting" if of_setting else None), largest


def _is_light(course: _Course, effect: Effect) -> bool:
    light = course.of("brightness")
    is_plain = light.size >= max(course.of_topics(), course.of(effect.variable).size / 4)
    return is_plain and abs(light.relative) >= abs(course.of("contrast").relative) / 2 and course.moves_all_tones()


def _is_focus(course: _Course, effect: Effect) -> bool:
    """Mild blur takes the finest detail long before it shows in the sharpness, so the Haar norms speak for it."""
    sharpness = course.of("sharpness")
    along = [move.size * np.sign(move.relative * sharpness.relative) for move in map(course.of, HAAR)]
    *straight, diagonal = along
    in_all_directions = max(diagonal, min(straight)) >= max(along) / 4 > 0  # marks along a part move one norm alone
    rivals = [course.of_topics(), 2 * course.of("brightness").size]
    if effect.variable not in OF_DETAIL:
        rivals.append(course.of(effect.variable).size / 4)
    is_plain = in_all_directions and max(*along, sharpness.size) >= max(rivals)
    return bool(is_plain and abs(sharpness.relative) > abs(course.of("contrast").relative) / 3 and course.softens())
