"""Where each series' specification limits come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flawlens.errors import InputError
from flawlens.monitoring.points import Series
from flawlens.notes import Account
from flawlens.tables.specifications import Stated
from flawlens.tables.table import Specification
from flawlens.words import listing, plain_name


@dataclass(frozen=True, kw_only=True)
class Specified:
    """--lsl and --usl go before --specs, that before the table's own limits, and those before a saved baseline's."""

    lsl: Stated
    usl: Stated
    listed: Mapping[str, Specification]  #: by the characteristic's plain name

    @property
    def flags(self) -> list[str]:
        """The options that were given."""
        return [stated.option for stated in (self.lsl, self.usl) if stated] + (["--specs"] if self.listed else [])

    def of(self, series: Series) -> dict[str, float]:
        """`lsl` and `usl`, as far as they are known."""
        limits = {}
        for side in ("lsl", "usl"):
            limit = self._given(series, side)
            limit = _declared(series, side) if limit is None else limit
            if limit is not None:
                limits[side] = limit
        return limits

    def _given(self, series: Series, side: str) -> float | None:
        stated: float | None = getattr(self, side).of(series.characteristic)
        return getattr(self.listed.get(plain_name(series.characteristic)), side, None) if stated is None else stated

    def check(self, series: Sequence[Series], account: Account) -> None:
        """Refuse limits that fit no series, and say which come from the table."""
        names = list(dict.fromkeys(own.characteristic for own in series))
        self.lsl.require_fit(names)
        self.usl.require_fit(names)
        if self.listed:
            unlisted = [name for name in names if plain_name(name) not in self.listed]
            if unlisted == names:
                raise InputError(f"--specs has limits for {listing(self.listed)}, and none for {listing(names)}.")
            account.name(unlisted, "characteristic", "not in --specs")
        for side in ("lsl", "usl"):
            taken = {_declared(own, side) for own in series if self._given(own, side) is None} - {None}
            if taken:
                at = f"at {taken.pop():.12g}" if len(names) == len(taken) == 1 else "of each characteristic"
                account.add(f"The file sets the {side.upper()} {at} (--{side} overrides).")


def _declared(series: Series, side: str) -> float | None:
    limits: set[float | None] = {getattr(declared, side) for declared in series.declared}
    if len(limits) > 1:
        raise InputError(
            f"{series.characteristic} differ in their limits. State one with --{side}, or chart them apart with --each."
        )
    return limits.pop() if limits else None
