"""A report names the day, the settings and the very files that it is about; summary.md says the same in short."""

import datetime
import hashlib
import os
import time

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens.report import markdown, provenance


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def readings(tmp_path):
    path = tmp_path / "t.csv"
    pl.DataFrame({"gap": np.random.default_rng(0).normal(10, 0.1, 60)}).write_csv(path)
    return path


@pytest.fixture
def labelled(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for name in "abc":
        cv2.imwrite(str(tmp_path / "images" / f"{name}.png"), np.full((20, 20), ord(name), np.uint8))
        (tmp_path / "labels" / f"{name}.txt").write_text("0 0.5 0.5 0.4 0.4\n")
    return tmp_path


def explained(folder, **options):
    return flawlens.explain(folder / "images", folder / "labels", folder / "labels", **options)


def test_the_page_and_the_summary_name_the_inputs_and_settings(readings, tmp_path):
    flawlens.chart(readings, column="gap", baseline=30, usl=10.9, out=tmp_path / "out")
    checksum = sha256(readings.read_bytes())
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    for expected in (checksum, datetime.date.today().isoformat(), "usl <code>10.9</code>", "Approved by"):
        assert expected in page
    summary = (tmp_path / "out" / "summary.md").read_text("utf-8")
    assert checksum[:12] in summary
    assert "baseline 30" in summary


def test_a_folder_has_the_checksum_of_what_sha256sum_lists(labelled):
    images = sorted((labelled / "images").iterdir())
    listed = "".join(f"{sha256(path.read_bytes())}  {path.name}\n" for path in images)
    assert explained(labelled).provenance.inputs[0].checksum == sha256(listed.encode())


def test_the_record_follows_the_content_and_the_settings_alone(labelled):
    mark = explained(labelled, out=labelled / "labels" / "report").provenance.mark
    assert explained(labelled, workers=1).provenance.mark == mark
    assert explained(labelled, iou=0.5).provenance.mark != mark
    (labelled / "labels" / "a.txt").write_text("0 0.5 0.5 0.4 0.5\n")
    assert explained(labelled).provenance.mark != mark


def test_a_file_that_changed_after_the_run_gets_no_checksum(readings):
    result = flawlens.chart(readings, column="gap")
    readings.write_text("gap\n1\n")
    os.utime(readings, (time.time(), time.time()))
    [table] = result.provenance.inputs
    assert not table.checksum
    assert "changed since" in result.to_html()


def test_a_table_in_memory_is_called_that(readings):
    [table] = flawlens.chart(pl.read_csv(readings), column="gap").provenance.inputs
    assert (table.name, table.checksum) == ("DataFrame", "")


def test_a_huge_folder_is_not_read_again(labelled, monkeypatch):
    monkeypatch.setattr(provenance, "MOST_BYTES", 10)
    assert "names and sizes" in explained(labelled).provenance.inputs[0].remark


def test_names_stay_text_in_markdown(tmp_path):
    name = "<img src=x> [a](http://b) *c* @d #1"
    table = pl.DataFrame({name: np.random.default_rng(0).normal(size=40)})
    summary = flawlens.chart(table, column=name, fail_on_alarm=True).to_markdown()
    assert r"\<img src=x\> \[a\](http\://b) \*c\*" in summary
    for live in (" <img", "@d", "#1"):
        assert live not in summary


def test_a_long_list_is_cut_short():
    body = markdown._body([f"  line {number}" for number in range(40)]).splitlines()
    assert len(body) == markdown.MOST_LINES + 1
    assert "28 more" in body[-1]
