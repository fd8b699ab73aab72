"""What `reason` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flawlens.findings import section
from flawlens.findings.causes import Causes
from flawlens.findings.evidence import Finding
from flawlens.findings.search import Search
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.words import count, percent


@dataclass(frozen=True, repr=False, kw_only=True)
class TableFindings(Result):
    """The result of `reason`.

    Attributes
    ----------
    findings
        The conditions under which rows fail more often, strongest first.
    left_out
        The columns that were no candidate causes, each with why.
    """

    source: str
    target: str
    causes: Causes
    account: Account
    seed: int

    @property
    def findings(self) -> list[Finding]:
        return self.causes.findings

    @property
    def left_out(self) -> dict[str, str]:
        return self.causes.left_out

    @property
    def search(self) -> Search:
        return self.causes.searches[self.target]

    @property
    def title(self) -> str:
        return "Why rows fail"

    @property
    def footer(self) -> str:
        return section.footer(self.seed)

    @cached_property
    def sections(self) -> Sequence[Section]:
        return Summary(self), RowFindings(causes=self.causes), WhatWasRead(self.account, self.left_out)


@dataclass(frozen=True)
class Summary(Section):
    template = "findings/table_summary.html"
    anchor = "summary"
    link = "Summary"

    result: TableFindings

    @property
    def headline(self) -> str:
        overall = self.result.search.overall
        terms = self.result.causes.terms[self.result.target]
        return f"{overall.events:,} of {count(overall.rows, terms.noun)} {terms.verb} ({percent(overall.value)})"

    def summary(self) -> dict[str, Any]:
        return {"command": "reason", "seed": self.result.seed, "groups": self.result.search.groups}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.headline}"


class RowFindings(section.Findings):
    """With one target, the findings need no heading, and the reach needs no title."""

    def lines(self) -> Iterator[str]:
        yield from self.numbered()
        for target in self.causes.searches:
            yield f"  {self.causes.reach(target)}"
