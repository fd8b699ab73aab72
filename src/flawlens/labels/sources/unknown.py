"""What is said of a source that no reader takes."""

import msgspec

from flawlens.errors import InputError

FORMATS = "COCO, YOLO, Pascal VOC, LabelMe, VIA, CVAT, Label Studio, run-length CSV, a table of boxes or masks"
#: What a reader meets in a file that is damaged, or is not what it seemed.
DAMAGE = (ValueError, KeyError, IndexError, TypeError, AttributeError, OverflowError, msgspec.MsgspecError)


class UnknownFormatError(InputError):
    """A sound file that holds no labels of a kind that we know."""
