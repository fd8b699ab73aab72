"""Why a table of `gauge` has no value for a reading: each status, as it is written and in words."""

from enum import StrEnum


class ReadingStatus(StrEnum):
    """The values are those of measurements.csv, which users keep."""

    OK = "ok"
    FAILED = "failed"
    FROZEN = "frozen"
    MISSING = "missing"
    UNREADABLE = "unreadable"
    NO_EDGE = "no_edge"
    ONE_EDGE = "one_edge"
    SEVERAL_EDGES = "several_edges"
    RAGGED_EDGE = "ragged_edge"
    TOO_NARROW = "too_narrow"
    TOO_NOISY = "too_noisy"
    OTHER_FEATURE = "other_feature"
    NO_CORNER = "no_corner"
    CURVED_EDGE = "curved_edge"
    NOT_PARALLEL = "not_parallel"
    NO_CIRCLE = "no_circle"
    SEVERAL_CIRCLES = "several_circles"
    NOT_ROUND = "not_round"
    BROKEN_EDGE = "broken_edge"
    NOT_FOUND = "not_found"
    SEVERAL_PARTS = "several_parts"
    PLAIN_TEMPLATE = "plain_template"
    OUTSIDE_IMAGE = "outside_image"
    OTHER_SIZE = "other_size"
    CLIPPED = "clipped"
    OUTSIDE_CALIBRATION = "outside_calibration"
    NO_CALIBRATION = "no_calibration"

    @property
    def blames_camera(self) -> bool:
        return self in (ReadingStatus.FAILED, ReadingStatus.FROZEN, ReadingStatus.MISSING, ReadingStatus.UNREADABLE)


#: What each status but `ok` means. Those that blame a camera follow its name in a sentence.
STATUSES: dict[str, str] = {
    ReadingStatus.FAILED: (
        "returned a black or blank frame, which is a fault of the camera or its light and not of the part"
    ),
    ReadingStatus.FROZEN: "repeated its last image, noise and all, so it did not see the part",
    ReadingStatus.MISSING: "has no image",
    ReadingStatus.UNREADABLE: "has an image that cannot be decoded",
    ReadingStatus.NO_EDGE: "there is no edge in the box",
    ReadingStatus.ONE_EDGE: "only one of the gap's edges is in the box, so it is closed or lies partly outside",
    ReadingStatus.SEVERAL_EDGES: "more edges lie close together than one reading can use",
    ReadingStatus.RAGGED_EDGE: "an edge is too broken or crooked to fit",
    ReadingStatus.TOO_NARROW: "the gap or hole is too narrow to tell from the lens's blur",
    ReadingStatus.TOO_NOISY: "the edges are too faint against the noise for their length",
    ReadingStatus.OTHER_FEATURE: (
        "what was found runs another way than in the reference, or is bright where that is dark"
    ),
    ReadingStatus.NO_CORNER: "a panel's end runs along the gap, so the two make no corner",
    ReadingStatus.CURVED_EDGE: "an edge in the box is curved, so a straight line would miss it",
    ReadingStatus.NOT_PARALLEL: "the edges converge, so their distance depends on where it is taken",
    ReadingStatus.NO_CIRCLE: "no round edge of about that size is to be seen",
    ReadingStatus.SEVERAL_CIRCLES: "several round edges are of about that size, and nothing tells which is meant",
    ReadingStatus.NOT_ROUND: "the edge is too oval or lobed to have one diameter and centre",
    ReadingStatus.BROKEN_EDGE: "a stretch of the edge is missing or hidden, as by a chip, so its form is not known",
    ReadingStatus.NOT_FOUND: "nothing within the search matches the reference",
    ReadingStatus.SEVERAL_PARTS: "the image holds more than one part",
    ReadingStatus.PLAIN_TEMPLATE: "the template shows nothing to follow",
    ReadingStatus.OUTSIDE_IMAGE: "a box reaches outside the image, or the frame cuts a circle",
    ReadingStatus.OTHER_SIZE: "the image's size is not the reference's, so its scale may not be either",
    ReadingStatus.CLIPPED: "over 5% of the box is pure black or white",
    ReadingStatus.OUTSIDE_CALIBRATION: "the pixels lie outside the calibrated range",
    ReadingStatus.NO_CALIBRATION: "flush has a value only through a calibration",
}


def written(status: ReadingStatus, camera: str) -> str:
    """A status as the table holds it, such as `no_edge` or `camera_left_failed`."""
    if not status.blames_camera:
        return status.value
    return f"camera_{camera}_{status}" if camera else f"camera_{status}"


def explained(cell: str) -> str:
    """What `written` gave, in words."""
    if cell in STATUSES:
        return STATUSES[cell]
    camera, _, status = cell.rpartition("_")
    return f"{camera.replace('_', ' ', 1)} {STATUSES[status]}"
