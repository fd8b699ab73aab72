"""Every command takes the columns of one table for the same things."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import flawlens
from tests.conftest import notes

PARTS, SHOTS = 40, 3
ROW = np.arange(PARTS * SHOTS)
PART = ROW // SHOTS
STAMPS = [datetime(2026, 3, 2) + timedelta(minutes=10 * int(row)) for row in ROW]
SHUFFLED = np.random.default_rng(0).permutation(ROW)
NONE = {"group": [], "part": [], "time": None, "measurement": None}


def parts(*names):
    return {"group": list(names), "part": list(names)}


#: The columns, the order of the rows, and the roles that they have.
TABLES = {
    "none": ({"machine": np.array(["A", "B"])[SHUFFLED % 2]}, ROW, {}),
    "integer part": ({"part": PART + 1}, SHUFFLED, parts("part")),
    "text serial": ({"Serial No": [f"S{part}" for part in PART]}, SHUFFLED, parts("Serial No")),
    "text under another name": ({"board": [f"B{part}" for part in PART]}, ROW, parts("board")),
    "restarting in each lot": ({"lot": [f"L{lot}" for lot in PART // 8], "part": PART % 8}, ROW, parts("part", "lot")),
    "under three cameras": ({"camera": ROW % SHOTS, "part": PART}, ROW, parts("part")),
    "a serial and its type": ({"part": PART % 8, "serial": PART}, ROW, parts("serial")),
    "one row each": ({"serial": SHUFFLED}, ROW, {"part": ["serial"]}),
    "shuffled times": ({"made": STAMPS}, SHUFFLED, {"time": "made"}),
    "reversed times": ({"made": STAMPS, "part": PART}, ROW[::-1], parts("part") | {"time": "made"}),
    "reversed counter": ({"sequence": ROW}, ROW[::-1], {"time": "sequence"}),
    "clashing names": ({"group": PART, "label": ROW % 2}, ROW, {"group": ["group"]}),
    "renamed already": ({"meta_part": PART, "meta_order": ROW}, ROW, parts("part") | {"time": "order"}),
    **{
        f"long by {name}": (
            {"part": PART, name: ["gap", "flush", "bore"] * PARTS, "unit": ["mm", "mm", "um"] * PARTS},
            ROW,
            parts("part") | {"measurement": name},
        )
        for name in ("measurement", "Feature")
    },
    "long and restarting": (
        {"lot": PART // 8, "part": PART % 8, "feature": ["gap", "flush", "bore"] * PARTS},
        ROW,
        parts("part", "lot") | {"measurement": "feature"},
    ),
}


def table_of(columns, order=ROW):
    values = np.random.default_rng(1).normal(10, 1, len(ROW))
    return pl.DataFrame(columns | {"value": values})[order.copy()]


def failing(table, seed=2):
    return table.with_columns(failed=np.random.default_rng(seed).random(len(table)) < 0.3)


def measured(table):
    """With a row of the table as the metadata of each of some unlike images."""
    rng = np.random.default_rng(3)
    images = {f"{row}.png": rng.integers(0, 255, (40, 40), dtype=np.uint8) for row in ROW}
    mask = np.zeros((40, 40), np.uint8)
    mask[10:20, 10:20] = 255
    metadata = table.with_columns(file=pl.Series(list(images)))
    return images, dict.fromkeys(images, mask), metadata


def roles(result):
    return result.to_dict()["read"]["roles"]


@pytest.mark.parametrize("name", TABLES)
def test_all_commands_agree_on_the_roles(name):
    columns, order, expected = TABLES[name]
    table = table_of(columns, order)
    images, truth, metadata = measured(table)
    reasoned = flawlens.reason(failing(table), "failed")
    explored = flawlens.explore(table)
    defects = flawlens.measure(images, truth=truth, metadata=metadata)
    for result in (reasoned, explored, flawlens.chart(table, "value"), defects):
        assert roles(result) == NONE | expected
    groups = PARTS if "group" in expected else len(ROW)
    assert reasoned.search.groups == groups
    assert len(np.unique(explored.subject.study.groups)) == groups
    assert defects.defects["group"].n_unique() == groups


def test_explore_reads_the_metadata_of_images_as_the_others_do():
    table = table_of(TABLES["restarting in each lot"][0] | {"made": STAMPS}, SHUFFLED)
    images, _, metadata = measured(table)
    result = flawlens.explore(images, metadata=metadata, topics=1)
    assert roles(result) == NONE | parts("part", "lot") | {"time": "made"}
    assert result.images["made"].to_list() == STAMPS
    assert result.images["group"].to_list() == [f"L{part // 8}/{part % 8}" for part in PART]


@pytest.mark.parametrize("name", ["shuffled times", "reversed times", "reversed counter"])
def test_explore_and_chart_put_the_rows_in_one_order(name):
    columns, order, expected = TABLES[name]
    table = table_of(columns, order)
    in_time = table_of(columns)["value"].to_list()
    assert flawlens.explore(table).subject.study.variables["value"].values.tolist() == in_time
    assert flawlens.chart(table, "value", order=expected["time"]).points["value"].to_list() == in_time
    unasked = flawlens.chart(table, "value")
    shuffled = order is SHUFFLED
    assert unasked.points["value"].to_list() == (table["value"].to_list() if shuffled else in_time)
    assert ("--order sorts them" in notes(unasked)) == shuffled


@pytest.mark.parametrize("name", ["measurement", "Feature"])
def test_explore_and_chart_see_the_same_measurements(name):
    table = table_of(TABLES[f"long by {name}"][0]).rename({"value": "Actual"})
    variables = flawlens.explore(table).subject.study.variables
    charted = flawlens.chart(table, "Actual").points.partition_by(name, as_dict=True)
    assert {key: points["value"].to_list() for (key,), points in charted.items()} == {
        key: variable.values.tolist() for key, variable in variables.items()
    }
    assert list(flawlens.explore(table, columns="Actual").subject.study.variables) == ["Actual"]


def test_the_outcome_joins_parts_into_lots_but_never_splits_them():
    rng = np.random.default_rng(0)
    row = np.arange(960)
    table = pl.DataFrame({"part": row // 4, "pair": row // 2, "tray": [f"T{tray}" for tray in row // 24]})
    for shared_by, group in ((2, "part"), (4, "part"), (24, "tray")):
        failed = (rng.random(len(row)) < 0.3)[row // shared_by]
        assert roles(flawlens.reason(table.with_columns(failed=failed, x=rng.random(960)), "failed")) == NONE | {
            "group": [group],
            "part": ["part"],
        }


def test_the_images_of_a_part_are_one_group():
    table = table_of({"image": [f"{row}.png" for row in ROW], "part": PART})
    assert flawlens.reason(failing(table), "failed").search.groups == PARTS
    assert roles(flawlens.explore(table))["group"] == ["part"]


def test_a_guess_never_parts_images_that_look_alike():
    table = table_of({"note": [f"N{row}" for row in np.minimum(ROW, 110)], "group": ["A", "B"] * 60})
    images, truth, metadata = measured(table)
    copies = {name: images[f"{row // 2 * 2}.png"] for row, name in enumerate(images)}
    alone = flawlens.measure(copies, truth=truth).defects["group"].n_unique()
    assert 50 < flawlens.measure(copies, truth=truth, metadata=metadata).defects["group"].n_unique() <= alone == 60


def test_what_is_stated_is_recorded():
    table = table_of({"part": PART, "lot": PART // 8, "made": STAMPS, "step": ROW})
    assert roles(flawlens.reason(failing(table), "failed", group="lot"))["group"] == ["lot"]
    stated = {"group": ["lot"], "part": ["part"], "time": "step"}
    assert roles(flawlens.explore(table, group="lot", time="step")) == NONE | stated
    assert roles(flawlens.chart(table, "value", order="step"))["time"] == "step"
