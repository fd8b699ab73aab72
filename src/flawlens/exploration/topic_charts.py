"""The charts of topics, in which a topic is a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.imaging.thumbnails import inline
from flawlens.report import svg
from flawlens.runtime.arrays import Array
from flawlens.words import percent


def map_of(values: Array, top: float | None = None) -> str:
    """Numbers on a grid as a picture, from black at 0 to white at the `top`."""
    pixels = (255 * values / max(top or values.max(), 1e-30)).clip(0, 255).astype(np.uint8)
    times = max(1, 256 // max(pixels.shape))
    return inline(cv2.resize(pixels, None, None, times, times, cv2.INTER_NEAREST), 256)


def pareto(shares: Sequence[float], pictures: Sequence[Array], titles: Sequence[str]) -> svg.Chart:
    """Each topic's share as a bar over its picture, and the running total."""
    step = min(170.0, 1000 / len(shares))
    side, parts = step - 22, []
    tall = min(side, side * pictures[0].shape[0] / pictures[0].shape[1])
    for share in (0, 0.25, 0.5, 0.75, 1):
        y = 210 - 190 * share
        parts += [svg.line(56, y, 60 + step * len(shares), y, "grid"), svg.text(48, y + 4, percent(share), "end")]
    xs, totals = 60 + step * (np.arange(len(shares)) + 0.5), 210 - 190 * np.cumsum(shares)
    for at, (x, share) in enumerate(zip(xs, shares, strict=True)):
        box = f'x="{x - side / 2:.1f}" y="218" width="{side:.1f}" height="{tall:.1f}"'
        parts += [
            svg.rect(x - side / 2, 210 - 190 * share, side, 190 * share, "cool" if at else "hot"),
            svg.text(x - 8, 204 - 190 * share, percent(share), "end strong") if step > 40 else "",
            f'<image href="{map_of(pictures[at])}" {box}/>',
            svg.text(x, 236 + tall, titles[at], "middle", max(3, int(step / 6.5))),
        ]
    parts += [svg.path(xs, totals, "line"), *(svg.dot(x, y, "dark") for x, y in zip(xs, totals, strict=True))]
    return svg.chart(1070, round(246 + tall), "Pareto chart of the topics", parts)


def perplexity(values: Sequence[float], chosen: int) -> svg.Chart:
    numbers = range(1, len(values) + 1)
    plot = svg.Plot((1, len(values)), (min(values), max(values)), height=200)
    parts = [svg.path(map(plot.x, numbers), map(plot.y, values), "line")]
    parts += [svg.dot(plot.x(k), plot.y(values[k - 1]), "hot" if k == chosen else "dark", 4) for k in numbers]
    return plot.draw("Topics", "Perplexity of held-out pixels", parts, [(k, str(k)) for k in numbers])
