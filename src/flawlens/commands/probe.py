"""The `probe` command."""


def probe() -> None:
    """Not built yet."""
    raise NotImplementedError
