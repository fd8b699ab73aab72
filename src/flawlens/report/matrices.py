"""What the confusion matrices of detectors and classifiers share."""

from collections.abc import Iterable

_MOST_LETTERS = 60  # in half a page, of the columns' names and gaps


def needs_numbers(classes: Iterable[str]) -> bool:
    """Whether the names are too many or too long to head the columns. Such a matrix takes the page's whole width."""
    return sum(len(name.encode()) + 2 for name in classes) > _MOST_LETTERS
