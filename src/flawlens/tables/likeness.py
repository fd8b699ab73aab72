"""How alike the rows of a table are, in their columns, their outcome and their images."""

from functools import cached_property

import numpy as np
import polars as pl

from flawlens.runtime.arrays import Array, nested
from flawlens.tables.columns import codes_of

_MOST_ROWS_TO_JUDGE = 5000
_FEWEST_PAIRS = 10  # of neighbouring rows, for their mean step to mean anything
_FEWEST_COLUMNS = 3  # with fewer, two unrelated rows are often close
_FEWEST_ROWS = 20
#: Steps from row to row, where 1 is that between any two: the largest inside a run, and the usual one between runs.
_INSIDE_RUN = 0.25
_BETWEEN_RUNS = 0.7
_MOST_BREAKS = 2 / 3  # of the steps; with more, most rows stand alone
_VALUES_FOR_EACH_ASIDE = 20
_GROUPS_LEFT = 0.5


class Jumps:
    """Tells a column that numbers things from one that measures them, on a sample of the rows in random order."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    @cached_property
    def _sample(self) -> pl.DataFrame:
        return self._frame[np.random.default_rng(0).permutation(len(self._frame))[:_MOST_ROWS_TO_JUDGE]]

    @cached_property
    def _ranked(self) -> pl.DataFrame:
        return _ranks(self._sample, pl.all())

    def of(self, columns: tuple[str, ...]) -> float:
        """How much more rows differ between neighbouring values than within one. A measurement has no such jumps."""
        others = self._ranked.drop(columns, strict=False)
        codes = joint_codes(self._sample, columns)
        order = np.argsort(codes, kind="stable")
        same = np.diff(codes[order]) == 0
        if not others.width or not _FEWEST_PAIRS <= same.sum() < len(same):
            return 1.0
        steps = _steps(others.to_numpy()[order])
        return float(steps[~same].mean() / max(steps[same].mean(), 1.0))


def joint_codes(frame: pl.DataFrame, columns: tuple[str, ...]) -> Array:
    """Number the combinations of some columns' values. The last column is the outermost."""
    codes = codes_of(frame[columns[0]])
    for name in columns[1:]:
        codes = nested(codes_of(frame[name]), codes)
    return codes


def fail_together(codes: Array, failed: Array, most_aside: int = 0) -> float:
    """By how many standard errors the rows of one value agree in their outcome.

    A single value that fails is a finding. So the worst can be set aside: one in twenty, up to `most_aside`.
    """
    rows = np.bincount(codes)
    failures = np.bincount(codes, failed)
    excess = (failures - rows * failed.mean()) / np.sqrt(rows)
    aside = min(most_aside, max(1, len(rows) // _VALUES_FOR_EACH_ASIDE))
    kept = np.argsort(excess, kind="stable")[: len(rows) - aside]
    rows = rows[kept]
    failures = failures[kept]
    rate = failures.sum() / rows.sum()
    # The square of a value's excess, less each row's own square, leaves the products of its pairs of rows.
    own_squares = failures * (1 - rate) ** 2 + (rows - failures) * rate**2
    products = np.square(failures - rows * rate) - own_squares
    standard_error = rate * (1 - rate) * np.sqrt(2.0 * rows @ (rows - 1))
    return float(products.sum() / max(standard_error, 1e-9))


def runs_of_copies(frame: pl.DataFrame) -> Array | None:
    """Number the runs of rows that nearly repeat the one before, if the table is made of such runs.

    A series that only moves slowly has no breaks between them.
    """
    ranks = _ranks(frame, pl.selectors.numeric()).to_numpy()
    if ranks.shape[1] < _FEWEST_COLUMNS or len(ranks) < _FEWEST_ROWS:
        return None
    between_any_two = max(2 * float(np.nansum(ranks.var(axis=0))), 1.0)
    steps = _steps(ranks) / between_any_two
    breaks = steps > _INSIDE_RUN
    if breaks.sum() < _FEWEST_PAIRS or breaks.mean() > _MOST_BREAKS or np.median(steps[breaks]) < _BETWEEN_RUNS:
        return None
    return np.append(0, np.cumsum(breaks))


def bears_out(codes: Array, alike: Array) -> bool:
    """Whether over half of the repeats that `codes` numbers are also images that look `alike`."""
    things = codes.max() + 1
    return bool(nested(codes, alike).max() < (len(codes) + things) / 2)


def cuts_across(codes: Array, alike: Array) -> bool:
    """Whether images that look `alike` so often differ in `codes` that the two together leave few groups."""
    left = len(np.unique(joined(codes, alike)))
    return bool(left < _GROUPS_LEFT * min(codes.max() + 1, len(np.unique(alike))))


def joined(group: Array, other: Array) -> Array:
    """The groups, with those made one that share a value of `other`."""
    from flawlens.imaging.repeat_shots import connect  # the commands on tables start without OpenCV

    _, first_rows, value = np.unique(other, return_index=True, return_inverse=True)
    links = np.column_stack([group, group[first_rows[value]]])
    return connect(int(group.max()) + 1, links)[group]


def _ranks(frame: pl.DataFrame, columns: pl.Expr) -> pl.DataFrame:
    """The columns on one scale."""
    usable = frame.select(name for name, kind in frame.schema.items() if not kind.is_nested() and kind != pl.Null)
    return usable.select(columns.rank().cast(pl.Float32).fill_null(strategy="mean"))


def _steps(ranks: Array) -> Array:
    """How far each row is from the one before."""
    return np.asarray(np.nansum(np.square(np.diff(ranks, axis=0)), axis=1))
