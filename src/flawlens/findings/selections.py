"""The failures in each bar of the findings' charts, for the page's viewer."""

from collections.abc import Callable, Sequence

from flawlens.findings.evidence import Finding
from flawlens.report.filters import Selection
from flawlens.runtime.arrays import Array


def key(finding: int, profile: int, bar: int) -> str:
    """Each counts from 1."""
    return f"{finding}.{profile}.{bar}"


def of_bars(findings: Sequence[Finding], places: Callable[[Finding], Array]) -> dict[str, Selection]:
    """`places` gives the place in the viewer of each row that a finding's search had."""
    selections = {}
    for number, finding in enumerate(findings, start=1):
        listed = places(finding)
        for profile_number, profile in enumerate(finding.profiles, start=1):
            for bar_number, bar in enumerate(profile.bars, start=1):
                text = f"Finding {number}, {profile.title}: {bar.label}"
                selections[key(number, profile_number, bar_number)] = Selection(text, listed[bar.failures].tolist())
    return selections
