"""Folders of results: filling them, and seeing all that they hold."""

import json
import os
from urllib.parse import quote

from flawlens import output

EARLIER = {"summary.json": "old", "report.html": "old", "slices.csv": "old", "drawn/a/1.jpg": "1", "drawn/2.jpg": "2"}
LATER = {"summary.json": "new", "report.html": "new", "defects.csv": "new", "drawn/a/1.jpg": "new"}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def write(out, files, inputs=(), error=None):
    """A run with these results."""
    with output.staged(out, output.Job(command="gauge").reading(inputs)) as folder:
        fill(folder, files)
        if error:
            raise error
    return out


def everything(folder):
    """Each file's bytes, each link's target, and each folder, hidden or not."""
    return {
        path.relative_to(folder).as_posix(): path.readlink()
        if path.is_symlink()
        else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def visible(folder):
    found = everything(folder).items()
    return {name: data.decode() for name, data in found if data and "/." not in f"/{name}"}


def as_release_01(folder):
    """Release 0.1 kept no record of a run, and listed bare names in each folder of pictures."""
    for record in (*folder.rglob(".flawlens-results"), *folder.rglob(".flawlens-simulated")):
        record.unlink()
    for manifest in folder.rglob(".flawlens-files"):
        names = json.loads(manifest.read_text())["files"]
        manifest.write_text(json.dumps([quote(os.fsencode(name), "/ ") for name in names]))
    return folder
