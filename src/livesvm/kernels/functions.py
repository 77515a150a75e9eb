"""The kernel functions, on vectors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from livesvm._jit import jit_inline
from livesvm.kernels.simd import VECTOR_BYTES, add_to_exponent, lanes, maximum, splat

KINDS = ("linear", "poly", "rbf", "sigmoid")
LINEAR, POLY, RBF, SIGMOID = range(4)
LOG2_E = float(np.log2(np.e))


class Form(NamedTuple):
    """A kernel as compiled code sees it. Rows are multiplied by `scale`, which stands for gamma."""

    kind: int
    scale: float
    coef0: float
    degree: int


def _exp2_terms(degree: int) -> tuple[float, ...]:
    """A polynomial for 2ˣ on [−½, ½] that is exactly 1 at 0, highest power first."""
    slope = Chebyshev.interpolate(lambda x: exprel(x / LOG2_E) / LOG2_E, degree - 1, domain=[-0.5, 0.5])
    return (*slope.convert(kind=Polynomial).coef[::-1].tolist(), 1.0)


_SINGLE_TERMS = _exp2_terms(5)
_DOUBLE_TERMS = _exp2_terms(11)


@jit_inline
def _exp2_with(x: Any, terms: tuple[float, ...], floor: float, rounder: float) -> Any:
    x = maximum(x, floor)  # far enough from underflow that products stay normal numbers, which are fast
    whole = x + rounder  # leaves round(x) in the lowest bits
    fraction = x - (whole - rounder)
    power = splat(terms[0], x)
    for index in range(1, len(terms)):
        power = power * fraction + terms[index]
    return add_to_exponent(power, whole)


@jit_inline
def _exp2(x: Any) -> Any:
    """2ˣ for x up to about 100, to within a few units of rounding."""
    if lanes(x) == VECTOR_BYTES // 4:
        return _exp2_with(x, _SINGLE_TERMS, -60.0, 1.5 * 2.0**23)
    return _exp2_with(x, _DOUBLE_TERMS, -500.0, 1.5 * 2.0**52)


@jit_inline
def _tanh(x: Any) -> Any:
    growth = _exp2(0.0 - maximum(x * (-2.0 * LOG2_E), -100.0))
    return (growth - 1.0) / (growth + 1.0)


@jit_inline
def _power(base: Any, exponent: int) -> Any:
    power = splat(1.0, base)
    while exponent > 0:
        if exponent & 1:
            power = power * base
        base = base * base
        exponent >>= 1
    return power


@jit_inline
def finished(inner: Any, form: Form) -> Any:
    """Kernel entries from inner products, or for RBF from −½ × squared distances."""
    if form.kind == RBF:
        return _exp2(inner)
    if form.kind == POLY:
        return _power(inner + form.coef0, form.degree)
    if form.kind == SIGMOID:
        return _tanh(inner + form.coef0)
    return inner
