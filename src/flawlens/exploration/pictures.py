"""The pictures in a report: those of its galleries, and those that a click on a point opens."""

from collections.abc import Iterable, Iterator

import numpy as np

from flawlens.exploration import selection
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.exploration.subject import Subject
from flawlens.report.gallery import Picture, Tile
from flawlens.runtime.arrays import Array

_MOST_PICTURES = 1200
_MOST_BYTES = 14_000_000  # so that the page can still be mailed


class LinkedPictures:
    """The images of a study's rows, the most telling first, until the page has no more room."""

    def __init__(self, subject: Subject, hypotheses: list[Hypothesis]) -> None:
        self._subject = subject
        cards = hypotheses[: selection.MOST_CARDS]
        #: The rows that stand out, which every chart draws.
        self.marked = np.unique(selection.marked_rows(cards))
        #: Each picture as a `data:` address, by its image's name.
        self.sources = self._fetch(self._wanted(hypotheses))
        #: The other rows that charts draw.
        self.shown = subject.shown
        if subject.study.of_images:  # every point must lead to its image
            self.shown = self.shown[[subject.study.names[row] in self.sources for row in self.shown]]

    @property
    def aspect(self) -> float:
        """Of a gallery's frames: the images' width over their height, but no taller than wide."""
        if self._subject.topics is None:
            return 1.0
        width, height = self._subject.topics.grid
        return max(1.0, width / height)

    def names(self, variable: str, rows: Array) -> list[str | None]:
        """Of the images behind some values, where their pictures are in the page."""
        return [name if name in self.sources else None for name in self._links(variable, rows)]

    def tiles(self, rows: Array, variable: str = "") -> list[Tile]:
        return [Tile(pictures=[Picture(self.sources[name])], image=name) for name in self.names(variable, rows) if name]

    def _links(self, variable: str, rows: Array) -> list[str | None]:
        names = self._subject.links.get(variable) or self._subject.links.get("")
        return [names[row] if names else None for row in rows.tolist()]

    def _wanted(self, hypotheses: list[Hypothesis]) -> Iterator[str | None]:
        subject = self._subject
        for topic in subject.topics.topics if subject.topics else ():
            yield from self._links("", topic.typical)
        for hypothesis in hypotheses[: selection.MOST_CARDS]:
            for examples in selection.examples(hypothesis, subject.shown):
                yield from self._links(hypothesis.effect.variable, examples.rows)
        # Where all variables share their images, the first stands for them all.
        variables = selection.charted_variables(subject.study, hypotheses)[: len(subject.links)]
        for rows in (self.marked, subject.shown):
            for variable in variables:
                yield from self._links(variable.name, rows)

    def _fetch(self, wanted: Iterable[str | None]) -> dict[str, str]:
        names = [name for name in dict.fromkeys(wanted) if name][:_MOST_PICTURES]
        found = self._subject.fetch(names)
        sources = {}
        size = 0
        for name in names:
            size += len(found.get(name, ""))
            if name in found and size <= _MOST_BYTES:
                sources[name] = found[name]
        return sources
