"""The one rule for a user's column that has the name of one of ours: it is written as meta_<name>."""

from collections.abc import Container

_PREFIX = "meta_"


def name_beside(name: str, ours: Container[str]) -> str:
    """The name of a user's column in a table that has, or keeps for itself, the columns `ours`."""
    return _PREFIX + name if name in ours else name


def users_name(name: str) -> str:
    """What the user called a column that may have been renamed."""
    return name.removeprefix(_PREFIX)


def literal_name(name: str) -> str:
    """A column's name, changed if Polars would take it for a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return _PREFIX + name if is_pattern else name
