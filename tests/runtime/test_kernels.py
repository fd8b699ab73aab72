"""A kernel is compiled once, and later processes load it."""

import os
import subprocess
import sys

MODULE = """
import numpy as np
from flawlens.runtime.jit import kernel

@kernel
def square(value):
    return value * value

@kernel
def energy(values):
    total = 0.0
    for value in values.copy():
        total += square(value)
    return total
"""


def run(folder, code):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    program = f"import sys; sys.path.insert(0, {str(folder)!r}); from kernels import *; {code}"
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()


def test_a_stored_kernel_runs_without_the_compiler_and_a_new_type_still_compiles(tmp_path):
    (tmp_path / "kernels.py").write_text(MODULE)
    floats = "print(energy(np.arange(4.0)), 'numba.np.arraymath' in sys.modules)"
    assert run(tmp_path, floats) == ["14.0", "True"]
    assert run(tmp_path, f"{floats}; print(energy(np.arange(3)))") == ["14.0", "False", "5.0"]
