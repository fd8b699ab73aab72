"""`flawlens demo`."""

from pathlib import Path

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command
from flawlens.commands.prepare import command_line
from flawlens.inputs import FilePath, Workers
from flawlens.options import ReaderOptions


@command
def demo(
    *,
    out: FilePath | None = None,
    parts: int = 240,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
) -> "flawlens.Explanation":
    """Draw painted parts with defects, run a simple detector on them and explain its mistakes.

    Parameters
    ----------
    parts
        How many parts to draw. From 200 on, it also experiments on the detector, as probe does.

    Returns
    -------
    Explanation
        As from `explain`. With `out`, the images and their labels are in its folder demo-data.

    Examples
    --------
    >>> import flawlens
    >>> result = flawlens.demo(parts=10)
    >>> sorted(result.counts)
    ['correct', 'duplicate', 'false_alarm', 'misclassified', 'missed']
    """
    require(parts >= 10, "--parts", "10 or more", parts)
    from flawlens.simulation.demo import run

    folder = None if out is None else Path(out)
    return run(out=folder, parts=parts, seed=seed, workers=workers, prepare_command=command_line(ReaderOptions()))
