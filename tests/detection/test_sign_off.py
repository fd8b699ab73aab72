import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import flawlens
from benchmarks import bounds
from flawlens import cli
from flawlens.detection import detection_curve
from flawlens.findings import parts


@pytest.mark.parametrize("study", bounds.STUDIES)
@pytest.mark.slow
def test_bounds_cover_and_the_gate_passes_equal_models(study):
    assert np.mean([bounds.share(study, setting, 100) for setting in bounds.SETTINGS[:3]]) >= 0.93


def test_a_claim_of_two_percent_takes_149_parts():
    assert parts.claim(np.zeros(100), np.ones(100), 0.02).parts == 49
    assert parts.claim(np.zeros(149), np.ones(149), 0.02).parts == 0
    assert parts.claim(np.zeros(100), np.full(100, 6), 0.02) == parts.Claim(0.02, 49 * 6, 49)


def sample(slope):
    rng = np.random.default_rng(0)
    group, normal = bounds.grouped(rng, 120, 0.4)
    size = np.exp(4 + 1.2 * normal())
    return size, stats.norm.cdf(normal()) < stats.logistic.cdf(slope * (np.log(size) - 3)), group


def test_the_curve_equals_statsmodels():
    size, found, group = sample(2)
    curve, model = detection_curve.fit(size, found, group), sm.Logit(found, sm.add_constant(np.log(size)))
    plain, robust = model.fit(disp=0), model.fit(disp=0, cov_type="cluster", cov_kwds={"groups": group})
    assert [curve.intercept, curve.slope] == pytest.approx(plain.params)
    assert np.allclose(curve.covariances, [plain.cov_params(), robust.cov_params()])
    assert plain.predict(sm.add_constant(np.log([curve.a50, curve.a90]))) == pytest.approx([0.5, 0.9])
    at = np.array([1, np.log(curve.a90_95)])
    lowest = at @ plain.params - stats.t.ppf(0.98, 119) * max(
        np.sqrt(at @ f.cov_params() @ at) for f in (plain, robust)
    )
    assert stats.logistic.cdf(lowest) == pytest.approx(0.9)


@pytest.mark.parametrize("slope", [0, -1])
def test_no_a90_95_where_detection_does_not_rise(slope):
    curve = detection_curve.fit(*sample(slope))
    assert (curve.a90, curve.a90_95) == (None, None)
    assert "does not clearly rise" in curve.why


def test_no_a90_95_where_the_largest_are_missed():
    size, found, group = sample(4)
    curve = detection_curve.fit(size, found & ((size < 150) | (np.arange(len(size)) % 5 > 1)), group)
    assert curve.a90_95 is None


def line():
    """Parts of two views each: A is found on one, B escapes, C is stopped by a false alarm, D and E are good."""
    box = {"label": "dent", "box": [5, 5, 10, 10]}
    truth = {
        f"{part}{view}": [box] * (part in "ABC" and (part, view) != ("C", 2)) for part in "ABCDE" for view in (1, 2)
    }
    found = {
        name: [box | {"confidence": score}] for name, score in {"A1": 0.9, "B1": 0.3, "C2": 0.8, "D1": 0.7}.items()
    }
    metadata = pl.DataFrame({"image": list(truth), "serial": [name[0] for name in truth], "lot": 1})
    return {"truth": truth, "predictions": found, "metadata": metadata, "no_images": True, "confidence": 0.5}


def counts(result):
    point = result.sign_off.point
    return (
        point.escapes.events,
        point.escapes.rows,
        point.false_rejects.events,
        point.false_rejects.rows,
        result.sign_off.lucky,
    )


def test_parts_are_images_unless_a_column_joins_them():
    assert counts(flawlens.explain(**line())) == (4, 5, 2, 5, 0)
    assert counts(flawlens.explain(**line(), group="lot")) == (4, 5, 2, 5, 0)
    assert counts(flawlens.explain(**line(), part="serial")) == (1, 3, 1, 2, 1)


@pytest.mark.slow
def test_the_chosen_threshold_meets_its_bound_on_the_tiles(tiles, tmp_path, capsys):
    chosen = flawlens.explain(**tiles, max_escape=0.2).sign_off.chosen
    again = flawlens.explain(**tiles | {"confidence": chosen.threshold}).sign_off.point
    assert again == chosen
    higher = flawlens.explain(**tiles | {"confidence": chosen.threshold + 0.01}).sign_off.point
    assert again.escapes_without_luck.high <= 0.2 < higher.escapes_without_luck.high
    options = [word for name, value in tiles.items() for word in (f"--{name}", str(value))]
    assert cli.main(["explain", *options, "--max-escape", "0.02", "--out", str(tmp_path)]) == 1
    assert "No single threshold passes" in capsys.readouterr().out
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_a_tuned_threshold_is_not_judged_on_its_own_parts(tiles, tmp_path):
    tuned = flawlens.explain(**tiles | {"confidence": None})
    stated = flawlens.explain(**tiles | {"confidence": tuned.point.confidence})
    assert tuned.sign_off.point.threshold is None
    tuned.save(tmp_path)
    assert "Parts, at thresholds chosen on other groups." in (tmp_path / "report.html").read_text("utf-8")
    assert tuned.detection_curve.slope != stated.detection_curve.slope


@pytest.mark.slow
def test_millimetres(tiles, explained):
    plain, scaled = explained[0], flawlens.explain(**tiles, mm_per_pixel=0.1)
    assert scaled.detection_curve.a50 == pytest.approx(plain.detection_curve.a50 / 100)
    assert scaled.findings == plain.findings
    assert " px" in plain.findings[0].text
    assert " mm" in scaled.findings[0].text
    assert " px" not in scaled.findings[0].text
