"""The words that options of `explain` and `compare` take. Their signatures name these, so nothing is loaded here."""

from typing import Literal, TypeAlias

#: The paper's three tasks: finding and naming defects, finding them with classes aside, or naming those found.
Mode: TypeAlias = Literal["joint", "detection", "classification"]
#: The size against which the probability of detection is fitted.
PodSize: TypeAlias = Literal["area", "length"]
