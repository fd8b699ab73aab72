"""What `prepare --toward` varies in its copies: changes that are named, or those that `probe` found to matter."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from flawlens.arguments import names, require
from flawlens.errors import InputError, reading
from flawlens.imaging.edits.camera import CAMERA_CHANGES
from flawlens.output.stored import load_summary
from flawlens.words import listing


@dataclass(frozen=True)
class Variation:
    """A change, by an amount that is drawn evenly from `low` to `high`."""

    change: str
    low: float
    high: float

    @property
    def of_defects(self) -> bool:
        return self.change not in CAMERA_CHANGES

    @property
    def typed(self) -> str:
        """As briefly as `--toward` takes it."""
        return self.change if (self.low, self.high) == USUAL[self.change] else str(self)

    def __str__(self) -> str:
        if self.change in _WITHOUT_AMOUNT:
            return self.change
        return f"{self.change}:low={self.low:g}:high={self.high:g}"


#: The amounts where none are given: hard for a model, yet such that a person would still see the defect.
USUAL = {
    "contrast": (0.4, 0.8),
    "size": (0.5, 0.8),
    "colour": (-180, 180),
    "saturation": (0.3, 0.8),
    "position": (0, 1),
    "neighbours": (2, 20),
    "exposure": (0.5, 1.6),
    "blur": (0.5, 1.5),
    "noise": (2, 8),
    "compression": (30, 80),
    "scale": (0.75, 1.33),
    "rotation": (-10, 10),
    "colour_cast": (-20, 20),
}
_WITHOUT_AMOUNT = ("position",)
_LIMITS = {
    "contrast": (0.1, 10),
    "size": (0.25, 4),
    "colour": (-180, 180),
    "saturation": (0, 10),
    "position": (0, 1),
    "neighbours": (0, 1000),
} | {name: (change.low, change.high) for name, change in CAMERA_CHANGES.items()}


def wanted(toward: str | Path | Sequence[str]) -> list[Variation]:
    """From names, and from the folders or summaries of `probe`. A name wins over a file of that name."""
    variations = []
    for given in [toward] if isinstance(toward, str | Path) else toward:
        if isinstance(given, Path) or (re.split("[,:]", given)[0] not in USUAL and Path(given).exists()):
            variations += _from_probe(Path(given))
        else:
            variations += map(_named, names(given))
    require(bool(variations), "--toward", "probe's results or some changes", "empty")
    return list(dict.fromkeys(variations))


class _Spoiling(msgspec.Struct):
    amount: float | None = None


class _Cause(msgspec.Struct):
    target: str
    change: str
    verdict: str
    spoiling: _Spoiling | None = None


class _Tolerance(msgspec.Struct):
    narrow: bool = False


class _Summary(msgspec.Struct):
    causes: list[_Cause] = []
    tolerances: dict[str, _Tolerance] = {}


def of_probe(content: Mapping[str, Any]) -> list[Variation]:
    """The confirmed causes and the narrow tolerances in a summary of `probe`."""
    summary = msgspec.convert(content, _Summary)
    confirmed = [cause for cause in summary.causes if cause.verdict == "confirmed" and cause.change in USUAL]
    narrow = [change for change, tolerance in summary.tolerances.items() if tolerance.narrow and change in USUAL]
    return [*map(_toward_the_missed, confirmed), *(Variation(change, *USUAL[change]) for change in narrow)]


def _toward_the_missed(cause: _Cause) -> Variation:
    """It is mostly the faint and the small that are missed, but it can be the strong and the large."""
    low, high = USUAL[cause.change]
    factor = cause.spoiling.amount if cause.spoiling else None
    if cause.change in ("contrast", "size") and factor and factor > 1:
        return Variation(cause.change, 1 / high, 1 / low)
    return Variation(cause.change, low, high)


def _from_probe(path: Path) -> list[Variation]:
    content = load_summary(path, "probe", dict[str, Any])
    with reading(f"{path}: not a summary.json of probe", msgspec.MsgspecError):
        variations = of_probe(content)
    if not variations:
        raise InputError(
            f"--toward {path}: probe found no narrow tolerance, and confirmed no cause that copies can show. "
            f"To make copies all the same, name some of {listing(USUAL, 20)}."
        )
    return variations


def _named(text: str) -> Variation:
    """`blur`, or `blur:low=1:high=2`."""
    typed_name, *pairs = text.split(":")
    change = typed_name.lower().replace("color", "colour").replace("-", "_")
    if change not in USUAL:
        raise InputError(f"--toward: '{text}' is neither probe's results nor one of {listing(USUAL, 20)}.")
    least, most = _LIMITS[change]
    amounts: dict[str, float] = dict(zip(("low", "high"), USUAL[change], strict=True))
    with reading(f"--toward {text}", ValueError):
        for pair in pairs:
            key, _, value = pair.partition("=")
            if key not in amounts or change in _WITHOUT_AMOUNT:
                raise ValueError(f"its form is {Variation(change, *USUAL[change])}")
            amounts[key] = float(value)
        variation = Variation(change, **amounts)
        if not least <= variation.low <= variation.high <= most:
            raise ValueError(f"{variation} must have low up to high, both from {least:g} to {most:g}")
    return variation
