"""Generated tables with a known answer, for the study of the findings and for the tests."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, ndtr, ndtri

ROWS = 366
COLUMNS = 38
# Failure rates.
BASE = 0.08
PLANTED = 0.60
RARE = 0.95  # in a class of six rows


@dataclass
class Table:
    frame: pl.DataFrame  # the columns f0..f37, `failed`, and whatever the layout adds
    group: str | None
    truth: np.ndarray | None  # the rows of the planted rule


def _runs(rng, rows, draw):
    """Consecutive ids, each repeated as often as `draw` says."""
    return np.repeat(np.arange(rows), draw(rows))[:rows]


def _layout(rng, layout, rows):
    """The nested levels that make rows alike, each with its share of the variance."""
    if layout == "rows":
        return {}
    if layout == "groups":
        return {"group_id": (_runs(rng, rows, lambda n: rng.integers(1, 8, n)), 0.5)}
    if layout == "repeats":  # six nearly identical shots of everything
        return {"group_id": (np.arange(rows) // 6, 0.9)}
    if layout == "crowded":
        return {"group_id": (_runs(rng, rows, lambda n: rng.geometric(0.35, n)), 0.3)}
    if layout == "giant":
        small = _runs(rng, rows, lambda n: rng.integers(1, 5, n)) + 1
        return {"group_id": (np.where(np.arange(rows) < 0.45 * rows, 0, small), 0.4)}
    image = _runs(rng, rows, lambda n: rng.integers(1, 6, n))
    return {"group_id": (image * 5 // (image.max() + 1), 0.2), "image": (image, 0.45)}


def _normal(rng, levels, rows, columns):
    """Standard normal values that the rows of a level share in part."""
    values = np.sqrt(1 - sum(share for _, share in levels.values())) * rng.normal(size=(rows, columns))
    for ids, share in levels.values():
        values += np.sqrt(share) * rng.normal(size=(ids.max() + 1, columns))[ids]
    return values


def _plant(rng, pattern, values):
    share = rng.uniform(0.08, 0.25)
    first, second = rng.choice(COLUMNS - 4, 2, replace=False)
    rank, other = (ndtr(rng.choice([-1, 1]) * values[:, column]) for column in (first, second))
    if pattern == "band":
        rank = np.abs(rank - rng.uniform(0.3, 0.7))
    if pattern == "pair":
        rank = np.maximum(rank.argsort().argsort(), other.argsort().argsort())
    return rank <= np.quantile(rank, share), first


def _planted_rows(rng, pattern, values, absent, extra):
    """The rows that fail more often; None where no rule selects them."""
    rows = len(values)
    match pattern:
        case "single" | "pair" | "band":
            truth, column = _plant(rng, pattern, values)
            return truth & ~absent[:, column]
        case "within":
            return values[:, 0] > np.quantile(values[:, 0], 0.83)
        case "null":
            return absent[:, 0]
        case "crowd":
            return extra["defects_in_image"] >= np.quantile(extra["defects_in_image"], 0.75)
        case "rare":
            return np.isin(np.arange(rows), rng.choice(rows, 6, replace=False))
    return None


def generate(seed, pattern="none", layout="rows", nulls=False, rows=ROWS):
    """A table whose failures follow `pattern`: none, single, pair, band, within, rare, null, crowd or smooth."""
    rng = np.random.default_rng(seed)
    levels = _layout(rng, layout, rows)
    loadings = rng.normal(size=(6, COLUMNS)) ** 3
    loadings *= np.sqrt(0.7) / np.linalg.norm(loadings, axis=0)
    values = _normal(rng, levels, rows, 6) @ loadings + np.sqrt(0.3) * _normal(rng, levels, rows, COLUMNS)
    extra = {name: [f"{name}{i}" for i in ids] for name, (ids, _) in levels.items()}
    ids = levels["group_id"][0] if levels else np.arange(rows)
    if layout == "crowded":
        extra["defects_in_image"] = np.bincount(ids)[ids]
    if pattern == "within":
        values[:, 0] -= (np.bincount(ids, values[:, 0]) / np.maximum(np.bincount(ids), 1))[ids]
    absent = (rng.random((rows, COLUMNS)) < 0.2) & (np.arange(COLUMNS) % 3 == 0) & (nulls or pattern == "null")

    failure_rate = np.full(rows, rng.uniform(0.1, 0.3))
    truth = _planted_rows(rng, pattern, values, absent, extra)
    if pattern == "rare":
        extra["label"] = np.where(truth, "rare", rng.choice(["a", "b", "c"], rows))
        failure_rate = np.where(truth, RARE, BASE)
    elif pattern == "smooth":
        failure_rate = expit(-2 + 1.5 * values[:, 0])
    elif truth is not None:
        failure_rate = np.where(truth, PLANTED, BASE)

    # With a pattern, groups share half as much of their luck as they do of their features.
    luck = levels if pattern == "none" else {name: (ids, share / 2) for name, (ids, share) in levels.items()}
    failed = _normal(rng, luck, rows, 1)[:, 0] < ndtri(failure_rate)
    values[:, 1::3] = np.exp(values[:, 1::3])
    values[:, -4:] = np.round(values[:, -4:])
    values[absent] = np.nan
    columns = {f"f{column}": values[:, column] for column in range(COLUMNS)}
    frame = pl.DataFrame(columns | extra | {"failed": failed}, nan_to_null=True)
    return Table(frame, "group_id" if levels else None, truth)


def selected(frame, conditions):
    """The rows that a finding's conditions select, worked out from its JSON alone."""
    keep = pl.lit(True)
    for condition in conditions:
        column = pl.col(condition["feature"])
        value = condition["value"]
        if value is None:
            keep &= column.is_null()
        else:
            keep &= {"<=": column.le, ">": column.gt, "==": column.eq}[condition["op"]](value)
    return frame.select(keep.fill_null(False)).to_series().to_numpy()


def jaccard(first, second):
    return (first & second).sum() / max((first | second).sum(), 1)
