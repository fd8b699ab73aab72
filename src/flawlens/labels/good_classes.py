"""Classes that are no defect, such as the sound welds that some sets label beside the flawed ones."""

import re
from collections.abc import Collection, Sequence

from flawlens.errors import InputError
from flawlens.labels.label_set import LabelSet, plain_key
from flawlens.notes import Account
from flawlens.words import count, listing, plain_name

_WHOLE_NAME = re.compile(
    r"ok|okay|good|pass(ed)?|normal|io|accept(ed)?|conforming|defectfree|free|nodefects?|non?defective|nondefect"
)
_WORDS = {"good", "ok"}
_DENIALS = {"no", "not", "non", "n", "nicht", "un", "bad", "ng", "nok", "false"}
NONE = "none"  #: as --good, it says that every class is a defect


def sounds_good(name: str) -> bool:
    """Whether a class's name says that it passes: `OK`, `no_defect` and `Good Weld`, but not `No Good`."""
    if _WHOLE_NAME.fullmatch(plain_key(name)):
        return True
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return len(words) == 2 and not _WORDS.isdisjoint(words) and _DENIALS.isdisjoint(words)


def remove(sides: Sequence[LabelSet], stated: Sequence[str], account: Account) -> None:
    """Drop the regions of the `stated` classes or, without any, of those that sound good. The truth comes first."""
    known = {name for labels in sides for name in (*labels.labels(), *labels.classes.values(), *labels.good)}
    good = _named(stated, known) if stated else set(filter(sounds_good, known))
    for labels in sides:
        labels.good = frozenset(good)
    dropped = sum(map(_drop_good_regions, sides)) if good else 0
    if dropped:
        text = f"{count(dropped, 'region')} of class {listing(sorted(good))} left out, as no defect."
        guess = f" That goes by the name: --good names the classes that pass, and --good {NONE} counts all."
        account.add(text if stated else text + guess, warning=not stated)
    if not stated:
        _require_good_images(sides[0])


def _require_good_images(truth: LabelSet) -> None:
    """Where every image has a class, one of them is likely the good one, in a language that is not known here."""
    if truth.whole_images and len(truth.labels()) > 1 and all(entry.regions for entry in truth.entries):
        raise InputError(
            f"{truth.where}: every image would count as bad, as {listing(sorted(truth.labels()))}. "
            f"Name the classes that pass with --good, or add --good {NONE}."
        )


def _drop_good_regions(labels: LabelSet) -> int:
    dropped = 0
    for entry in labels.entries:
        defects = [region for region in entry.regions if region.label not in labels.good]
        dropped += len(entry.regions) - len(defects)
        entry.regions = defects
    return dropped


def _named(stated: Sequence[str], known: Collection[str]) -> set[str]:
    wanted = {plain_name(name) for name in stated}
    if unknown := wanted - {plain_name(name) for name in known} - {NONE}:
        raise InputError(
            f"--good must be among {listing(sorted(known), 20)}, or {NONE}; not {listing(sorted(unknown))}."
        )
    return {name for name in known if plain_name(name) in wanted}
