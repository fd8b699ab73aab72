from itertools import pairwise

import numpy as np
import pytest

import flawlens
from flawlens import InputError
from flawlens.statistics import run_rules

STATED = {"target": 0, "sigma": 1}


def naive(rule, last):
    """Whether the points so far end in the rule's pattern."""
    steps = [after - before for before, after in pairwise(last)]
    if rule == 4:
        return len(steps) >= 13 and all(one * other < 0 for one, other in pairwise(steps[-13:]))
    if rule in (7, 8):
        run = 15 if rule == 7 else 8
        return len(last) >= run and all(abs(z) < 1 if rule == 7 else abs(z) > 1 for z in last[-run:])
    beyond, least, among = {2: (0, 9, 9), 3: (0, 5, 5), 5: (2, 2, 3), 6: (1, 4, 5)}[rule]
    values = (steps if rule == 3 else last)[-among:]
    return any(sum(side * z > beyond for z in values) >= least and side * values[-1] > beyond for side in (1, -1))


@pytest.mark.parametrize("rule", run_rules.RULES)
def test_each_rule_equals_its_naive_twin(rule):
    rng = np.random.default_rng(0)
    patterns = [np.resize([1.6, -1.6], 60), np.full(60, 1.5), np.zeros(60), np.linspace(-12, 12, 60)]
    scores = (np.concatenate(patterns) + rng.normal(0, 0.4, 240)).round(1)
    found = run_rules.signals(scores, [rule])[rule]
    assert found.any()
    assert found.tolist() == [naive(rule, scores[:stop].tolist()) for stop in range(1, 241)]


def test_a_run_is_an_alarm_only_on_request_and_a_baseline_keeps_the_request():
    table = {"x": [-0.5, 0.2, 0.9, None, 0.4, 1.1, 0.3, 0.8, 0.1, 0.6, 0.5, -3.5]}
    assert flawlens.chart(table, "x", kind="individuals", **STATED).points["alarm"].sum() == 1
    result = flawlens.chart(table, "x", rules="nelson", **STATED)
    assert result.points.filter("alarm").select("point", "rules").rows() == [(11, "2"), (12, "1")]
    assert "Individuals, rule 2" in result.to_html()
    assert flawlens.chart(table, "x", baseline=result).points["alarm"].sum() == 2
    assert flawlens.chart(table, "x", baseline=result, rules="none").points["alarm"].sum() == 1


def test_the_stated_cost_is_what_a_steady_process_pays():
    result = flawlens.chart({"x": np.random.default_rng(7).normal(size=100_000)}, "x", rules="nelson", **STATED)
    assert result.points["alarm"].sum() == pytest.approx(result.to_dict()["alarms_by_chance"], rel=0.1)
    assert result.to_dict()["alarms_by_chance_of_rules"]["2"] == pytest.approx(100_000 / 2**8, rel=0.15)


@pytest.mark.parametrize(("options", "cause"), [({"rules": "9"}, "1 to 8"), ({"rules": "2", "kind": "ewma"}, "ewma")])
def test_bad_rules_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        flawlens.chart({"x": [1, 2, 3]}, "x", **options)
