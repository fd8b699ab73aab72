"""Loading a kernel that an earlier run has compiled."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache first loads the whole compiler and SciPy's BLAS, which takes longer than a small job.

    Finished code needs only the runtime. Where there is none, the compiler loads the rest itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
