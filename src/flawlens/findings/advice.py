"""What to do about a finding, from its own features, their direction and the failures that it covers."""

from collections import Counter

import polars as pl

from flawlens.features.characteristic import Remedy
from flawlens.findings.association import Association
from flawlens.findings.remedies import AS_A_TRIAL, REMEDIES
from flawlens.findings.rule_wording import About, about, clauses, side
from flawlens.findings.rules import Rule, by_feature
from flawlens.findings.terms import Terms
from flawlens.imaging.samples import SPECK
from flawlens.words import number, percent, score_range

_OF_COLOUR = {Remedy.COLOUR, Remedy.SAME_COLOUR}
_ABOUT_LIGHT = {Remedy.THIN, Remedy.POSITION, Remedy.ORIENTATION}  # advice on shape or place that speaks of light
_IMAGE_STEPS = {Remedy.SOFT: "sharpen", Remedy.DARK: "level", Remedy.BRIGHT: "level"}

_KINDS_OF_MISS = {
    "merged": "lie under a prediction that another defect took, so the part is still rejected",
    "split": "were found in pieces: merge predictions that touch",
    "mislocated": "have a prediction that touches them but overlaps too little: check the labels' outlines",
    "unseen": "have no prediction in the file that fits them",
}


def image_steps(finding: Association, terms: Terms) -> list[str]:
    """The steps of `prepare` that are worth a trial, one at a time."""
    parts = by_feature(finding.conditions).values()
    remedies = [_remedy(part) for part in parts if about(part, terms) is About.CHARACTERISTIC]
    steps = []
    if _OF_COLOUR.intersection(remedies):
        steps.append("normalise_colour")
        if finding.target == "misclassified":
            steps.append("grey")
    if finding.target not in ("false_alarm", "newly_missed"):
        steps += [_IMAGE_STEPS[remedy] for remedy in remedies if remedy in _IMAGE_STEPS]
    return list(dict.fromkeys(steps))


def _remedy(conditions: Rule) -> Remedy:
    end = side(conditions)
    if end:
        return end.remedy
    name = conditions[0].feature
    return Remedy.COLOUR if "hue" in name or "saturation" in name else Remedy.COVERAGE


def advise(finding: Association, terms: Terms, failures: pl.DataFrame | None) -> list[str]:
    """Steps to take. `failures` holds the finding's failing rows, if they are rows of `explain`'s tables."""
    lines = [] if failures is None else _under_the_threshold(failures)
    if finding.target == "newly_missed":
        lines.append("The old model found these. Look at what changed for them in the training set or the images.")
    lines += [_for_feature(part, finding.target, terms) for part in _advised_parts(finding.conditions, terms)]
    if failures is not None:
        lines += _from_failures(finding.target, failures)
    return list(dict.fromkeys(lines))


def _advised_parts(rule: Rule, terms: Terms) -> list[Rule]:
    """Features with one remedy share one line."""
    parts = list(by_feature(rule).values())
    measured = all(about(part, terms) is About.CHARACTERISTIC for part in parts)
    return [rule] if measured and len({_remedy(part) for part in parts}) == 1 else parts


def _under_the_threshold(failures: pl.DataFrame) -> list[str]:
    """It comes first, since a threshold is the cheapest thing to change."""
    scores = failures["dropped_confidence"].drop_nulls().sort()
    if not len(scores):
        return []
    span = score_range(scores.to_list())
    return [
        f"Only under the threshold: {len(scores):,} of these {len(failures):,} misses, scoring {span}. "
        "A lower threshold catches those, and may bring more false alarms."
    ]


def _for_feature(rule: Rule, target: str, terms: Terms) -> str:
    them = f"{terms.plural} {clauses(rule, terms)}"
    conditions = next(iter(by_feature(rule).values()))
    match about(conditions, terms):
        case About.CLASS:
            return _for_class(str(conditions[0].value), target, terms)
        case About.CHARACTERISTIC:
            return _for_characteristic(_remedy(conditions), them, target, terms)
        case About.OTHER_COLUMN:
            return _for_other_column(conditions, them)


def _for_class(label: str, target: str, terms: Terms) -> str:
    if target != "false_alarm":
        return f"Check that class {label} is labelled consistently, then add examples of it or weight it higher."
    if terms.scored:
        return f"Give class {label} a higher threshold of its own, and train on good parts that resemble it."
    return f"Train on good parts that resemble class {label}."


def _for_other_column(conditions: Rule, them: str) -> str:
    name = conditions[0].feature
    if conditions[0].value is None:
        return f"Find out why {name} was not recorded for these: a gap in the record can mark a fault in the process."
    return (
        f"Find what else differs for {them} (light, focus, material, who labelled them), and confirm it by "
        f"changing only {name}."
    )


def _for_characteristic(remedy: Remedy, them: str, target: str, terms: Terms) -> str:
    if remedy in _OF_COLOUR:
        return _for_colour(remedy, them, target)
    if terms.two_level and remedy in _ABOUT_LIGHT:
        remedy = Remedy.COVERAGE
    advice = REMEDIES[remedy]
    text = advice.for_false_alarms if target == "false_alarm" else advice.for_defects
    return text.format(them=them)


def _for_colour(remedy: Remedy, them: str, target: str) -> str:
    if remedy is Remedy.SAME_COLOUR:
        text = (
            f"Colour does little to set {them} apart. Try a lamp or filter of another colour, or colour normalisation"
        )
    else:
        text = f"Colour plays a part. Fix the white balance, train on more {them}, and try colour normalisation"
    text += f" {AS_A_TRIAL}."
    if target == "misclassified":  # in the paper's Table III, grey images had fewer wrong classes and more misses
        text += " Greyscaling is worth the same trial, but watch the misses: it can raise them."
    return text


def _from_failures(target: str, failures: pl.DataFrame) -> list[str]:
    """What the failing rows themselves show."""
    match target:
        case "missed" | "newly_missed":
            return _kinds_of_miss(failures) + _specks(failures)
        case "misclassified":
            return [_commonest_mistake(failures), *_specks(failures)]
        case "poorly_outlined":
            return [_typical_overlap(failures), *_specks(failures)]
        case _:
            return _typical_score(failures)


def _is_common(times: int, failures: pl.DataFrame, *, one_in: int) -> bool:
    return times >= max(2, len(failures) / one_in)


def _kinds_of_miss(failures: pl.DataFrame) -> list[str]:
    kinds = Counter(kind for kind in failures["detail"] if kind in _KINDS_OF_MISS)
    told = [
        f"{times:,} {_KINDS_OF_MISS[kind]}."
        for kind, times in kinds.most_common(2)
        if _is_common(times, failures, one_in=4)
    ]
    return [f"Of these {len(failures):,} misses, {' Another '.join(told)}"] if told else []


def _commonest_mistake(failures: pl.DataFrame) -> str:
    mistakes = Counter(failures.select("label", "predicted_label").rows())
    [((true, called), times)] = mistakes.most_common(1)
    return (
        f"The commonest mistake here is {true} taken for {called} ({times:,} of {len(failures):,}). "
        "Check that the labelling guide tells these two apart."
    )


def _typical_overlap(failures: pl.DataFrame) -> str:
    median = failures.select(pl.median("iou")).item()
    return (
        f"Their median IoU is {median:.2f}. The part is still rejected; "
        "this matters where the outline is used to measure or grade the defect."
    )


def _typical_score(failures: pl.DataFrame) -> list[str]:
    median = failures["confidence"].median()
    if not isinstance(median, float):  # the predictions have no scores
        return []
    return [
        f"Half of these {len(failures):,} false alarms score under {number(median, 3)}. "
        "Check a few for unlabelled defects."
    ]


def _specks(failures: pl.DataFrame) -> list[str]:
    specks = int((failures["size"] <= SPECK).sum())
    if not _is_common(specks, failures, one_in=10):
        return []
    share = percent(specks / len(failures))
    return [f"{specks:,} of them ({share}) are specks of {SPECK} px or less: probably label noise."]
