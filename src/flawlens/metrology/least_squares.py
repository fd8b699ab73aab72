"""Fitting a calibration by least squares, and how far the fit can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import msgspec
import numpy as np

from flawlens.errors import InputError
from flawlens.metrology.calibration import Calibration, InputPower, RangeBound, Term, design_matrix
from flawlens.runtime.arrays import Array
from flawlens.statistics.distributions import t_quantile
from flawlens.words import count, listing

_MARGIN = 0.05  # of each input's span: a master at the end of the range must pass when it is measured again
_OUTLIER_RATE = 0.01  # of tables with no wrong row, the share in which one is named
_COLLINEAR = 1e-11  # the least singular value over the greatest
_ROUNDING = 1e-9  # what is left of an exact 0


@dataclass(frozen=True, kw_only=True)
class Masters:
    """The readings of pieces whose true values are known."""

    reference: str  #: the name of the true values
    unit: str
    truth: Array
    inputs: Mapping[str, Array]
    groups: Array  #: rows with one number are left out together
    uncertainty: float = 0.0  #: the standard one of the true values, which they may all share


@dataclass(frozen=True, kw_only=True)
class LeastSquares:
    calibration: Calibration
    residuals: Array  #: reference less fitted
    left_out: Array  #: the same, from a fit without that row or its group; NaN where the rest cannot be fitted
    leverage: Array

    def outliers(self) -> Array:
        """Which rows lie further from a fit to the others than 1 table in 100 would have by chance."""
        rows = len(self.residuals)
        freedom = rows - len(self.calibration.terms) - 1
        total = self.residuals @ self.residuals
        own_share = np.square(self.residuals) / np.maximum(1 - self.leverage, _ROUNDING)
        of_the_others = np.maximum(total - own_share, 1e-300 + 1e-12 * total)
        squared_t = own_share * freedom / of_the_others  # of the studentised residuals
        is_exact = self.calibration.r_squared > 1 - 1e-15
        level = 1 - _OUTLIER_RATE / 2 / rows
        if freedom < 2 or is_exact or squared_t.max() < NormalDist().inv_cdf(level) ** 2:  # which needs no SciPy
            return np.zeros(rows, dtype=bool)
        return np.asarray(squared_t > t_quantile(freedom, level) ** 2)


def fit(terms: Sequence[Term], masters: Masters) -> LeastSquares:
    """Ordinary least squares with a constant, by the singular values of the centred and scaled terms."""
    truth = masters.truth
    rows = len(truth)
    design = design_matrix(terms, masters.inputs)
    _require_fittable(terms, design, masters)
    means = design.mean(axis=0)
    left, solver = _decomposed(terms, design - means)

    centred = truth - truth.mean()
    projected = left.T @ centred
    slopes = solver @ projected
    residuals = centred - left @ projected
    residual_sd = float(np.sqrt(residuals @ residuals / (rows - len(terms) - 1)))
    coefficients = [truth.mean() - means @ slopes, *slopes]
    root = np.block([[rows**-0.5, -means @ solver], [np.zeros((len(terms), 1)), solver]])
    variances = np.square(root).sum(axis=1)
    root *= residual_sd * _repeat_inflation(residuals, masters, len(coefficients))
    shared = np.eye(len(coefficients), 1) * masters.uncertainty

    basis = np.column_stack([np.full(rows, rows**-0.5), left])
    left_out = _left_out_errors(basis, residuals, masters.groups)
    calibration = Calibration(
        reference=masters.reference,
        unit=masters.unit,
        inputs={name: (float(values.min()), float(values.max())) for name, values in masters.inputs.items()},
        terms=_fitted_terms([Term.of(), *terms], coefficients, residual_sd * np.sqrt(variances)),
        bounds=_bounds(np.column_stack(list(masters.inputs.values()))),
        rows=rows,
        residual_sd=residual_sd,
        r_squared=float(1 - residuals @ residuals / (centred @ centred)),
        leave_one_out_rms=_rms(left_out),
        covariance_root=tuple(map(tuple, np.hstack([root, shared]).tolist())),
    )
    leverage = np.square(basis).sum(axis=1)
    return LeastSquares(calibration=calibration, residuals=residuals, left_out=left_out, leverage=leverage)


def fit_scale(masters: Masters) -> LeastSquares:
    """A line through 0. It needs no span, so it suits one known size, or masters that are alike."""
    ((name, readings),) = masters.inputs.items()
    truth = masters.truth
    rows = len(truth)
    if not rows or min(readings.min(), truth.min()) <= 0:
        raise InputError(f"A scale needs a row or more in which both {name} and {masters.reference} are above 0.")
    length = float(np.linalg.norm(readings))
    scale = float(readings @ truth) / length**2
    residuals = truth - scale * readings
    residual_sd = float(np.sqrt(residuals @ residuals / (rows - 1))) if rows > 1 else None
    error = (residual_sd or 0) / length * _repeat_inflation(residuals, masters, 1)
    error = float(np.hypot(error, masters.uncertainty * readings.sum() / length**2))
    left_out = _left_out_errors(readings[:, None] / length, residuals, masters.groups)
    calibration = Calibration(
        reference=masters.reference,
        unit=masters.unit,
        inputs={name: (float(readings.min()), float(readings.max()))},
        terms=_fitted_terms([Term.of(InputPower(name))], [scale], np.array([error])),
        bounds=(),
        rows=rows,
        residual_sd=residual_sd,
        r_squared=float(1 - residuals @ residuals / (truth @ truth)),
        leave_one_out_rms=_rms(left_out),
        covariance_root=((error,),) if error else None,
    )
    leverage = np.square(readings / length)
    return LeastSquares(calibration=calibration, residuals=residuals, left_out=left_out, leverage=leverage)


def _rms(errors: Array) -> float | None:
    return None if np.isnan(errors).any() else float(np.sqrt(np.square(errors).mean()))


def _repeat_inflation(residuals: Array, masters: Masters, coefficients: int) -> float:
    """By how much the coefficients' errors grow because the readings of one master share its own error."""
    _, master_of, repeats = np.unique(masters.truth, return_inverse=True, return_counts=True)
    if len(repeats) <= coefficients or not residuals.any():
        return 1.0
    between = (np.bincount(master_of, residuals) ** 2 / repeats).sum() / (len(repeats) - coefficients)
    return max(1.0, float(np.sqrt(between / (residuals @ residuals / (len(residuals) - coefficients)))))


def _require_fittable(terms: Sequence[Term], design: Array, masters: Masters) -> None:
    coefficients = len(terms) + 1
    if len(design) <= coefficients:
        raise InputError(
            f"{count(len(design), 'whole row')} cannot both fit {coefficients} coefficients and show their error. "
            f"Measure {coefficients + 1} or more, give fewer --terms, or use --scale-only."
        )
    columns = {term.name: column for term, column in zip(terms, design.T, strict=True)}
    for name, column in columns.items():
        if not np.isfinite(column).all():
            raise InputError(f"The term {name} has no value in some rows, where its input is 0 or less.")
    for name, column in [(masters.reference, masters.truth), *columns.items()]:
        if not np.ptp(column):
            raise InputError(f"{name} is the same in every row. Calibrate on pieces that differ, or use --scale-only.")


def _decomposed(terms: Sequence[Term], centred: Array) -> tuple[Array, Array]:
    """An orthonormal basis of the centred terms, and the matrix that turns coordinates in it into slopes."""
    lengths = np.linalg.norm(centred, axis=0)
    left, singular, right = np.linalg.svd(centred / lengths, full_matrices=False)
    if singular[-1] < _COLLINEAR * singular[0]:
        tied = listing(term.name for term, weight in zip(terms, right[-1], strict=True) if abs(weight) > 1e-6)
        raise InputError(f"The terms {tied} follow from one another in this table. Leave one out with --terms.")
    return left, right.T / singular / lengths[:, None]


def _fitted_terms(terms: Sequence[Term], coefficients: Sequence[float], errors: Array) -> tuple[Term, ...]:
    return tuple(
        msgspec.structs.replace(term, coefficient=float(coefficient), standard_error=float(error))
        for term, coefficient, error in zip(terms, coefficients, errors, strict=True)
    )


def _left_out_errors(basis: Array, residuals: Array, groups: Array) -> Array:
    """Each row's error under a fit to the other groups, from the whole fit's orthonormal basis."""
    freedom = 1 - np.square(basis).sum(axis=1)
    errors = residuals / np.where(freedom > _ROUNDING, freedom, np.nan)  # right for a row that is alone in its group
    sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    for end, size in zip(sizes.cumsum()[sizes > 1], sizes[sizes > 1], strict=True):
        rows = order[end - size : end]
        rest = np.eye(basis.shape[1]) - basis[rows].T @ basis[rows]
        if np.linalg.eigvalsh(rest).min() > _ROUNDING:
            errors[rows] = residuals[rows] + basis[rows] @ np.linalg.solve(rest, basis[rows].T @ residuals[rows])
        else:
            errors[rows] = np.nan
    return np.asarray(errors)


def _bounds(columns: Array) -> tuple[RangeBound, ...]:
    """The range of each input, and of their thinnest principal direction: cameras may be in range, yet disagree."""
    spans = np.ptp(columns, axis=0)
    spans[spans == 0] = 1
    directions = np.eye(len(spans))
    if len(spans) > 1:
        scaled = (columns - columns.mean(axis=0)) / spans
        thinnest = np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, 0]
        directions = np.vstack([directions, thinnest])
    bounds = []
    for weights in directions / spans:
        values = columns @ weights
        bounds.append(RangeBound(tuple(weights.tolist()), float(values.min() - _MARGIN), float(values.max() + _MARGIN)))
    return tuple(bounds)
