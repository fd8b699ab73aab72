"""An edge's blur, the filter that suits it, and how far it lets one edge move another."""

import math
from typing import NamedTuple

RESOLVED = 3.5  #: blur radii. Any narrower gap, even a hairline, looks 2.8 wide.


class Filters(NamedTuple):
    """The sigmas of a wide filter, which quiets noise, and of a narrow one.

    The wide one draws the peak of a lopsided edge toward its tail. Clipping, a shadow or a chamfer makes it lopsided.
    """

    wide: float
    narrow: float

    @classmethod
    def of(cls, breadth: int, room: float) -> "Filters":
        """Two pixels, or about a blurred edge's own sigma, and half that. Both stay clear of an edge `room` away."""
        wide = max(2.0, breadth / 2.5)
        return cls(max(1.0, min(wide, room / 6)), max(1.0, min(breadth / 5, room / 6)))

    def narrowed(self, drawn: float, between: tuple[float, float]) -> float:
        """The sigma for an edge that the wide one draws so far. It narrows by degrees, so that no reading jumps."""
        start, end = between
        share = min(max((drawn - start) / (end - start), 0.0), 1.0)
        return self.wide + share * (self.narrow - self.wide)


def push(apart: float, blur: float) -> float:
    """How far the tail of an opposite edge, as high as this one, moves its peak away."""
    return apart * math.exp(-0.5 * (apart / blur) ** 2)


def blur_from(variance: float, sigma: float) -> float:
    """An edge's blur together with the filter's, from the variance of its steps under the filter's Gaussian."""
    return sigma / math.sqrt(1 - min(0.99, max(0, variance / sigma**2)))
