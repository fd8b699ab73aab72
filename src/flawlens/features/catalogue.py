"""Every characteristic of a defect: its column, its meaning and the words that findings use for it."""

from flawlens.features.characteristic import GREY_LEVELS, Characteristic, Remedy, Side
from flawlens.features.table_one import TABLE_ONE

#: Ours, beside those of the paper.
_CONTEXT = [
    Characteristic(
        name="contrast",
        group="context",
        title="signed contrast",
        unit=GREY_LEVELS,
        definition="Mean brightness of the defect less that of the surface; negative if darker.",
        low=Side(Remedy.POLARITY),
        high=Side(Remedy.POLARITY),
    ),
    Characteristic(
        name="contrast_magnitude",
        group="context",
        title="contrast",
        unit=GREY_LEVELS,
        definition="The contrast without its sign.",
        low=Side(Remedy.FAINT, adjective="faint"),
        high=Side(adjective="high-contrast"),
    ),
    Characteristic(
        name="contrast_to_noise",
        group="context",
        title="contrast-to-noise ratio",
        definition="The contrast's magnitude over the surface's standard deviation (at least 1).",
        low=Side(Remedy.FAINT, adjective="faint"),
        high=Side(adjective="high-contrast"),
    ),
    Characteristic(
        name="sharpness",
        group="context",
        title="edge step",
        unit=GREY_LEVELS,
        definition="Mean step in brightness between neighbouring pixels of the defect and the surface; null for boxes.",
        low=Side(Remedy.SOFT, adjective="indistinct"),
        high=Side(adjective="sharp-edged"),
    ),
    Characteristic(
        name="length",
        group="context",
        title="length",
        unit=" px",
        definition="Long side of the smallest rotated rectangle around it.",
        low=Side(Remedy.SMALL, adjective="short"),
        high=Side(Remedy.LARGE, adjective="long"),
    ),
    Characteristic(
        name="thickness",
        group="context",
        title="thickness",
        unit=" px",
        definition="Diameter of the largest circle that fits inside.",
        low=Side(Remedy.THIN, adjective="thin"),
        high=Side(Remedy.LARGE),
    ),
    Characteristic(
        name="elongation",
        group="context",
        title="length over thickness",
        definition="Its length over its thickness.",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.THIN, adjective="elongated"),
    ),
    Characteristic(
        name="orientation",
        group="context",
        title="angle to the horizontal",
        unit="°",
        definition="Angle (0-90) between its long axis and the image's rows; null for boxes and round shapes.",
        low=Side(Remedy.ORIENTATION),
        high=Side(Remedy.ORIENTATION),
    ),
    Characteristic(
        name="position_x",
        group="context",
        title="position across (0 left, 1 right)",
        definition="Its centre, from 0 at the left edge to 1 at the right.",
        low=Side(Remedy.POSITION),
        high=Side(Remedy.POSITION),
    ),
    Characteristic(
        name="position_y",
        group="context",
        title="position down (0 top, 1 bottom)",
        definition="Its centre, from 0 at the top edge to 1 at the bottom.",
        low=Side(Remedy.POSITION),
        high=Side(Remedy.POSITION),
    ),
    Characteristic(
        name="border_distance",
        group="context",
        title="distance to the border",
        unit=" px",
        definition="Gap between its box and the nearest edge of the image.",
        low=Side(Remedy.BORDER),
        high=Side(Remedy.POSITION),
        whole=True,
    ),
    Characteristic(
        name="nearest_distance",
        group="context",
        title="distance to the nearest defect",
        unit=" px",
        definition="Distance between its outline and the nearest other defect's; null if there is none.",
        low=Side(Remedy.CROWDED, adjective="clustered"),
        high=Side(adjective="isolated"),
    ),
    Characteristic(
        name="defects_in_image",
        group="context",
        title="count per image",
        definition="How many defects its image has.",
        high=Side(Remedy.CROWDED),
        whole=True,
    ),
    Characteristic(
        name="clipped_share",
        group="context",
        title="share of clipped pixels",
        unit="%",
        definition="Share of its pixels and its background's whose brightness is 0 or 255.",
        high=Side(Remedy.CLIPPED),
    ),
    Characteristic(
        name="hue_from_red",
        group="context",
        title="mean hue",
        unit="°",
        definition="The mean hue from -180 to 180, so that the reds on both sides of 0 are one range.",
        low=Side(Remedy.COLOUR),
        high=Side(Remedy.COLOUR),
    ),
    Characteristic(
        name="background_hue_from_red",
        group="context",
        title="mean background hue",
        unit="°",
        definition="The same for the background.",
        low=Side(Remedy.COLOUR),
        high=Side(Remedy.COLOUR),
    ),
    Characteristic(
        name="image_brightness",
        group="context",
        title="image brightness",
        unit=GREY_LEVELS,
        definition="Mean brightness of the image.",
        low=Side(Remedy.DARK),
        high=Side(Remedy.BRIGHT),
    ),
]

FEATURES = {feature.name: feature for feature in (*TABLE_ONE, *_CONTEXT)}
PAPER_FEATURES = [feature.name for feature in TABLE_ONE]
#: Those that are measured from the pixels of a defect and of its background.
COLOUR_FEATURES = [
    *(name for name, feature in FEATURES.items() if feature.group == "colour"),
    *("contrast", "contrast_magnitude", "contrast_to_noise", "sharpness", "clipped_share"),
    *("hue_from_red", "background_hue_from_red"),
]
NEAR = 100  #: pixels within which the paper calls another defect a neighbour


def quantity(name: str) -> str:
    """The one name of columns that hold the same quantity, as a hue does when it is cut at two places."""
    return name.replace("hue_from_red", "hue_mean") if name in FEATURES else name


#: Columns that say where a defect is.
PLACE_COLUMNS = ("x", "y", "width", "height")
#: What one model made of a row. `compare` has them again for the candidate.
MODEL_COLUMNS = ("predicted_label", "outcome", "detail", "iou", "confidence", "dropped_confidence")
#: Columns that follow from the outcome, and so can never explain it.
OUTCOME_COLUMNS = (*MODEL_COLUMNS, "finding", "findings", "change", *(f"candidate_{name}" for name in MODEL_COLUMNS))
#: The same for a classifier, beside its scores.
VERDICT_COLUMNS = ("verdict", "red_ratio", "risk", "novelty", "heat_on_area")
OWN_COLUMNS = ("image", "group", "label", *OUTCOME_COLUMNS, *PLACE_COLUMNS, *FEATURES)
