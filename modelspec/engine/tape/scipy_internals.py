"""The addresses of SciPy's C functions. This file alone reads Cython's table of exports, which gives their types."""

from functools import cache
from importlib import import_module

import scipy.special
from numba.extending import get_cython_function_address
from scipy.special import cython_special


@cache
def special_address(name: str) -> int:
    """The address of a special function for doubles. Cython exports each function once for each type."""
    arguments = "double, " * getattr(scipy.special, name).nin
    exports = cython_special.__pyx_capi__
    candidates = (name, *(f"__pyx_fuse_{variant}{name}" for variant in range(3)))
    export = next(key for key in candidates if f'"double ({arguments}int' in repr(exports.get(key)))
    return get_cython_function_address(cython_special.__name__, export)


@cache
def routine_address(library: str, name: str) -> int:
    """The address of a BLAS or LAPACK routine. The tape passes 32-bit integers, which a 64-bit build would misread."""
    module = import_module(f"scipy.linalg.cython_{library}")
    if ", int *" not in repr(module.__pyx_capi__[name]):
        raise RuntimeError(
            "This SciPy was built for a BLAS with 64-bit integers (ILP64), which modelspec can't call. "
            "Install the usual build: `pip install --force-reinstall scipy`."
        )
    return get_cython_function_address(module.__name__, name)
