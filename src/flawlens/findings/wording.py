"""Findings in plain sentences, and what a search that found nothing could have shown."""

from flawlens.findings.association import Association
from flawlens.findings.permutations import Design
from flawlens.findings.problem import testable
from flawlens.findings.rule_wording import clauses, subject
from flawlens.findings.rules import Condition
from flawlens.findings.search import PROBE_SHARE, Search
from flawlens.findings.terms import Terms
from flawlens.statistics.intervals import Rate
from flawlens.tables.columns import FEW_GROUPS
from flawlens.words import count, listing, number, percent, sentence

_FEW_FAILURES = 15
_FEW_FAILING_GROUPS = 5


def tally(rate: Rate) -> str:
    return f"{count(rate.events, 'time')} in {rate.rows:,} ({percent(rate.value)})"


def headline(finding: Association, terms: Terms) -> str:
    """The finding in two or three sentences."""
    text = f"{sentence(subject(finding.conditions, terms, finding.broad))} {terms.verb} {tally(finding.inside)}"
    rest = percent(finding.outside.value)
    share = f"That is {percent(finding.share)} of all {terms.failures}."
    if finding.first:
        return f"{text}, against {rest} for the rest. {share}"
    if finding.added.rows == finding.inside.rows:
        return f"{text}, against {rest} for those that no finding so far covers. {share}"
    return f"{text}. {share} Setting earlier findings aside, it is {tally(finding.added)}, against {rest}."


def remarks(finding: Association, terms: Terms) -> list[str]:
    """Further steps, look-alike features, and what narrows the finding's reach."""
    lines = [
        f"A further step: among the others, those {clauses(step.conditions, terms)} "
        f"{terms.verb} {tally(step.added)}, against {percent(step.outside.value)}."
        for step in finding.steps
    ]
    if finding.goes_with:
        others = listing(clauses((condition,), terms) for condition in finding.goes_with)
        lines.append(f"Goes with: nearly the same {terms.noun}s are those {others}. Any of these could be the cause.")
    lines += _rivals(finding, terms)
    if finding.test is Design.WITHIN_GROUPS:
        lines.append("It holds inside the groups, each compared with its own rate.")
    if finding.groups < min(_FEW_FAILING_GROUPS, finding.inside.events):
        lines.append(f"Its failures come from only {count(finding.groups, 'group')}.")
    return lines


def _rivals(finding: Association, terms: Terms) -> list[str]:
    lines = []
    on_resamples = [
        f"those {clauses(rival.conditions, terms)}, in {percent(rival.share)}"
        for rival in finding.rivals
        if rival.share
    ]
    if on_resamples:
        lines.append(f"On resamples of these groups another feature would win: {'; '.join(on_resamples)}.")
    for rival in finding.rivals:
        if rival.at:
            lines.append(f"At {listing(rival.at)} another feature would win: those {clauses(rival.conditions, terms)}.")
    return lines


def reach(search: Search, terms: Terms) -> str:
    """What a search that found nothing, or nothing more, could have shown."""
    overall = search.overall
    basis = f"{overall.events:,} of {count(overall.rows, terms.noun)}"
    if not overall.rows:
        return f"There are no {terms.noun}s, so there is nothing to explain."
    if not overall.events:
        return f"None among {count(overall.rows, terms.noun)}, so there is nothing to explain."
    if overall.events == overall.rows:
        return f"All {count(overall.rows, terms.noun)} {terms.verb}, so there is nothing to compare them with."
    if not testable(search.problem.failed):
        return f"With {basis}, there is too little to compare for any test."
    text = "No further pattern passed the test." if search.associations else f"No pattern found ({basis})."
    if search.detectable is None:
        text += " This much data could hardly have shown one."
    elif not search.associations and search.problem.control is None:
        text += (
            f" To show in this much data, {percent(PROBE_SHARE)} of them would have to fail about "
            f"{percent(search.detectable)} of the time, against {percent(overall.value)} overall."
        )
    if search.groups < min(FEW_GROUPS, overall.rows):
        text += f" With {count(search.groups, 'group')}, what is the same throughout a group could hardly be tested."
    elif overall.events < _FEW_FAILURES and search.detectable is not None:
        text += f" With so few {terms.failures}, only a very strong pattern could pass."
    return text


def condition_text(condition: Condition) -> str:
    """A condition as a filter on the table's columns."""
    if condition.value is None:
        return f"{condition.feature} is empty"
    value = condition.value
    if isinstance(value, float):
        value = number(value).replace(",", "")
    return f"{condition.feature} {condition.op} {value}"
