"""The chart of a finding: the failure rate along one of its features."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from flawlens.findings.profiles import Profile
from flawlens.report import page, svg
from flawlens.report.filters import Filter
from flawlens.statistics.intervals import Rate

_WIDTH = 530
_ROW_HEIGHT = 27
_AXIS_ENDS = (0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)  # each has a round half


@dataclass(frozen=True, repr=False)
class _Bars(svg.Chart):
    """It is a table and no drawing, so that long labels wrap and its text keeps its size on a phone."""

    def __html__(self) -> Markup:
        return Markup(self.drawing)


def draw(profile: Profile, overall: Rate, filters: Sequence[Filter] = ()) -> svg.Chart:
    """A row per range or category: its failure rate as a bar, with the interval and the counts.

    With `filters`, each bar leads to its failures in the page's viewer.
    """
    highest = min(1, max(overall.value, *(bar.rate.high for bar in profile.bars)))
    top = next(end for end in _AXIS_ENDS if end >= highest)
    title = f"Failure rate by {profile.title}"
    table = page.render("findings/rates.html", title=title, profile=profile, overall=overall, top=top, filters=filters)
    return _Bars(title=title, width=_WIDTH, height=_ROW_HEIGHT * (len(profile.bars) + 3), drawing=table)
