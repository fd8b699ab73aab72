"""One part of a result. It owns its keys in summary.json, its tables, its terminal lines and its part of the page."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

if TYPE_CHECKING:
    from markupsafe import Markup

    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart


class Section:
    """A subclass overrides only what it has. Making one must be cheap: pictures wait until `galleries` is read.

    Its template gets it as `section`, and is put inside `<section id="{anchor}">`.
    """

    template: ClassVar[str]
    anchor: ClassVar[str]  #: its address in the page
    link: ClassVar[str] = ""  #: its name in the page's header, if it has one
    fold: ClassVar[str] = ""  #: on screen it is folded away under this heading
    on_paper: ClassVar[bool] = True  #: it is printed
    opens_terminal: ClassVar[bool] = False  #: its lines come first, wherever it lies in the page

    @property
    def shown(self) -> bool:
        """Whether it is in the page. Its keys, tables and lines count in any case."""
        return True

    def summary(self) -> dict[str, Any]:
        return {}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {}

    def lines(self) -> Iterable[str]:
        return ()

    def brief_lines(self) -> Iterable[str]:
        """Those of its lines that go into summary.md."""
        return self.lines()

    def for_the_record(self) -> dict[str, str]:
        """What is signed for, by its title. It stands above the lines to sign."""
        return {}

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        return {}

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {}

    def __html__(self) -> "Markup":
        from flawlens.report import page

        return page.render("report/section.html", section=self)
