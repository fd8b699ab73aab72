"""The capability report, for one characteristic and for many."""

import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens import InputError, cli
from flawlens.statistics import shapes
from tests.conftest import notes

NORMAL = np.random.default_rng(4).normal(10, 0.1, 200)
WIDE = pl.DataFrame({"bore": NORMAL, "length": 40 + 3 * (NORMAL[::-1] - 10)})


def capability(values, **options):
    return flawlens.chart({"x": values}, "x", **options).to_dict()["charts"][0]["capability"]


def test_the_page_has_what_a_customer_expects():
    result = flawlens.chart({"x": NORMAL}, "x", kind="xbar", subgroup=5, lsl=9.75, usl=10.375)
    found = result.to_dict()["charts"][0]["capability"]
    page = result.to_html()
    for words in ("9.75", "10.375", "5 (40 subgroups)", f"{NORMAL.std(ddof=1):.4g}", "Expected, overall", "as normal"):
        assert words in page
    assert found["ppm"]["observed"] == {"below": 5000 * (NORMAL < 9.75).sum(), "above": 0, "total": 15_000}
    assert found["fitted"] is None


@pytest.mark.slow
def test_tests_and_fits_agree_with_scipy():
    from scipy import stats

    found = capability(NORMAL, lsl=9.75, usl=10.4)
    law = stats.norm(NORMAL.mean(), NORMAL.std(ddof=1))
    assert found["ppm"]["expected_overall"]["total"] == pytest.approx(1e6 * (law.cdf(9.75) + law.sf(10.4)))
    naive = stats.goodness_of_fit(stats.norm, NORMAL, statistic="ad", n_mc_samples=2000, rng=0)
    assert found["normality"]["anderson_darling"] == pytest.approx(naive.statistic)
    assert found["normality"]["p_value"] == pytest.approx(naive.pvalue, abs=0.04)
    values = np.random.default_rng(0).gamma(3, 2, 300)
    shares = np.array([0.00135, 0.5, 0.99865])
    for family, other in ((shapes.Gamma, stats.gamma), (shapes.Weibull, stats.weibull_min)):
        expected = other.ppf(shares, *other.fit(values, floc=0))
        assert family.fit(values).quantiles(shares) == pytest.approx(expected, rel=0.02)
        assert family.fit(values).below(expected) == pytest.approx(shares, rel=0.03)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("offset", [0, 70])
def test_a_skewed_process_is_judged_by_its_own_tail(side, offset):
    values = side * (offset + np.random.default_rng(0).lognormal(0, 0.5, 2000))
    limit = {"usl" if side > 0 else "lsl": side * (offset + 3.6)}
    result = flawlens.chart({"x": values}, "x", **limit)
    found = result.to_dict()["charts"][0]["capability"]
    low, high = found["fitted"]["intervals"]["Ppk"]
    assert found["Ppk"] > 1.3
    assert low < 2.6 / (np.exp(1.5) - 1) < high
    assert found["fitted"]["ppm"]["total"] == pytest.approx(5200, rel=0.35)
    assert "not capable: Ppk by the fitted" in result.headline


def test_the_real_ovalities_are_skewed(data):
    found = flawlens.chart(data / "studies/skewed.csv", "Ovality", usl=15).to_dict()["charts"][0]["capability"]
    assert not found["normality"]["normal"]
    assert 1 < found["fitted"]["Ppk"] < 1.7 < found["Ppk"]


def test_a_coarse_gauge_is_normal_and_zeros_can_be_fitted():
    assert capability(NORMAL.round(1), usl=11)["normality"]["normal"]
    assert capability(np.random.default_rng(0).weibull(1.2, 300).round(1), usl=9)["fitted"]["Ppk"] > 1


def test_two_populations_fit_nothing():
    result = flawlens.chart({"x": NORMAL + 0.5 * (np.random.default_rng(0).random(200) < 0.5)}, "x", usl=13)
    assert "no skewed distribution could be fitted" in result.to_html()
    assert "x: doubtful" in result.to_html()


def test_each_characteristic_has_its_own_limits(tmp_path):
    specs = pl.DataFrame({"Feature": ["Bore", "length"], "LSL": [9.5, None], "USL": [10.5, 40.3]})
    long = WIDE.unpivot(variable_name="Feature").join(
        specs.with_columns(pl.col("Feature").str.to_lowercase()), "Feature"
    )
    runs = [
        flawlens.chart(WIDE, "bore,length", lsl="bore=9.5", usl={"bore": 10.5, "length": 40.3}),
        flawlens.chart(WIDE, specs=specs),
        flawlens.chart(long),
    ]
    for result in runs:
        bore, length = (chart["capability"] for chart in result.to_dict()["charts"])
        assert bore["Pp"] == pytest.approx(1 / (6 * NORMAL.std(ddof=1)))
        assert (length["lsl"], length["usl"]) == (None, 40.3)
        assert result.headline == "Not capable in 1 of 2 charts: length"
    assert flawlens.chart(WIDE, "length", each=True, baseline=runs[0]).headline.startswith("length is not capable")
    assert len(flawlens.chart(WIDE, "bore,length", subgroup=5, each=True).points) == 80


def test_a_gauges_folder_brings_limits_and_uncertainty(tmp_path):
    rows = pl.DataFrame({"value": NORMAL, "pixels": 50 * NORMAL})
    rows = rows.with_columns(measurement=pl.lit("bore"), status=pl.lit("ok"), lsl=9.5, usl=10.5, uncertainty=0.05)
    rows.write_csv(tmp_path / "measurements.csv")
    assert cli.main(["chart", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    assert "±0.1 (95%)" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    found = flawlens.chart(rows).to_dict()["charts"][0]["capability"]
    assert np.ptp(found["intervals"]["Ppk"]) > 2 * np.ptp(capability(NORMAL, lsl=9.5, usl=10.5)["intervals"]["Ppk"])
    assert flawlens.chart(rows, "pixels").to_dict()["charts"][0]["capability"] is None
    assert "vary within one series" in notes(flawlens.chart(rows.with_columns(usl=pl.int_range(200) + 11.0)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"column": "bore,length", "usl": 50}, "cannot hold for bore and length alike"),
        ({"column": "bore,length", "usl": "bor=50"}, "must be for bore and length"),
        ({"column": "bore", "usl": "high"}, "a number"),
        ({"column": "bore,length", "subgroup": 5}, "--each"),
        ({"column": "bore", "specs": {"name": ["width"], "usl": [1]}}, "none for bore"),
        ({"specs": {"name": ["bore"], "tolerance": [1]}}, "lsl and usl"),
        ({}, "--column"),
    ],
)
def test_bad_limits_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        flawlens.chart(WIDE, **options)


@pytest.mark.parametrize(
    ("usl", "clause"), [(10.6, ", and the process is capable"), (10.36, ", but its capability is marginal")]
)
def test_the_headline_grades_a_process_with_no_alarm(usl, clause):
    assert flawlens.chart({"x": NORMAL}, usl=usl, width=5).headline == f"No alarm in x{clause}"


def test_lumpy_readings_are_not_given_a_long_tail():
    rng = np.random.default_rng(0)
    lots = [19 + 0.01 * rng.permutation(np.r_[rng.normal(0, 0.4, 17), rng.normal(2, 0.7, 28)]) for _ in range(20)]
    found = [capability(values, lsl=18.96, usl=19.06) for values in lots]
    assert sum(not one["normality"]["normal"] for one in found) > 10
    assert not any(one["fitted"] for one in found)


def test_a_short_skewed_sample_is_not_capable_if_the_whole_interval_says_so():
    values = np.random.default_rng(22).lognormal(0, 0.8, 45)
    found = capability(values, usl=1.02 * values.max())
    assert found["Cpk"] > 1 > found["fitted"]["intervals"]["Ppk"][1]
    assert found["grade"] == "not capable"
