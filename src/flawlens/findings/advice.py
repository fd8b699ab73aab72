"""What to do about a finding, from its own features, their direction and the failures that it covers."""

from collections import Counter

import polars as pl

from flawlens.findings.rules import Rule, by_feature
from flawlens.findings.search import Association
from flawlens.findings.wording import Terms, clause, clauses, side
from flawlens.imaging.samples import SPECK
from flawlens.words import number, percent, score_range

_TRIAL = "as an experiment (change the images, retrain, compare)"

# For each key of the catalogue: the advice where real defects fail, and where predictions are false alarms.
# {them} is the slice, such as "defects with area up to 80 px".
_ADVICE = {
    "faint": (
        "Raise the contrast of {them}. Light at a lower angle or in another colour, or expose for longer. "
        f"Try local contrast enhancement {_TRIAL}, and train with copies of defects at lowered contrast.",
        "The detector fires on marks that hardly differ from the surface. Add good images with such texture to "
        "the training set, or require more contrast before a detection counts.",
    ),
    "soft": (
        "Check focus and motion blur first. If {them} really fade into the surface, agree where their edge lies, "
        "and give the model a wider view of each.",
        "Gradual shading is being taken for defects. Even out the lighting, and train on good parts that show it.",
    ),
    "small": (
        "The model gets too few pixels of {them}. Run it at full resolution or on tiles, or move the camera closer. "
        "If marks this small are within tolerance, take them out of the labels instead.",
        "If real defects this small are within tolerance, drop {them} after detection. "
        "Otherwise train on good parts with dust and specks.",
    ),
    "large": (
        "Check that {them} fit in the model's view: a tile or receptive field smaller than the defect sees no "
        "edge. Add a pass at lower resolution, and train with enlarged copies.",
        "Broad areas are being flagged. Look for shadows, glare or a change of finish, and add such good parts "
        "to the training set.",
    ),
    "thin": (
        "Downscaling erases {them} first. Run the model at full resolution, light across their direction, and "
        "label them with one agreed stroke width.",
        "Lines that belong to the part, such as edges and machining marks, are being flagged. Mask them out or "
        "train on good parts that show them.",
    ),
    "ragged": (
        "Look at how {them} were labelled: one ragged region and several small ones score very differently. "
        "Agree on a rule, then add examples.",
        "Ragged detections often follow texture. Train on good parts with the same finish.",
    ),
    "dark": (
        f"Raise the light or the exposure for {{them}}. Try levelling the images' brightness {_TRIAL}, "
        "and train with darkened copies.",
        "Dark areas and their noise are being flagged. Raise the light, and train on dark images of good parts.",
    ),
    "bright": (
        f"Lower the exposure or diffuse the light for {{them}}. Try levelling the images' brightness {_TRIAL}, "
        "and train with brightened copies.",
        "Glare or bright spots are being flagged. Diffuse the light or add a polariser, and train on such good parts.",
    ),
    "clipped": (
        "The sensor records nothing where pixels clip. Set the exposure so that {them} stay inside its range; "
        "no processing brings the detail back.",
        "Clipped highlights or shadows are being flagged. Set the exposure so that the part stays inside the range.",
    ),
    "polarity": (
        "Count {them} in the training set: a model that saw mostly dark, or mostly bright, defects does not "
        "carry over to the other kind.",
        "Check which harmless marks have this brightness against the surface, and train on good parts with them.",
    ),
    "background": (
        "The surface around {them} is busy. Use light that flattens the texture, and add labelled defects on "
        "this finish.",
        "Surface texture is being flagged. Add good parts with this finish to the training set.",
    ),
    "border": (
        "Leave a margin round the part, or overlap the tiles, so that {them} are seen whole. "
        "Train with crops that cut through defects.",
        "The edge of the part or of the frame is being flagged. Restrict detection to the part, or pad the images.",
    ),
    "position": (
        "Check light, focus and the lens in that area of the image, and train with shifted and flipped copies.",
        "Look for something fixed in that area: a fixture, a reflection, dirt on the lens. Clean it or mask it out.",
    ),
    "orientation": (
        "Light from a second direction, since one lamp hides marks that run along it, and train with rotated copies.",
        "Marks in this direction may be the part's own grain. Train on good parts that show it.",
    ),
    "crowded": (
        "Check the overlap limit of non-maximum suppression and the cap on detections per image, and whether "
        "close defects were labelled as one in some images and as several in others.",
        "False alarms come in bursts. Review those images as wholes, for bad exposure or defects left unlabelled.",
    ),
    "shape": (
        "Count {them} in the training set, and add real or warped examples if the shape is rare there.",
        "Find which harmless feature of the part has this shape, and train on good parts that show it.",
    ),
    "coverage": (
        "Count {them} in the training set. If they are rare there, label more of them or oversample them.",
        "Review {them}: label those that are real defects, and train on the rest as good examples.",
    ),
}

_ABOUT_LIGHT = ("thin", "position", "orientation")  # advice on shape or place that speaks of light
_STEPS = {"faint": "clahe", "soft": "sharpen", "dark": "level", "bright": "level"}

_KINDS = {
    "merged": "lie under a prediction that another defect took, so the part is still rejected",
    "split": "were found in pieces: merge predictions that touch",
    "mislocated": "have a prediction that touches them but overlaps too little: check the labels' outlines",
    "unseen": "have no prediction in the file",
}


def image_steps(finding: Association, terms: Terms) -> list[str]:
    """The steps of `prepare` that are worth a trial, one at a time."""
    keys = [_key(part) for part in by_feature(finding.conditions).values() if clause(part, terms)[0] == "with"]
    steps = []
    if {"colour", "same_colour"} & set(keys):
        steps = ["normalise_colour"] + ["grey"] * (finding.target == "misclassified")
    if finding.target not in ("false_alarm", "newly_missed"):
        steps += [_STEPS[key] for key in keys if key in _STEPS]
    return list(dict.fromkeys(steps))


def _key(conditions: Rule) -> str:
    if end := side(conditions):
        return end.advice
    return "colour" if "hue" in conditions[0].feature or "saturation" in conditions[0].feature else "coverage"


def advise(finding: Association, terms: Terms, failures: pl.DataFrame | None) -> list[str]:
    """Steps to take. `failures` holds the finding's failing rows, if they are rows of `explain`'s tables."""
    lines = [] if failures is None else _under_the_threshold(failures)
    if finding.target == "newly_missed":
        lines.append("The old model found these. Look at what changed for them in the training set or the images.")
    lines += [_for_feature(part, finding.target, terms) for part in by_feature(finding.conditions).values()]
    if failures is not None:
        lines += _from_failures(finding.target, failures)
    return list(dict.fromkeys(lines))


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


def _for_feature(conditions: Rule, target: str, terms: Terms) -> str:
    name, value, lead = conditions[0].feature, conditions[0].value, clause(conditions, terms)[0]
    them = f"{terms.noun.removeprefix('found ')}s {clauses(conditions, terms)}"
    if lead == "of":
        if target == "false_alarm" and not terms.scored:
            return f"Train on good parts that resemble class {value}."
        if target == "false_alarm":
            return f"Give class {value} a higher threshold of its own, and train on good parts that resemble it."
        return f"Check that class {value} is labelled consistently, then add examples of it or weight it higher."
    if lead == "where":
        if value is None:
            return (
                f"Find out why {name} was not recorded for these: a gap in the record can mark a fault in the process."
            )
        return (
            f"Find what else differs for {them} (light, focus, material, who labelled them), and confirm it by "
            f"changing only {name}."
        )
    key = _key(conditions)
    if key in ("colour", "same_colour"):
        return _for_colour(them, target, key)
    if terms.two_level and key in _ABOUT_LIGHT:
        key = "coverage"
    return _ADVICE[key][target == "false_alarm"].format(them=them)


def _for_colour(them: str, target: str, key: str) -> str:
    if key == "same_colour":
        text = (
            f"Colour does little to set {them} apart. Try a lamp or filter of another colour, or colour normalisation"
        )
    else:
        text = f"Colour plays a part. Fix the white balance, train on more {them}, and try colour normalisation"
    text += f" {_TRIAL}."
    if target == "misclassified":  # in the paper's Table III, grey images had fewer wrong classes and more misses
        text += " Greyscaling is worth the same trial, but watch the misses: it can raise them."
    return text


def _from_failures(target: str, failures: pl.DataFrame) -> list[str]:
    total, lines = len(failures), []
    if target in ("missed", "newly_missed"):
        kinds = Counter(kind for kind in failures["detail"] if kind in _KINDS).most_common(2)
        told = [f"{times:,} {_KINDS[kind]}." for kind, times in kinds if times >= max(2, total / 4)]
        lines += [f"Of these {total:,} misses, {' Another '.join(told)}"] * bool(told)
    elif target == "misclassified":
        (true, called), times = Counter(failures.select("label", "predicted_label").rows()).most_common(1)[0]
        lines.append(
            f"The commonest mistake here is {true} taken for {called} ({times:,} of {total:,}). "
            "Check that the labelling guide tells these two apart."
        )
    elif target == "poorly_outlined":
        lines.append(
            f"Their median IoU is {failures['iou'].median():.2f}. The part is still rejected; "  # type: ignore[str-bytes-safe]
            "this matters where the outline is used to measure or grade the defect."
        )
    elif isinstance(middle := failures["confidence"].median(), float):
        lines.append(
            f"Half of these {total:,} false alarms score under {number(middle, 3)}. Check a few for unlabelled defects."
        )
    if target != "false_alarm" and (specks := int((failures["size"] <= SPECK).sum())) >= max(2, total / 10):
        lines.append(
            f"{specks:,} of them ({percent(specks / total)}) are specks of {SPECK} px or less: probably label noise."
        )
    return lines
