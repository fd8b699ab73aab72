"""Models compared by their misses at an equal number of false alarms.

A change that only moves the scores is no better and no worse. The threshold that makes the false alarms equal rests
on a few of them, and its luck moves many defects at once. So it is set anew for each swap of the test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from flawlens.experiments.judging import Outcome
from flawlens.runtime.arrays import Array

_SWAPS = 2000
_SWAPS_AT_ONCE = 100  # bounds the memory
_HAIR = 1e-12  # less than any two scores differ by
_ALPHA = 0.025  # of a wrong verdict of better, and of one of worse, on any of the changes


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One model's margins on some images: of what it should find, and of its false alarms at every threshold."""

    targets: Array
    target_group: Array
    alarms: Array
    alarm_group: Array

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], group: Array) -> Self:
        """From each image's outcome and group."""
        return cls(
            targets=np.concatenate([outcome.targets for outcome in outcomes]),
            target_group=np.repeat(group, [len(outcome.targets) for outcome in outcomes]),
            alarms=np.concatenate([outcome.alarms for outcome in outcomes]),
            alarm_group=np.repeat(group, [len(outcome.alarms) for outcome in outcomes]),
        )

    def among(self, groups: Array) -> "Scores":
        """`groups` is true for those to keep."""
        targets = groups[self.target_group]
        alarms = groups[self.alarm_group]
        return Scores(
            targets=self.targets[targets],
            target_group=self.target_group[targets],
            alarms=self.alarms[alarms],
            alarm_group=self.alarm_group[alarms],
        )

    def mirrored(self) -> "Scores":
        """With the two kinds of error exchanged, so that false alarms are compared at equal misses."""
        return Scores(
            targets=-self.alarms - _HAIR,
            target_group=self.alarm_group,
            alarms=-self.targets - _HAIR,
            alarm_group=self.target_group,
        )

    @property
    def false_alarms(self) -> int:
        return int(np.count_nonzero(self.alarms >= 0))

    def cut(self, allowed: int) -> float:
        """The highest margin that must be dropped, to leave no more false alarms than allowed."""
        return float(np.sort(self.alarms)[::-1][allowed]) if allowed < len(self.alarms) else -np.inf

    def misses(self, allowed: int) -> int:
        return int(np.count_nonzero(self.targets <= self.cut(allowed)))

    def shift(self, allowed: int) -> float:
        """By how much to raise the thresholds for that: to half way between what is dropped and the last find."""
        cut = self.cut(allowed)
        found = self.targets[self.targets > cut]
        if not np.isfinite(cut):
            return float(found.min(initial=0))
        margins = np.concatenate([found, self.alarms[self.alarms > cut]])
        margins = margins[np.isfinite(margins)]
        return float((cut + margins.min()) / 2) if len(margins) else max(0.0, cut + _HAIR)


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A count of errors without and with a change. The interval of the difference allows for all that was tried."""

    before: float  #: where predictions tie at the threshold, it need not be whole
    after: float
    reach: float

    @property
    def value(self) -> float:
        return self.after - self.before

    @property
    def low(self) -> float:
        return self.value - self.reach

    @property
    def high(self) -> float:
        return self.value + self.reach

    def to_dict(self) -> dict[str, float]:
        return {"before": self.before, "after": self.after, "change": self.value, "low": self.low, "high": self.high}


def differences(pairs: Sequence[tuple[Scores, Scores]], seed: int) -> list[Difference]:
    """Of the misses, from the first of each pair to the second, at the false alarms of the first.

    If a change makes no difference, swapping it with no change in any group is as likely as not.
    """
    groups = 1 + max(int(group.max(initial=0)) for pair in pairs for scores in pair for group in _groups(scores))
    swaps = np.random.default_rng(seed).integers(2, size=(_SWAPS, groups), dtype=np.uint8).view(bool)
    swaps[0] = False
    blocks = np.array_split(swaps, _SWAPS // _SWAPS_AT_ONCE)
    before, after = np.stack([np.hstack([_swapped(*pair, block) for block in blocks]) for pair in pairs], axis=1)

    swapped = after - before
    spread = np.sqrt(np.mean(swapped**2, axis=1))
    standard = swapped / np.maximum(spread, _HAIR)[:, None]
    # Each swap counts with its opposite, which has the other sign.
    largest = np.concatenate([standard.max(axis=0), -standard.min(axis=0)])
    reach = np.quantile(largest, 1 - _ALPHA, method="higher") * spread * (1 + 1e-9)  # a tie is no evidence
    return [
        Difference(before=float(before[row, 0]), after=float(after[row, 0]), reach=float(reach[row]))
        for row in range(len(pairs))
    ]


def _groups(scores: Scores) -> tuple[Array, Array]:
    return scores.target_group, scores.alarm_group


def _swapped(unchanged: Scores, changed: Scores, swaps: Array) -> Array:
    """The misses without and with the change, for each row of `swaps`."""
    groups = swaps.shape[1]
    both = Scores(
        targets=np.append(unchanged.targets, changed.targets),
        target_group=np.append(unchanged.target_group, changed.target_group + groups),
        alarms=np.append(unchanged.alarms, changed.alarms),
        alarm_group=np.append(unchanged.alarm_group, changed.alarm_group + groups),
    )
    as_changed = np.hstack([swaps, ~swaps])
    allowed = unchanged.false_alarms
    return np.array([_misses(both, ~as_changed, allowed), _misses(both, as_changed, allowed)])


def _misses(scores: Scores, chosen: Array, allowed: int) -> Array:
    """For each row of chosen groups. Of predictions that tie at the threshold, the share that fits is kept."""
    order = np.argsort(-scores.alarms)
    alarms = np.append(scores.alarms[order], -np.inf)
    present = np.pad(chosen[:, scores.alarm_group[order]], [(0, 0), (0, 1)], constant_values=True)
    too_many = present.cumsum(axis=1) > allowed
    too_many[:, -1] = True
    cut = alarms[too_many.argmax(axis=1), None]

    room = allowed - (present & (alarms > cut)).sum(axis=1)
    share_kept = np.where(np.isfinite(cut[:, 0]), room / (present & (alarms == cut)).sum(axis=1), 0)
    targets = chosen[:, scores.target_group]
    under = (targets & (scores.targets < cut)).sum(axis=1)
    tied = (targets & (scores.targets == cut)).sum(axis=1)
    return np.asarray(under + (1 - share_kept) * tied)
