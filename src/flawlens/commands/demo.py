"""`flawlens demo`."""

from pathlib import Path

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command
from flawlens.commands.explain import explain
from flawlens.inputs import FilePath, Workers


@command
def demo(
    *,
    out: FilePath | None = None,
    parts: int = 240,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
) -> "flawlens.Explanation":
    """Draw painted parts with defects, run a simple detector on them and explain its mistakes.

    Parameters
    ----------
    parts
        How many parts to draw.
    """
    require(parts >= 10, "--parts", "10 or more", parts)
    import tempfile
    from dataclasses import replace

    import msgspec

    from flawlens import output
    from flawlens.imaging import decoding
    from flawlens.output.job import DEMO_DATA
    from flawlens.simulation import production

    job = output.current_job.get()
    with tempfile.TemporaryDirectory() if out is None else output.staged(Path(out), job) as scratch:
        folder = Path(scratch)
        data = folder / DEMO_DATA
        production.draw(data, parts, seed, workers)
        files = data / "images", data / "truth.json", data / "predictions.json"
        result = explain(*files, metadata=data / "metadata.csv", confidence=0.25, seed=seed, workers=workers)
        # The files are about to move or go, so the result speaks of where they will be.
        home = Path(out or "") / DEMO_DATA
        for side in ("truth", "predictions"):
            result.account.sides[side]["path"] = str(home / f"{side}.json")
        findings = [
            replace(finding, commands=[c.replace(str(data), str(home)) for c in finding.commands if out])
            for finding in result.findings
        ]
        result = replace(result, findings=findings, job=job)
        if out is not None:
            result.write(folder)
        pictures = (
            home / "images" / sample.name if out else decoding.read(data / "images" / sample.name)[0][..., ::-1]
            for sample in result.samples
        )
        samples = [
            msgspec.structs.replace(one, image=image) for one, image in zip(result.samples, pictures, strict=True)
        ]
    return replace(result, samples=samples)
