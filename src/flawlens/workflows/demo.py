"""`flawlens demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

from flawlens.errors import InputError
from flawlens.workflows.arguments import Folder, Workers, documented, reader_options, require
from flawlens.workflows.explain import explain

if TYPE_CHECKING:
    from flawlens.workflows.explanation import Explanation

_DATA = "demo-data"


@documented
def demo(*, out: Folder = None, parts: int = 240, seed: int = 0, workers: Workers = None) -> "Explanation":
    """Draw painted parts with defects, run a simple detector on them and explain its mistakes.

    Parameters
    ----------
    parts
        How many parts to draw.
    """
    reader_options(locals())
    require(parts >= 10, "--parts", "10 or more", parts)
    import tempfile
    from dataclasses import replace

    import msgspec

    from flawlens import images, output
    from flawlens.simulation import production

    if out is not None and not production.owns(Path(out) / _DATA):
        raise InputError(f"{Path(out) / _DATA}: it holds files that the demo did not write. Choose another --out.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        output.staged(Path(scratch if out is None else out)) as folder,
    ):
        data = folder / _DATA
        production.produce(data, parts, seed, workers)
        files = data / "images", data / "truth.json", data / "predictions.json"
        result = explain(*files, metadata=data / "metadata.csv", confidence=0.25, seed=seed, workers=workers)
        for side in ("truth", "predictions"):
            result.account.sides[side]["path"] = f"{_DATA}/{side}.json"
        # The folder moves or goes, so the result keeps the pictures for its report.
        held = (
            [
                msgspec.structs.replace(sample, image=images.read(data / "images" / sample.name)[0][..., ::-1])
                for sample in result.samples
            ]
            if out is None
            else None
        )
        if out is not None:
            result.write(folder)
    moved = [msgspec.structs.replace(s, image=Path(out or "") / _DATA / "images" / s.name) for s in result.samples]
    return replace(result, samples=held or moved)
