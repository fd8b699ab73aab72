"""What `explore` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from flawlens.exploration.image_topics import Topic
from flawlens.exploration.limits import Bounds
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.exploration.sections.displays import DisplaysSection
from flawlens.exploration.sections.hypotheses import HypothesesSection
from flawlens.exploration.sections.summary import ExplorationSummary
from flawlens.exploration.sections.topics import TopicsSection
from flawlens.exploration.subject import COMPONENT_COLUMNS, Subject
from flawlens.findings.section import footer
from flawlens.gate import Gate
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.statistics.components import Components

if TYPE_CHECKING:
    from flawlens.exploration.charts import StudyCharts
    from flawlens.exploration.pictures import LinkedPictures


@dataclass(frozen=True, repr=False, kw_only=True)
class Exploration(Result):
    """The result of `explore`.

    Attributes
    ----------
    hypotheses
        Plain facts, then events by their size, and last what is `standing`. With a baseline, its changes come first.
        Each prints as its sentence.
    headline
        How many of them are about the camera, and how many about the process.
    topics
        The topics of images, largest first. Each has a `share`, a `picture` and perhaps a `name`.
    images
        A frame with a row per image, in time order, as in images.csv. None for a table.
    components
        The `scores`, `loadings` and `explained` shares of two principal components. None unless two measures vary.
    """

    subject: Subject
    hypotheses: list[Hypothesis]
    components: Components | None
    limits: dict[str, Bounds]
    seed: int
    #: For each measure that was held to a baseline, the least change that would have shown, in standard deviations.
    sensitivities: dict[str, float] = field(default_factory=dict)
    verdict: Gate | None = None

    @property
    def gate(self) -> Gate | None:
        return self.verdict

    @property
    def account(self) -> Account:
        return self.subject.account

    @property
    def topics(self) -> list[Topic]:
        return self.subject.topics.topics if self.subject.topics else []

    @property
    def headline(self) -> str:
        return ExplorationSummary(self).headline

    @property
    def images(self) -> pl.DataFrame | None:
        table = self.subject.table
        if table is None:
            return None
        scores = self.components.scores if self.components else np.full((len(table), 2), np.nan)
        components = pl.DataFrame(scores, COMPONENT_COLUMNS, orient="row").fill_nan(None)
        status = table.get_column_index("status")
        return table[:, :status].hstack(components).hstack(table[:, status:])

    @property
    def title(self) -> str:
        return "What has changed" if self.subject.study.baseline else "What stands out"

    @property
    def footer(self) -> str:
        return footer(self.seed)

    @cached_property
    def sections(self) -> Sequence[Section]:
        return (
            ExplorationSummary(self),
            HypothesesSection(self),
            TopicsSection(self),
            DisplaysSection(self),
            WhatWasRead(self.account, self.subject.left_out),
        )

    @cached_property
    def pictures(self) -> "LinkedPictures":
        """Those that the sections share. They are drawn when the first asks for them."""
        from flawlens.exploration.pictures import LinkedPictures

        return LinkedPictures(self.subject, self.hypotheses)

    @cached_property
    def draw(self) -> "StudyCharts":
        from flawlens.exploration.charts import StudyCharts

        return StudyCharts(self.subject.study, self.hypotheses, self.pictures, self.limits)
