"""Which traits are why these defects are missed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np

from flawlens.experiments.causes.plans import Trait
from flawlens.experiments.causes.repairs import Response
from flawlens.experiments.causes.survey import Key
from flawlens.experiments.causes.units import too_few, units
from flawlens.statistics.paired import Change, Direction, Paired, changes

K = TypeVar("K")

MATTERS = 0.2  #: the least share of the misses that a cause must account for
ALPHA = 0.025  #: for all repairs together, and again for all spoilings
_MOST = 0.5  # of a few misses, which a repair must recover for its spoiling to confirm it
_WEAKER = 0.9  # an edit that flips less than this share of what another does may only be its side effect


class Proof(StrEnum):
    CONFIRMED = "confirmed"
    REFUTED = "refuted"
    UNCLEAR = "unclear"


def common(proofs: Collection[Proof]) -> Proof:
    """The verdict on a claim that any of several would bear out."""
    if Proof.CONFIRMED in proofs:
        return Proof.CONFIRMED
    return Proof.REFUTED if set(proofs) == {Proof.REFUTED} else Proof.UNCLEAR


@dataclass(frozen=True)
class Effect:
    """What an edit flips beyond its control, as a share of the defects that it was tried on."""

    rows: Sequence[Response]
    change: Change  #: from the control to the edit

    @property
    def clear(self) -> bool:
        """Where images stand in for too few groups, most groups must show it too."""
        groups, group = np.unique([row.group for row in self.rows], return_inverse=True)
        gains = np.bincount(group, [row.flipped - row.flipped_anyway for row in self.rows])
        if too_few(groups.tolist()) and np.mean(gains > 0) <= _MOST:
            return False
        return self.change.verdict is Direction.WORSE  # which is the test's word for a rise

    @property
    def matters(self) -> bool:
        return self.clear and self.change.value >= MATTERS

    @property
    def ruled_out(self) -> bool:
        """A control that flips most defects leaves no room for an effect to show."""
        return self.change.high < MATTERS and self.change.old < _MOST * self.change.rows

    @property
    def typical_amount(self) -> float | None:
        amounts = [row.amount for row in self.rows if row.amount is not None]
        return float(np.quantile(amounts, 0.5, method="nearest")) if amounts else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "defects": self.change.rows,
            "flipped": self.change.new,
            "flipped_by_control": self.change.old,
            "effect": self.change.value,
            "low": self.change.low,
            "high": self.change.high,
            "p_value": self.change.p_worse,
            "amount": self.typical_amount,
        }


@dataclass(frozen=True, kw_only=True)
class Cause:
    """A trait's verdict, as the cause of some misses."""

    trait: Trait
    verdict: Proof
    repair: Effect
    spoiling: Effect | None
    outdone_by: Trait | None  #: a trait whose edits flip the same defects, and many more
    finding: int | None = None  #: the number of a finding, if it is the cause of that one's misses only


def judge(rows: Sequence[Response], subsets: Sequence[Collection[tuple[str, int]]], seed: int) -> list[list[Cause]]:
    """The causes of all misses, then those of each subset of them. Each list starts with the strongest."""
    misses = [row for row in rows if row.missed]
    scopes = [misses, *([row for row in misses if row.key in subset] for subset in subsets)]
    repaired = {(number, trait): _of(trait, scope) for number, scope in enumerate(scopes) for trait in Trait}
    repairs = _effects(repaired, seed)
    found = [row for row in rows if not row.missed]
    spoilings = _effects({trait: _of(trait, found) for trait in Trait}, seed)
    return [
        _causes({trait: repairs[number, trait] for trait in Trait if (number, trait) in repairs}, spoilings)
        for number in range(len(scopes))
    ]


def _of(trait: Trait, rows: Sequence[Response]) -> list[Response]:
    return [row for row in rows if row.trait is trait]


def _effects(responses: Mapping[K, Sequence[Response]], seed: int) -> dict[K, Effect]:
    """Tested together, by whole groups."""
    every = [row for rows in responses.values() for row in rows]
    if not every:
        return {}
    images = [row.key.image for row in every]
    unit = dict(zip(images, units([row.group for row in every], images).tolist(), strict=True))
    counts = {
        name: Paired(
            old=np.array([row.flipped_anyway for row in rows]),
            new=np.array([row.flipped for row in rows]),
            group=np.array([unit[row.key.image] for row in rows]),
        )
        for name, rows in responses.items()
        if rows
    }
    return {name: Effect(responses[name], change) for name, change in changes(counts, ALPHA, seed).items()}


def _causes(repairs: Mapping[Trait, Effect], spoilings: Mapping[Trait, Effect]) -> list[Cause]:
    shown = [trait for trait in repairs if _shown(repairs[trait], spoilings.get(trait))]
    flips = {trait: _flips(repairs[trait], spoilings.get(trait)) for trait in shown}
    causes = []
    for trait, repair in repairs.items():
        spoiling = spoilings.get(trait)
        rival = None
        if trait in shown:
            rival = next((other for other in shown if _outdoes(flips[other], flips[trait])), None)
            verdict = Proof.UNCLEAR if rival else Proof.CONFIRMED
        elif repair.ruled_out and not (spoiling and spoiling.matters):
            verdict = Proof.REFUTED
        else:
            verdict = Proof.UNCLEAR
        causes.append(Cause(trait=trait, verdict=verdict, repair=repair, spoiling=spoiling, outdone_by=rival))
    return sorted(causes, key=lambda cause: (cause.verdict is not Proof.CONFIRMED, -cause.repair.change.value))


def _shown(repair: Effect, spoiling: Effect | None) -> bool:
    """Spoiling alone shows nothing. It speaks for a repair where misses are few, or have a second cause as well."""
    if repair.matters:
        return True
    return spoiling is not None and spoiling.matters and (repair.clear or repair.change.value > _MOST)


def _flips(repair: Effect, spoiling: Effect | None) -> dict[Key, int]:
    """For each defect, 1 if the edit flips it and the control does not, and -1 for the reverse."""
    return {row.key: row.flipped - row.flipped_anyway for row in (*repair.rows, *(spoiling.rows if spoiling else ()))}


def _outdoes(strong: Mapping[Key, int], weak: Mapping[Key, int]) -> bool:
    """Whether one edit only tips over the nearest of the defects that another flips.

    A stronger defect also looks a little larger to most models, and a larger one a little stronger.
    """
    both = strong.keys() & weak.keys()
    if sum(weak[key] for key in both) >= _WEAKER * sum(strong[key] for key in both):
        return False
    its_own = sum(weak[key] for key in both if strong[key] <= 0)
    return its_own < MATTERS / 2 * len(both)
