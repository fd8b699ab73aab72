"""What `explore` has read, from images or from a table, before any test."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import polars as pl

from flawlens.exploration.image_topics import TopicSet
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.exploration.salient.study import Study
from flawlens.notes import Account
from flawlens.runtime.arrays import Array

MOST_POINTS = 800  #: in one chart, beside those that stand out
PICTURE_SIDE = 224  #: in pixels, of the picture behind a point
COMPONENT_COLUMNS = ("pc_1", "pc_2")  #: of images.csv


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A study, with what the report needs to say where it came from and to show its images."""

    source: str
    study: Study
    facts: list[Hypothesis]  #: the frames and readings that failed
    account: Account
    left_out: dict[str, str]  #: the columns that are no possible causes, each with why
    links: dict[str, list[str | None]]  #: each row's image, for a variable or under "" for all
    fetch: Callable[[Collection[str]], dict[str, str]]  #: pictures of some of those images, for a page
    shown: Array  #: the rows that charts draw, beside those that stand out
    grouped: bool  #: whether a column gives the groups
    table: pl.DataFrame | None = None  #: a row per image
    topics: TopicSet | None = None
