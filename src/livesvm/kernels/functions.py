"""The function of each of `kinds.KINDS`, and its derivative, on vectors.

Each is a function of one number, `inner`: the inner product of two scaled rows, or for a radial kernel −½ × their
squared distance. `inner` is proportional to gamma.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from livesvm._jit import jit, jit_inline
from livesvm.kernels.kinds import LOG2_E, MATERN, POLY, RBF, SIGMOID
from livesvm.kernels.simd import VECTOR_BYTES, add_to_exponent, lanes, load, maximum, splat, square_root, store

_FARTHEST = -1e5  # a radial kernel is zero from here on; the limit keeps products with `inner` finite


class Form(NamedTuple):
    """A kernel as compiled code sees it. `with_derivative` asks for sums of ∂K/∂ln(gamma) too."""

    kind: int
    scale: float
    coef0: float
    degree: int
    is_radial: bool
    with_derivative: bool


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
def _matern_distance(inner: Any) -> Any:
    """The r of Matérn's kernel of order 3/2, (1 + r)·exp(−r). Its square is 6 × gamma × the squared distance."""
    return square_root(maximum(0.0 - maximum(inner, _FARTHEST), 0.0))


@jit_inline
def apply_kernel(inner: Any, form: Form) -> Any:
    if form.kind == RBF:
        return _exp2(inner)
    if form.kind == MATERN:
        r = _matern_distance(inner)
        return (r + 1.0) * _exp2(r * -LOG2_E)
    if form.kind == POLY:
        return _power(inner + form.coef0, form.degree)
    if form.kind == SIGMOID:
        return _tanh(inner + form.coef0)
    return inner


@jit_inline
def derivative(inner: Any, entry: Any, form: Form) -> Any:
    """Of the `entry` that `apply_kernel` gave, by ln(gamma)."""
    if form.kind == RBF:
        return entry * maximum(inner, _FARTHEST) * (1 / LOG2_E)
    if form.kind == MATERN:
        r = _matern_distance(inner)
        return entry * r * r / (r + 1.0) * -0.5
    if form.kind == POLY:
        return inner * form.degree * _power(inner + form.coef0, form.degree - 1)
    return inner * (1.0 - entry * entry)


@jit
def apply_kernel_in_place(values: np.ndarray, ratio: float, form: Form) -> None:
    """Turn each of `values`, times `ratio`, from an `inner` into an entry. They must fill whole vectors."""
    for at in range(0, len(values), lanes(values)):
        store(values, at, apply_kernel(load(values, at) * ratio, form))
