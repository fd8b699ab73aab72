"""A training run on weld crops, judged on whole radiographs or photos that it did not learn from."""

import argparse
import time
from pathlib import Path

import polars as pl

import flawlens

#: No setting was chosen on these.
KEPT_APART = ["R03", "R06", "R09"]


SETS = {"welds": "radiograph", "weld-photos": "photo"}
FALSE_REJECTS = (0.05, 0.1, 0.2)


def row(title, table):
    bad = table["label"] == "NOK"
    right = table["label"] == table["predicted_label"]
    decided = table["verdict"] != "review"
    good_risks, bad_risks = table["risk"].filter(~bad), table["risk"].filter(bad)
    at_equal = [bad_risks <= good_risks.quantile(1 - share) for share in FALSE_REJECTS]
    shares = right, (~right).filter(bad), (~right).filter(~bad), *at_equal
    shares += ~decided, right.filter(decided), (~right & decided).filter(bad)
    print(f"| {title} | {len(table)} | {' | '.join(f'{share.mean():.1%}' for share in shares)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--set", choices=SETS, default="welds")
    parser.add_argument("--network", default="dinov2")
    parser.add_argument("--test", action="store_true", help="keep three radiographs out, and judge the file on them")
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    folder = given.data / given.set
    start, cpu_start = time.perf_counter(), time.process_time()
    test = f"radiograph={','.join(KEPT_APART)}" if given.test else None
    known = {"metadata": folder / "metadata.csv", "group": SETS[given.set], "network": given.network}
    result = flawlens.train(folder / "images", **known, test=test, review=0.25, out=given.out)
    seconds = f"{time.perf_counter() - start:.0f} s, {time.process_time() - cpu_start:.0f} s of CPU"
    print(f"{result!r}\n\nTrained in {seconds}\n")
    at_equal = " | ".join(f"Escapes at {share:.0%} false rejects" for share in FALSE_REJECTS)
    reviewed = "To a person | Right where decided | Escapes then"
    print(f"| Judged on | Crops | Right | Escapes | False rejects | {at_equal} | {reviewed} |")
    row("the folds", result.held_out.images)
    if given.set == "welds":
        row("kept apart", result.shown.images.filter(pl.col("radiograph").is_in(KEPT_APART)))


if __name__ == "__main__":
    main()
