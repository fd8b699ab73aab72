import pytest

from flawlens.catalogue import FEATURES
from flawlens.reasoning import advice, wording
from flawlens.reasoning.rules import Condition


def step(feature, op, target, colour=True):
    return advice._for_feature((Condition(feature, op, 5.0),), target, wording.VOICES[target], colour)


@pytest.mark.parametrize("target", list(wording.VOICES))
def test_colour_steps_only_where_they_fit(target):
    steps = {
        colour: " ".join(step(name, op, target, colour) for name in FEATURES for op in ("<=", ">"))
        for colour in (True, False)
    }
    assert "colour normalisation" in steps[True]
    assert ("Greyscaling" in steps[True]) == (target == "misclassified")
    assert not any(word in steps[False] for word in ("Greyscaling", "colour normalisation", "white balance"))


def test_advice_follows_the_feature_and_its_direction():
    cases = [
        ("size", "<="),
        ("size", ">"),
        ("contrast_magnitude", "<="),
        ("image_brightness", "<="),
        ("image_brightness", ">"),
    ]
    openings = {step(*case, target)[:24] for case in cases for target in ("missed", "false_alarm")}
    assert len(openings) == 10


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (
            [("contrast_magnitude", "<=", 9.0), ("size", "<=", 80.0)],
            "faint, small defects (contrast up to 9 grey levels, area up to 80 px)",
        ),
        ([("size", ">", 1500.0), ("label", "==", "crack")], "large defects of class crack (area over 1,500 px)"),
        ([("contrast", "<=", -9.0)], "defects with brightness at least 9 grey levels below the background"),
        ([("contrast", ">", -9.0)], "defects with brightness no more than 9 grey levels below the background"),
        ([("contrast", ">", 9.0)], "defects with brightness over 9 grey levels above the background"),
        ([("size", ">", 10.0), ("size", "<=", 20.0)], "defects with area over 10 and up to 20 px"),
        ([("shift", "==", "night"), ("speed", "==", None)], "defects where shift is night and speed has no value"),
    ],
)
def test_rules_in_plain_words(rule, text):
    assert wording.subject(tuple(Condition(*each) for each in rule), wording.VOICES["missed"]) == text
