"""The one way into every command. Before any work, it checks the arguments and `out`, and connects to a cluster."""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from flawlens.arguments import require
from flawlens.commands import parameters
from flawlens.options import ReaderOptions

P = ParamSpec("P")
R = TypeVar("R")

_reader_options: ContextVar[ReaderOptions] = ContextVar("reader_options")


def reader_options() -> ReaderOptions:
    """The reader options that the running command was given."""
    return _reader_options.get()


def command(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function a command, and complete its docstring with the parameters that several share."""
    signature = inspect.signature(function)
    function.__doc__ = parameters.documented(function)

    @functools.wraps(function)
    def run(*given: P.args, **named: P.kwargs) -> R:
        from flawlens import output

        call = signature.bind(*given, **named)
        arguments = call.arguments
        parameters.check(signature, arguments)
        job = output.Job.of(function.__name__, arguments, _sources(signature, arguments))
        with ExitStack() as stack:
            token = _reader_options.set(ReaderOptions.among(arguments))
            stack.callback(_reader_options.reset, token)
            stack.enter_context(output.running(job))
            if arguments.get("cluster"):
                from flawlens.runtime.cluster import connected

                workers = arguments.get("workers")
                require(workers is None, "--workers", "left out when --cluster is given", workers)
                arguments["workers"] = stack.enter_context(connected(arguments["cluster"]))
            return function(*call.args, **call.kwargs)

    return run


def _sources(signature: inspect.Signature, arguments: Mapping[str, Any]) -> list[object]:
    """The arguments that can name a file or a folder to read."""
    return [
        value
        for name, value in arguments.items()
        if name != "out" and Path in parameters.accepted(signature.parameters[name])
    ]
