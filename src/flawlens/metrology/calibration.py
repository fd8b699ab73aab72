"""Least squares from pixels or grey levels to a physical quantity."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from flawlens.errors import InputError
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing, number

_MARGIN = 0.05  # of each input's span: a master at the end of the range must pass when it is measured again
_PIXELS = r"(?i)pixel|px"
_HIGHEST_T = 6.314  # Student's one-sided 95% point on one degree of freedom

MOST_SLOPE_ERROR = 0.1  #: as a share of the slope


class Factor(Struct, frozen=True, omit_defaults=True):
    input: str
    power: float = 1.0
    log: bool = False

    def __str__(self) -> str:
        name = f"log({self.input})" if self.log else self.input
        return name if self.power == 1 else f"{name}^{self.power:g}"


class Term(Struct, frozen=True):
    """A product of factors. The constant has none."""

    name: str
    factors: tuple[Factor, ...]
    coefficient: float = 0.0
    standard_error: float = 0.0

    @classmethod
    def of(cls, *factors: Factor) -> "Term":
        return cls("*".join(map(str, factors)) or "1", factors)


class Direction(Struct, frozen=True):
    """A weighted sum of the inputs, and the values between which it must lie for the fit to hold."""

    weights: tuple[float, ...]
    low: float
    high: float


class Calibration(Struct, frozen=True):
    """The content of calibration.json."""

    reference: str
    unit: str
    inputs: dict[str, tuple[float, float]]  #: the lowest and highest value of each
    terms: tuple[Term, ...]
    bounds: tuple[Direction, ...]
    rows: int
    residual_sd: float
    r_squared: float
    leave_one_out_rms: float | None

    def __post_init__(self) -> None:
        used = {factor.input for term in self.terms for factor in term.factors}
        if not used or used != set(self.inputs) or any(len(one.weights) != len(used) for one in self.bounds):
            raise ValueError("its terms, inputs and bounds do not agree")

    def apply(self, inputs: Mapping[str, Array]) -> tuple[Array, Array]:
        """The calibrated values, and whether each lies in the calibrated range."""
        values = _design(self.terms, inputs) @ [term.coefficient for term in self.terms]
        columns, covered = np.column_stack([inputs[name] for name in self.inputs]), np.isfinite(values)
        for direction in self.bounds:
            along = columns @ direction.weights
            covered &= (direction.low <= along) & (along <= direction.high)
        return np.where(np.isfinite(values), values, np.nan), covered

    @property
    def flattening(self) -> float:
        """The most by which the true slope exceeds the fitted one, as a share of it, through noise in the readings.

        That noise flattens a slope by the share of the readings' variance that is real, which is at least R².
        No number of rows cures it.
        """
        return 1 / max(self.r_squared, 1e-9) - 1

    def equation(self) -> str:
        constant, *others = self.terms
        steps = (f"{'-+'[one.coefficient >= 0]} {number(abs(one.coefficient), 6)} {one.name}" for one in others)
        return " ".join([self.reference, "=", number(constant.coefficient, 6), *steps])


@dataclass(frozen=True)
class Fit:
    calibration: Calibration
    residuals: Array  #: reference less fitted
    left_out: Array  #: the same, from a fit without that row or its group; NaN where the rest cannot be fitted
    leverage: Array

    def outliers(self) -> Array:
        """The rows that lie further from a fit to the others than 1 table in 100 would have by chance."""
        from flawlens.statistics.distributions import t_quantile

        freedom = len(self.residuals) - len(self.calibration.terms) - 1
        total = self.residuals @ self.residuals
        own = np.square(self.residuals) / np.maximum(1 - self.leverage, 1e-9)
        squares = own * freedom / np.maximum(total - own, 1e-300 + 1e-12 * total)  # studentised residuals, squared
        if freedom < 2 or self.calibration.r_squared > 1 - 1e-15 or squares.max() < 9:
            return np.array([], dtype=int)
        return np.flatnonzero(squares > t_quantile(freedom, 1 - 0.005 / len(own)) ** 2)


def slope_doubt(found: Fit, inputs: Mapping[str, Array], truth: Array) -> float | None:
    """How far off the equation's overall slope may be, as a share of it, if that is over `MOST_SLOPE_ERROR`.

    It is the flattening, plus the one-sided 95% bound of the sampling error. Readings of one master share its own
    error, so they count once where there are masters to spare. Whole numbers cannot show a span to under one count.
    Nor can pixels with no master to spare, since the line then runs through each master's own error.
    """
    calibration, residuals = found.calibration, found.residuals
    fitted = truth - residuals
    _, master, repeats = np.unique(truth, return_inverse=True, return_counts=True)
    spare_masters = len(repeats) > len(calibration.terms)
    if spare_masters:
        residuals, fitted = np.bincount(master, residuals) / repeats, np.bincount(master, fitted) / repeats
    freedom = len(residuals) - len(calibration.terms)
    error = float(np.sqrt(residuals @ residuals / freedom) / max(np.linalg.norm(fitted - fitted.mean()), 1e-300))

    columns = np.column_stack(list(inputs.values()))
    pixels = any(re.search(_PIXELS, name) for name in inputs)
    to_one_count = not (columns % 1).any() or (pixels and not spare_masters)
    rounding = 1 / float(np.ptp(columns, axis=0).max()) if to_one_count else 0.0
    if max(calibration.flattening + _HIGHEST_T * error, rounding) <= MOST_SLOPE_ERROR:
        return None
    from flawlens.statistics.distributions import t_quantile

    doubt = max(calibration.flattening + t_quantile(freedom, 0.95) * error, rounding)
    return doubt if doubt > MOST_SLOPE_ERROR else None


def default_terms(inputs: list[str]) -> list[Term]:
    """Each input; and for three, the product of the outer two (equation 3)."""
    factors = [Factor(name) for name in inputs]
    return [Term.of(factor) for factor in factors] + ([Term.of(*factors[::2])] if len(inputs) == 3 else [])


def fit(terms: list[Term], inputs: Mapping[str, Array], truth: Array, groups: Array, name: str, unit: str) -> Fit:
    """Ordinary least squares with a constant, by the singular values of the centred and scaled terms."""
    rows, width = len(truth), len(terms) + 1
    if rows <= width:
        raise InputError(
            f"{count(rows, 'whole row')} cannot both fit {width} coefficients and show their error. "
            f"Measure {width + 1} or more, or give fewer --terms."
        )
    design = _design(tuple(terms), inputs)
    for term, column in zip(terms, design.T, strict=True):
        if not np.isfinite(column).all():
            raise InputError(f"The term {term.name} has no value in some rows, where its input is 0 or less.")
    named = [(name, truth), *((term.name, column) for term, column in zip(terms, design.T, strict=True))]
    if constant := [title for title, column in named if not np.ptp(column)]:
        raise InputError(f"{constant[0]} is the same in every row. Calibrate on pieces that differ.")
    means = design.mean(axis=0)
    lengths = np.linalg.norm(design - means, axis=0)
    left, singular, right = np.linalg.svd((design - means) / lengths, full_matrices=False)
    if singular[-1] < 1e-11 * singular[0]:
        tied = listing(term.name for term, weight in zip(terms, right[-1], strict=True) if abs(weight) > 1e-6)
        raise InputError(f"The terms {tied} follow from one another in this table. Leave one out with --terms.")
    solver, centred = right.T / singular / lengths[:, None], truth - truth.mean()
    slopes, residuals = solver @ (left.T @ centred), centred - left @ (left.T @ centred)
    spread = float(np.sqrt(residuals @ residuals / (rows - width)))
    coefficients = [truth.mean() - means @ slopes, *slopes]
    errors = spread * np.sqrt([1 / rows + np.square(means @ solver).sum(), *np.square(solver).sum(axis=1)])
    basis = np.column_stack([np.full(rows, rows**-0.5), left])
    left_out = _left_out(basis, residuals, groups)
    calibration = Calibration(
        reference=name,
        unit=unit,
        inputs={key: (float(column.min()), float(column.max())) for key, column in inputs.items()},
        terms=tuple(
            Term(term.name, term.factors, float(value), float(error))
            for term, value, error in zip([Term.of(), *terms], coefficients, errors, strict=True)
        ),
        bounds=_bounds(np.column_stack(list(inputs.values()))),
        rows=rows,
        residual_sd=spread,
        r_squared=float(1 - residuals @ residuals / (centred @ centred)),
        leave_one_out_rms=None if np.isnan(left_out).any() else float(np.sqrt(np.square(left_out).mean())),
    )
    return Fit(calibration, residuals, left_out, np.square(basis).sum(axis=1))


def _design(terms: tuple[Term, ...], inputs: Mapping[str, Array]) -> Array:
    design = np.ones((len(next(iter(inputs.values()))), len(terms)))
    with np.errstate(all="ignore"):
        for at, term in enumerate(terms):
            for factor in term.factors:
                column = np.asarray(inputs[factor.input], dtype=float)
                design[:, at] *= (np.log(column) if factor.log else column) ** factor.power
    return design


def _left_out(basis: Array, residuals: Array, groups: Array) -> Array:
    """Each row's error under a fit to the other groups, from the whole fit's orthonormal basis."""
    freedom = 1 - np.square(basis).sum(axis=1)
    errors = residuals / np.where(freedom > 1e-9, freedom, np.nan)
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    for end, size in zip(sizes.cumsum()[sizes > 1], sizes[sizes > 1], strict=True):
        rows = order[end - size : end]
        rest = np.eye(basis.shape[1]) - basis[rows].T @ basis[rows]
        errors[rows] = np.nan
        if np.linalg.eigvalsh(rest)[0] > 1e-9:
            errors[rows] = residuals[rows] + basis[rows] @ np.linalg.solve(rest, basis[rows].T @ residuals[rows])
    return np.asarray(errors)


def _bounds(columns: Array) -> tuple[Direction, ...]:
    """The range of each input, and of their thinnest principal direction: cameras may be in range, yet disagree."""
    spans = np.ptp(columns, axis=0)
    spans[spans == 0] = 1
    directions = np.eye(len(spans))
    if len(spans) > 1:
        scaled = (columns - columns.mean(axis=0)) / spans
        directions = np.vstack([directions, np.linalg.eigh(scaled.T @ scaled)[1][:, 0]])
    along = [(weights, columns @ weights) for weights in directions / spans]
    return tuple(
        Direction(tuple(weights.tolist()), float(values.min() - _MARGIN), float(values.max() + _MARGIN))
        for weights, values in along
    )
