"""exp and log for lanes of doubles, right to about one part in 10¹⁵.

They use exactly rounded operations alone, so every processor and C library gives the same bits.
"""

import math

from rankdrift.models.compiling import routine
from rankdrift.models.lanes import Lanes, from_bits, maximum, minimum, multiply_add, to_bits

_LN_2 = math.log(2)
_LN_2_REST = 2.3190468138462996e-17  # what a double cannot hold of ln 2
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_LARGEST_POWER = 700.0

# Taylor's coefficients of eʳ, and of ln((1 + s) / (1 - s)) / s in s².
_EXP = tuple(1 / math.factorial(n) for n in range(13))
_LOG = tuple(2 / (2 * n + 1) for n in range(10))


@routine
def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Horner's rule on the even and the odd terms side by side, which halves the wait."""
    square, last = x * x, len(coefficients) - 1
    high = multiply_add(square, coefficients[last], coefficients[last - 2])
    low = multiply_add(square, coefficients[last - 1], coefficients[last - 3])
    for n in range(last - 4, -1, -2):
        high = multiply_add(high, square, coefficients[n])
        if n:
            low = multiply_add(low, square, coefficients[n - 1])
    return multiply_add(high, x, low) if last % 2 else multiply_add(low, x, high)


@routine
def exp(x: Lanes) -> Lanes:
    """eˣ, with x held within ±700."""
    x = minimum(maximum(x, -_LARGEST_POWER), _LARGEST_POWER)
    rounded = multiply_add(x, 1 / _LN_2, _ROUNDER)
    doublings = rounded - _ROUNDER
    rest = multiply_add(doublings, -_LN_2_REST, multiply_add(doublings, -_LN_2, x))
    scale = from_bits((to_bits(rounded) + _EXPONENT_BIAS) << _MANTISSA_BITS)
    return _polynomial(rest, _EXP) * scale


@routine
def log(x: Lanes) -> Lanes:
    """ln x, for x that is positive, finite and not denormal."""
    doublings = (to_bits(x) - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    rest = from_bits(to_bits(x) - (doublings << _MANTISSA_BITS))  # from √½ to √2
    s = (rest - 1) / (rest + 1)
    whole = from_bits(doublings + _ROUNDER_BITS) - _ROUNDER
    return multiply_add(whole, _LN_2, s * _polynomial(s * s, _LOG))
