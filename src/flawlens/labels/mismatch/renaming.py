"""Predictions in the right places whose classes are wrong by rule."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from flawlens.errors import InputError
from flawlens.labels.matching import Scene
from flawlens.labels.mismatch.doubt import Doubts
from flawlens.words import listing

_FEWEST_PAIRS = 5
_HARDLY_ANY = 0.2
_MOST = 0.7
_NEARLY_ALL = 0.9

#: How often each predicted class lies on each true one.
Pairs = Counter[tuple[str, str]]


def check(
    scene: Scene, ids: Mapping[int, str], where: str, doubts: Doubts, *, offset: int | None, numbered: bool
) -> None:
    """`ids` are the truth's. `offset` is the user's --class-offset, and `numbered` says that ids were all there was."""
    close = scene.pairs.iou >= 0.5
    names = np.array(scene.classes)
    predicted = names[scene.prediction_class[scene.pairs.prediction[close]]].tolist()
    true = names[scene.truth_class[scene.pairs.truth[close]]].tolist()
    pairs = Counter(zip(predicted, true, strict=True))
    agreeing = int(scene.same_class[close].sum())
    text = f"{where}: of {len(true):,} predictions that lie on a defect, {agreeing:,} have its class"
    hardly_any = len(true) >= _FEWEST_PAIRS and agreeing <= _HARDLY_ANY * len(true)
    if offset is not None:
        if hardly_any:
            doubts.account.add(f"{text}, with --class-offset {offset}.", warning=True)
        return
    if hardly_any and numbered and not doubts.as_is:
        _refuse_shifted_ids(pairs, ids, text)
    known = {*ids.values(), *names[scene.truth_class].tolist()}
    if renamed := _renaming(pairs, known):
        swaps = listing(f"{old} is {new}" for old, new in renamed.items())
        doubts.stop(f"{text}, and nearly all would if {swaps}. Do both sides name and order their classes alike?")
    elif hardly_any:
        doubts.account.add(f"{text}. The model names the classes poorly, or the two sides mean others.", warning=True)


def _refuse_shifted_ids(pairs: Pairs, ids: Mapping[int, str], text: str) -> None:
    number = {name: key for key, name in ids.items()}

    def id_of(name: str) -> float:
        return number.get(name, int(name) if name.isdecimal() else np.nan)

    for shift in (-1, 1):
        fitting = sum(times for (predicted, true), times in pairs.items() if id_of(predicted) + shift == id_of(true))
        if fitting >= _MOST * pairs.total():
            raise InputError(
                f"{text}, and {fitting:,} would with their class ids shifted by {shift:+d}. "
                f"Use --class-offset {shift}, or --class-offset 0 to keep them."
            )


def _renaming(pairs: Pairs, known: Collection[str]) -> dict[str, str]:
    """The new name of each predicted class, if a one-to-one renaming makes nearly all of them right.

    A model that takes one class for another merges the two, which no renaming does. And a single class that is always
    taken for another may be such a model on few defects, unless the truth does not know its name.
    """
    usual: dict[str, str] = {}
    for (predicted, true), _ in pairs.most_common():
        usual.setdefault(predicted, true)
    meanings = Counter(usual.values())
    renamed = {predicted: true for predicted, true in usual.items() if predicted != true and meanings[true] == 1}
    affected = sum(times for (predicted, _), times in pairs.items() if predicted in renamed)
    mended = sum(pairs[pair] for pair in renamed.items())
    unknown_name = not set(renamed) <= set(known)
    if not unknown_name and (len(renamed) < 2 or mended < 3):
        return {}
    return renamed if mended >= (_NEARLY_ALL if affected < 50 else _MOST) * affected else {}
