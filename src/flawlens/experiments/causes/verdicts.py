"""Which traits are why these defects are missed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from flawlens.experiments.causes.plans import Trait
from flawlens.experiments.causes.repairs import Response
from flawlens.experiments.causes.survey import Key
from flawlens.experiments.causes.units import too_few, units
from flawlens.statistics.paired import Change, Direction, Paired, changes

MATTERS = 0.2  #: the least share of the misses that a cause must account for
ALPHA = 0.025  #: for all repairs together; and again for all spoilings, which any other way to confirm needs
_MOST = 0.5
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
        """Where images or defects stand in for too few groups, most groups must show it too."""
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
        """If the control flips many, an effect cannot show, or the model responds to the trait the other way round."""
        return self.change.high < MATTERS and self.change.old < MATTERS * self.change.rows

    @property
    def typical_amount(self) -> float | None:
        """The median, with the sign that most have."""
        amounts = [row.amount for row in self.rows if row.amount is not None]
        return float(np.copysign(np.median(np.abs(amounts)), np.sign(amounts).sum())) if amounts else None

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


@dataclass(kw_only=True, repr=False)
class Cause:
    """A characteristic's verdict, as the cause of some misses.

    Attributes
    ----------
    trait
        The characteristic, such as `contrast`.
    verdict
        `confirmed`, `refuted` or `unclear`.
    """

    trait: Trait
    repair: Effect
    joint: Effect | None  #: of the repair, on top of its partner's
    spoiling: Effect | None
    outdone_by: Trait | None = None  #: a trait whose edits flip the same defects, and more
    finding: int | None = None  #: the number of a finding, if it is the cause of that one's misses only

    @property
    def verdict(self) -> Proof:
        if self.shown and not self.outdone_by:
            return Proof.CONFIRMED
        return Proof.REFUTED if self.repair.ruled_out and not self.spoils else Proof.UNCLEAR

    @property
    def shown(self) -> bool:
        """Spoiling alone shows nothing. It speaks for a repair where misses are few, or have a second cause."""
        if self.repair.matters or self.shown_jointly:
            return True
        return self.spoils and (self.repair.clear or self.repair.change.value > _MOST)

    @property
    def shown_jointly(self) -> bool:
        """Whether most misses need it on top of its partner's repair."""
        return self.spoils and self.joint is not None and self.joint.clear and self.joint.change.value > _MOST

    @property
    def needs_partner(self) -> bool:
        return self.shown_jointly and self.repair.change.value < _MOST

    @property
    def flips(self) -> dict[Key, int]:
        """For each defect, 1 if the edit flips it and the control does not, and -1 for the reverse."""
        rows = (*self.repair.rows, *(self.spoiling.rows if self.spoiling else ()))
        return {row.key: row.flipped - row.flipped_anyway for row in rows}

    @property
    def spoils(self) -> bool:
        return self.spoiling is not None and self.spoiling.matters

    def __repr__(self) -> str:
        return f"<Cause {self.trait}: {self.verdict}>"


def judge(rows: Sequence[Response], subsets: Sequence[Collection[tuple[str, int]]], seed: int) -> list[list[Cause]]:
    """The causes of all misses, then those of each subset of them. Each list starts with the strongest."""
    misses = [row for row in rows if row.missed]
    scopes = [misses, *([row for row in misses if row.key in subset] for subset in subsets)]
    repairs = _effects_by_scope([[row for row in scope if not row.joint] for scope in scopes], seed)
    joints = _effects_by_scope([[row for row in scope if row.joint] for scope in scopes], seed)
    [spoilings] = _effects_by_scope([[row for row in rows if not row.missed]], seed)
    return [_causes(repair, joint, spoilings) for repair, joint in zip(repairs, joints, strict=True)]


def _effects_by_scope(scopes: Sequence[Sequence[Response]], seed: int) -> list[dict[Trait, Effect]]:
    """Tested together, by whole groups."""
    every = scopes[0]
    keys = [row.key for row in every]
    numbers = units([row.group for row in every], [key.image for key in keys], keys)
    unit = dict(zip(keys, numbers.tolist(), strict=True))
    tried: dict[tuple[int, Trait], list[Response]] = {}
    for number, scope in enumerate(scopes):
        for row in scope:
            tried.setdefault((number, row.trait), []).append(row)
    counts = {
        name: Paired(
            old=np.array([row.flipped_anyway for row in rows]),
            new=np.array([row.flipped for row in rows]),
            group=np.array([unit[row.key] for row in rows]),
        )
        for name, rows in tried.items()
    }
    effects: list[dict[Trait, Effect]] = [{} for _ in scopes]
    for (number, trait), change in (changes(counts, ALPHA, seed) if counts else {}).items():
        effects[number][trait] = Effect(tried[number, trait], change)
    return effects


def _causes(
    repairs: Mapping[Trait, Effect], joints: Mapping[Trait, Effect], spoilings: Mapping[Trait, Effect]
) -> list[Cause]:
    causes = [
        Cause(trait=trait, repair=repairs[trait], joint=joints.get(trait), spoiling=spoilings.get(trait))
        for trait in Trait
        if trait in repairs
    ]
    shown = [cause for cause in causes if cause.shown]
    for cause in shown:
        if not cause.shown_jointly:
            cause.outdone_by = next((other.trait for other in shown if _outdoes(other.flips, cause.flips)), None)
    return sorted(causes, key=lambda cause: (cause.verdict is not Proof.CONFIRMED, -cause.repair.change.value))


def _outdoes(strong: Mapping[Key, int], weak: Mapping[Key, int]) -> bool:
    """Whether one edit only tips over the nearest of the defects that another flips.

    A stronger defect also looks a little larger to most models, and a larger one a little stronger.
    """
    both = strong.keys() & weak.keys()
    if sum(weak[key] for key in both) >= _WEAKER * sum(strong[key] for key in both):
        return False
    its_own = sum(weak[key] for key in both if strong[key] <= 0)
    return its_own < MATTERS / 2 * len(both)
