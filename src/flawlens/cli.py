"""The command line: arguments, progress and exit codes."""

import gc
import inspect
import os
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, NoReturn

import flawlens
from flawlens.commands.parameters import accepted
from flawlens.errors import InputError, reading
from flawlens.inputs import SeveralConfidences, SeveralModels
from flawlens.runtime import processes
from flawlens.runtime.parallel import progress

if TYPE_CHECKING:  # a library that fails to load must do so inside `main`: left to Python, the exit code would be 1
    from cyclopts import App

DONE, GATE_FAILED, BAD_INPUT, FAULT, INTERRUPTED = 0, 1, 2, 3, 130


def _app(first_word: str = "") -> "App":
    """If the first word names a command, the app has only that one, which is quicker to set up."""
    from cyclopts import App, Parameter

    app = App(
        name="flawlens",
        help=flawlens.__doc__,
        version=flawlens.__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    named = [function for function in flawlens.COMMANDS if function.__name__ == first_word]
    for function in named or flawlens.COMMANDS:
        app.command(_as_typed(function))
    return app


def _as_typed(function: Callable[..., object]) -> Callable[..., object]:
    """A command as the terminal sees it: its parameters take only what can be typed, and its help ends after them."""

    def typed(*given: object, **named: object) -> object:
        return function(*given, **named)

    parameters = [one.replace(annotation=_typed_form(one)) for one in inspect.signature(function).parameters.values()]
    typed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    typed.__annotations__ = {one.name: one.annotation for one in parameters}
    typed.__name__ = function.__name__
    description = (function.__doc__ or "").partition("\n\nReturns\n")[0]
    typed.__doc__ = re.sub(r"(?m)^ {4}.*(\n {4}.*)+", lambda lines: lines[0].replace("\n    ", " "), description)
    return typed


def _typed_form(parameter: inspect.Parameter) -> object:
    from cyclopts import Parameter

    kinds = accepted(parameter)
    if SeveralModels in kinds:
        return Annotated[tuple[str, ...], Parameter(metavar="PATH")]
    if Path in kinds:
        return Annotated[str | None, Parameter(metavar="PATH")]
    if Sequence[str] in kinds or SeveralConfidences in kinds:
        return tuple[str, ...]
    if Executor in kinds:
        return int | None
    if str in kinds:
        return str | None
    return parameter.annotation


@contextmanager
def _progress() -> Iterator[None]:
    """Show long steps on stderr: in place on a terminal, and now and then in a log."""
    terminal = sys.stderr.isatty()
    pause = 0.1 if terminal else 10.0
    due = time.monotonic() + pause

    def show(step: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + pause
            line = f"{step}: {done:,} of {total:,}"
            _tell(f"{line:48}\r" if terminal else f"{line}\n")

    token = progress.set(show)
    try:
        yield
    finally:
        progress.reset(token)
        if terminal:
            _tell(" " * 48 + "\r")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code. Only a gate's verdict gives 1."""
    try:
        return _command(arguments)
    except InputError as error:
        _tell(f"flawlens: {_printable(str(error))}\n")
        return BAD_INPUT
    except KeyboardInterrupt:
        _tell("flawlens: interrupted; nothing was written.\n")
        return INTERRUPTED
    except BaseException as error:  # a library's sys.exit too, and a panic in Rust
        cause = "out of memory" if isinstance(error, MemoryError) else "a fault in flawlens or its installation"
        _tell(f"{_printable(traceback.format_exc())}flawlens: {cause}. There is no verdict.\n")
        return FAULT


def _command(arguments: Sequence[str] | None) -> int:
    from cyclopts import CycloptsError

    words = sys.argv[1:] if arguments is None else arguments
    try:
        command, bound, _ = _app(*words[:1]).parse_args(words, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from error
    if "out" not in bound.signature.parameters:  # --help and --version
        with _printing(), suppress(SystemExit):  # that is how rich answers a closed pipe
            command(*bound.args, **bound.kwargs)
        return DONE
    out = Path(bound.arguments.setdefault("out", Path(f"flawlens-{command.__name__}")))
    with _progress():
        result = command(*bound.args, **bound.kwargs)
    text = _printable(f"{result!r}\n\nWritten: {out / result.MAIN_FILE}")
    with _printing():
        print(text, flush=True)
    return GATE_FAILED if result.gate_failed else DONE


@contextmanager
def _printing() -> Iterator[None]:
    """The reader of a pipe may have left, which is no error. A full disk is one."""
    with reading("The standard output"), suppress(BrokenPipeError):
        yield


def _tell(text: str) -> None:
    """Write to stderr. Where that fails, the exit code still tells."""
    with suppress(OSError, ValueError):
        print(text, end="", file=sys.stderr, flush=True)


def _printable(text: str) -> str:
    """Text from users' files must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def run() -> NoReturn:
    """The entry point. The process is ours alone, so it skips work that only a longer life would need."""
    code = FAULT
    try:
        _set_up_process()
        code = main()
        with suppress(OSError):
            sys.stdout.flush()
    except KeyboardInterrupt:
        code = INTERRUPTED
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(code)  # unloading the libraries takes a tenth of a second


def _set_up_process() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, and the next file to be opened would get its number
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115 - open for the life of the process
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:] and {"--help", "-h", "--version"}.isdisjoint(sys.argv):
        _spare_fortran_tools()
    if sys.argv[1:2] not in (["audit"], ["train"]):  # the libraries of those two leave much garbage in cycles
        gc.set_threshold(1_000_000)
    processes.allowed.set(True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _claim_native_exit()


def _spare_fortran_tools() -> None:
    """SciPy touches every attribute of NumPy as it loads. That would load f2py, which takes as long as SciPy itself."""
    import numpy

    vars(numpy).setdefault("f2py", ModuleType("numpy.f2py"))


def _claim_native_exit() -> None:
    """OpenBLAS and OpenMP call C's exit(1) when memory runs out. We never call it, so have it end with our code."""
    with suppress(ImportError, AttributeError, OSError, TypeError):  # Windows has no such hook
        import ctypes

        library = ctypes.CDLL(None)
        library["__cxa_atexit"](library._exit, ctypes.c_void_p(FAULT), None)
