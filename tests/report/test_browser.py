"""The reports in a real browser."""

import csv
import os
import shutil
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens.simulation import gaps, plates
from tests.conftest import need, optional

pytestmark = pytest.mark.slow

HOSTILE = "=</script><img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    sync_playwright = optional("playwright.sync_api").sync_playwright
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    need(path, "Chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@contextmanager
def opened(browser, out, view="", width=1366, **settings):
    """A report in a new profile. It must raise no error, ask for nothing but files, and fit the screen."""
    page = browser.new_page(viewport={"width": width, "height": 768}, **settings)
    page.set_default_timeout(20_000)
    trouble = []
    for event in ("pageerror", "dialog"):
        page.on(event, lambda message: trouble.append(str(message)))
    page.on("console", lambda message: "ERR_FILE_NOT_FOUND" in message.text or trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(("data:", "file:///")) or trouble.append(request.url))
    page.goto((out / "report.html").as_uri() + view)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert trouble == []
    page.close()


def test_the_first_screen_gives_the_answer(browser, explained):
    result, out = explained
    with opened(browser, out) as page:
        assert page.inner_text("h1") == "The detector misses 184 of 462 defects (40%)"
        assert "confidence 0.8 or more; IoU 0.1 or more, of masks" in page.inner_text("#summary")
        assert result.findings[0].text in page.inner_text(".lead")
        box = page.locator(".lead").bounding_box()
        assert box["y"] + box["height"] < 768
        assert page.locator(".finding:has(#finding-1) .crop").count() == 12
        assert page.locator("#finding-1 :is(.chart, .rates)").count() == len(result.findings[0].profiles)
        assert page.pdf().startswith(b"%PDF")


def test_users_text_stays_text(browser, tmp_path):
    rng = np.random.default_rng(0)
    pictures = {f"{HOSTILE.replace('/', '')}{at}.png": rng.integers(0, 255, (40, 40), np.uint8) for at in range(90)}
    truth = [
        {"image": name, "label": HOSTILE if at % 3 == 0 else "dent", "box": [*rng.integers(0, 25, 2), 9, 9]}
        for at, name in enumerate(pictures)
    ]
    metadata = pl.DataFrame({"image": list(pictures), HOSTILE: rng.choice([HOSTILE, "b"], 90)})
    found = [row for row in truth if row["label"] == "dent"]
    result = flawlens.explain(pictures, truth, found, metadata=metadata, out=tmp_path / "explain")
    flawlens.reason(result.defects, "outcome", failure="missed", out=tmp_path / "reason")
    for name in ("explain", "reason"):
        with opened(browser, tmp_path / name) as page:
            assert HOSTILE in page.inner_text(".lead")
            assert page.locator("img").count() == 0
    with (tmp_path / "explain/defects.csv").open(encoding="utf-8") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_the_comparison_leads_with_its_verdict(browser, compared):
    result, out = compared
    with opened(browser, out) as page:
        assert result.verdict.startswith(page.inner_text("h1"))
        assert result.verdict in page.inner_text("#summary")
        assert page.locator("#summary .crop").count() == 6
        assert page.locator("#changed .crop").count() == 36
        page.get_by_label("Change", exact=True).select_option(label="fixed")
        assert page.inner_text("#defects output").startswith(f"{result.regression.overall['missed'].better} ")


def classifier_report(folder, command):
    from tests.networks import spot_finder

    name = HOSTILE.replace("/", "")
    made = plates.produce(folder, 24, classes=("OK", name))
    given = {
        "images": made / "images",
        "model": spot_finder(folder / "m.onnx"),
        "classes": ["OK", name],
        "mean": 0,
        "std": 1,
    }
    own = {"audit": {"masks": made / "masks"}, "train": {"unseen": "all", "folds": 2, "review": 0.6}}[command]
    getattr(flawlens, command)(**given, **own, out=folder / "out")


def table_report(folder, command):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({HOSTILE: rng.normal(size=60) + 6 * (np.arange(60) > 40), "pixels": rng.uniform(5, 9, 60)})
    table = table.with_columns(pl.col("pixels") / 100 + pl.nth(0)) if command == "calibrate" else table
    own = {"chart": {"column": HOSTILE, "baseline": 30}, "calibrate": {"reference": HOSTILE}, "explore": {}}[command]
    getattr(flawlens, command)(table, **own, out=folder / "out")


@pytest.mark.parametrize("command", ["audit", "train", "chart", "calibrate", "explore"])
def test_users_text_stays_text_in_every_report(browser, tmp_path, command):
    (classifier_report if command in ("audit", "train") else table_report)(tmp_path, command)
    with opened(browser, tmp_path / "out") as page:
        assert "<img src=x onerror=alert(1)>{{7*7}}" in page.inner_text("main")
        assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize("command", ["audit", "explore", "chart"])
def test_a_point_leads_to_its_image(browser, tmp_path, command):
    if command == "audit":
        classifier_report(tmp_path, command)
    elif command == "explore":
        flawlens.explore(plates.produce(tmp_path, 24) / "images", out=tmp_path / "out")
    else:
        gaps.produce(tmp_path, 12)
        gauged = flawlens.gauge(
            tmp_path / "images", spec=tmp_path / "gauge.toml", uncalibrated=True, out=tmp_path / "g"
        )
        with opened(browser, tmp_path / "g") as page:
            assert page.locator(".crop").count()
        flawlens.chart(gauged, "pixels_middle", measurement="gap_A", target=0, sigma=1, out=tmp_path / "out")
    with opened(browser, tmp_path / "out") as page:
        page.locator("[data-picture]").last.dispatch_event("click")
        assert page.locator("#lightbox[open] image").first.get_attribute("href").startswith("data:image/")
