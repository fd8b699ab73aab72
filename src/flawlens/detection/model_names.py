"""Names that tell models apart, though all their files may be called predictions.json."""

from collections.abc import Sequence
from pathlib import Path


def of(sources: Sequence[object]) -> list[str]:
    """Of each path, the shortest end that no other has. Predictions in memory have no name."""
    paths = [Path(source).absolute().parts for source in sources if isinstance(source, str | Path)]
    ends = (_shortest_end(path, [other for other in paths if other != path]) for path in paths)
    return [next(ends) if isinstance(source, str | Path) else getattr(source, "__name__", "") for source in sources]


def _shortest_end(path: tuple[str, ...], others: list[tuple[str, ...]]) -> str:
    length = 1
    while any(other[-length:] == path[-length:] for other in others):
        length += 1
    return Path(*path[-length:]).as_posix()
