"""Make docs/pictures: run each page's examples up to its picture, and photograph the report of the last command.

python -m benchmarks.pictures [PAGE ...]. It needs Playwright, Pillow, and Chromium on the path.
"""

import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from playwright.sync_api import sync_playwright

from tests import examples

DOCS = Path(__file__).resolve().parents[1] / "docs"
WIDTH = 1000


class View(NamedTuple):
    top: str = "main"  #: the element at which the picture starts
    height: int = 720
    click: str = ""


VIEWS = {
    "demo": View("header", 840),
    "explain": View("#findings", 950),
    "sign-off": View("#sign-off", 750),
    "compare": View(height=625),
    "probe": View(height=595),
    "check": View(height=785),
    "gauge": View(height=850),
    "study": View(height=695),
    "chart": View(height=735),
    "explore": View(height=830),
    "classify": View(height=685),
    "train": View(height=315),
    "models": View(height=500),
    "viewer": View(click="#summary figure"),
}


def openings():
    """By picture, the part of its page that stands above it."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(DOCS.glob("*.md"))}
    parts = {name: text.partition(f"(pictures/{name}.png)") for name, text in texts.items()}
    readme = {"demo": "```sh\nflawlens demo --out demo\n```"}
    return readme | {name: above for name, (above, picture, _) in parts.items() if picture}


def photograph(page, report, view):
    page.set_viewport_size({"width": WIDTH, "height": view.height})
    page.goto(report.resolve().as_uri())
    page.add_style_tag(content="header { position: static !important }")
    if view.click:
        page.locator(view.click).first.click(force=True)
    else:
        page.locator(view.top).first.evaluate("one => scrollTo({top: one.offsetTop, behavior: 'instant'})")
    page.wait_for_timeout(1000)
    assert str(Path.cwd()) not in page.inner_text("body")
    return Image.open(io.BytesIO(page.screenshot()))


def before_and_after(images, prepared):
    """`prepare` writes no report."""
    originals = sorted(images.iterdir())[:3]
    width, height = Image.open(originals[0]).size
    sheet = Image.new("RGB", (3 * width, 2 * height))
    for place, path in enumerate(originals):
        sheet.paste(Image.open(path), (place * width, 0))
        sheet.paste(Image.open(prepared / f"{path.stem}.png"), (place * width, height))
    sheet.thumbnail((640, 640))
    return sheet


def make(page, name, opening):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        words = examples.run(opening)[-1]
        out = Path(words[words.index("--out") + 1])
        if name == "prepare":
            picture = before_and_after(Path(words[2]), out / "images")
        else:
            picture = photograph(page, out / "report.html", VIEWS.get(name, View()))
    small = picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=4, dither=Image.Dither.NONE)
    small.save(DOCS / "pictures" / f"{name}.png", optimize=True)


def main():
    pages = openings()
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-lcd-text"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        for name in sys.argv[1:] or pages:
            make(page, name, pages[name])


if __name__ == "__main__":
    main()
