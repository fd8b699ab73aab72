"""Compilation of the numeric kernels."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class _Kernel:
    """It loads numba at its first call, so a command that runs no kernel starts a third of a second sooner."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        update_wrapper(self, function)

    @cached_property
    def compiled(self) -> Any:
        import numba

        from flawlens.runtime.kernel_cache import KernelCache

        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(self.function)
        with suppress(RuntimeError):  # no folder is writable, so every process compiles for itself
            compiled._cache = KernelCache(self.function)
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """How another kernel sees this one."""
        return self.compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def kernel(function: F) -> F:
    """Compile a function of arrays and numbers on first use. It runs without the GIL."""
    return cast(F, _Kernel(function))
