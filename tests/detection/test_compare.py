import json

import polars as pl
import pytest

import flawlens
from flawlens import cli
from tests import writers


def without(tiles, category):
    return [row for row in json.loads(tiles["predictions"].read_text()) if row["category_id"] != category]


@pytest.mark.slow
def test_levelled_against_plain(tiles, explained, compared):
    result, out = compared
    summary, table = json.loads((out / "summary.json").read_text()), pl.read_csv(out / "defects.csv")
    assert (summary["counts"], summary["candidate_counts"]["correct"]) == (explained[0].counts, 244)
    for column, counts in (("outcome", "counts"), ("candidate_outcome", "candidate_counts")):
        assert dict(table[column].drop_nulls().value_counts().rows()) == summary[counts]
    assert [(table["change"] == kind).sum() for kind in ("fixed", "newly_missed")] == [
        summary["fixed"],
        summary["newly_missed"],
    ]
    assert not result.regression.worse
    assert summary["changes"]["missed"]["low"] < 0 < summary["changes"]["missed"]["high"]
    assert [(old["conditions"], old["status"]) for old in summary["old_findings"]] == [
        (explained[0].to_dict()["findings"][0]["conditions"], "remains")
    ]


@pytest.mark.parametrize("confidence", [0.8, None])
@pytest.mark.slow
def test_a_model_against_itself_shows_no_change(confidence, tiles):
    result = flawlens.compare(
        **tiles | {"confidence": confidence}, candidate=tiles["predictions"], fail_on_regression=True
    )
    assert result.verdict.startswith("No change")
    assert (result.findings, result.gate_failed, result.defects["change"].count()) == ([], False, 0)


@pytest.mark.slow
def test_without_a_confidence_the_two_tile_models_are_not_told_apart(tiles):
    levelled = tiles["truth"].with_name("predictions-levelled.json")
    result = flawlens.compare(**tiles | {"confidence": None}, candidate=levelled, fail_on_regression=True)
    rejects = result.to_dict()["changes"]["false_rejects"]
    assert (result.gate_failed, rejects["new"]) == (False, rejects["old"])
    stated = {"confidence": result.old.point.confidence, "candidate_confidence": result.new.point.confidence}
    assert flawlens.compare(**tiles | stated, candidate=levelled).to_dict()["changes"] == result.to_dict()["changes"]


@pytest.mark.slow
def test_losing_the_blowholes_fails_the_gate_and_names_them(tiles, tmp_path):
    candidate = writers.save(tmp_path / "new.json", without(tiles, 1))
    options = ["compare", *(word for name, value in tiles.items() for word in (f"--{name}", str(value)))]
    options += ["--candidate", str(candidate), "--out", str(tmp_path)]
    assert (cli.main(options), cli.main([*options, "--fail-on-regression"])) == (0, 1)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["findings"][0]["conditions"] == [{"feature": "label", "op": "==", "value": "blowhole"}]
    assert "class blowhole" in summary["verdict"]


@pytest.mark.slow
def test_a_class_lost_on_too_few_groups_to_test_does_not_pass(tiles):
    result = flawlens.compare(**tiles, candidate=without(tiles, 4), fail_on_regression=True)
    assert result.to_dict()["classes"]["fray"]["verdict"] == "worse, on too few groups to test"
    assert result.gate_failed
    assert "class fray" in result.gate.text


@pytest.mark.slow
def test_a_perfect_candidate_is_better_and_the_old_finding_is_gone(tiles):
    result = flawlens.compare(**tiles, candidate=tiles["truth"], fail_on_regression=True)
    assert result.verdict.startswith("The new model is better")
    assert (result.gate_failed, [old.status for old in result.earlier]) == (False, ["gone"])


@pytest.mark.slow
def test_a_candidate_that_finds_nothing_has_not_cured_the_old_finding(tiles):
    result = flawlens.compare(**tiles, candidate=[], fail_on_regression=True)
    assert (result.gate_failed, [old.status for old in result.earlier]) == (True, ["remains"])
    assert "The gate fails" in result.to_html()


@pytest.mark.slow
def test_more_false_alarms_fail_the_gate(tiles):
    result = flawlens.compare(
        **tiles, candidate=tiles["predictions"], candidate_confidence=0.5, fail_on_regression=True
    )
    verdicts = [change.verdict for change in result.regression.overall.values()]
    assert verdicts == ["better", "worse", "better", "better", "worse"]
    assert result.gate_failed


@pytest.mark.slow
def test_every_kind_of_old_finding_is_followed(demo):
    result, out = demo
    files = [out / "demo-data" / name for name in ("images", "truth.json", "predictions.json", "predictions.json")]
    same = flawlens.compare(*files, metadata=out / "demo-data/metadata.csv", confidence=0.25)
    assert [(old.finding, old.status) for old in same.earlier] == [(own, "remains") for own in result.findings]


def test_a_model_that_collapses_to_one_class_does_not_pass(labels, images):
    masks = {name: writers.class_mask(defects) for name, defects in labels.items()}
    result = flawlens.compare(
        images, masks, masks, {name: 2 * (mask > 0).view("uint8") for name, mask in masks.items()}
    )
    assert result.to_dict()["candidate_counts"]["misclassified"] == 10
    with pytest.raises(flawlens.InputError, match="--mode detection"):
        flawlens.compare(images, masks, masks, {name: mask > 0 for name, mask in masks.items()})
