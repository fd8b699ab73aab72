"""Every characteristic of a defect: its column, its meaning and the words that findings use for it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Side:
    """How to speak of the defects at one end of a characteristic."""

    adjective: str = ""
    advice: str = "coverage"  #: a key of `reasoning.advice`


@dataclass(frozen=True)
class Characteristic:
    name: str
    group: str  #: colour, shape and meta are the paper's; context is ours
    title: str  #: as in "defects with ... up to 80 px"
    unit: str
    definition: str
    paper: str = ""  #: its name in the paper's Table I
    low: Side = Side()
    high: Side = Side()
    whole: bool = False  #: its values are whole numbers

    def scale(self, mm_per_pixel: float | None) -> tuple[float, str]:
        """What to multiply its values by for a reader, and the unit that they then have."""
        if not mm_per_pixel or self.unit != " px":
            return 1.0, self.unit
        return (mm_per_pixel**2, " mm²") if self.name == "size" else (mm_per_pixel, " mm")


def _channel(channel: str, background: bool) -> list[Characteristic]:
    prefix, place = ("background_", "the background") if background else ("", "the defect")
    own = "background " if background else ""
    unit = {"hue": "°", "saturation": "", "brightness": " grey levels"}[channel]
    tone = "background" if background and channel == "brightness" else "colour"
    level = {
        "hue": (Side("", "colour"), Side("", "colour")),
        "saturation": (Side("pale", "colour"), Side("strongly coloured", "colour")),
        "brightness": (Side("dark", "dark"), Side("bright", "bright")),
    }[channel]
    variety = (Side("", tone), Side("", tone))
    if background:
        level = (Side("", level[0].advice), Side("", level[1].advice))
        variety = (Side("", "coverage" if channel == "brightness" else tone), Side("", tone))
    elif channel == "brightness":
        variety = (Side(), Side())
    unnamed = (Side("", level[0].advice), Side("", level[1].advice))
    mean, spread = "Mean", "Highest less lowest"
    if channel == "hue":
        mean, spread = "Circular mean", "Largest angle (0-180) between two values of"
    plural = "grey levels" if channel == "brightness" else f"{channel}s"
    rows = [
        ("mean", f"mean {own}{channel}", unit, f"{mean} {channel}", "Average {}", level),
        ("mode", f"commonest {own}{channel}", unit, f"Most frequent {channel}", "Mode of {}", unnamed),
        (
            "unique",
            f"number of {own}{plural}",
            "",
            f"Number of distinct {plural}",
            "Unique {} Values",
            variety,
        ),
        ("range", f"{own}{channel} range", unit, f"{spread} {channel}", "{} Range", variety),
    ]
    return [
        Characteristic(
            f"{prefix}{channel}_{statistic}",
            "colour",
            title,
            unit,
            f"{definition} in {place}.",
            ("Background " if background else "") + paper.format(channel.title()),
            *sides,
            whole=statistic != "mean",
        )
        for statistic, title, unit, definition, paper, sides in rows
    ]


def _feature(
    name: str, group: str, title: str, unit: str, definition: str, paper: str = "", **rest: str | bool
) -> Characteristic:
    """A side is written `adjective/advice`."""
    low, high = (Side(*str(rest.get(side, "/coverage")).split("/")) for side in ("low", "high"))
    return Characteristic(name, group, title, unit, definition, paper, low, high, bool(rest.get("whole")))


_CHANNELS = ("hue", "saturation", "brightness")

# fmt: off
_ALL = [
    *(feature for background in (False, True) for name in _CHANNELS for feature in _channel(name, background)),
    *(
        _feature(f"{name}_difference", "colour", f"{name} difference", "",
                 f"Total-variation distance (0-1) between the {name} histograms of defect and background.",
                 f"{name.title()} Difference", low="/faint" if name == "brightness" else "/same_colour",
                 high="/coverage" if name == "brightness" else "/colour")
        for name in _CHANNELS
    ),
    _feature("edge_count", "shape", "number of edges", "", "Edges of the simplified outline.",
             "Number of Edges", low="/shape", high="/ragged", whole=True),
    _feature("coverage", "shape", "box coverage", "", "Size over the area of its box (0-1).",
             "Coverage", low="/shape", high="/shape"),
    _feature("aspect_ratio", "shape", "aspect ratio of the box", "", "The box's short side over its long side (0-1).",
             "Aspect Ratio", low="elongated/thin", high="/shape"),
    _feature("angle_mean", "shape", "mean corner angle", "°", "Mean angle between adjacent edges (1-180).",
             "Average Turning Angles", low="/shape", high="/shape"),
    _feature("angle_mode", "shape", "commonest corner angle", "°", "Most frequent angle, in whole degrees.",
             "Mode of Turning Angle", low="/shape", high="/shape", whole=True),
    _feature("edge_ratio", "shape", "length ratio of adjacent edges", "",
             "Mean over adjacent edges of the shorter over the longer.",
             "Edge Ratio", low="/shape", high="/shape"),
    _feature("followed_turns", "shape", "share of followed turns", "",
             "Share of adjacent corners that turn the same way.",
             "Followed Turns", low="/ragged", high="/shape"),
    _feature("small_turns", "shape", "share of sharp corners", "", "Share of angles under 90 degrees.",
             "Small Turns", low="/shape", high="/shape"),
    _feature("reversed_turns", "shape", "share of reversed turns", "",
             "Share of adjacent corners that turn opposite ways.",
             "Reversed Turns", low="/shape", high="/ragged"),
    _feature("size", "meta", "area", " px", "Number of pixels.",
             "Defect Size", low="small/small", high="large/large", whole=True),
    _feature("neighbour_distance", "meta", "neighbour class (0 near, 1 far, 2 none)", "",
             "0 if another defect's edge is within 100 px, 1 if it is farther, 2 if there is none.",
             "Neighbour Distance", low="clustered/crowded", high="isolated/coverage", whole=True),
    _feature("contrast", "context", "signed contrast", " grey levels",
             "Mean brightness of the defect less that of the surface; negative if darker.",
             low="/polarity", high="/polarity"),
    _feature("contrast_magnitude", "context", "contrast", " grey levels", "The contrast without its sign.",
             low="faint/faint", high="high-contrast/coverage"),
    _feature("contrast_to_noise", "context", "contrast-to-noise ratio", "",
             "The contrast's magnitude over the surface's standard deviation (at least 1).",
             low="faint/faint", high="high-contrast/coverage"),
    _feature("sharpness", "context", "edge step", " grey levels",
             "Mean step in brightness between neighbouring pixels of the defect and the surface; null for boxes.",
             low="indistinct/soft", high="sharp-edged/coverage"),
    _feature("length", "context", "length", " px", "Long side of the smallest rotated rectangle around it.",
             low="short/small", high="long/large"),
    _feature("thickness", "context", "thickness", " px", "Diameter of the largest circle that fits inside.",
             low="thin/thin", high="/large"),
    _feature("elongation", "context", "length over thickness", "", "Its length over its thickness.",
             low="/shape", high="elongated/thin"),
    _feature("orientation", "context", "angle to the horizontal", "°",
             "Angle (0-90) between its long axis and the image's rows; null for boxes and round shapes.",
             low="/orientation", high="/orientation"),
    _feature("position_x", "context", "position across (0 left, 1 right)", "",
             "Its centre, from 0 at the left edge to 1 at the right.",
             low="/position", high="/position"),
    _feature("position_y", "context", "position down (0 top, 1 bottom)", "",
             "Its centre, from 0 at the top edge to 1 at the bottom.",
             low="/position", high="/position"),
    _feature("border_distance", "context", "distance to the border", " px",
             "Gap between its box and the nearest edge of the image.",
             low="/border", high="/position", whole=True),
    _feature("nearest_distance", "context", "distance to the nearest defect", " px",
             "Distance between its outline and the nearest other defect's; null if there is none.",
             low="clustered/crowded",
             high="isolated/coverage"),
    _feature("defects_in_image", "context", "count per image", "", "How many defects its image has.",
             high="/crowded", whole=True),
    _feature("clipped_share", "context", "share of clipped pixels", "",
             "Share of its pixels and its background's whose brightness is 0 or 255.", high="/clipped"),
    _feature("hue_from_red", "context", "mean hue", "°",
             "The mean hue from -180 to 180, so that the reds on both sides of 0 are one range.",
             low="/colour", high="/colour"),
    _feature("background_hue_from_red", "context", "mean background hue", "°",
             "The same for the background.", low="/colour", high="/colour"),
    _feature("image_brightness", "context", "image brightness", " grey levels", "Mean brightness of the image.",
             low="/dark", high="/bright"),
]
# fmt: on

FEATURES = {feature.name: feature for feature in _ALL}
PAPER_FEATURES = [name for name, feature in FEATURES.items() if feature.paper]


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
VERDICT_COLUMNS = ("verdict", "red_ratio", "risk", "heat_on_area")
OWN_COLUMNS = ("image", "group", "label", *OUTCOME_COLUMNS, *PLACE_COLUMNS, *FEATURES)
