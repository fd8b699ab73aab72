"""Shuffles of an outcome that keep the rows of a group together.

Rows belong to units (an image), and units to groups (a part, a lot). Rows must be sorted by group, then unit.
"""

from dataclasses import dataclass

import numpy as np

from flawlens.runtime.arrays import Array, starts
from flawlens.runtime.jit import kernel

_ENOUGH_PEERS = 20
_MIXED = -1


@dataclass(frozen=True, kw_only=True)
class Shuffler:
    """Which groups may take each other's outcomes."""

    unit_starts: Array  #: each unit's first row
    group_starts: Array  #: each group's first unit
    members: Array  #: the groups, peers next to each other
    peer_starts: Array  #: where in `members` each set of peers begins
    keep_order: bool  #: turn each set of peers as a ring, so that neighbours in time stay neighbours

    def deal(self, outcome: Array, shuffles: int, seed: int) -> Array:
        """Shuffled copies of a 0/1 outcome, one per row of the result."""
        out = np.zeros((shuffles, len(outcome)), dtype=np.uint8)
        first_rows = self.unit_starts[self.group_starts]
        outcome = outcome.astype(np.uint8)
        lowest = np.minimum.reduceat(outcome, first_rows[:-1]).astype(np.int16)
        shared = np.where(lowest == np.maximum.reduceat(outcome, first_rows[:-1]), lowest, _MIXED)
        layout = self.unit_starts, self.group_starts, np.diff(first_rows), shared, self.members, self.peer_starts
        _deal(outcome, *layout, self.members.copy(), self.keep_order, seed, out)
        return out


def between_groups(group: Array, unit: Array, *, by_units: bool = False) -> Shuffler:
    """Exchange whole groups of like size, counted in rows or in units, and rotate each one."""
    unit_starts = starts(group, unit)
    group_starts = starts(group[unit_starts[:-1]])
    peers = _size_classes(np.diff(group_starts if by_units else unit_starts[group_starts]))
    members = np.argsort(peers, kind="stable")
    return Shuffler(
        unit_starts=unit_starts,
        group_starts=group_starts,
        members=members,
        peer_starts=starts(peers[members]),
        keep_order=False,
    )


def within_groups(group: Array, unit: Array) -> Shuffler:
    """Exchange units of like size inside their own group, and rotate each one."""
    unit_starts = starts(group, unit)
    home = group[unit_starts[:-1]]
    peers = _size_classes(np.diff(unit_starts))
    members = np.lexsort((peers, home))
    peer_starts = starts(home[members], peers[members])
    return Shuffler(
        unit_starts=unit_starts,
        group_starts=np.arange(len(unit_starts)),
        members=members,
        peer_starts=peer_starts,
        keep_order=True,
    )


def _size_classes(sizes: Array) -> Array:
    """Classes of sizes less than a factor of 2 apart, and closer still where there are peers to spare."""
    distinct, inverse, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    classes = []
    smallest = 0  # of the class that is being filled
    held = 0
    for size, number in zip(distinct.tolist(), counts.tolist(), strict=True):
        if size >= 2 * smallest or min(held, number) >= _ENOUGH_PEERS:
            smallest = size
            held = 0
        held += number
        classes.append(smallest)
    return np.array(classes)[inverse]


@kernel
def _deal(
    outcome: Array,
    unit_starts: Array,
    group_starts: Array,
    sizes: Array,
    shared: Array,
    members: Array,
    peer_starts: Array,
    donors: Array,
    keep_order: bool,
    seed: int,
    out: Array,
) -> None:
    """Give each group a peer's outcomes, unit by unit and row by row, wrapping round where sizes differ.

    `sizes` counts the rows of each group, and `shared` is the outcome of them all, or `_MIXED`. `out` starts as zeros.
    """
    np.random.seed(seed)
    all_single = len(sizes) == len(outcome)
    for shuffle in range(out.shape[0]):
        for peers in range(len(peer_starts) - 1):
            first = peer_starts[peers]
            stop = peer_starts[peers + 1]
            shift = int(np.random.random() * (stop - first))
            for place in range(first, stop):
                if keep_order:
                    donor = members[first + (place - first + shift) % (stop - first)]
                else:  # a step of Fisher and Yates's shuffle
                    pick = place + int(np.random.random() * (stop - place))
                    donor = donors[pick]
                    donors[pick] = donors[place]
                    donors[place] = donor
                if all_single:  # without the tests below, whose answers the processor cannot foresee
                    out[shuffle, members[place]] = shared[donor]
                    continue
                # One draw rotates both the units and the rows in each.
                turn = int(np.random.random() * 2.0**40) if sizes[donor] > 1 else 0
                if shared[donor] == 0:
                    continue
                own = group_starts[members[place]]
                end = group_starts[members[place] + 1]
                if shared[donor] != _MIXED:
                    for row in range(unit_starts[own], unit_starts[end]):
                        out[shuffle, row] = shared[donor]
                    continue
                given = group_starts[donor]
                units = group_starts[donor + 1] - given
                for unit in range(own, end):
                    source = given + ((unit - own + turn) % units if units > 1 else 0)
                    start = unit_starts[source]
                    size = unit_starts[source + 1] - start
                    offset = turn // units % size if size > 1 else 0
                    for row in range(unit_starts[unit], unit_starts[unit + 1]):
                        out[shuffle, row] = outcome[start + offset]
                        offset = offset + 1 if offset + 1 < size else 0
