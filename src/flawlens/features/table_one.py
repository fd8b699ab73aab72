"""The characteristics in Table I of the AI-Reasoner paper: colour, shape and meta."""

from dataclasses import dataclass

from flawlens.features.characteristic import GREY_LEVELS, Characteristic, Remedy, Side

_COLOUR = Side(Remedy.COLOUR)
_SAME_COLOUR = Side(Remedy.SAME_COLOUR)


@dataclass(frozen=True, kw_only=True)
class _Channel:
    name: str
    plural: str
    unit: str = ""
    mean: str = "Mean"  #: how the definition of its mean begins
    range: str = "Highest less lowest"  #: and that of its range
    low: Side = _COLOUR
    high: Side = _COLOUR
    varied_defect: Side = _COLOUR
    varied_background: Side = _COLOUR
    even: Side = _COLOUR  #: few values, in the defect or in its background
    like_background: Side = _SAME_COLOUR
    unlike_background: Side = _COLOUR


_CHANNELS = (
    _Channel(
        name="hue", plural="hues", unit="°", mean="Circular mean", range="Largest angle (0-180) between two values of"
    ),
    _Channel(
        name="saturation",
        plural="saturations",
        low=Side(Remedy.COLOUR, adjective="pale"),
        high=Side(Remedy.COLOUR, adjective="strongly coloured"),
    ),
    _Channel(
        name="brightness",
        plural="grey levels",
        unit=GREY_LEVELS,
        low=Side(Remedy.DARK, adjective="dark"),
        high=Side(Remedy.BRIGHT, adjective="bright"),
        varied_defect=Side(),
        varied_background=Side(Remedy.BACKGROUND),
        even=Side(),
        like_background=Side(Remedy.FAINT),
        unlike_background=Side(),
    ),
)


def _statistics(channel: _Channel, *, background: bool) -> list[Characteristic]:
    """The four statistics of a channel, in the defect or in its background."""
    prefix = "background " if background else ""
    place = "the background" if background else "the defect"
    column = f"{prefix}{channel.name}".replace(" ", "_")
    paper_name = channel.name.title()
    varied = channel.varied_background if background else channel.varied_defect
    # Only the defect's own mean earns it an adjective.
    plain_low = Side(channel.low.remedy)
    plain_high = Side(channel.high.remedy)
    return [
        Characteristic(
            name=f"{column}_mean",
            group="colour",
            title=f"mean {prefix}{channel.name}",
            unit=channel.unit,
            definition=f"{channel.mean} {channel.name} in {place}.",
            paper=f"{prefix.title()}Average {paper_name}",
            low=plain_low if background else channel.low,
            high=plain_high if background else channel.high,
        ),
        Characteristic(
            name=f"{column}_mode",
            group="colour",
            title=f"commonest {prefix}{channel.name}",
            unit=channel.unit,
            definition=f"Most frequent {channel.name} in {place}.",
            paper=f"{prefix.title()}Mode of {paper_name}",
            low=plain_low,
            high=plain_high,
            whole=True,
        ),
        Characteristic(
            name=f"{column}_unique",
            group="colour",
            title=f"number of {prefix}{channel.plural}",
            definition=f"Number of distinct {channel.plural} in {place}.",
            paper=f"{prefix.title()}Unique {paper_name} Values",
            low=channel.even,
            high=varied,
            whole=True,
        ),
        Characteristic(
            name=f"{column}_range",
            group="colour",
            title=f"{prefix}{channel.name} range",
            unit=channel.unit,
            definition=f"{channel.range} {channel.name} in {place}.",
            paper=f"{prefix.title()}{paper_name} Range",
            low=channel.even,
            high=varied,
            whole=True,
        ),
    ]


def _difference(channel: _Channel) -> Characteristic:
    return Characteristic(
        name=f"{channel.name}_difference",
        group="colour",
        title=f"share of {channel.plural} unlike the background",
        unit="%",
        definition=f"Total-variation distance (0-1) between the {channel.name} histograms of defect and background.",
        paper=f"{channel.name.title()} Difference",
        low=channel.like_background,
        high=channel.unlike_background,
    )


TABLE_ONE = [
    *(statistic for channel in _CHANNELS for statistic in _statistics(channel, background=False)),
    *(statistic for channel in _CHANNELS for statistic in _statistics(channel, background=True)),
    *map(_difference, _CHANNELS),
    Characteristic(
        name="edge_count",
        group="shape",
        title="number of edges",
        definition="Edges of the simplified outline.",
        paper="Number of Edges",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.RAGGED),
        whole=True,
    ),
    Characteristic(
        name="coverage",
        group="shape",
        title="box coverage",
        unit="%",
        definition="Size over the area of its box (0-1).",
        paper="Coverage",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.SHAPE),
    ),
    Characteristic(
        name="aspect_ratio",
        group="shape",
        title="aspect ratio of the box",
        definition="The box's short side over its long side (0-1).",
        paper="Aspect Ratio",
        low=Side(Remedy.THIN, adjective="elongated"),
        high=Side(Remedy.SHAPE),
    ),
    Characteristic(
        name="angle_mean",
        group="shape",
        title="mean corner angle",
        unit="°",
        definition="Mean angle between adjacent edges (1-180).",
        paper="Average Turning Angles",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.SHAPE),
    ),
    Characteristic(
        name="angle_mode",
        group="shape",
        title="commonest corner angle",
        unit="°",
        definition="Most frequent angle, in whole degrees.",
        paper="Mode of Turning Angle",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.SHAPE),
        whole=True,
    ),
    Characteristic(
        name="edge_ratio",
        group="shape",
        title="length ratio of adjacent edges",
        definition="Mean over adjacent edges of the shorter over the longer.",
        paper="Edge Ratio",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.SHAPE),
    ),
    Characteristic(
        name="followed_turns",
        group="shape",
        title="share of followed turns",
        unit="%",
        definition="Share of adjacent corners that turn the same way.",
        paper="Followed Turns",
        low=Side(Remedy.RAGGED),
        high=Side(Remedy.SHAPE),
    ),
    Characteristic(
        name="small_turns",
        group="shape",
        title="share of sharp corners",
        unit="%",
        definition="Share of angles under 90 degrees.",
        paper="Small Turns",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.SHAPE),
    ),
    Characteristic(
        name="reversed_turns",
        group="shape",
        title="share of reversed turns",
        unit="%",
        definition="Share of adjacent corners that turn opposite ways.",
        paper="Reversed Turns",
        low=Side(Remedy.SHAPE),
        high=Side(Remedy.RAGGED),
    ),
    Characteristic(
        name="size",
        group="meta",
        title="area",
        unit=" px",
        definition="Number of pixels.",
        paper="Defect Size",
        low=Side(Remedy.SMALL, adjective="small"),
        high=Side(Remedy.LARGE, adjective="large"),
        whole=True,
    ),
    Characteristic(
        name="neighbour_distance",
        group="meta",
        title="nearness of another defect",
        definition="0 if another defect's edge is within 100 px, 1 if it is farther, 2 if there is none.",
        paper="Neighbour Distance",
        low=Side(Remedy.CROWDED, adjective="clustered"),
        high=Side(adjective="isolated"),
        levels=("near", "far", "alone"),
        whole=True,
    ),
]
