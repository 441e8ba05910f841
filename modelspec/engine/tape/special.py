"""SciPy's special functions, which a tape calls by address."""

from functools import cache

import scipy.special
from numba.extending import get_cython_function_address
from scipy.special import cython_special

from modelspec.engine.tape.bounds import FINITE, POSITIVE, SMALLEST, UNKNOWN, Bounds, is_finite

_RANGES: dict[str, Bounds] = {
    "erf": (-1.0, 1.0),
    "erfc": (SMALLEST, 2.0),
    "log_ndtr": (FINITE[0], 0.0),
    **dict.fromkeys(("erfcx", "i0", "i0e"), POSITIVE),
}


def special_bounds(name: str, argument: Bounds) -> Bounds:
    if not is_finite(argument):
        return UNKNOWN
    return FINITE if name == "gammaln" and argument[0] > 0 else _RANGES.get(name, UNKNOWN)


@cache
def special_address(name: str) -> int:
    """Cython exports a function once for each type, and the repr of each export gives its C signature."""
    arguments = "double, " * getattr(scipy.special, name).nin
    exports = cython_special.__pyx_capi__
    candidates = (name, *(f"__pyx_fuse_{variant}{name}" for variant in range(3)))
    export = next(key for key in candidates if f'"double ({arguments}int' in repr(exports.get(key)))
    return get_cython_function_address(cython_special.__name__, export)
