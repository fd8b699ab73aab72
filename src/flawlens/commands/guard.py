"""The one way into every command: it learns what the run reads, and checks `out` before any work is done."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

#: The annotations of parameters that can name a file or a folder. `Source` is `Any`.
_PATHS = (Any, Path, Path | None)


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)
    sources = [name for name, one in signature.parameters.items() if one.annotation in _PATHS and name != "out"]

    @functools.wraps(function)
    def run(*given: Any, **named: Any) -> Any:
        from flawlens import output

        arguments = signature.bind(*given, **named).arguments
        with output.running(output.Job.of(function.__name__, arguments, map(arguments.get, sources))):
            return function(*given, **named)

    return run
