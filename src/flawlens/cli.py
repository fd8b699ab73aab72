"""The command line: arguments, progress and exit codes."""

import gc
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

import flawlens
from flawlens.errors import InputError

DONE, GATE_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def _app() -> App:
    app = App(
        name="flawlens",
        help=flawlens.__doc__,
        version=flawlens.__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    for name in flawlens.__all__:
        if name.isalpha() and name.islower():
            app.command(getattr(flawlens, name))
    return app


@contextmanager
def _progress() -> Iterator[None]:
    """Show long steps on stderr: in place on a terminal, and now and then in a log."""
    from flawlens.parallel import progress

    terminal = sys.stderr.isatty()
    pause = 0.1 if terminal else 10.0
    due = time.monotonic() + pause

    def show(step: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + pause
            print(
                f"{step}: {done:,} of {total:,}".ljust(48 * terminal),
                end="\r" if terminal else "\n",
                file=sys.stderr,
            )

    token = progress.set(show)
    try:
        yield
    finally:
        progress.reset(token)
        print(" " * 48 + "\r" if terminal else "", end="", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    try:
        command, bound, _ = _app().parse_args(arguments, exit_on_error=False, print_error=False)
        if "out" not in bound.signature.parameters:  # --help and --version
            command(*bound.args, **bound.kwargs)
            return DONE
        out = Path(bound.arguments.setdefault("out", Path(f"flawlens-{command.__name__}")))
        with _progress():
            result = command(*bound.args, **bound.kwargs)
    except (CycloptsError, InputError) as error:
        print(f"flawlens: {_printable(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("flawlens: interrupted; nothing was written.", file=sys.stderr)
        return INTERRUPTED
    with suppress(BrokenPipeError):  # the reader of a pipe may have left
        print(_printable(f"{result!r}\n\nWritten: {out / result.MAIN_FILE}"), flush=True)
    return GATE_FAILED if result.gate_failed else DONE


def _printable(text: str) -> str:
    """Text from users' files must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def run() -> NoReturn:
    """The entry point. The process is ours alone, so it skips work that only a longer life would need."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:2] not in (["audit"], ["train"]):  # the libraries of those two need both
        sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]  # numba loads it, for no use of ours
        gc.set_threshold(1_000_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    code = main()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # unloading the libraries takes a tenth of a second
