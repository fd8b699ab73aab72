"""The one way into every command. Before any work, it checks the arguments and `out`, and connects to a cluster."""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from flawlens.arguments import require
from flawlens.commands import parameters
from flawlens.errors import InputError
from flawlens.inputs import is_model
from flawlens.options import ModelOptions, ReaderOptions

P = ParamSpec("P")
R = TypeVar("R")

_arguments: ContextVar[Mapping[str, Any]] = ContextVar("arguments")


def given_arguments() -> Mapping[str, Any]:
    """Those of the running command."""
    return _arguments.get()


def reader_options() -> ReaderOptions:
    """The reader options that the running command was given."""
    return ReaderOptions.among(_arguments.get())


def model_options(*sources: object) -> ModelOptions:
    """The same for a detector. If `sources` of predictions are named and none is a model, there must be none."""
    options = ModelOptions.among(_arguments.get())
    idle = replace(options, classes=()).flags()
    if idle and sources and not any(map(is_model, sources)):
        raise InputError(f"{idle[0]} is about running a model. Give its ONNX file in place of the predictions.")
    return options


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
        ReaderOptions.among(arguments)  # a mistake in one shows before any work
        with ExitStack() as stack:
            stack.callback(_arguments.reset, _arguments.set(arguments))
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
