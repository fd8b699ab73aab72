"""The charts of topics, in which a topic is a picture."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from flawlens.exploration.image_topics import Topic
from flawlens.imaging.thumbnails import inline
from flawlens.report import svg
from flawlens.runtime.arrays import Array
from flawlens.words import percent

_MAP_SIDE = 256
_PAGE_WIDTH = 1070
_WIDEST_STEP = 170  # from one bar to the next
_LETTER_WIDTH = 6.5


def map_of(values: Array, top: float | None = None) -> str:
    """Numbers on a grid as a picture, from black at 0 to white at the `top`."""
    pixels = (255 * values / max(top or values.max(), 1e-30)).clip(0, 255).astype(np.uint8)
    zoom = max(1, _MAP_SIDE // max(pixels.shape))
    return inline(cv2.resize(pixels, None, None, zoom, zoom, cv2.INTER_NEAREST), _MAP_SIDE)


def pareto(topics: Sequence[Topic]) -> svg.Chart:
    """Each topic's share as a bar over its picture, and the running total."""
    plot = svg.Plot((-0.5, len(topics) - 0.5), (0, 100), width=min(_PAGE_WIDTH, 72 + _WIDEST_STEP * len(topics)))
    step = plot.x(1) - plot.x(0)
    width = 0.87 * step
    rows, columns = topics[0].picture.shape
    picture_height = min(width, width * rows / columns)
    base = plot.y(0)
    parts = []
    for place, topic in enumerate(topics):
        x = plot.x(place)
        top = plot.y(100 * topic.share)
        parts.append(svg.rect(x - width / 2, top, width, base - top, "cool" if place else "hot"))
        if step > 40:
            parts.append(svg.text(x - 8, top - 6, percent(topic.share), "end strong"))
        frame = f'x="{x - width / 2:.1f}" y="{base + 8:.1f}" width="{width:.1f}" height="{picture_height:.1f}"'
        parts.append(f'<image href="{map_of(topic.picture)}" {frame}/>')
        label = f"{topic.number} {topic.name or ''}".strip()
        parts.append(svg.text(x, base + picture_height + 26, label, "middle", max(3, int(step / _LETTER_WIDTH))))
    parts += _running_total(plot, [topic.share for topic in topics])
    chart = plot.draw("", "Share (%)", parts, marks=[])
    height = round(base + picture_height + 36)
    return replace(chart, title="Pareto chart of the topics", width=_PAGE_WIDTH, height=height)


def _running_total(plot: svg.Plot, shares: Sequence[float]) -> list[str]:
    xs = [plot.x(place) for place in range(len(shares))]
    ys = [plot.y(100 * total) for total in np.cumsum(shares)]
    return [svg.path(xs, ys, "line"), *(svg.dot(x, y, "dark") for x, y in zip(xs, ys, strict=True))]


def perplexity(perplexities: Sequence[float], chosen: int) -> svg.Chart:
    numbers = range(1, len(perplexities) + 1)
    plot = svg.Plot((1, len(perplexities)), (min(perplexities), max(perplexities)), height=200)
    parts = [svg.path(map(plot.x, numbers), map(plot.y, perplexities), "line")]
    for number, value in zip(numbers, perplexities, strict=True):
        parts.append(svg.dot(plot.x(number), plot.y(value), "hot" if number == chosen else "dark", 4))
    marks = [(number, str(number)) for number in numbers]
    return plot.draw("Topics", "Perplexity of held-out pixels", parts, marks)
