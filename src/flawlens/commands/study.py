"""The `study` command."""


def study() -> None:
    """Not built yet."""
    raise NotImplementedError
