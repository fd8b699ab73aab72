"""What --max-escape and --max-false-reject require of a model, whether it is a detector or a classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from flawlens.gate import Check, Status
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate
from flawlens.words import at_most, count, number, percent

TAIL = 0.05  #: the probability that a true rate lies above its bound
NEARLY_ALL = 0.75  #: a model that passes or rejects this share hardly tells bad from good


@dataclass(frozen=True)
class ErrorLimits:
    """The highest shares of bad parts that may escape, and of good parts that may be rejected."""

    max_escape: float | None = None
    max_false_reject: float | None = None

    def __bool__(self) -> bool:
        return self.max_escape is not None or self.max_false_reject is not None

    def checks(self, escapes: Rate, false_rejects: Rate, by_class: Mapping[str, Rate]) -> Iterator[Check]:
        """Judge rates whose bounds are one-sided. `by_class` comes from `class_escapes`.

        Either limit alone can be met without looking at the parts, by rejecting or by passing nearly all of them.
        A model that does that fails.
        """
        if self.max_escape is not None:
            yield _bounded("escapes", escapes, self.max_escape, "bad part", "escape")
            yield from self.blind_classes(by_class)
        elif self.max_false_reject is not None and escapes.value >= NEARLY_ALL:
            text = f"It lets {_tally(escapes, 'bad part')} escape, so it hardly tells bad from good."
            yield Check("escapes", Status.FAILED, text)
        if self.max_false_reject is not None:
            yield _bounded("false_rejects", false_rejects, self.max_false_reject, "good part", "are rejected")
        elif self.max_escape is not None and false_rejects.value >= NEARLY_ALL:
            text = f"It also rejects {_tally(false_rejects, 'good part')}, so it hardly tells bad from good."
            yield Check("false_rejects", Status.FAILED, text)

    def without_limit(self, escapes: Rate, false_rejects: Rate) -> Iterator[str]:
        """One limit is met at the cost of the other error, so a verdict names that cost."""
        errors = ("Escapes", self.max_escape, escapes), ("False rejects", self.max_false_reject, false_rejects)
        for title, limit, observed in errors:
            if limit is None:
                yield f"{title} have no limit, and are {percent(observed.value) if observed.rows else 'unknown'}."

    def blind_classes(self, by_class: Mapping[str, Rate]) -> Iterator[Check]:
        """A class that is rare in this data can escape whole under a limit on all parts."""
        for name, escapes in by_class.items():
            if self.max_escape is not None and escapes.value > 0.5 and escapes.low > self.max_escape:
                yield Check(f"class {name}", Status.FAILED, f"Of class {name}, {_tally(escapes, 'bad part')} escape.")


def class_escapes(escaped: Array, has_class: Mapping[str, Array], group: Array) -> dict[str, Rate]:
    """The escapes among the parts that have each class of defect, with bounds that hold for all classes at once."""
    if len(has_class) < 2:
        return {}
    return {name: rate(escaped[parts], group[parts], TAIL / len(has_class)) for name, parts in has_class.items()}


def _bounded(name: str, observed: Rate, limit: float, noun: str, verb: str) -> Check:
    wanted = f"{number(100 * limit)}%"
    if not observed.rows:
        return Check(name, Status.UNPROVEN, f"There is no {noun}, so nothing shows that at most {wanted} {verb}.")
    counted = f"{_tally(observed, noun)} {verb}"
    if observed.value > limit:
        return Check(name, Status.FAILED, f"{counted}, and the limit is {wanted}.")
    if observed.high > limit:
        text = f"{counted}, but this data can only show at most {at_most(observed.high)}, and the limit is {wanted}."
        return Check(name, Status.UNPROVEN, text)
    return Check(name, Status.PASSED, f"{counted}: at most {wanted}, with 95% confidence.")


def _tally(observed: Rate, noun: str) -> str:
    return f"{observed.events:,} of {count(observed.rows, noun)} ({percent(observed.value)})"
