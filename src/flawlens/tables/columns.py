"""What one column's values say about it, and the columns that an option lists."""

import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.inputs import Names
from flawlens.runtime.arrays import Array

#: A value, or any rule, with fewer rows than this cannot be shown to be a cause.
FEWEST_ROWS = 8
#: With fewer groups than this, intervals are wide and few patterns can pass.
FEW_GROUPS = 20
#: With more rows than this for each value, a column may be a lot or a type of part, whatever it is called.
MOST_REPEATS = 16

_MANY_LEVELS = 20
_NEARLY_ALL = 0.9


def codes_of(series: pl.Series) -> Array:
    """Number a column's values from 0. Every null gets a number of its own."""
    ranks = series.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1
    ranks[ranks < 0] = ranks.max(initial=-1) + 1 + np.arange(np.count_nonzero(ranks < 0))
    return ranks


def can_number_things(series: pl.Series) -> bool:
    return series.dtype == pl.String or series.dtype.is_integer()


def identifies(series: pl.Series, things: int) -> bool:
    """Whether text has so many values that it names the `things` one by one, and does not sort them."""
    return series.dtype == pl.String and series.n_unique() > max(_MANY_LEVELS, things / 2)


def numbers_images(series: pl.Series, images: pl.Series) -> bool:
    """Whether whole numbers are the serial numbers in the images' own names."""
    if not series.dtype.is_integer() or series.n_unique() < max(_MANY_LEVELS, _NEARLY_ALL * images.n_unique()):
        return False
    in_name = images.str.contains(pl.lit(series.cast(pl.String)), literal=True)
    return bool(in_name.sum() >= _NEARLY_ALL * len(images))


def listed_names(frame: pl.DataFrame, given: Names) -> list[str]:
    """The names in an option. A column's whole name goes before a list with commas, since a name can hold one."""
    names = []
    for item in [given] if isinstance(given, str) else given:
        names += [item] if item in frame else arguments.names(item)
    return names
