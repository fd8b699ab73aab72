"""The viewer with 20,000 rows: the page's size, and how long it takes to open and to answer.

python -m benchmarks.viewing [FOLDER]    # keeps the data and the report there; needs Playwright and Chromium
"""

import os
import shutil
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

import flawlens

IMAGES, SIDE, PER_IMAGE = 3000, 320, 6
CLASSES = ["scratch", "dent", "blowhole", "溶接部の割れ", "inclusion", "burr"]
VIEWS = {
    "filter": "outcome=missed&label=dent",
    "search": "_search=lot-17+scratch",
    "sort": "_sort=-size&_table=1",
    "threshold": "confidence_at=0.3",
}
# Until the list is laid out. It goes back to the whole list first, so that nothing is drawn already.
TIMED = """view => {
    const go = hash => {
        history.pushState(null, "", hash);
        dispatchEvent(new Event("popstate"));
        return document.body.offsetHeight;
    };
    go("#view?");
    const start = performance.now();
    go(`#view?${view}`);
    return performance.now() - start;
}"""


def generate(folder):
    """Noisy colour pictures, which compress badly, with 18,000 defects and 45,000 predictions."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    noise = cv2.imencode(".jpg", rng.normal(128, 12, (SIDE, SIDE, 3)).astype(np.uint8))[1].tobytes()
    names = [f"line3_camera2_2026-05-{image % 28 + 1:02}_part_{image:06}.jpg" for image in range(IMAGES)]
    truth, predictions = [], []
    for name in names:
        (folder / "images" / name).write_bytes(noise)
        for place in range(PER_IMAGE):
            box = [10 + 50 * place, int(rng.integers(10, 200)), *rng.integers(8, 36, 2).tolist()]
            label = str(rng.choice(CLASSES))
            truth.append((name, label, *box))
            predictions.append((name, label, *box, rng.beta(5, 2)))
        for _ in range(9):
            predictions.append((name, str(rng.choice(CLASSES)), int(rng.integers(290)), 270, 20, 20, rng.beta(1, 3.5)))
    columns = ["image", "label", "x", "y", "width", "height"]
    pl.DataFrame(truth, columns, orient="row").write_csv(folder / "truth.csv")
    pl.DataFrame(predictions, [*columns, "confidence"], orient="row").write_csv(folder / "predictions.csv")
    return pl.DataFrame({"image": names, "lot": [f"lot-{image // 20}" for image in range(IMAGES)]})


def write_report(folder):
    files = [folder / name for name in ("images", "truth.csv", "predictions.csv")]
    start = time.process_time()
    result = flawlens.explain(*files, metadata=generate(folder), group="lot", confidence=0.5)
    explained = time.process_time()
    result.save(folder / "report")
    print(f"{len(result.defects):,} rows: {explained - start:.1f} CPU s to generate and explain,", end=" ")
    print(f"{time.process_time() - explained:.1f} to write the report")


def view(report):
    print(f"Page: {report.stat().st_size / 1e6:.1f} MB (target 25)")
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"]).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        start = time.perf_counter()
        page.goto(report.as_uri(), timeout=120_000)
        page.wait_for_selector(".opener", state="attached")
        print(f"Opens in {time.perf_counter() - start:.2f} s (target 2); {cpu():.2f} CPU s on the page's thread")
        for name, wanted in VIEWS.items():
            before = cpu()
            seconds = [page.evaluate(TIMED, wanted) / 1000 for _ in range(5)]
            print(f"{name}: {statistics.median(seconds):.3f} s, the first time {seconds[0]:.3f} (target 0.1);", end=" ")
            print(f"{(cpu() - before) / len(seconds):.3f} CPU s with the way back")


def main():
    with TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch).absolute()
        if not (folder / "report").exists():
            write_report(folder)
        view(folder / "report/report.html")


if __name__ == "__main__":
    main()
