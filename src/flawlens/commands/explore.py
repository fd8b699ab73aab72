"""`flawlens explore`."""

from typing import Literal, TypeAlias

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command, reader_options
from flawlens.errors import InputError
from flawlens.inputs import FilePath, ImagesLike, Names, ReadingsLike, TableLike, Workers
from flawlens.options import DateOrder, Decimal

Method: TypeAlias = Literal["fast", "gibbs"]


@command
def explore(
    images: ImagesLike | ReadingsLike,
    *,
    baseline: ImagesLike | ReadingsLike | int | None = None,
    tolerances: FilePath | None = None,
    fail_on_alarm: bool = False,
    topics: int | None = None,
    references: ImagesLike | None = None,
    metadata: TableLike | None = None,
    group: str | None = None,
    time: str | None = None,
    position: Names = (),
    limits: Names = (),
    columns: Names = (),
    exclude: Names = (),
    pictures: FilePath | None = None,
    steps: Names = (),
    grid: str | None = None,
    method: Method = "fast",
    out: FilePath | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Exploration":
    """Find what stands out in unlabelled images, a video or a table of readings, and what may cause it.

    Parameters
    ----------
    images
        Folder of images, a video, a table, or the results of gauge or predict. In Python, also a frame or arrays.
    baseline
        A good period, to say what has changed since: a table, folder or video like the first, or a number of leading
        rows.
    tolerances
        The results of probe, to say when exposure, focus or noise have left the range that the model tolerates.
    fail_on_alarm
        Exit with 1 unless nothing has changed since the baseline, and there was enough data to tell.
    topics
        Number of topics. By default it is chosen by held-out perplexity.
    references
        Folder of reference pictures. Each topic is named after the closest one.
    group
        Column whose rows are not independent, such as the part or the lot. Without it, repeats are recognised.
    time
        Column that puts the rows in time order. By default one of dates, else the order of the names or rows.
    position
        One or two columns of coordinates, with a comma between. By default x and y, or row and column.
    limits
        Limits that must hold, such as gap=3.5:4.5,brightness=80: with one side left open.
    columns
        The readings in a table, with commas between. By default its columns of measured numbers.
    exclude
        Columns to leave out, with commas between.
    pictures
        Folder of the images that a table names, so that its points lead to them.
    steps
        Steps to apply to each image first, as in prepare.
    grid
        Size as WxH to which images are brought for the topics. By default their shape, in up to 1,024 pixels.
    method
        How topics are fitted: by expected counts, or by the paper's Gibbs sampler, which is far slower.

    Returns
    -------
    Exploration
        Its `hypotheses` print as sentences, and have a `kind`, a `cause` and a `p_value`. For images it also has
        `topics`, and a row for each in `images`.

    Examples
    --------
    >>> import numpy as np
    >>> import flawlens
    >>> rng = np.random.default_rng(0)
    >>> machine = rng.choice(["A", "B"], 200)
    >>> gap = rng.normal(4, 0.1, 200) + 0.3 * (machine == "B")
    >>> result = flawlens.explore({"machine": machine, "gap": gap})
    >>> [(hypothesis.kind, hypothesis.about) for hypothesis in result.hypotheses]
    [('stratum', 'machine')]
    >>> result.charts["hypothesis 1"]
    <Chart: gap by machine>
    """
    from flawlens.exploration import exploring, from_table
    from flawlens.exploration.baseline import is_same_file, leading_rows
    from flawlens.exploration.context import Context
    from flawlens.exploration.image_topics import TopicOptions
    from flawlens.exploration.limits import parse_limits

    require(topics is None or 1 <= topics <= 100, "--topics", "from 1 to 100", topics)
    bounds = parse_limits(limits)
    images = from_table.behind(images)
    baseline = from_table.behind(baseline)
    if fail_on_alarm and baseline is None:
        raise InputError("--fail-on-alarm needs a good period to compare with. Give it with --baseline.")
    is_apart = baseline is not None and leading_rows(baseline) is None
    if is_apart and from_table.is_table(baseline) != from_table.is_table(images):
        raise InputError("--baseline must be of the same kind as what is explored: both tables, or both images.")
    if is_apart and is_same_file(baseline, images):
        raise InputError("--baseline is the same as what is explored. Give a good period, or its number of rows.")
    if from_table.is_table(images):
        _refuse(
            "images or a video, not a table",
            topics=topics,
            references=references,
            steps=steps or None,
            grid=grid,
            tolerances=tolerances,
        )
    else:
        _refuse("a table, not images", columns=columns or None, pictures=pictures)
    result = exploring.explore(
        images,
        context=Context(
            metadata=metadata,
            group=group,
            time=time,
            position=position,
            exclude=exclude,
            options=reader_options(),
            with_baseline=baseline is not None,
        ),
        bounds=bounds,
        topics=TopicOptions(number=topics, references=references, grid=grid, method=method, seed=seed),
        steps=steps,
        columns=columns,
        pictures=pictures,
        workers=workers,
        seed=seed,
        good=baseline,
        probed=tolerances,
        fail_on_alarm=fail_on_alarm,
    )
    result.save(out)
    return result


def _refuse(fitting_input: str, **options: object) -> None:
    """Options that are for another kind of input."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} is for {fitting_input}.")
