"""One picture of a strip: edited pixels, with the model's answer under them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from flawlens.detection.crops import crop
from flawlens.experiments.judging import Judge
from flawlens.imaging.masks import rasterise
from flawlens.imaging.samples import Region
from flawlens.runtime.arrays import Array
from flawlens.words import count, number, rounded_down

if TYPE_CHECKING:
    from flawlens.report.gallery import Tile

_MARGIN = 2  # a crop's side over its defect's


def tile(
    judge: Judge,
    pixels: Array,
    defects: Sequence[Region],
    *,
    title: str,
    defect: int | None,
    bad: bool | None = None,
    image: str = "",
    frame: Region | None = None,
    clean: bool = False,
) -> "Tile":
    """Run the model, and show the defect at this place among `defects`; or for None the whole image.

    `frame` is what to show instead, so that the pictures of a strip have one scale. A place that is `clean` holds
    no defect, as after a sham or an erasure.
    """
    from flawlens.report.gallery import Tile

    height, width = pixels.shape[:2]
    predictions = judge.model(pixels)
    outcome = judge.outcome(predictions, defects, size=(width, height), bad=bad)
    truth = [rasterise(region, width, height) for region in defects]
    outlined = [] if judge.whole_images else judge.kept(predictions)
    predicted = [rasterise(region, width, height) for region in outlined]
    whole = rasterise(Region("", (0, 0, width, height)), width, height)
    around = whole if defect is None else truth[defect]
    if frame:
        around = rasterise(frame, width, height)

    if judge.whole_images:
        answer = "rejected" if outcome.rejected else "passed"
        wrong = outcome.rejected if clean else bool(outcome.misses or outcome.false_alarms)
        margin = outcome.highest
    elif defect is None:
        answer = count(outcome.false_alarms, "false alarm")
        wrong = outcome.false_alarms > 0
        margin = outcome.highest
    elif clean:
        wrong = bool(outcome.found[defect])
        answer = "fires" if wrong else "no alarm"
        margin = outcome.margins[defect]
    else:
        wrong = not outcome.found[defect]
        answer = "missed" if wrong else "found"
        margin = outcome.margins[defect]
    return Tile(
        pictures=[crop(pixels, around, truth=truth, predicted=predicted, margin=_MARGIN)],
        title=title,
        details=[_with_score(answer, margin, judge)],
        image=image,
        kind="wrong" if wrong else "",
    )


def _with_score(answer: str, margin: float, judge: Judge) -> str:
    if judge.thresholds is None or not abs(margin) < float("inf"):
        return answer
    if judge.thresholds.single is None:
        return f"{answer}, {margin:+.2f} from its threshold"
    score = round(margin + judge.thresholds.single, 9)
    return f"{answer}, score {number(rounded_down(score, 2) if margin < 0 else score, 2)}"
