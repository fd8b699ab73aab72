"""The topics of a set of images: their shares, their typical images, and why there are so many."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.exploration.image_topics import Topic, TopicSet
from flawlens.report.section import Section
from flawlens.words import count, percent, sentence

if TYPE_CHECKING:
    from flawlens.exploration.result import Exploration
    from flawlens.report.gallery import Gallery, Tile
    from flawlens.report.svg import Chart


@dataclass(frozen=True)
class TopicsSection(Section):
    template = "exploration/topics.html"
    anchor = "topics"
    link = "Topics"

    result: "Exploration"

    @property
    def shown(self) -> bool:
        return self.result.subject.topics is not None

    @property
    def fitted(self) -> TopicSet:
        assert self.result.subject.topics
        return self.result.subject.topics

    @property
    def noun(self) -> str:
        return self.result.subject.study.noun

    @property
    def one_sufficed(self) -> bool:
        """Whether several topics were tried, and one was chosen."""
        return len(self.fitted.topics) == 1 and bool(self.fitted.perplexities)

    def summary(self) -> dict[str, Any]:
        if not self.shown:
            return {"topics": [], "topic_model": None}
        fitted = self.fitted
        return {
            "topics": [self._entry(topic) for topic in fitted.topics],
            "topic_model": {"method": fitted.method, "grid": fitted.grid, "held_out_perplexity": fitted.perplexities},
        }

    def _entry(self, topic: Topic) -> dict[str, Any]:
        return {
            "topic": topic.number,
            "name": topic.name,
            "likeness": topic.likeness,
            "share": topic.share,
            "images": topic.images,
            "typical": [self.result.subject.study.names[row] for row in topic.typical],
        }

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.exploration import topic_charts

        fitted = self.fitted
        charts = {}
        if len(fitted.topics) > 1:
            charts["topics"] = topic_charts.pareto(fitted.topics)
        if len(fitted.perplexities) > 1:
            charts["perplexity"] = topic_charts.perplexity(fitted.perplexities, len(fitted.topics))
        return charts

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.report.gallery import Gallery

        pictures = self.result.pictures
        galleries = {}
        for topic in self.fitted.topics:
            tiles = [self._tile(topic), *pictures.tiles(topic.typical)]
            galleries[f"topic {topic.number}"] = Gallery(tiles, aspect=pictures.aspect)
        return galleries

    def _tile(self, topic: Topic) -> "Tile":
        from flawlens.exploration.topic_charts import map_of
        from flawlens.report.gallery import Picture, Tile

        remark = f"{percent(topic.share)}; the largest in {count(topic.images, self.noun)}"
        if topic.name:
            remark += f"; likeness {topic.likeness:.2f}"
        picture = Picture(map_of(topic.picture))
        return Tile(pictures=[picture], title=sentence(topic.title), remark=remark, kind="computed")
