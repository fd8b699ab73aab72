"""What is said of a source that no reader takes."""

from collections.abc import Mapping

import msgspec

from flawlens.errors import InputError
from flawlens.words import listing

FORMATS = (
    "COCO, YOLO, Pascal VOC, LabelMe, VIA, CVAT, Label Studio, CreateML, MMDetection, Ultralytics' to_json, "
    "run-length CSV, a table of boxes or masks"
)
#: What a reader meets in a file that is damaged, or is not what it seemed.
DAMAGE = (ValueError, KeyError, IndexError, TypeError, AttributeError, OverflowError, msgspec.MsgspecError)


class UnknownFormatError(InputError):
    """A sound file that holds no labels of a kind that we know."""


class NoKnownKeysError(UnknownFormatError):
    """JSON that is not even of a kind that we can name."""


def not_taken(item: object, where: str) -> InputError:
    """The refusal of an object in memory."""
    return InputError(
        f"{where}: {_described(item)} cannot be read as labels. Give a file or a folder; a parsed COCO file; "
        "a frame or a list with a row per region (image, label, and box, polygon or mask); a list of Ultralytics "
        "Results; or a dict from each image's name to its rows, mask, Results, supervision Detections, or "
        "torchvision dict of boxes, labels and scores."
    )


def _described(item: object) -> str:
    if isinstance(item, list | tuple) and item:
        return f"a list that starts with {_described(item[0])}"
    if isinstance(item, Mapping) and item:
        return f"a dict of {listing(item)}"
    return f"an object of the type {type(item).__name__}"
