import json

import numpy as np
import polars as pl
import pytest

import flawlens
from benchmarks import measurement_studies as simulated
from flawlens import InputError, cli
from flawlens.statistics import agreement, variance_components
from flawlens.statistics.rounding import step_of
from tests.conftest import notes

CROSSED = pl.DataFrame(simulated.crossed(np.random.default_rng(5)))
ROLES = {"part": "part", "operator": "operator"}


@pytest.fixture
def published(data, tmp_path):
    """summary.json of a published table, from the command line, and the values that were published for it."""

    def run(name, words):
        assert cli.main(["study", str(data / "studies" / name), *words.split(), "--out", str(tmp_path)]) == 0
        known = json.loads((data / "studies/published.json").read_text()).get(name, {})
        return json.loads((tmp_path / "summary.json").read_text()), known

    return run


def test_the_published_gauge_rr(published):
    found, known = published("crossed_long.csv", "--column Dm --part Parts --operator Operators --tolerance 10")
    assert {name: found["variance"][name] for name in known["variance"]} == pytest.approx(known["variance"], abs=1e-8)
    assert found["interaction_p"] == pytest.approx(known["interaction_p"], abs=1e-6)
    for name in ("percent_study_variation", "percent_tolerance", "tolerance", "interaction_pooled"):
        assert round(found[name], 2) == known[name]


def test_the_published_type_1(published):
    found, known = published("type1.csv", "--column dm --reference -4 --tolerance 15")
    assert found["bias_p"] == pytest.approx(known.pop("bias_p"), abs=1e-6)
    assert found["bias"] == pytest.approx(known.pop("bias"))
    assert found["name"] == known.pop("column")
    assert {name: round(found[name], 2) for name in known} == known


def test_the_published_linearity(published):
    found, known = published("linearity.csv", "--column Measurement --part Part --reference Reference")
    del known["columns"]
    assert {name: found[name] for name in known} == pytest.approx(known, abs=1e-6)


def test_the_published_agreement(published):
    found, known = published("attribute.csv", "--column Results --part Part --operator Operator --reference Reference")
    del known["columns"]
    assert found["cohen_kappa_against_reference"] == pytest.approx(known.pop("cohen_kappa_against_reference"), abs=1e-6)
    assert {name: found[name] for name in known} == known


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("crossed_long.csv", "--column DmMissing5 --part PartsMissing5 --operator OperatorsMissing5"),
        ("crossed_wide.csv", "--column Measurement1Missing5,Measurement2 --part PartMissing5 --operator Operator"),
        ("type1.csv", "--column dmMissing25 --reference -4 --tolerance 15"),
        ("linearity.csv", "--column MeasurementMissing5 --reference ReferenceMissing5"),
        ("attribute.csv", "--column ResultsMissing5 --part Part --operator Operator --reference ReferenceMissing5"),
    ],
)
def test_published_tables_with_gaps_say_so(published, name, words):
    found, _ = published(name, words)
    assert any("missing" in note["text"] and note["warning"] for note in found["read"]["notes"])


def test_an_unbalanced_analysis_equals_its_naive_twin():
    kept = CROSSED.filter(np.random.default_rng(0).random(90) < 0.6)
    part, operator, values = (kept[name].to_numpy() for name in ("part", "operator", "x"))
    of_part, of_operator, of_cell = (np.eye(30)[codes] for codes in (part, operator, 3 * part + operator))

    def hat(*designs):
        return np.hstack(designs) @ np.linalg.pinv(np.hstack(designs), rcond=1e-9)

    both = hat(of_part, of_operator)
    forms = [both - hat(of_operator), both - hat(of_part), hat(of_cell) - both, np.eye(len(part)) - hat(of_cell)]
    effects = [of_part, of_operator, of_cell, np.eye(len(part))]
    expected = [[np.trace(effect.T @ form @ effect) for effect in effects] for form in forms]
    naive = np.linalg.solve(expected, [values @ form @ values for form in forms])
    assert (variance_components.counts_of(part, operator) == 0).any()
    assert np.array(variance_components.anova(values, part, operator).estimates()) == pytest.approx(naive)


def test_fleiss_kappa_of_a_known_table():
    counts = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    counts += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    assert agreement.fleiss_kappa(np.array(counts)) == pytest.approx(0.210, abs=5e-4)


@pytest.mark.slow
@pytest.mark.parametrize("title", simulated.STUDIES)
def test_intervals_cover(title):
    assert min(simulated.coverage(simulated.STUDIES[title], 80).values()) >= 0.875


def variance(table, column="x", **options):
    return flawlens.study(table, column, **options).to_dict()["variance"]


def test_every_layout_gives_the_same_variances():
    long = CROSSED.with_columns(operator=pl.col("operator").replace_strict([0, 1, 2], list("ABC")))
    long = long.with_columns(trial=pl.int_range(90) % 3 + 1)
    by_trial = long.pivot("trial", index=["part", "operator"], values="x")
    headed = long.with_columns(header=pl.format("{}{}", "operator", "trial")).pivot("header", index="part", values="x")
    by_part = long.pivot("part", index=["operator", "trial"], values="x")
    by_operator = long.pivot("operator", index=["part", "trial"], values="x")
    gauged = long.select(part=pl.format("ring_{}_{}_{}", "part", "operator", "trial"), value="x")
    for found in (
        variance(by_trial, "1,2,3", **ROLES),
        variance(headed, ",".join(headed.columns[1:]), part="part"),
        variance(by_part, ",".join(by_part.columns[2:]), operator="operator", names="{part}"),
        variance(by_operator, "A,B,C", part="part", names="{operator}"),
        variance(gauged, None, names="{part}_{operator}_{trial}"),
        variance(CROSSED.sample(fraction=1, shuffle=True, seed=0), **ROLES),
    ):
        assert found == pytest.approx(variance(CROSSED, **ROLES))
    with pytest.raises(InputError, match="say what the columns A, B and C stand for"):
        variance(by_operator, "A,B,C", part="part")


def test_repeats_alone_are_the_one_way_analysis():
    values = CROSSED["x"].to_numpy().reshape(10, 9)
    within = values.var(axis=1, ddof=1).mean()
    found = variance(CROSSED.drop("operator"), part="part")
    assert (found["repeatability"], found["reproducibility"]) == (pytest.approx(within), 0)
    assert found["part"] == pytest.approx(values.mean(axis=1).var(ddof=1) - within / 9)


def test_a_gauges_folder_brings_its_limits_and_uncertainty(tmp_path):
    rows = CROSSED.select(part=pl.format("p{}_{}", "part", pl.int_range(90)), value="x", status=pl.lit("ok"))
    bore = rows.with_columns(measurement=pl.lit("bore"), lsl=-20.0, usl=20.0, uncertainty=0.05)
    rim = rows.with_columns(measurement=pl.lit("rim"), lsl=-1.0, usl=1.0, uncertainty=0.01)
    pl.concat([bore, rim]).write_csv(tmp_path / "measurements.csv")
    result = flawlens.study(tmp_path, names="{part}_{trial}", out=tmp_path / "out")
    studies = result.to_dict()["studies"]
    assert [(one["tolerance"], one["verdict"]) for one in studies] == [(40, "acceptable"), (2, "not_acceptable")]
    assert result.headline == "The gauge is not acceptable for 1 of 2 characteristics: rim"
    assert "uncertain by ±0.1" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert pl.read_csv(tmp_path / "out/readings.csv")["trial"].max() == 9
    assert flawlens.study(tmp_path, names="{part}_{trial}", tolerance="rim=50").verdict == "acceptable"


def test_swapped_columns_are_pointed_out():
    result = flawlens.study(CROSSED, "x", part="operator", operator="part")
    assert "look swapped" in result.headline
    assert "look swapped" in notes(result)
    assert "swapped" not in repr(flawlens.study(CROSSED, "x", **ROLES))


@pytest.mark.parametrize(("tolerance", "verdict"), [(None, "unproven"), (1000, "unproven"), (2, "not_acceptable")])
def test_a_coarse_gauge_is_no_perfect_gauge(tolerance, verdict):
    table = CROSSED.with_columns(x=pl.col("part") * 0.5 + 10)
    found = flawlens.study(table, "x", tolerance=tolerance, **ROLES).to_dict()
    assert (found["verdict"], found["resolution"]) == (verdict, 0.5)
    assert found["variance"]["repeatability"] == pytest.approx(0.25 / 12)


def test_a_master_that_always_reads_the_same_has_no_cg():
    result = flawlens.study({"x": [0.1] * 30}, "x", reference=0.1, tolerance=1)
    assert (result.verdict, result.to_dict()["cg"]) == ("unproven", None)
    assert "hidden, not absent" in result.to_html()


@pytest.mark.parametrize("step", [0.002, 0.0174, 1 / 3])
def test_the_step_of_a_gauge(step):
    assert step_of(74 + step * np.array([0, 3, 3, 5, 12, 40])) == pytest.approx(step)
    assert step_of(74 + step * np.r_[np.arange(60) % 3, 1e30]) == pytest.approx(step)
    assert step_of(CROSSED["x"].to_numpy()) == 0


def test_the_advice_names_what_is_wrong():
    def advice(table, **options):
        return " ".join(flawlens.study(table, "x", **options).to_dict()["advice"])

    assert "2 reads" in advice(CROSSED.with_columns(pl.col("x") + (pl.col("operator") == 2)), **ROLES)
    assert "part 4 by 1 lie far" in advice(CROSSED.with_columns(pl.col("x") + 9 * (pl.int_range(90) == 40)), **ROLES)
    noise = np.random.default_rng(0).normal(0, 0.01, 40)
    assert "too high" in advice({"x": 5.05 + noise}, reference=5, tolerance=1)
    assert "drift" in advice({"x": 5 + noise + np.linspace(-0.04, 0.04, 40)}, reference=5, tolerance=1)
    size = np.repeat([1.0, 2, 3, 4], 10)
    assert "not lie on one line" in advice({"x": size + noise + 0.05 * (size == 2), "size": size}, reference="size")


def test_an_error_code_is_no_reading():
    coded = CROSSED.with_columns(x=pl.when(pl.int_range(90) == 7).then(-9999).otherwise("x"))
    assert variance(coded, **ROLES) == variance(coded.filter(pl.col("x") > -9999), **ROLES)


RATINGS = pl.DataFrame({"part": np.repeat([f"p{at}" for at in range(30)], 4), "who": ["Ann", "Ann", "Bo", "Bo"] * 30})
RATINGS = RATINGS.with_columns(truth=pl.Series(np.repeat(["NOK", "OK"], [40, 80]))).with_columns(said="truth")
RATED = {"part": "part", "operator": "who", "reference": "truth"}


def test_misses_and_false_alarms():
    assert flawlens.study(RATINGS, "said", **RATED).verdict == "acceptable"
    assert flawlens.study(RATINGS[40:], "said", **RATED).verdict == "unproven"
    table = RATINGS.with_columns(RATINGS["said"].scatter([2, 3, 6], "ok ").scatter(100, "NOK"))
    found = flawlens.study(table, "said", **RATED).to_dict()
    assert found["headline"].endswith("Bo passes 15% of the bad parts")
    assert found["appraisers"]["Ann"]["false_alarms"]["rate"] == 1 / 40
    assert (found["within_appraiser"], found["between_appraisers"]) == ({"Ann": 29, "Bo": 29}, 27)


def test_a_model_is_an_appraiser(tmp_path):
    verdicts = ["pass", "review", *["reject"] * 8, *["pass"] * 20]
    images = {"image": [f"day/p{at}.png" for at in range(30)], "verdict": verdicts}
    images["predicted_label"] = ["fine" if verdict == "pass" else "crack" for verdict in verdicts]
    pl.DataFrame(images).write_csv(tmp_path / "images.csv")
    result = flawlens.study(RATINGS, "said", model=tmp_path, **RATED)
    model = result.to_dict()["appraisers"]["model"]
    assert (model["misses"]["rate"], model["right"]["events"], model["consistent"]) == (0.1, 28, None)
    assert "model passes 10%" in result.to_html()


def test_names_stay_text():
    table = CROSSED.with_columns(pl.format("<i>{}", name).alias(name) for name in ROLES).rename({"x": "<i>x"})
    assert "<i>" not in flawlens.study(table, "<i>x", **ROLES).to_html()


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (CROSSED, {}, "with --part"),
        (CROSSED[::9], {"part": "part"}, "no part is measured twice"),
        (CROSSED.filter(pl.col("part") % 3 == pl.col("operator")), ROLES, "did not measure the same parts"),
        (CROSSED.with_columns(x=3.0), ROLES, "all its readings are equal"),
        (CROSSED, {"part": "part", "operator": "part"}, "two things"),
        (CROSSED, {"part": "part", "tolerance": 0}, "above 0"),
        (CROSSED, {"part": "part", "tolerance": "y=1"}, "--tolerance must be for x"),
        (CROSSED, {"part": "part", "reference": 1}, "one part"),
        (CROSSED, {"part": "part", "names": "{part}_{trial}"}, "does not fit"),
        ({"x": [1.5, None]}, {"reference": 1}, "under two readings"),
        ({"x": ["1.5", "2", "ERR"]}, {"reference": 1}, "'ERR'"),
        ({"x": [1.5, 2, 3], "part": [1, None, None]}, {"part": "part"}, "have no part"),
        (RATINGS.with_columns(x=pl.lit("fine")), RATED, "same words"),
        (RATINGS.with_columns(x="said", truth="who"), RATED, "several references"),
    ],
)
def test_bad_input_is_named(table, options, cause):
    with pytest.raises(InputError, match=cause):
        flawlens.study(table, "x", **options)


def test_references_that_span_little_prove_no_wrong_scale():
    true, own_error, noise = np.random.default_rng(0).normal(0, [[0.007], [0.004], [0.001]], (3, 100))
    found = flawlens.study({"x": 20 + true + noise, "cmm": 20 + true + own_error}, "x", reference="cmm").to_dict()
    assert found["intervals"]["slope"][1] < 0
    assert "span too little" in found["advice"][0]
    assert "Correct the gauge's scale" not in " ".join(found["advice"])


TRIALS = CROSSED.with_columns(trial=pl.int_range(pl.len()).over("part", "operator") + 1)


def once(name):
    """As merged cells are saved."""
    return pl.when(pl.col(name).ne_missing(pl.col(name).shift())).then(name).alias(name)


def spread(index, header):
    table = TRIALS.with_columns(header=header).pivot("header", index=index, values="x").sort(index)
    return table, ",".join(table.columns[len(index) :])


@pytest.mark.parametrize("layout", ["merged", "parts across", "operators across", "operators and trials across"])
def test_a_form_gives_the_study_of_its_long_table(layout):
    roles = {"part": "part"}
    if layout == "merged":
        table, column, roles = TRIALS.sort("operator", "part").with_columns(once("operator"), once("part")), "x", ROLES
    elif layout == "parts across":
        table, column = spread(["operator", "trial"], pl.format("Part {}", "part"))
        table, roles = table.with_columns(once("operator")), {"operator": "operator"}
    elif layout == "operators across":
        table, column = spread(["part", "trial"], pl.format("Operator {}", "operator"))
    else:
        table, column = spread(["part"], pl.format("Op{} Trial {}", "operator", "trial"))
    expected = flawlens.study(CROSSED, "x", **ROLES).to_dict()["variance"]
    assert flawlens.study(table, column, **roles).to_dict()["variance"] == pytest.approx(expected)


def test_a_forms_averages_and_ranges_are_no_readings():
    table, column = spread(["operator", "trial"], pl.format("Part {}", "part"))
    parts = pl.col(column.split(","))
    averages = table.group_by("operator").agg(parts.mean(), trial=pl.lit("Average"))
    ranges = table.group_by("operator").agg(parts.max() - parts.min(), trial=pl.lit("Range"))
    form = pl.concat([table, averages, ranges], how="diagonal_relaxed").sort("operator", "trial")
    found = flawlens.study(form.with_columns(once("operator")), column, operator="operator").to_dict()
    assert found["variance"] == pytest.approx(flawlens.study(CROSSED, "x", **ROLES).to_dict()["variance"])


@pytest.mark.parametrize(("one", "other"), [("width", "length"), ("dim1", "dim2")])
def test_unlike_characteristics_are_no_repeats(one, other):
    with pytest.raises(InputError, match="a run each"):
        flawlens.study(
            CROSSED.with_columns(**{one: pl.col("x"), other: pl.col("x").reverse() + 40}), f"{one},{other}", **ROLES
        )


def test_an_operator_is_one_however_spaced_and_a_misspelt_one_is_named():
    def with_first(name):
        names = pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(name)).otherwise(pl.format("Camera {}", "operator"))
        return flawlens.study(CROSSED.with_columns(operator=names), "x", **ROLES)

    assert with_first("camera\u00a00").to_dict()["operators"] == 3
    assert "misspelt: Camrea 0" in notes(with_first("Camrea 0"))
