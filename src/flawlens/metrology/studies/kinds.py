"""The choices that `study` offers. Its help reads them, so this file imports nothing heavy."""

from typing import Literal, TypeAlias

StudyKind: TypeAlias = Literal["type1", "linearity", "rr", "attribute"]
