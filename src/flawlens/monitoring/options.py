"""What the user says of a chart's limits, and how that goes with a saved baseline."""

from dataclasses import dataclass

import msgspec

from flawlens.arguments import names, require
from flawlens.errors import InputError
from flawlens.monitoring.baseline import Baseline
from flawlens.monitoring.kinds import ChartKind, EwmaLimits
from flawlens.monitoring.points import ChartColumns
from flawlens.monitoring.specified import Specified
from flawlens.statistics.run_rules import RULES
from flawlens.words import listing


def nelson_rules(given: str | None) -> tuple[int, ...] | None:
    """From `nelson`, `none` or their numbers. Rule 1 is the limits, which always hold."""
    if given is None:
        return None
    words = names(str(given).lower().strip("[]()"))
    if words in (["nelson"], ["all"], ["none"]):
        return () if words == ["none"] else tuple(RULES)
    require(set(words) <= {"1", *map(str, RULES)}, "--rules", "nelson, none, or numbers from 1 to 8", given)
    return tuple(rule for rule in RULES if str(rule) in words)


@dataclass(frozen=True, kw_only=True)
class ChartOptions:
    """The options as given. A saved baseline fills in the others, and then the defaults."""

    kind: ChartKind | None
    limits: EwmaLimits | None
    smoothing: float | None
    width: float | None
    target: float | None
    sigma: float | None
    rules: tuple[int, ...] | None
    independent: bool
    specified: Specified

    def given(self, *names: str) -> dict[str, object]:
        """Those of the named options that the user gave."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def settings(self, column: str, saved: Baseline | None, layout: ChartColumns) -> Baseline:
        """The kind, smoothing, width and limits to chart by."""
        start = saved or Baseline(column=column, series={})
        if self.rules and not saved:
            start = msgspec.structs.replace(start, kind="individuals" if layout.subgroup is None else "xbar")
        settings = msgspec.structs.replace(start, **self.given("kind", "smoothing", "width", "limits", "rules"))
        kind = settings.kind
        if kind == "p":
            require(self.target is None or 0 < self.target < 1, "--target", "a share between 0 and 1", self.target)
        self._refuse_idle(kind, layout)
        if kind.startswith("xbar") and layout.subgroup is None:
            raise InputError(f"--kind {kind} needs --subgroup: the column that names each subgroup, or their size.")
        if saved and (saved.kind == "p") != (kind == "p"):
            raise InputError(f"The baseline is of --kind {saved.kind}, which cannot serve for {kind}.")
        return settings

    def _refuse_idle(self, kind: ChartKind, layout: ChartColumns) -> None:
        """An option that would have no effect is a misunderstanding."""
        idle: dict[str, object] = {}
        if kind != "ewma":
            idle |= self.given("smoothing", "limits")
        else:
            idle["rules"] = self.rules or None
        if kind == "p":
            idle |= self.given("sigma") | {flag.removeprefix("--"): True for flag in self.specified.flags}
        else:
            idle |= {"size": layout.size, "failure": layout.failure}
        if kind == "individuals":
            idle["subgroup"] = layout.subgroup
        flags = [f"--{name}" for name, value in idle.items() if value is not None]
        if flags:
            raise InputError(f"{listing(flags)} does not go with --kind {kind}.")
