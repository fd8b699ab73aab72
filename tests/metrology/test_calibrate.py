import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import flawlens
from benchmarks.calibrate import masters, slope_error
from flawlens import InputError, cli
from flawlens.metrology import least_squares
from flawlens.metrology.calibration import Calibration, InputPower, Term
from flawlens.output import stored
from tests.conftest import notes


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    gap, flush = rng.uniform(2, 6, 30), rng.uniform(-1, 1, 30)
    seen = {"left": 4.5 * gap - 2 * flush, "right": 4.2 * gap + 2 * flush, "middle": 5 * gap}
    return pl.DataFrame({"piece": range(1, 31), "gap": gap} | {k: rng.normal(v, 0.02) for k, v in seen.items()})


@pytest.mark.parametrize(("name", "terms"), [("pontius", "x,x^2"), ("longley", ())])
def test_nists_certified_values_to_ten_digits(name, terms, data):
    known = json.loads((data / "statistics/published.json").read_text())[name]
    fit = flawlens.calibrate(data / f"statistics/{name}.csv", "y", terms=terms).calibration
    ours = [*(t.coefficient for t in fit.terms), *(t.standard_error for t in fit.terms), fit.residual_sd, fit.r_squared]
    assert ours == pytest.approx([*known["B"], *known["se"], known["residual_sd"], known["r2"]], rel=1e-10, abs=0)


def test_equation_3_is_the_default_and_equals_statsmodels(table):
    result = flawlens.calibrate(table, "GAP")
    assert [term.name for term in result.calibration.terms] == ["1", "left", "middle", "right", "left*right"]
    design = table.select(pl.lit(1.0), "left", "middle", "right", both=pl.col("left") * pl.col("right")).to_numpy()
    known = sm.OLS(table["gap"].to_numpy(), design).fit()
    assert [term.coefficient for term in result.calibration.terms] == pytest.approx(known.params)
    assert result.residuals["left_out_error"].to_numpy() == pytest.approx(known.get_influence().resid_press)
    assert result.apply(table)["value"].to_numpy() == pytest.approx(known.fittedvalues)


def test_a_group_is_left_out_whole(table):
    table = table.with_columns(piece=pl.col("piece") // 3)
    errors = flawlens.calibrate(table, "gap", group="piece").residuals["left_out_error"]
    own = table["piece"] == 4
    others = flawlens.calibrate(table.filter(~own), "gap").apply(table.filter(own))["value"]
    assert errors.filter(own).to_list() == pytest.approx((table["gap"].filter(own) - others).to_list())


def test_readings_out_of_range_and_cameras_that_disagree_are_flagged(table):
    result = flawlens.calibrate(table, "gap")
    assert result.apply(table)["in_range"].all()
    found = result.apply({"left": [18, 36, 18, None], "middle": [20, 40, 23, 20], "right": [16.8, 33.6, 16.8, 16.8]})
    assert found["in_range"].to_list() == [True, False, False, False]
    assert found["value"][3] is None


def test_a_typing_slip_and_an_empty_cell_are_named(table):
    assert not flawlens.calibrate(table, "gap").to_dict()["outliers"]
    table[6, "gap"], table[2, "left"] = table[6, "gap"] + 0.1, None
    result = flawlens.calibrate(table, "gap")
    assert (result.to_dict()["outliers"], result.calibration.rows) == ([7], 29)
    assert "empty cell, left out: row 3" in notes(result)


def test_a_charts_dots_name_the_rows_of_the_table_past_an_empty_cell(table):
    table[2, "left"] = None
    page = flawlens.calibrate(table, "gap").charts["left out"].to_html()
    assert "<title>row 30</title>" in page
    assert "<title>row 3</title>" not in page


def test_grey_levels_to_density_through_the_saved_file(tmp_path):
    density = np.linspace(0.1, 1, 8)
    rows = "".join(f"{d:.4f};{250 * 10**-d:.6f}\n".replace(".", ",") for d in density)
    (tmp_path / "wedge.csv").write_text(f"Step wedge\n\n<b>density;grey\n{rows}", encoding="utf-8-sig")
    job = ["calibrate", f"{tmp_path}/wedge.csv", "--reference", "<b>density", "--terms", "log(grey)", "--unit", "D"]
    assert cli.main([*job, "--out", str(tmp_path / "fit")]) == 0
    assert "<b>density" not in (tmp_path / "fit/report.html").read_text()
    saved = stored.load(tmp_path / "fit", "calibration", Calibration)
    assert saved.apply({"grey": np.array([250 * 10**-0.5])})[0] == pytest.approx(0.5, abs=1e-4)


def test_unlike_columns_are_not_guessed_to_be_inputs(table):
    blocks = table.select(Nominal=pl.col("gap").round(2), Certified="gap", Reading="middle")
    with pytest.raises(InputError, match="which of Nominal and Reading"):
        flawlens.calibrate(blocks, "Certified")
    assert list(flawlens.calibrate(blocks.drop("Nominal"), "Certified").calibration.inputs) == ["Reading"]
    for names in (["cam1", "cam2", "cam3"], ["L", "R", "M"], ["Left camera", "Right camera", "Centre camera"]):
        named = table.rename(dict(zip(["left", "right", "middle"], names, strict=True)))
        assert set(flawlens.calibrate(named, "gap").calibration.inputs) == set(names)


@pytest.mark.parametrize(
    ("name", "row", "stated", "unit"),
    [
        ("gap_um", "", None, "um"),
        ("Gap (in)", "", None, "in"),
        ("gap", "µm,px", None, "µm"),
        ("drum", "", None, "mm"),
        ("gap_in", "", "mm", "mm"),
    ],
)
def test_the_unit_is_the_references(name, row, stated, unit, tmp_path):
    (tmp_path / "a.csv").write_text(f"{name},pixels\n{row}\n1,10\n2,20.1\n3,30\n", encoding="utf-8")
    assert flawlens.calibrate(tmp_path / "a.csv", name, unit=stated).calibration.unit == unit


def test_a_file_of_the_first_format_opens_and_a_newer_one_is_refused(tmp_path):
    text = """{"schema": 1, "format": "flawlens calibration", "reference": "gap", "unit": "mm", "rows": 9,
    "inputs": {"pixels": [10, 30]}, "residual_sd": 0.01, "r_squared": 0.99, "leave_one_out_rms": 0.02,
    "terms": [{"name": "1", "factors": [], "coefficient": 1, "standard_error": 0},
              {"name": "pixels^2", "factors": [{"input": "pixels", "power": 2}], "coefficient": 0.5}],
    "bounds": [{"weights": [0.05], "low": 0.45, "high": 1.55}]}"""
    (path := tmp_path / "calibration.json").write_text(text, encoding="utf-16")
    values, covered = stored.load(path, "calibration", Calibration).apply({"pixels": np.array([20.0, 32.0])})
    assert (values.tolist(), covered.tolist()) == ([201, 513], [True, False])
    changes = {'"schema": 1': "Upgrade flawlens", '"format"': "not a calibration.json", '"input": "pixels': "not agree"}
    for old, cause in changes.items():
        path.write_text(text.replace(old, old + "0" if old[-1] != '"' else '"other"'))
        with pytest.raises(InputError, match=cause):
            stored.load(path, "calibration", Calibration)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: t.head(5), {}, "Measure 6 or more"),
        (lambda t: t.with_columns(right=2 * pl.col("left")), {}, "left and right follow from one another"),
        (lambda t: t.with_columns(gap=1), {}, "gap is the same in every row"),
        (lambda t: t.with_columns(left=pl.col("left") - 20), {"terms": "log(left)"}, "has no value"),
        (lambda t: t.with_columns(left=pl.Series([*"123456789", "12,5 px"] * 3)), {}, "'12,5 px'"),
        (lambda t: t.with_columns(measurement=pl.Series(["a", "b"] * 15)), {}, "Choose one with --measurement"),
        (lambda t: t.select("piece", "gap"), {}, "Name them with --inputs"),
        (lambda t: t, {"terms": "left*top"}, "top is not one of its columns"),
        (lambda t: t, {"inputs": "gap"}, "cannot also be an input"),
    ],
)
def test_bad_input_is_named(change, options, cause, table):
    with pytest.raises(InputError, match=cause):
        flawlens.calibrate(change(table), "gap", **options)


@pytest.mark.parametrize(("count", "span", "repeats"), [(45, 3, 1), (5, 5, 1), (3000, 8, 1), (4, 3, 50), (2, 3, 50)])
def test_masters_that_span_too_little_are_refused_however_many(count, span, repeats, tmp_path):
    table = masters(np.random.default_rng(0), count, span, repeats)
    with pytest.raises(InputError, match=r"span too little to fix a slope.*Measure five or more masters"):
        flawlens.calibrate(table, "size", out=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("count", "span", "repeats"), [(3, 300, 1), (5, 100, 1), (45, 30, 1), (2, 100, 10)])
def test_masters_that_span_enough_give_the_slope(count, span, repeats):
    rng = np.random.default_rng(0)
    errors = [slope_error(masters(rng, count, span, repeats)) for _ in range(30)]
    assert all(error is not None and abs(error) < 0.1 for error in errors)


def test_three_close_masters_are_seldom_accepted_by_luck():
    rng = np.random.default_rng(0)
    errors = [slope_error(masters(rng, 3, 10)) for _ in range(150)]
    assert sum(error is not None and abs(error) > 0.1 for error in errors) <= 3


def test_a_perfect_fit_to_three_whole_pixels_and_a_slip_that_tilts_the_line_are_refused(table):
    with pytest.raises(InputError, match="span too little"):
        flawlens.calibrate({"pixels": [670, 671, 672], "size": [23.66, 23.67, 23.68]}, "size")
    table[6, "gap"] *= 10
    with pytest.raises(InputError, match="with row 7 far from the others"):
        flawlens.calibrate(table, "gap")


def test_the_gauge_warns_of_a_stored_calibration_with_a_flattened_slope(tmp_path):
    saved = json.loads((Path(__file__).parents[1] / "stored/1/calibration.json").read_text())
    (tmp_path / "calibration.json").write_text(json.dumps(saved | {"r_squared": 0.4}))
    pixels = np.full((80, 100), 180, np.uint8)
    pixels[:, 40:60] = 50
    assert "span too little" in notes(flawlens.gauge({"part": pixels}, box="20,10,60,60", calibration=tmp_path))


def test_repeats_of_two_close_masters_do_not_fix_a_slope():
    pixels = np.repeat([668.4, 669.4], 10) + np.random.default_rng(0).normal(0, 0.01, 20)
    with pytest.raises(InputError, match="span too little"):
        flawlens.calibrate({"pixels": pixels, "size": np.repeat([23.60, 23.62], 10)}, "size")


@pytest.mark.parametrize("span", [0.01, 10])
@pytest.mark.parametrize("seed", range(3))
def test_a_row_of_error_codes_does_not_set_the_slope(span, seed):
    size = np.linspace(20, 20 + span, 9)
    pixels = size / 0.0353 + np.random.default_rng(seed).normal(0, 0.1, 9)
    with pytest.raises(InputError, match="in row 10, which looks like an error code"):
        flawlens.calibrate({"pixels": np.r_[pixels, -9999], "size": np.r_[size, -9999]}, "size")


def test_a_master_may_be_0_or_all_nines():
    size = np.array([0, 10, 10.5, 11, 11.5, 12, 99.9])
    pixels = size * 20 + np.array([0, 0.1, -0.1, 0.05, -0.05, 0.02, 0.1])
    fit = flawlens.calibrate({"pixels": pixels, "size": size}, "size")
    assert fit.calibration.terms[1].coefficient == pytest.approx(0.05, rel=1e-3)


def test_alike_masters_give_a_scale_and_no_slope():
    rng = np.random.default_rng(0)
    truth = rng.normal(23.67, 0.006, 45)
    table = {"pixels": truth / 0.0353 + rng.normal(0, 0.3, 45), "od_mm": truth}
    with pytest.raises(InputError, match="--scale-only"):
        flawlens.calibrate(table, "od_mm")
    fit = flawlens.calibrate(table, "od_mm", scale_only=True)
    (slope,), (squares,), *_ = np.linalg.lstsq(table["pixels"][:, None], truth, rcond=None)
    (term,) = fit.calibration.terms
    assert term.coefficient == pytest.approx(slope) == pytest.approx(0.0353, rel=2e-4)
    assert term.standard_error == pytest.approx(np.sqrt(squares / 44) / np.linalg.norm(table["pixels"]))
    assert fit.apply({"pixels": [100]}).rows() == [(pytest.approx(3.53, rel=2e-4), True)]


def test_one_reading_of_one_size_is_a_scale_of_unknown_error(tmp_path):
    fit = flawlens.calibrate({"pixels": [400.0], "size": [20]}, "size", out=tmp_path / "out")
    assert fit.calibration.equation() == "size = 0.05 pixels"
    assert fit.to_dict()["uncertainty"] is None
    with pytest.raises(InputError, match="no one scale fits"):
        flawlens.calibrate({"pixels": [400.0, 401, 320]}, size=20)


@pytest.mark.parametrize("own_error", [0, 0.02])
def test_the_uncertainty_is_the_spread_of_repeated_calibrations(own_error):
    rng = np.random.default_rng(1)
    sizes = np.repeat([2.0, 3, 4, 5, 6, 7], 4)
    at = {"pixels": np.array([22.0, 45.0])}
    values, stated = [], []
    for _ in range(150):
        pixels = 10 * (sizes + np.repeat(rng.normal(0, own_error, 6), 4) + rng.normal(0, 0.005, 24))
        masters = least_squares.Masters(
            reference="size", unit="mm", truth=sizes, inputs={"pixels": pixels}, groups=np.arange(24)
        )
        calibration = least_squares.fit([Term.of(InputPower("pixels"))], masters).calibration
        values.append(calibration.apply(at)[0])
        stated.append(calibration.uncertainty(at))
    assert np.sqrt(np.mean(np.square(stated), axis=0)) == pytest.approx(np.std(values, axis=0), rel=0.25)
