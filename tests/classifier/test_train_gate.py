"""The gate of `train` against a family of broken models and data.

One small network scores each image by its grey, so a test can paint any model's scores into its data.
"""

import re

import cv2
import numpy as np
import polars as pl
import pytest

from tests import networks
from tests.conftest import optional
from tests.verdicts import verdict

pytestmark = pytest.mark.slow
optional("xgboost")

RIGHT, LIMIT = 4, 0.05  # the score of a clear defect, and minus that of a clearly good part
ESCAPES, FALSE_REJECTS = ["--max-escape", LIMIT], ["--max-false-reject", LIMIT]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """By their classes. The first bad class's logit is (grey - 128) / 10, and any other is never predicted."""
    found = {}
    for classes in ("OK,crack", "OK,crack,dent"):
        outputs = classes.count(",") + 1
        found[classes] = networks.grey_scorer(tmp_path_factory.mktemp("model") / "model.onnx", outputs)
    return found


def parts(good=-RIGHT, crack=RIGHT, *, count=100, noise=0.7, lot="old", seed=0):
    """So many images of each class, with these mean scores."""
    rng = np.random.default_rng(seed)
    scores = np.concatenate([rng.normal(mean, noise, count) for mean in (good, crack)])
    return pl.DataFrame({"class": np.repeat(["OK", "crack"], count), "score": scores, "lot": [lot] * (2 * count)})


@pytest.fixture
def judge(models, tmp_path, capsys):
    """The status of each check that did not pass, and the summary."""

    def run(table, *options, stage="network"):
        table = table.with_columns(image=pl.format("{}.png", pl.int_range(pl.len())))
        table = table if "serial" in table else table.with_columns(serial=pl.int_range(pl.len()))
        (tmp_path / "images").mkdir(exist_ok=True)
        for name, score in table.select("image", "score").rows():
            cv2.imwrite(str(tmp_path / "images" / name), np.full((8, 8), round(128 + 10 * score), np.uint8))
        table.drop("score").write_csv(tmp_path / "metadata.csv")
        classes = "OK,crack,dent" if "dent" in table["class"] else "OK,crack"
        arguments = ["train", tmp_path / "images", "--metadata", tmp_path / "metadata.csv", "--group", "serial"]
        arguments += ["--model", models[classes], "--classes", classes, "--mean", 0, "--std", 1, "--unseen", "all"]
        arguments += ["--stage", stage, *(["--test", "lot=new"] if "new" in table["lot"] else []), *options]
        summary = verdict(arguments, tmp_path / "out", capsys)
        require_one_count(summary, (tmp_path / "out/report.html").read_text())
        checks = summary["gate"]["checks"]
        return {check["name"]: check["status"] for check in checks if check["status"] != "passed"}, summary

    return run


def require_one_count(summary, page):
    """The headline, the matrix, the counts and the rates are of the same verdicts."""
    matrix, rates = np.array(summary["confusion"]), summary["rates"]
    escapes, false_rejects = matrix[1:, 0].sum(), matrix[0, 1:].sum()
    assert (escapes, false_rejects) == (rates["escapes"]["events"], rates["false_rejects"]["events"])
    assert sum(summary["sent_to_a_person"]) == rates["review"]["events"] == summary["counts"].get("review", 0)
    assert matrix.sum() + rates["review"]["events"] == summary["images"]
    assert re.search("<h1>(.*)</h1>", page)[1] == summary["headline"]
    assert not rates["escapes"]["rows"] or summary["headline"].startswith(f"{escapes} of {rates['escapes']['rows']} ")


def with_test(new):
    return pl.concat([parts(), new.with_columns(lot=pl.lit("new"))])


@pytest.mark.parametrize("table", [parts(), with_test(parts(seed=1))], ids=["folds", "test"])
@pytest.mark.parametrize("stage", ["auto", "xgboost"])
def test_a_good_model_passes(judge, table, stage):
    assert judge(table, *ESCAPES, *FALSE_REJECTS, stage=stage)[0] == {}


def test_a_fair_model_passes_with_some_help_from_a_person(judge):
    faults, summary = judge(parts(-1.2, 1.2, count=300, noise=1), *ESCAPES)
    assert faults == {}
    assert 0.05 < summary["rates"]["review"]["rate"] < 0.35


def test_a_few_escapes_within_the_limit_send_no_crowd_to_a_person(judge):
    faults, summary = judge(pl.concat([parts(count=295), parts(crack=-RIGHT, count=5)]), *ESCAPES)
    assert faults == {}
    assert summary["rates"]["review"]["rate"] < 0.1


@pytest.mark.parametrize("limit", [ESCAPES, FALSE_REJECTS])
@pytest.mark.parametrize(
    "table",
    [parts(-4, -4, noise=0), parts(-4, -4), parts(0, 0), parts(4, 4), parts(4, -4), parts(-1.5, -1, noise=0.7)],
    ids=["constant", "passes all", "guesses", "rejects all", "inverted", "nearly blind"],
)
def test_a_model_that_does_not_look_fails_either_limit(judge, table, limit):
    assert "failed" in judge(table, *limit)[0].values()


@pytest.mark.parametrize("stage", ["auto", "tree"])
def test_no_second_stage_makes_a_blind_model_pass(judge, stage):
    assert "failed" in judge(parts(-4, -4), *ESCAPES, stage=stage)[0].values()


def test_sending_nearly_everything_to_a_person_fails(judge):
    faults, summary = judge(parts(), *ESCAPES, *FALSE_REJECTS, "--review", 0.9)
    assert faults == {"false_rejects": "failed"}
    assert "go to a person" in summary["gate"]["text"]


def test_the_test_is_judged_and_not_the_images_that_tuned_the_band(judge):
    new = pl.concat([parts(count=68), parts(crack=-RIGHT, count=32)])
    faults, summary = judge(with_test(new), *ESCAPES)
    assert faults == {"escapes": "failed"}
    assert summary["gate"]["text"].startswith("The gate fails. 32 of 100 bad parts (32%) escape")


def test_without_a_test_each_fold_is_judged_by_a_band_that_it_did_not_tune(judge):
    lots = [parts(crack=-1 if lot == 0 else RIGHT, count=20, noise=0.2, seed=lot) for lot in range(5)]
    like_those_cracks = parts(good=-1, count=8, noise=0.4).head(8)  # or the guard would catch them
    table = pl.concat(pl.concat([lot, like_those_cracks]).with_columns(serial=at) for at, lot in enumerate(lots))
    faults, summary = judge(table, *ESCAPES)
    assert faults == {"escapes": "failed"}
    assert summary["rates"]["escapes"]["events"] == 20


def test_worse_on_good_parts_only(judge):
    table = pl.concat([parts(count=80), parts(good=RIGHT, count=20)])
    assert judge(table, *ESCAPES)[0] == {}
    assert judge(table, *ESCAPES, *FALSE_REJECTS)[0] == {"false_rejects": "failed"}


def test_a_lucky_test_does_not_outweigh_the_folds(judge):
    table = pl.concat([parts(count=70), parts(good=RIGHT, count=30), parts(lot="new")])
    assert judge(table, *FALSE_REJECTS)[0] == {"false_rejects": "failed"}


def test_lucky_in_a_few_lots(judge):
    faults, summary = judge(parts().with_columns(serial=pl.int_range(200) % 4), *ESCAPES)
    assert faults == {"escapes": "unproven"}
    assert "more groups with bad images" in summary["gate"]["text"]


@pytest.mark.parametrize("limit", [ESCAPES, FALSE_REJECTS])
@pytest.mark.parametrize("table", [parts(count=20), with_test(parts(count=20))], ids=["folds", "test"])
def test_too_little_data(judge, table, limit):
    assert set(judge(table, *limit)[0].values()) == {"unproven"}


def test_a_test_with_no_good_image_cannot_show_that_any_passes(judge):
    assert judge(with_test(parts().filter(pl.col("class") == "crack")), *ESCAPES)[0] == {"classes": "unproven"}


def dents(score, count, lot="old"):
    return parts(score, count=count, lot=lot, seed=5).head(count).with_columns(pl.lit("dent").alias("class"))


@pytest.mark.parametrize("count", [2, 8, 40])
def test_blind_to_one_class(judge, count):
    assert judge(pl.concat([parts(count=300), dents(-RIGHT, count)]), *ESCAPES)[0]["class dent"] == "failed"


def test_a_class_that_the_test_lacks(judge):
    assert judge(pl.concat([with_test(parts()), dents(RIGHT, 20)]), *ESCAPES)[0] == {"classes": "unproven"}


def test_a_faint_class_that_the_band_catches_passes(judge):
    assert judge(pl.concat([parts(count=200), dents(-1, 30)]), *ESCAPES)[0] == {}


def with_dents(found, missed):
    dents = pl.DataFrame({"class": "dent", "score": [float(RIGHT)] * found + [-float(RIGHT)] * missed, "lot": "old"})
    return pl.concat([parts(count=400), dents])


def test_a_blind_class_fails_a_limit_on_false_rejects_too(judge):
    assert judge(with_dents(0, 40), *FALSE_REJECTS)[0] == {"class dent": "failed"}


def test_a_pass_names_a_class_that_breaks_the_limit_by_itself(judge):
    faults, summary = judge(with_dents(14, 6), *ESCAPES)
    assert faults == {}
    assert re.search(r"Of class dent alone, [56] of 20 escape", summary["gate"]["text"])
