"""The line that runs another command with what the running one was given."""

import inspect
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from flawlens.arguments import flag

_OF_ONE_RUN = ("out", "workers", "cluster")


def line(command: Callable[..., object], given: Mapping[str, object]) -> str:
    """With those that it takes and that are no defaults. Python's form serves where some are held in memory."""
    parameters = inspect.signature(command).parameters
    values = {
        name: given[name]
        for name, parameter in parameters.items()
        if name in given and name not in _OF_ONE_RUN and not _is_default(given[name], parameter)
    }
    if not all(map(_can_be_typed, values.values())):
        named = (f"{name}={_in_python(value)}" for name, value in values.items())
        return f"flawlens.{command.__name__}({', '.join(named)})"
    words = ["flawlens", command.__name__]
    for name, value in values.items():
        if parameters[name].default is not inspect.Parameter.empty:
            words.append(flag(name))
        if value is not True:
            words.append(",".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
    return shlex.join(words)


def _can_be_typed(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str | int | float) for item in value)
    return value is None or isinstance(value, str | Path | int | float)


def _is_default(value: object, parameter: inspect.Parameter) -> bool:
    return _can_be_typed(value) and value in (parameter.default, None, [])


def _in_python(value: object) -> str:
    if not _can_be_typed(value):
        return "..."
    return repr(str(value) if isinstance(value, Path) else value)
