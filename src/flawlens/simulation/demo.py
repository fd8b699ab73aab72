"""What `demo` does: draw a run of parts, and explain the mistakes of the detector that inspected them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from flawlens import output
from flawlens.detection import explanation
from flawlens.detection.explanation import ExplainOptions, Explanation
from flawlens.detection.operating_point import Criteria
from flawlens.detection.reading import Inputs
from flawlens.detection.retraining import PrepareCommand
from flawlens.imaging import decoding
from flawlens.labels.thresholds import Thresholds
from flawlens.options import ReaderOptions
from flawlens.output.job import DEMO_DATA
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.simulation import production

_CRITERIA = Criteria(iou=0.1, thresholds=Thresholds(0.25))
_FEWEST_TO_PROBE = 200  # parts; fewer are for a quick look, or for their files


def run(*, out: Path | None, parts: int, seed: int, workers: Workers, prepare_command: PrepareCommand) -> Explanation:
    """The data is drawn where it will not stay, so the result speaks of where it will be, or holds its pictures."""
    if out is None:
        with TemporaryDirectory() as scratch:
            data = Path(scratch) / DEMO_DATA
            result = _draw_and_explain(data, ExplainOptions(), parts=parts, seed=seed, workers=workers)
            _name_label_files(result, Path(DEMO_DATA))
            return _with_images(result, lambda name: _rgb(data / "images" / name))

    home = out / DEMO_DATA
    options = ExplainOptions(prepare_command=prepare_command)
    with output.staged(out, output.current_job.get()) as folder:
        result = _draw_and_explain(folder / DEMO_DATA, options, parts=parts, seed=seed, workers=workers)
        _name_label_files(result, home)
        with output.writing_to(folder, result.job):  # the images move with the page
            result.write(folder)
    return _with_images(result, lambda name: home / "images" / name)


def _draw_and_explain(data: Path, options: ExplainOptions, *, parts: int, seed: int, workers: Workers) -> Explanation:
    production.draw(data, parts, seed, workers)
    inputs = Inputs(
        images=data / "images",
        truth=data / "truth.json",
        metadata=data / "metadata.csv",
        options=ReaderOptions(),
        good=(),
        seed=seed,
        workers=workers,
    )
    predictions = data / "predictions.json"
    result = explanation.build(inputs, predictions=predictions, criteria=_CRITERIA, options=options)
    if parts < _FEWEST_TO_PROBE:
        return result
    from flawlens.simulation.probed import probed

    return probed(result, inputs, predictions, _CRITERIA)


def _name_label_files(result: Explanation, folder: Path) -> None:
    for side in ("truth", "predictions"):
        result.account.sides[side]["path"] = str(folder / f"{side}.json")


def _with_images(result: Explanation, image_of: Callable[[str], Path | Array]) -> Explanation:
    samples = [msgspec.structs.replace(sample, image=image_of(sample.name)) for sample in result.cropper.samples]
    return replace(result, cropper=replace(result.cropper, samples=samples))


def _rgb(path: Path) -> Array:
    """Pictures in memory are RGB, as a user's are."""
    bgr, _ = decoding.read(path)
    return bgr[..., ::-1]
