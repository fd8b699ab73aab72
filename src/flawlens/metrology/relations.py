"""What is measured between two features, each a circle's centre or a straight edge."""

import math
from typing import NamedTuple

from flawlens.metrology.geometry import Edge, Point, dot, toward
from flawlens.metrology.readings import ImageReadings, ProbeReading, ReadingKey, Remark
from flawlens.tables.statuses import ReadingStatus

_PARALLEL = math.cos(math.radians(2))


class Relation(NamedTuple):
    kinds: tuple[str, ...]  #: of distance and concentricity
    first: ReadingKey
    second: ReadingKey

    def read(self, features: ImageReadings) -> dict[str, ProbeReading]:
        return {kind: _between(kind, features[self.first], features[self.second]) for kind in self.kinds}


def _between(kind: str, first: ProbeReading, second: ProbeReading) -> ProbeReading:
    for feature in (first, second):
        if feature.status is not ReadingStatus.OK:
            return feature
    edges = first.edges + second.edges
    circles = first.circles + second.circles
    ends = _ends([circle.centre for circle in circles], edges)
    is_parallel = len(edges) < 2 or abs(dot(edges[0].direction, edges[1].direction)) >= _PARALLEL
    # As on a drawing, concentricity is the diameter of the zone that holds the one centre about the other.
    pixels = math.dist(*ends) * (2 if kind == "concentricity" else 1)
    return ProbeReading(
        status=ReadingStatus.OK if is_parallel else ReadingStatus.NOT_PARALLEL,
        pixels=pixels if is_parallel else None,
        boxes=first.boxes + second.boxes,
        turned_boxes=first.turned_boxes + second.turned_boxes,
        edges=edges,
        circles=circles,
        corners=ends if is_parallel else (),
        remarks=(first.remarks | second.remarks) & ~Remark.CHIPPED,
    )


def _ends(centres: list[Point], edges: tuple[Edge, ...]) -> tuple[Point, Point]:
    """Of the shortest way from one feature to the other. Of two edges, the first is the datum."""
    if not edges:
        return centres[0], centres[1]
    datum = edges[0]
    point = centres[0] if centres else edges[1].middle
    return datum.at(dot(toward(datum.middle, point), datum.direction)), point
