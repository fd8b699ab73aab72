"""How often each command reports a finding where there is none, and how often it finds a planted cause.

Every run is a whole command with its defaults on real images. A way returns the command's result; a planted one
also returns whether a finding is the right one.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import flawlens
from benchmarks import real as sets
from benchmarks.real import false_alarms, hits, luck, wander
from benchmarks.tables import BASE, PLANTED, jaccard, selected

NOISE = {}
CAUSES = {}
RATE = 0.25  # of failures that have no cause


class Way(NamedTuple):
    run: Callable
    needs: Callable  # whether a set can be used for it


def way(table, title, needs=lambda real: True):
    def register(function):
        table[title] = Way(function, needs)
        return function

    return register


def has_things(real):
    return real.thing.max() + 1 < len(real.thing)


def has_repeats(real):
    """On a board or a radiograph, a false alarm at one place of every image would be a true pattern."""
    return has_things(real) and np.bincount(real.thing).max() <= 16


def has_good(real):
    return not real.bad.all()


def has_classes(real):
    return len(real.truth["categories"]) > 1


def explain(real, predictions, **options):
    return flawlens.explain(real.images, options.pop("truth", real.truth), predictions, workers=1, **options)


def compare(real, old, new, **options):
    return flawlens.compare(real.images, real.truth, old, new, workers=1, **options)


def stated(real, predictions, **options):
    return explain(real, predictions, confidence=0.5, **options)


def some_hits(real, rng):
    return hits(real, rng, rng.random(len(real.image)) > RATE)


def all_hits(real, rng):
    return hits(real, rng, np.ones(len(real.image), dtype=bool))


def by_thing(real):
    return {"metadata": real.metadata(lot=[f"L{at}" for at in real.thing]), "group": "lot"}


@way(NOISE, "explain: misses, one by one")
def _(real, rng):
    return stated(real, some_hits(real, rng))


@way(NOISE, "explain: misses of whole images")
def _(real, rng):
    return stated(real, hits(real, rng, luck(rng, real.image, 1) > RATE))


@way(NOISE, "explain: misses by lot, with --group", has_things)
def _(real, rng):
    return stated(real, hits(real, rng, luck(rng, real.thing[real.image]) > RATE), **by_thing(real))


@way(NOISE, "explain: misses by lot, without --group", has_things)
def _(real, rng):
    return stated(real, hits(real, rng, luck(rng, real.thing[real.image]) > RATE))


@way(NOISE, "explain: misses that drift with the files' order")
def _(real, rng):
    miss_rate = 2 * RATE * wander(rng, len(real.thing))[real.image]
    return stated(real, hits(real, rng, rng.random(len(miss_rate)) > miss_rate))


@way(NOISE, "explain: wrong classes", has_classes)
def _(real, rng):
    classes = len(real.truth["categories"])
    rows = all_hits(real, rng)
    for row, draw in zip(rows, luck(rng, real.image), strict=True):
        if draw < RATE:
            row["category_id"] = (row["category_id"] + int(rng.integers(classes - 1))) % classes + 1
    return stated(real, rows)


@way(NOISE, "explain: loose outlines")
def _(real, rng):
    rows = [{key: row[key] for key in row if key != "segmentation"} for row in all_hits(real, rng)]
    for row, draw in zip(rows, luck(rng, real.image), strict=True):
        x, y, width, height = row["bbox"]
        row["bbox"] = [x, y, width * (0.4 if draw < RATE else 1), height]
    return stated(real, rows)


@way(NOISE, "explain: false alarms anywhere")
def _(real, rng):
    return stated(real, all_hits(real, rng) + false_alarms(real, rng, rng.poisson(0.6, len(real.thing))))


@way(NOISE, "explain: false alarms in bursts, of any class")
def _(real, rng):
    counts = rng.poisson(4, len(real.thing)) * (rng.random(len(real.thing)) < 0.15)
    return stated(real, all_hits(real, rng) + false_alarms(real, rng, counts, any_class=True))


@way(NOISE, "explain: false alarms on good images only", has_good)
def _(real, rng):
    return stated(real, all_hits(real, rng) + false_alarms(real, rng, rng.poisson(0.6 * ~real.bad)))


@way(NOISE, "explain: false alarms on bad images only", has_good)
def _(real, rng):
    return stated(real, all_hits(real, rng) + false_alarms(real, rng, rng.poisson(0.8 * real.bad)))


@way(NOISE, "explain: false alarms by lot, without --group", has_things)
def _(real, rng):
    return stated(real, all_hits(real, rng) + false_alarms(real, rng, rng.poisson(1.2 * luck(rng, real.thing, 1))))


@way(NOISE, "explain: the same false alarm in every shot of a part, without --group", has_repeats)
def _(real, rng):
    counts = (rng.random(real.thing.max() + 1) < 0.3)[real.thing]
    seeds = rng.integers(2**31) + real.thing
    return stated(real, all_hits(real, rng) + false_alarms(real, rng, counts.astype(int), seeds=seeds))


@way(NOISE, "explain: labels that were forgotten")
def _(real, rng):
    labelled = [defect for defect in real.truth["annotations"] if rng.random() > RATE]
    return stated(real, all_hits(real, rng), truth=real.truth | {"annotations": labelled})


@way(NOISE, "explain: all at once, tuned threshold, idle metadata and the line's log")
def _(real, rng):
    rows = some_hits(real, rng)
    images = len(real.thing)
    rows += false_alarms(real, rng, rng.poisson(0.4, images))
    for row in rows:
        row["score"] = rng.uniform(0.1, 1)
        row["category_id"] = rng.choice(real.truth["categories"])["id"] if rng.random() < 0.1 else row["category_id"]
    counts = np.bincount([row["image_id"] for row in rows], minlength=images)
    columns = {"shift": rng.choice(["day", "night"], images), "speed": rng.normal(size=images), "marks": counts}
    return explain(real, rows, metadata=real.metadata(**columns))


@way(NOISE, "compare: a fifth of the predictions dropped")
def _(real, rng):
    old = some_hits(real, rng)
    return compare(real, old, [row for row in old if rng.random() > 0.2], confidence=0.5)


@way(NOISE, "compare: a fifth of the lots dropped, without --group")
def _(real, rng):
    old = some_hits(real, rng)
    kept = luck(rng, real.thing) > 0.2
    return compare(real, old, [row for row in old if kept[row["image_id"]]], confidence=0.5)


@way(NOISE, "compare: equal models, both unsure of small defects, no --confidence")
def _(real, rng):
    small = real.defects["size"].rank().to_numpy() / len(real.image) < 0.3
    old, new = (
        hits(real, rng, rng.random(len(small)) > np.where(small, 0.5, 0.05))
        + false_alarms(real, rng, rng.poisson(0.2, len(real.thing)))
        for _ in range(2)
    )
    return compare(real, old, new)


@way(NOISE, "reason: the table of `measure`, failures by lot", has_things)
def _(real, rng):
    return flawlens.reason(real.defects.with_columns(failed=luck(rng, real.thing[real.image]) < RATE), "failed")


def _bare_table(real, rng):
    """As a user's own table has it: no names of ours."""
    table = real.defects.select(pl.selectors.float()).rename(lambda name: f"own_{name}")
    return table.with_columns(failed=luck(rng, real.image, 0.9) < RATE)


@way(NOISE, "reason: repeats numbered by a column, rows in any order")
def _(real, rng):
    table = _bare_table(real, rng).with_columns(part=real.image)
    return flawlens.reason(table[rng.permutation(len(table))], "failed")


@way(NOISE, "reason: repeats that no column names")
def _(real, rng):
    return flawlens.reason(_bare_table(real, rng), "failed")


def _lowest(real, name, share=0.25):
    values = real.defects[name].to_numpy()
    return values <= np.nanquantile(values, share)


def _classes(real, rng, number):
    """So many classes, from those with an eighth of the defects or more."""
    counts = real.defects["label"].value_counts().sort("label")
    common = counts.filter(pl.col("count") >= len(real.image) / 8)["label"].to_list()
    return real.defects["label"].is_in(rng.choice(common, number, replace=False).tolist()).to_numpy()


def _found(real, rng, planted):
    return luck(rng, real.image, 0.25) > np.where(planted, PLANTED, BASE)


def _names(result, target, planted, table):
    """Whether the findings select the planted rows: the first alone, or the first two together."""
    own = [finding["conditions"] for finding in result.to_dict()["findings"] if finding["target"] == target]
    rows = [selected(table, conditions) for conditions in own[:2]]
    return any(jaccard(np.any(rows[:some], axis=0), planted) >= 0.7 for some in range(1, len(rows) + 1))


def _misses(real, rng, planted, **options):
    result = stated(real, hits(real, rng, _found(real, rng, planted)), **options)
    return result, _names(result, "missed", planted, result.defects)


@way(CAUSES, "explain: small defects are missed")
def _(real, rng):
    return _misses(real, rng, _lowest(real, "size"))


@way(CAUSES, "explain: faint defects are missed", lambda real: real.defects["clipped_share"].median() < 0.5)
def _(real, rng):
    return _misses(real, rng, _lowest(real, "contrast_magnitude"))


@way(CAUSES, "explain: defects on the left are missed")
def _(real, rng):
    return _misses(real, rng, _lowest(real, "position_x"))


@way(CAUSES, "explain: one class is missed", has_classes)
def _(real, rng):
    return _misses(real, rng, _classes(real, rng, 1))


@way(CAUSES, "explain: two classes are missed", has_classes)
def _(real, rng):
    return _misses(real, rng, _classes(real, rng, 2))


@way(CAUSES, "explain: one camera of four misses")
def _(real, rng):
    camera = rng.choice(list("ABCD"), len(real.thing))
    return _misses(real, rng, camera[real.image] == "A", metadata=real.metadata(camera=camera))


def _about(result, *features):
    alarms = [finding for finding in result.findings if finding.target == "false_alarm"]
    return result, any(condition.feature in features for finding in alarms[:1] for condition in finding.conditions)


@way(CAUSES, "explain: false alarms along the top")
def _(real, rng):
    alarms = false_alarms(real, rng, rng.poisson(0.6, len(real.thing)), within=(1, 0.1))
    return _about(stated(real, all_hits(real, rng) + alarms), "position_y", "border_distance")


@way(CAUSES, "explain: false alarms from one camera of four")
def _(real, rng):
    camera = rng.choice(list("ABCD"), len(real.thing))
    alarms = false_alarms(real, rng, rng.poisson(np.where(camera == "A", 2, 0.15)))
    return _about(stated(real, all_hits(real, rng) + alarms, metadata=real.metadata(camera=camera)), "camera")


@way(CAUSES, "explain: false alarms are small")
def _(real, rng):
    small = np.flatnonzero(_lowest(real, "size", 0.15))
    alarms = false_alarms(real, rng, rng.poisson(0.6, len(real.thing)), shapes=small)
    return _about(stated(real, all_hits(real, rng) + alarms), "size", "length")


@way(CAUSES, "compare: small defects are lost, and others at random")
def _(real, rng):
    planted = _lowest(real, "size")
    result = compare(real, all_hits(real, rng), hits(real, rng, _found(real, rng, planted)), confidence=0.5)
    return result, _names(result, "newly_missed", planted, result.defects)


def run(data, name, title, seed):
    """Whether the command reports a finding where there is none, or recovers the planted one."""
    real = sets.load(data, name)
    rng = np.random.default_rng([seed, *title.encode()])
    if title in NOISE:
        return bool(NOISE[title].run(real, rng).findings)
    _, recovered = CAUSES[title].run(real, rng)
    return recovered


def applies(data, name, title):
    return (NOISE | CAUSES)[title].needs(sets.load(data, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each way and set; half as many with a cause")
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--sets", nargs="+", default=list(sets.SETS))
    parser.add_argument("--only", nargs="+", default=[""], help="ways whose title holds any of these")
    given = parser.parse_args()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for ways, runs in ((NOISE, given.runs), (CAUSES, given.runs // 2)):
            print(f"\n| Way | {' | '.join(given.sets)} |\n|---|{'---|' * len(given.sets)}")
            for title in (title for title in ways if any(word in title for word in given.only)):
                seeds = range(given.first_seed, given.first_seed + runs)
                cells = [
                    f"{np.mean(list(pool.map(partial(run, given.data, name, title), seeds))):.0%}"
                    if applies(given.data, name, title)
                    else ""
                    for name in given.sets
                ]
                print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
