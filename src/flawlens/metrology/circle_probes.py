"""One camera's view of a round edge: which of the image's circles is meant, and its readings."""

import math
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace

from flawlens.metrology import circle_search, circles
from flawlens.metrology.circle_search import SIZE_RANGE, RoughCircle
from flawlens.metrology.geometry import Box, NoReadingError, Point, Pose, box_about, crop, grown, inside
from flawlens.metrology.readings import ProbeReading, Remark, unread
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus
from flawlens.words import listing

# A rival must be so many times as far from the stated size as the chosen circle, and further by this share of it.
_CONCENTRIC_MARGIN = (1.25, 0.01)
_SEPARATE_MARGIN = (2, 0.08)  # it may be a second part, a little larger
_WELL_STATED = 0.03  # of the true size
_FAINT = 0.5  # of the strongest candidate
_ONE_EDGE = 1.5  # pixels between two circles that are the same
_SMALLEST_LISTED = 20  # pixels
_CROP_MARGIN = 16  # pixels


@dataclass(frozen=True)
class CircleProbe:
    """The round edge of about this diameter."""

    diameter: float
    _: KW_ONLY
    kinds: tuple[str, ...] = ("diameter",)  #: of diameter and roundness
    at: Point | None = None  #: its centre in the reference, where there are others like it
    search: int = 0  #: how far from there it may lie, if that is more than its radius
    #: The reference's circle, and then the others about its centre that are near its size.
    reference_circles: tuple[RoughCircle, ...] = ()

    def __str__(self) -> str:
        return f"the circle of about {self.diameter:g} px"

    def lies_within(self, pixels: Array) -> bool:
        return self.at is None or inside((int(self.at[0]), int(self.at[1]), 1, 1), pixels)

    def taught(self, levels: Array) -> "CircleProbe":
        """Learn which circles are not meant, so that none is read in a part that lacks the right one."""
        found = self._found(levels, self.at)
        chosen = self._chosen(found, self.diameter)
        circle = circles.trace(levels, chosen)
        others = [other for other in found if other is not chosen and _share_a_centre(other, chosen)]
        return replace(self, at=circle.centre if self.at else None, reference_circles=(chosen, *others))

    def doubt(self) -> str:
        """A sentence, if the stated size is so far off that it may have meant another edge of the reference."""
        if len(self.reference_circles) < 2 or _size_error(self.reference_circles[0], self.diameter) < _WELL_STATED:
            return ""
        taken, *others = (f"{2 * circle.radius:.0f}" for circle in self.reference_circles)
        return f"{self.diameter:g} px is taken to mean the round edge of {taken} px, and not that of {listing(others)}."

    def read(self, levels: Array, pose: Pose | None = None) -> dict[str, ProbeReading]:
        at = pose.place_point(self.at) if pose and self.at else self.at
        found = self._found(levels, at)
        try:
            chosen = self._chosen([circle for circle in found if not self._counterpart(circle)], self.diameter)
            self._require_order(chosen, found)
        except NoReadingError as error:
            return unread(self.kinds, error.status, tuple(map(_box, found)))
        try:
            circle = circles.trace(levels, chosen)
        except NoReadingError as error:
            return unread(self.kinds, error.status, (_box(chosen),))
        return {kind: _reading(kind, circle) for kind in self.kinds}

    def _found(self, levels: Array, at: Point | None) -> list[RoughCircle]:
        """A faint candidate that rays do not bear out is texture. A strong one may be a damaged part, and stays."""
        candidates = self._candidates(levels, at)
        found: list[RoughCircle] = []
        for rough in candidates:
            known = self._counterpart(rough)
            if known and known.dark != self.reference_circles[0].dark:  # a ring's other side, which is not read
                found.append(rough)
                continue
            try:
                refined = circles.refine(levels, rough)
                if rough.strength < _FAINT * candidates[0].strength:
                    refined = [circle for circle in refined if circles.trace(levels, circle).is_round]
            except NoReadingError:
                refined = [rough] if rough.strength >= _FAINT * candidates[0].strength else []
            found += [circle for circle in refined if not any(_are_one(circle, other) for other in found)]
        return found

    def _candidates(self, levels: Array, at: Point | None) -> list[RoughCircle]:
        """The strongest first."""
        if at is None:
            return circle_search.find(levels, self.diameter)
        reach = max(self.diameter / 2, self.search)
        margin = math.ceil(reach + SIZE_RANGE * self.diameter / 2 + _CROP_MARGIN)
        left, top, width, height = area = grown([(round(at[0]), round(at[1]), 1, 1)], margin, levels)
        if min(width, height) <= 0:
            return []
        found = circle_search.find(crop(levels, area), self.diameter)
        placed = [replace(circle, x=circle.x + left, y=circle.y + top) for circle in found]
        return [circle for circle in placed if math.dist((circle.x, circle.y), at) <= reach]

    def _counterpart(self, circle: RoughCircle) -> RoughCircle | None:
        """The reference's circle of its shade that is nearest in size, if that is not the one that is meant."""
        alike = [known for known in self.reference_circles if known.dark == circle.dark]
        nearest = min(alike, key=lambda known: _size_error(known, 2 * circle.radius), default=None)
        return None if nearest is None or nearest is self.reference_circles[0] else nearest

    def _require_order(self, chosen: RoughCircle, found: list[RoughCircle]) -> None:
        """What lies inside the reference's circle must lie inside this one. In a negative, it would not."""
        for circle in found:
            known = self._counterpart(circle)
            if known and _share_a_centre(circle, chosen):
                was_inside = known.radius < self.reference_circles[0].radius
                if was_inside != (circle.radius < chosen.radius):
                    raise NoReadingError(ReadingStatus.OTHER_FEATURE)

    @staticmethod
    def _chosen(found: list[RoughCircle], diameter: float) -> RoughCircle:
        if not found:
            raise NoReadingError(ReadingStatus.NO_CIRCLE)
        best, *rivals = sorted(found, key=lambda circle: _size_error(circle, diameter))
        for rival in rivals:
            factor, margin = _CONCENTRIC_MARGIN if _share_a_centre(best, rival) else _SEPARATE_MARGIN
            if _size_error(rival, diameter) < factor * _size_error(best, diameter) + margin:
                sizes = listing(f"{2 * one.radius:.0f} px at [{one.x:.0f}, {one.y:.0f}]" for one in (best, *rivals))
                raise NoReadingError(ReadingStatus.SEVERAL_CIRCLES, f"They are of about {sizes}.")
        return best


def sizes_seen(levels: Array) -> str:
    """A sentence for a user whose stated size fits nothing."""
    sizes = set()
    diameter = float(_SMALLEST_LISTED)
    while diameter < SIZE_RANGE * min(levels.shape):
        for rough in circle_search.find(levels, diameter):
            with suppress(NoReadingError):
                sizes |= {round(circles.trace(levels, circle).diameter) for circle in circles.refine(levels, rough)}
        diameter *= SIZE_RANGE * 1.2
    return f"It has round edges of about {listing(sorted(sizes, reverse=True), 8)} px." if sizes else ""


def _reading(kind: str, circle: circles.Circle) -> ProbeReading:
    try:
        if kind == "diameter" and not circle.is_round:
            raise NoReadingError(ReadingStatus.NOT_ROUND)
        pixels = circle.diameter if kind == "diameter" else circle.roundness()
    except NoReadingError as error:
        return ProbeReading(status=error.status, circles=(circle,))
    remarks = Remark.of_edges(glare=circle.glare, lopsided=circle.lopsided)
    if circle.is_chipped:
        remarks |= Remark.CHIPPED
    return ProbeReading(status=ReadingStatus.OK, pixels=pixels, circles=(circle,), remarks=remarks)


def _size_error(circle: RoughCircle, diameter: float) -> float:
    return abs(math.log(2 * circle.radius / diameter))


def _are_one(one: RoughCircle, other: RoughCircle) -> bool:
    return one.dark == other.dark and one.apart(other) + abs(one.radius - other.radius) < _ONE_EDGE


def _share_a_centre(one: RoughCircle, other: RoughCircle) -> bool:
    return one.apart(other) < min(one.radius, other.radius) / 2


def _box(circle: RoughCircle) -> Box:
    x, y, radius = circle.x, circle.y, circle.radius
    return box_about([(x - radius, y - radius), (x + radius, y + radius)])
