"""A default training run on the weld crops, judged on whole radiographs that it did not learn from."""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flawlens

#: No setting was chosen on these.
KEPT_APART = ["R03", "R06", "R09"]


def row(title, table):
    bad = table["label"] == "NOK"
    right = table["label"] == table["predicted_label"]
    decided = table["verdict"] != "review"
    shares = right, (~right).filter(bad), ~decided, right.filter(decided), (~right & decided).filter(bad)
    print(f"| {title} | {len(table)} | {' | '.join(f'{share.mean():.1%}' for share in shares)} |")


def richer_heatmaps(result):
    """Whether more of the heatmap than its red ratio helps a linear second stage."""
    table = result.held_out.images
    maps = np.array(list(result.held_out.heatmaps().values()))
    score = table["score_NOK"].to_numpy().clip(1e-6, 1 - 1e-6)
    margin = np.log(score / (1 - score))[:, None]
    red = table["red_ratio"].to_numpy()[:, None]
    flat = maps.reshape(len(maps), -1)
    centre = maps[:, 32:-32, 32:-32].mean((1, 2))
    shape = np.column_stack([red, flat.mean(1), flat.std(1), np.median(flat, 1), centre])
    for name, heat in (("no heatmap", red[:, :0]), ("red ratio", red), ("five statistics", shape)):
        rows = np.hstack([margin, heat, heat * np.sign(margin)])
        model = make_pipeline(StandardScaler(), LogisticRegression())
        found = cross_val_predict(model, rows, table["label"].to_numpy(), cv=PredefinedSplit(result.fold))
        print(f"A logistic second stage with {name}: {np.mean(found == table['label'].to_numpy()):.1%} right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--test", action="store_true", help="keep three radiographs out, and judge the file on them")
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    welds = given.data / "welds"
    start = time.perf_counter()
    test = f"radiograph={','.join(KEPT_APART)}" if given.test else None
    known = {"metadata": welds / "metadata.csv", "group": "radiograph"}
    result = flawlens.train(welds / "images", **known, test=test, review=0.25, out=given.out)
    print(f"{result!r}\n\nTrained in {(time.perf_counter() - start) / 60:.1f} minutes\n")
    print("| Radiographs | Crops | Right | Escapes | To a person | Right where decided | Escapes then |")
    row("in folds", result.held_out.images)
    row("kept apart", result.shown.images.filter(pl.col("radiograph").is_in(KEPT_APART)))
    richer_heatmaps(result)


if __name__ == "__main__":
    main()
