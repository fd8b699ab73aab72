"""What the user says of a chart's limits, and how that goes with a saved baseline."""

from dataclasses import dataclass

import msgspec

from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.monitoring.baseline import Baseline
from flawlens.monitoring.kinds import ChartKind, EwmaLimits
from flawlens.monitoring.points import ChartColumns
from flawlens.words import listing


@dataclass(frozen=True, kw_only=True)
class ChartOptions:
    """The options as given. A saved baseline fills in the others, and then the defaults."""

    kind: ChartKind | None
    limits: EwmaLimits | None
    smoothing: float | None
    width: float | None
    target: float | None
    sigma: float | None
    lsl: float | None
    usl: float | None

    def given(self, *names: str) -> dict[str, object]:
        """Those of the named options that the user gave."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def settings(self, column: str, saved: Baseline | None, layout: ChartColumns) -> Baseline:
        """The kind, smoothing, width and limits to chart by."""
        start = saved or Baseline(column=column, series={})
        settings = msgspec.structs.replace(start, **self.given("kind", "smoothing", "width", "limits"))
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
        if kind == "p":
            idle |= self.given("sigma", "lsl", "usl")
        else:
            idle |= {"size": layout.size, "failure": layout.failure}
        if kind == "individuals":
            idle["subgroup"] = layout.subgroup
        flags = [f"--{name}" for name, value in idle.items() if value is not None]
        if flags:
            raise InputError(f"{listing(flags)} does not go with --kind {kind}.")
