"""Files that earlier releases wrote still open, and give what they gave. Never write these files again."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import flawlens

STORED = Path(__file__).parents[1] / "stored" / "1"


def test_an_inspector():
    plain = np.full((64, 64), 130, np.uint8)
    spotted = plain.copy()
    spotted[30:40, 30:40] = 60
    result = flawlens.predict(STORED / "inspector.onnx", {"plain": plain, "spotted": spotted, "black": 0 * plain})
    assert result.images["verdict"].to_list() == ["pass", "reject", "review"]
    assert (result.card.stage, result.card.classes) == ("linear+heatmap", ("OK", "NOK"))
    assert result.images["risk"].to_list() == pytest.approx([-1.0, 3.3205, 3.3347], abs=1e-4)
    assert result.images["score_NOK"].to_list() == pytest.approx([0.119203, 1, 1], abs=1e-6)


def test_an_inspector_with_a_guard_and_a_target():
    plain = np.random.default_rng(0).normal(130, 4, (64, 64)).astype(np.uint8)
    spotted = plain.copy()
    spotted[30:39, 30:39] -= 50
    frames = {"plain": plain, "spotted": spotted, "flat": np.full_like(plain, 130)}
    result = flawlens.predict(STORED.parent / "2" / "inspector.onnx", frames)
    assert result.images["verdict"].to_list() == ["pass", "reject", "review"]
    assert (result.card.target.max_escape, result.card.target.met) == (0.01, False)


def test_a_calibration():
    pixels = np.full((80, 100), 180, np.uint8)
    pixels[:, 40:60] = 50
    result = flawlens.gauge({"part": pixels}, box="20,10,60,60", calibration=STORED / "calibration.json")
    assert result.measurements["value"][0] == pytest.approx(0.1 * 20 + 0.5, abs=0.01)


def test_a_baseline():
    points = flawlens.chart(pl.DataFrame({"x": [10.0, 13.5]}), "x", baseline=STORED / "baseline.json").points
    assert points.select("lower", "upper", "alarm").rows() == [(7, 13, False), (7, 13, True)]


def test_a_table_of_defects():
    [finding] = flawlens.reason(STORED / "defects.csv", "outcome", failure="missed").to_dict()["findings"]
    assert (finding["failures"], finding["rows"], finding["outside"]["rows"]) == (13, 14, 73)
