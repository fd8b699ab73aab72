from dataclasses import replace
from unittest.mock import Mock

import pytest

from flawlens.features.catalogue import FEATURES
from flawlens.findings import advice, rule_wording
from flawlens.findings.rules import Condition
from flawlens.findings.terms import TERMS


def step(feature, op, target, **facts):
    return advice._for_feature((Condition(feature, op, 5.0),), target, replace(TERMS[target], **facts))


@pytest.mark.parametrize("target", list(TERMS))
def test_colour_steps_only_where_they_fit(target):
    steps = " ".join(step(name, op, target) for name in FEATURES for op in ("<=", ">"))
    assert "colour normalisation" in steps
    assert ("Greyscaling" in steps) == (target == "misclassified")


def test_no_threshold_is_advised_for_a_model_without_scores():
    rule, terms = (Condition("predicted_label", "==", "dent"),), TERMS["false_alarm"]
    assert "threshold" in advice._for_feature(rule, "false_alarm", terms)
    assert "threshold" not in advice._for_feature(rule, "false_alarm", replace(terms, scored=False))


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
        ([("contrast", "<=", -9.0)], "defects with a tone at least 9 grey levels darker than the surface"),
        ([("contrast", ">", -9.0)], "defects with a tone brighter than the surface or up to 9 grey levels darker"),
        ([("contrast", "<=", 9.0)], "defects with a tone darker than the surface or up to 9 grey levels brighter"),
        ([("contrast", ">", 9.0)], "defects with a tone over 9 grey levels brighter than the surface"),
        ([("hue_from_red", ">", -20.0), ("hue_from_red", "<=", 15.0)], "defects with mean hue from 340° to 15° (red)"),
        ([("position_x", "<=", 0.414)], "defects with their centre in the left 41.4% of the image"),
        ([("position_y", ">", 0.7)], "defects with their centre in the bottom 30% of the image"),
        (
            [("position_x", ">", 0.2), ("position_x", "<=", 0.4)],
            "defects with their centre 20% to 40% of the way from left to right",
        ),
        ([("hue_mean", ">", 200.0)], "defects with mean hue from 200° to 360°"),
        ([("aspect_ratio", ">", 0.9)], "defects with aspect ratio of the box over 0.9"),
        ([("angle_mean", "<=", 105.0)], "defects with mean corner angle up to 105°"),
        ([("size", ">", 10.0), ("size", "<=", 20.0)], "defects with area over 10 and up to 20 px"),
        ([("shift", "==", "night"), ("speed", "==", None)], "defects where shift is night and speed has no value"),
    ],
)
def test_rules_in_plain_words(rule, text):
    assert rule_wording.subject(tuple(Condition(*condition) for condition in rule), TERMS["missed"]) == text


def test_two_features_with_one_remedy_get_one_line():
    colours = (Condition("hue_unique", "<=", 38.0), Condition("hue_mean", ">", 52.4))
    (line,) = advice.advise(Mock(conditions=colours, target="missed"), TERMS["missed"], None)
    assert "number of hues up to 38" in line and "mean hue" in line
    mixed = (colours[0], Condition("size", "<=", 20.0))
    assert len(advice.advise(Mock(conditions=mixed, target="missed"), TERMS["missed"], None)) == 2
