"""The one error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be used. The message says where, what is wrong and what to do."""


@contextmanager
def reading(where: object, *kinds: type[Exception]) -> Iterator[None]:
    """Turn the system's errors, and a parser's `kinds`, into an `InputError` that names `where`."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{where}: {error.strerror or error}.") from error
    except RecursionError as error:
        raise InputError(f"{where}: nested too deeply to be a real file of its kind.") from error
    except kinds as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{where}: {cause[:300].rstrip('.')}.") from error


@contextmanager
def naming_files(but_for: str | None = None) -> Iterator[None]:
    """Turn the system's errors about a file into an `InputError` that names it, unless its path holds `but_for`."""
    try:
        yield
    except OSError as error:
        if error.filename is None or (but_for and but_for in str(error.filename)):
            raise
        raise InputError(f"{error.filename}: {error.strerror}.") from error


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}, from the {name} extra. In the flawlens folder, run pip install ".[{name}]"'
        ) from error
