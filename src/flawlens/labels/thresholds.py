"""The confidence from which predictions are kept: one value, or one for each class."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from flawlens.errors import InputError
from flawlens.words import listing, number, plain_name

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ITEM = re.compile(rf"\s*(?:({_NUMBER})|([^=]+?)\s*=\s*({_NUMBER}))\s*(?:,|$)")
_DECIMAL_COMMA = re.compile(r"(?:^|[=,\s])\d+,\d+\s*(?:,|$)")
_THE_REST = (None, "*")


@dataclass(frozen=True)
class Thresholds:
    """A prediction is kept if it scores its class's threshold or more."""

    rest: float | None  #: for every class that has none of its own
    by_class: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: object, option: str) -> "Thresholds | None":
        """From a number, from text such as `crack=0.3,0.5`, or from a mapping whose key `*` stands for the rest."""
        if given is None:
            return None
        values: dict[str | None, float] = {}
        for name, value in _items(given, option):
            key = None if name in _THE_REST else str(name)
            if key in values:
                raise InputError(f"{option} gives two thresholds for {key or 'the other classes'}.")
            values[key] = _finite(value, option)
        if not values:
            raise InputError(f"{option} holds no threshold.")
        return cls(values.get(None), {name: value for name, value in values.items() if name is not None})

    def fitted(self, known: Collection[str], predicted: Collection[str]) -> "Thresholds":
        """The same, with the `known` classes' own spelling. Every `predicted` class must have a threshold."""
        spelling = {plain_name(name): name for name in known}
        unknown = [name for name in self.by_class if plain_name(name) not in spelling]
        if unknown:
            raise InputError(
                f"A confidence is given for {listing(unknown)}, but the classes are {listing(sorted(known), 20)}."
            )
        by_class = {name if name in known else spelling[plain_name(name)]: own for name, own in self.by_class.items()}
        if len(by_class) < len(self.by_class):
            raise InputError(f"Two confidences are given for one class: {listing(self.by_class, 20)}.")
        without = sorted(set(predicted) - set(by_class))
        if without and self.rest is None:
            raise InputError(
                f"No confidence is given for {listing(without)}. Add one for the rest, as in {self.typed},0.5"
                ' (in a mapping, under the key "*").'
            )
        return Thresholds(self.rest, by_class)

    def of(self, label: str) -> float:
        return self.by_class.get(label, math.inf if self.rest is None else self.rest)

    @property
    def single(self) -> float | None:
        """The threshold, where all classes have the same."""
        return None if self.by_class else self.rest

    @property
    def typed(self) -> str:
        """As `--confidence` takes it."""
        own = [f"{name}={value!r}" for name, value in self.by_class.items()]
        return ",".join(own if self.rest is None else [*own, repr(self.rest)])

    def __str__(self) -> str:
        own = [f"{number(value, 15)} for {name}" for name, value in self.by_class.items()]
        if self.rest is not None:
            own.append(f"{number(self.rest, 15)} for the rest" if own else number(self.rest, 15))
        return listing(own, len(own))


def _items(given: object, option: str) -> Sequence[tuple[object, object]]:
    """Each class's name, or None for the rest, with its threshold as it was given."""
    if isinstance(given, str):
        return _typed_items(given, option)
    if isinstance(given, Mapping):
        return list(given.items())
    return [(None, given)]


def _typed_items(text: str, option: str) -> list[tuple[str | None, str]]:
    if _DECIMAL_COMMA.search(text):
        raise InputError(f"{option} {text}: write decimals with a point. A comma stands between classes.")
    items = []
    position = 0
    while position < len(text):
        item = _ITEM.match(text, position)
        if item is None:
            raise InputError(f"{option} must be a number, or one for each class as in crack=0.3,0.5, not {text}.")
        bare, name, value = item.groups()
        items.append((name, bare or value))
        position = item.end()
    return items


def _finite(value: Any, option: str) -> float:
    with suppress(TypeError, ValueError):
        threshold = float(value)
        if math.isfinite(threshold):
            return threshold
    raise InputError(f"{option} must be a number, not {value}.")
