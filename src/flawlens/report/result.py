"""What every command returns."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from flawlens import output
from flawlens.gate import Gate
from flawlens.report import markdown
from flawlens.report.section import Section
from flawlens.version import __version__

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery
    from flawlens.report.provenance import Provenance
    from flawlens.report.svg import Chart


@dataclass(frozen=True, repr=False, kw_only=True)
class Result:
    """What every command returns. It prints as the command line's summary, and shows in a notebook as its report.

    Attributes
    ----------
    gate
        The verdict of the gate that was asked for, or None.
    gate_failed
        True where the command line would exit with 1.
    charts, galleries
        The report's charts and rows of pictures by name. Each shows in a notebook.
    """

    MAIN_FILE: ClassVar[str] = "report.html"

    #: The run that made it, whose inputs it must spare wherever it is saved.
    job: output.Job = field(default_factory=output.current_job.get, compare=False)

    @cached_property
    def sections(self) -> Sequence[Section]:
        """Its parts, in the order of the page. The summary, the tables, the lines and the page come from them."""
        raise NotImplementedError

    @property
    def title(self) -> str:
        """The page's title."""
        raise NotImplementedError

    @property
    def footer(self) -> str:
        """What follows `Made by flawlens` and its version at the foot of the page."""
        return ""

    @property
    def gate(self) -> Gate | None:
        """The verdict of the gate that the user asked for, if any."""
        return None

    @property
    def gate_failed(self) -> bool:
        return self.gate is not None and not self.gate.passed

    @property
    def charts(self) -> "dict[str, Chart]":
        return {name: chart for section in self.sections if section.shown for name, chart in section.charts.items()}

    @property
    def galleries(self) -> "dict[str, Gallery]":
        return {name: one for section in self.sections if section.shown for name, one in section.galleries.items()}

    def summary(self) -> dict[str, Any]:
        return {key: value for section in self.sections for key, value in section.summary().items()}

    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables that `save` writes, by their files' names."""
        return {name: table for section in self.sections for name, table in section.tables().items()}

    def lines(self) -> Iterable[str]:
        for section in sorted(self.sections, key=lambda section: not section.opens_terminal):
            yield from section.lines()

    def brief_lines(self) -> Iterable[str]:
        for section in self.sections:
            yield from section.brief_lines()

    @cached_property
    def provenance(self) -> "Provenance":
        from flawlens.report.provenance import Provenance

        return Provenance(self.job)

    def to_markdown(self) -> str:
        """A short summary for a pull request: the content of summary.md."""
        return markdown.summary(self)

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        from flawlens.report import page

        shown = [section for section in self.sections if section.shown]
        return str(page.render("report/page.html", result=self, sections=shown))

    def to_dict(self) -> dict[str, Any]:
        """The content of summary.json."""
        verdict = {"gate": self.gate.to_dict(), "gate_failed": self.gate_failed} if self.gate else {}
        return {"schema": output.SCHEMA, "flawlens": __version__, **verdict, **self.summary()}

    def write(self, folder: Path) -> None:
        for name, table in self.tables().items():
            output.write_csv(folder / name, table)
        output.write_json(folder / output.SUMMARY, self.to_dict())
        (folder / output.REPORT).write_text(self.to_html(), encoding="utf-8", errors="replace")
        (folder / output.BRIEF).write_text(self.to_markdown(), encoding="utf-8", errors="replace")

    def save(self, out: str | Path | None, inputs: Iterable[object] = ()) -> None:
        """Write the results into a folder, all or none. `inputs` are files to spare, beside the command's own."""
        if out is not None:
            with self.staged(out, inputs) as folder:
                self.write(folder)

    @contextmanager
    def staged(self, out: str | Path, inputs: Iterable[object]) -> Iterator[Path]:
        with output.writing_to(Path(out), self.job), output.staged(Path(out), self.job.reading(inputs)) as folder:
            yield folder

    def __repr__(self) -> str:
        verdict = [self.gate.text, ""] if self.gate else []
        return "\n".join([*verdict, *self.lines()])

    def _repr_html_(self) -> str:
        from flawlens.report import page

        return page.in_notebook(self.to_html(), "height:800px")
