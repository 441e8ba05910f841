"""exp, log and their relatives without branches or calls, so that loops over them use vector instructions.

The C library's are scalar, and NumPy's float64 loops are too on processors without AVX-512.
"""

import math

from modelspec.native.intrinsics import bits_of, from_bits, inlined

_LN2_HIGH = 0.693145751953125  # has few bits, so its multiples are exact
_LN2_LOW = 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_ROUNDER_BITS = 0x4338000000000000
_ONE_BITS = 0x3FF0000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_FRACTION = 2**52 - 1
_EXP = tuple(1 / math.factorial(power) for power in range(14))
_ATANH = tuple(2 / (2 * power + 1) for power in range(17))


@inlined
def _reduced(x: float) -> tuple[float, float, float]:
    """exp(r) - 1 by Taylor's series and two factors of 2^k, for x = k log(2) + r with r as small as it can be."""
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    c, r2 = _EXP, r * r
    r4 = r2 * r2
    low = c[2] + c[3] * r + r2 * (c[4] + c[5] * r)
    middle = c[6] + c[7] * r + r2 * (c[8] + c[9] * r)
    high = c[10] + c[11] * r + r2 * (c[12] + c[13] * r)
    series = r + r2 * (low + r4 * (middle + r4 * high))
    # 2^k comes in two factors, so that the result overflows and underflows where it should.
    exponents = (bits_of(rounded) - _ROUNDER_BITS + 2046) & 0xFFF
    half = exponents >> 1
    return series, from_bits(half << 52), from_bits((exponents - half) << 52)


@inlined
def exp(x: float) -> float:
    series, first, second = _reduced(x)
    return (series * first + first) * second


@inlined
def expm1(x: float) -> float:
    series, first, second = _reduced(x)
    return series if first * second == 1.0 else (series * first + first) * second - 1.0


@inlined
def log(x: float) -> float:
    """k log(2) + log(m), with m within a factor of root 2 of 1, and log(m) = 2 atanh((m - 1) / (m + 1))."""
    tiny = x < 1e-300
    bits = bits_of(x * 2.0**100 if tiny else x) + (_ONE_BITS - _ROOT_HALF_BITS)
    k = from_bits(_ROUNDER_BITS + ((bits >> 52) & 0x7FF)) - (_ROUNDER + 1123.0 if tiny else _ROUNDER + 1023.0)
    m = from_bits((bits & _FRACTION) + _ROOT_HALF_BITS)
    s = (m - 1.0) / (m + 1.0)
    c, z = _ATANH, s * s
    z2 = z * z
    z4 = z2 * z2
    low = c[1] + c[2] * z + z2 * (c[3] + c[4] * z)
    middle = c[5] + c[6] * z + z2 * (c[7] + c[8] * z)
    series = low + z4 * (middle + z4 * (c[9] + c[10] * z))
    result = k * _LN2_HIGH + (2.0 * s + (s * z * series + k * _LN2_LOW))
    result = result if x < math.inf else x
    result = -math.inf if x == 0.0 else result
    return math.nan if x < 0.0 else result


@inlined
def log1p(x: float) -> float:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + (lost if lost == lost else 0.0)


@inlined
def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inlined
def softplus(x: float) -> float:
    """Its log(1 + small) is 2 atanh(s) for an s of at most a third, which a longer series reaches as it is."""
    small = exp(-abs(x))
    s = small / (2.0 + small)
    c, z = _ATANH, s * s
    z2 = z * z
    z4 = z2 * z2
    low = c[1] + c[2] * z + z2 * (c[3] + c[4] * z) + z4 * (c[5] + c[6] * z + z2 * (c[7] + c[8] * z))
    high = c[9] + c[10] * z + z2 * (c[11] + c[12] * z) + z4 * (c[13] + c[14] * z + z2 * (c[15] + c[16] * z))
    return (x if x > 0.0 else 0.0) + (2.0 * s + s * z * (low + z4 * z4 * high))


@inlined
def softplus_beside(x: float, its_sigmoid: float) -> float:
    return (x if x > 0.0 else 0.0) - log(0.5 + abs(its_sigmoid - 0.5))
