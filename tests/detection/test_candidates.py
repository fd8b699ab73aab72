"""Several candidates in one comparison."""

import json

import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens import cli
from flawlens.detection import model_names, regression
from flawlens.detection.paired_counts import Count, Metric
from flawlens.labels.sources import several
from flawlens.statistics.paired import Paired
from tests.detectors import Line


def compared(line, old, candidates, **options):
    return flawlens.compare(None, line.truth, old, candidates, no_images=True, **{"confidence": 0.5} | options)


def losing(line, lost):
    return line.hits(lambda defect: defect["image_id"] >= lost)


def test_each_is_named_everywhere_though_all_files_have_one_name(tmp_path):
    line = Line(100, 20)
    models = {"old": losing(line, 30), "a": losing(line, 30), "b": line.hits(), "c": losing(line, 70)}
    arguments = ["compare", *line.files(tmp_path), "--confidence", "0.5", "--fail-on-regression"]
    for name, rows in models.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "predictions.json").write_text(json.dumps(rows))
        arguments += ["--predictions" if name == "old" else "--candidate", tmp_path / name / "predictions.json"]
    out = tmp_path / "out"
    assert cli.main([*map(str, arguments), "--out", str(out)]) == 1

    summary = json.loads((out / "summary.json").read_text())
    assert [(one["name"], one["standing"], one["gate_failed"]) for one in summary["candidates"]] == [
        ("a/predictions.json", "level", False),
        ("b/predictions.json", "better", False),
        ("c/predictions.json", "worse", True),
    ]
    assert summary["gate"]["text"].startswith(
        "The gate fails. Candidate 3 (c/predictions.json): The new model is worse"
    )
    for file in ("report.html", "summary.md", "candidate-2.html"):
        assert "Candidate 2 (b/predictions.json)" in (out / file).read_text(encoding="utf-8")
    assert (out / "summary.md").read_text(encoding="utf-8").count("- candidate ") == 3
    changes = pl.read_csv(out / "defects.csv").drop_nulls("change").group_by("candidate", "change").len()
    assert set(changes.rows()) == {(2, "fixed", 30), (3, "newly_missed", 40)}

    assert cli.main([*map(str, arguments[:-4]), "--out", str(out)]) == 0
    assert not list(out.glob("candidate-*"))


def test_a_list_of_one_is_no_list():
    line = Line(60, 10)
    old, new = line.hits(), losing(line, 9)
    assert compared(line, old, [new]).to_dict() == compared(line, old, new).to_dict()


def test_their_number_is_allowed_for_and_hides_no_loss():
    line = Line(200, 0)
    old, new = line.hits(), losing(line, 7)  # as unlikely as seven heads in a row
    assert compared(line, old, new).regression.worse
    result = compared(line, old, [new, old, old, old, old, old], fail_on_regression=True)
    assert not result.candidates[0].regression.worse
    assert "Candidate 1 (predictions in memory): As the only candidate it would be called worse" in result.gate.text


def test_each_may_have_its_own_threshold():
    line = Line(60, 10)
    old = line.hits()
    result = compared(line, old, [old, old], candidate_confidence=[0.5, 0.9])
    assert result.verdict == "Candidate 2 is worse; candidate 1 is not clearly better or worse"
    with pytest.raises(flawlens.InputError, match="once for each --candidate"):
        compared(line, old, [old, old, old], candidate_confidence=[0.5, 0.9])
    with pytest.raises(flawlens.InputError, match="at most 10"):
        compared(line, old, [old] * 11)


def test_one_models_list_is_not_taken_for_several():
    rows = [{"image": name, "label": "dent", "box": [1, 1, 5, 5]} for name in ("a.png", "b.png")]
    frame = pl.DataFrame(rows)
    for one in (rows, [], [rows[:1], rows[1:]], [frame[:1], frame[1:]], ['[{"name": "dent"}]', "[]"], frame):
        assert len(several.apart(one)) == 1
    for two in (["a.json", "b.json"], [rows, []], (frame, frame), [len, len], [{"a.png": rows}, {"a.png": rows}]):
        assert len(several.apart(two)) == 2


def test_a_name_is_the_shortest_end_that_tells_it_apart():
    paths = ["runs/1/val/p.json", "runs/2/val/p.json", "runs/q.json", "runs/q.json", []]
    assert model_names.of(paths) == ["1/val/p.json", "2/val/p.json", "q.json", "q.json", ""]


def test_among_ten_a_gross_loss_still_shows_in_many_counts():
    rng = np.random.default_rng(0)
    group = np.arange(60)
    counts = {Count(Metric.MISSED, str(at)): Paired(*rng.integers(0, 50, (2, 60)), group) for at in range(40)}
    counts[Count(Metric.MISSED)] = Paired(np.zeros(60, int), rng.integers(1, 50, 60), group)
    assert regression.count_changes(counts, 0, candidates=10)[Count(Metric.MISSED)].verdict == "worse"
