"""The choices that `chart` offers. Its help reads them, so this file imports nothing heavy."""

from typing import Literal, TypeAlias

ChartKind: TypeAlias = Literal["ewma", "individuals", "xbar", "xbar-r", "xbar-s", "p"]
#: An EWMA's exact limits widen at first, and approach the steady ones.
EwmaLimits: TypeAlias = Literal["exact", "steady"]
