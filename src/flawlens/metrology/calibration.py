"""A calibration as it is stored and applied: an equation from pixels or grey levels to a physical quantity."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from flawlens.runtime.arrays import Array
from flawlens.words import number

MOST_SLOPE_ERROR = 0.1  #: as a share of the slope


class InputPower(Struct, frozen=True, omit_defaults=True):
    """An input, or its logarithm, raised to a power."""

    input: str
    power: float = 1.0
    log: bool = False

    def __str__(self) -> str:
        name = f"log({self.input})" if self.log else self.input
        return name if self.power == 1 else f"{name}^{self.power:g}"


class Term(Struct, frozen=True, kw_only=True):
    """A product of factors. The constant has none."""

    name: str
    factors: tuple[InputPower, ...]
    coefficient: float = 0.0
    standard_error: float = 0.0

    @classmethod
    def of(cls, *factors: InputPower) -> "Term":
        return cls(name="*".join(map(str, factors)) or "1", factors=factors)


class RangeBound(Struct, frozen=True):
    """A weighted sum of the inputs, and the values between which it must lie for the fit to hold."""

    weights: tuple[float, ...]
    low: float
    high: float


class Calibration(Struct, frozen=True, kw_only=True):
    """The content of calibration.json."""

    reference: str
    unit: str
    inputs: dict[str, tuple[float, float]]  #: the lowest and highest value of each
    terms: tuple[Term, ...]
    bounds: tuple[RangeBound, ...]
    rows: int
    residual_sd: float | None  #: None for a scale from one reading
    r_squared: float
    leave_one_out_rms: float | None
    #: A row for each term. Times its own transpose, it is the covariance of the coefficients.
    covariance_root: tuple[tuple[float, ...], ...] | None = None

    def __post_init__(self) -> None:
        used = {factor.input for term in self.terms for factor in term.factors}
        bounds_fit = all(len(bound.weights) == len(used) for bound in self.bounds)
        root = self.covariance_root
        root_fits = root is None or (len(root) == len(self.terms) and len(set(map(len, root))) == 1)
        if not used or used != set(self.inputs) or not bounds_fit or not root_fits:
            raise ValueError("its terms, inputs and bounds do not agree")

    def apply(self, inputs: Mapping[str, Array]) -> tuple[Array, Array]:
        """The calibrated values, and whether each lies in the calibrated range."""
        values = design_matrix(self.terms, inputs) @ [term.coefficient for term in self.terms]
        columns = np.column_stack([inputs[name] for name in self.inputs])
        in_range = np.isfinite(values)
        for bound in self.bounds:
            weighted = columns @ bound.weights
            in_range &= (bound.low <= weighted) & (weighted <= bound.high)
        return np.where(np.isfinite(values), values, np.nan), in_range

    def uncertainty(self, inputs: Mapping[str, Array]) -> Array | None:
        """The standard uncertainty of the equation itself at these readings. More parts do not lessen it."""
        if self.covariance_root is None:
            return None
        return np.asarray(np.linalg.norm(design_matrix(self.terms, inputs) @ self.covariance_root, axis=1))

    @property
    def is_scale(self) -> bool:
        """Whether the value is simply a multiple of one reading."""
        first, *others = self.terms
        return not others and first.factors == (InputPower(first.factors[0].input),)

    @property
    def is_of_wide_filter(self) -> bool:
        """Release 0.1, which stored no covariance, read every edge with the wide filter. Its offset takes that in."""
        return self.covariance_root is None and not self.is_scale

    @property
    def flattening(self) -> float:
        """The most by which the true slope exceeds the fitted one, as a share of it, through noise in the readings.

        That noise flattens a slope by the share of the readings' variance that is real, which is at least R².
        No number of rows cures it.
        """
        return 1 / max(self.r_squared, 1e-9) - 1

    def equation(self) -> str:
        first, *others = self.terms
        words = [self.reference, "=", number(first.coefficient, 6)]
        if first.factors:
            words.append(first.name)
        for term in others:
            sign = "+" if term.coefficient >= 0 else "-"
            words += [sign, number(abs(term.coefficient), 6), term.name]
        return " ".join(words)


def design_matrix(terms: Sequence[Term], inputs: Mapping[str, Array]) -> Array:
    """A row for each reading and a column for each term. Where a term has no value, it is not finite."""
    rows = len(next(iter(inputs.values())))
    design = np.ones((rows, len(terms)))
    with np.errstate(all="ignore"):
        for column, term in enumerate(terms):
            for factor in term.factors:
                values = np.asarray(inputs[factor.input], dtype=float)
                base = np.log(values) if factor.log else values
                design[:, column] *= base**factor.power
    return design
