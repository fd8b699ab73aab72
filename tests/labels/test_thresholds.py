import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawlens import InputError
from flawlens.detection.tuning import tidy
from flawlens.labels.thresholds import Thresholds


@pytest.mark.parametrize(
    ("typed", "rest", "by_class"),
    [
        (0.5, 0.5, {}),
        (np.float32(0.5), 0.5, {}),
        (" .5 ", 0.5, {}),
        ("1e-3", 0.001, {}),
        ("crack=0.3,0.5", 0.5, {"crack": 0.3}),
        ("0.5, pin hole = 0.3, 2=0.1", 0.5, {"pin hole": 0.3, "2": 0.1}),
        ("dent, deep=0.3", None, {"dent, deep": 0.3}),
        ("crack=30, 50", 50, {"crack": 30}),
        ({"crack": 0.3, "*": 0.5}, 0.5, {"crack": 0.3}),
        ({"crack": 0.3, None: 0.5}, 0.5, {"crack": 0.3}),
    ],
)
def test_what_users_type(typed, rest, by_class):
    thresholds = Thresholds.parse(typed, "--confidence")
    assert thresholds == Thresholds(rest, by_class)
    assert Thresholds.parse(thresholds.typed, "--confidence") == thresholds


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("0,5", "with a point"),
        ("crack=0,3", "with a point"),
        ("0.3,0.5", "two thresholds"),
        ("a=0.1,a=0.2", "two thresholds"),
        ("crack", "must be a number"),
        ("50%", "must be a number"),
        (float("nan"), "must be a number"),
        ("", "no threshold"),
    ],
)
def test_what_is_ambiguous_is_refused(typed, message):
    with pytest.raises(InputError, match=message):
        Thresholds.parse(typed, "--confidence")


def test_every_class_needs_a_threshold_and_every_name_a_class():
    classes = ["Pin_Hole", "dent"]
    assert Thresholds(0.5, {"pin hole": 0.3}).fitted(classes, classes).by_class == {"Pin_Hole": 0.3}
    with pytest.raises(InputError, match="given for crak, but the classes are"):
        Thresholds(0.5, {"crak": 0.3}).fitted(classes, classes)
    with pytest.raises(InputError, match="No confidence is given for Pin_Hole"):
        Thresholds(None, {"dent": 0.3}).fitted(classes, classes)


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=20))
def test_a_tidy_threshold_keeps_the_same_predictions(scores):
    scores = np.array(scores)
    assert ((scores >= tidy(float(scores[0]), scores, 2)) == (scores >= scores[0])).all()
