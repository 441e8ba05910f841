"""The ranges of SciPy's special functions, which a tape calls by address."""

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
