"""Branch-free logarithm and exponential for kernels.

The C library's versions are opaque calls, which keep a loop scalar. These vectorise, and are accurate to about 1e-15.
The logarithms of a single-precision number stay in that precision, and take a third of the time.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from countclass._data import by_precision, scalar

_LN2, _HALF_LOG_2_PI = math.log(2), math.log(2 * math.pi) / 2
_SQRT_HALF_BITS, _SQRT_HALF_BITS_32 = 0x3FE6A09E667F3BCD, 0x3F3504F3
#: Unlike 1.0, this leaves a sum in the precision of its other term.
ONE = np.float32(1)
_LN2_32, _SERIES_32 = np.float32(_LN2), tuple(np.float32(2 / odd) for odd in (1, 3, 5, 7, 9))


def _reinterpret(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return cast


_bits = _reinterpret(types.float64, types.int64)
_from_bits = _reinterpret(types.int64, types.float64)
_bits_32 = _reinterpret(types.float32, types.int32)
_from_bits_32 = _reinterpret(types.int32, types.float32)


@scalar
def _log_near_one(f: float) -> float:
    """Return log(1 + f) for 1 + f between √½ and √2, from the series of 2 atanh(f / (2 + f))."""
    t = f / (2.0 + f)
    u = t * t
    tail = 2 / 9 + u * (2 / 11 + u * (2 / 13 + u * (2 / 15 + u * (2 / 17))))
    return t * (2.0 + u * (2 / 3 + u * (2 / 5 + u * (2 / 7 + u * tail))))


@scalar
def _log_near_one_32(f: Any) -> Any:
    t, (a, b, c, d, e) = f / (_SERIES_32[0] + f), _SERIES_32
    u = t * t
    return t * (a + u * (b + u * (c + u * (d + u * e))))


@scalar
def _split_32(x: Any) -> tuple[Any, Any]:
    """Return the power of 2 that leaves a factor between √½ and √2, and that factor less 1."""
    exponent = np.int32(_bits_32(x) - _SQRT_HALF_BITS_32) >> 23
    return np.float32(np.int32(exponent)), _from_bits_32(np.int32(_bits_32(x) - (exponent << 23))) - ONE


def _log_32(x: Any) -> Any:
    exponent, reduced = _split_32(x)
    return exponent * _LN2_32 + _log_near_one_32(reduced)


def _log1p_32(x: Any) -> Any:
    exponent, reduced = _split_32(ONE + x)
    return exponent * _LN2_32 + _log_near_one_32(x if exponent == 0 else reduced)


def _log(x: Any) -> Any:
    exponent = (_bits(x) - _SQRT_HALF_BITS) >> 52
    return exponent * _LN2 + _log_near_one(_from_bits(_bits(x) - (exponent << 52)) - 1.0)


def _log1p(x: Any) -> Any:
    exponent = (_bits(1.0 + x) - _SQRT_HALF_BITS) >> 52
    reduced = _from_bits(_bits(1.0 + x) - (exponent << 52)) - 1.0
    return exponent * _LN2 + _log_near_one(x if exponent == 0 else reduced)


#: For a positive, finite x.
log = by_precision(_log_32, _log)
#: For a finite x ≥ 0, with full relative precision however small x is.
log1p = by_precision(_log1p_32, _log1p)


@scalar
def log_gamma(z: float) -> float:
    """Return log Γ(z) for a positive z, to 1e-8: Stirling's series, four steps up."""
    w = 1.0 / (z + 4.0)
    series = (z + 3.5) * log(z + 4.0) - (z + 4.0) + w * (1 / 12 - w * w * (1 / 360 - w * w * (1 / 1260)))
    return series + _HALF_LOG_2_PI - log(z * (z + 1.0) * (z + 2.0) * (z + 3.0))


@scalar
def exp(x: float) -> float:
    """Return exp(x), with x clipped to ±700."""
    x = -700.0 if x < -700.0 else x
    x = 700.0 if x > 700.0 else x
    shifted = int(x * (1 / _LN2) + 1023.5)
    r = x - (shifted - 1023) * _LN2
    tail = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))))
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * tail))))))
    return series * _from_bits(shifted << 52)
