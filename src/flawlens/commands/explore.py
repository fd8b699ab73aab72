"""`flawlens explore`."""

from typing import Literal, TypeAlias

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command, reader_options
from flawlens.inputs import FilePath, ImagesLike, Names, ReadingsLike, TableLike, Workers
from flawlens.options import DateOrder, Decimal

Method: TypeAlias = Literal["fast", "gibbs"]


@command
def explore(
    images: ImagesLike | ReadingsLike,
    *,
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
        Folder of images, a video, or a table such as gauge writes. In Python, also a frame or arrays by name.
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
    """
    options = reader_options()
    require(topics is None or 1 <= topics <= 100, "--topics", "from 1 to 100", topics)
    from flawlens import output
    from flawlens.exploration import from_images, from_table, image_topics
    from flawlens.exploration import result as exploration
    from flawlens.exploration.context import Context

    context = Context(metadata, group, time, position, exclude, options)
    bounds = exploration.parse_limits(limits)
    if from_table.is_table(images):
        unfit = {"topics": topics, "references": references, "steps": steps or None, "grid": grid}
        exploration.refuse(unfit, "images or a video, not a table")
        subject = from_table.read(images, context, columns, pictures, workers, bits)
    else:
        exploration.refuse({"columns": columns or None, "pictures": pictures}, "a table, not images")
        output.check_ahead(writes=["images.csv"])
        wanted = image_topics.Topics(topics, references, grid, method, seed)
        subject = from_images.read(images, context, wanted, steps, workers, bits)
    result = exploration.build(subject, bounds, seed)
    result.save(out)
    return result
