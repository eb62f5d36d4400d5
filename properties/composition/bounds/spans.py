"""Interval arithmetic on arrays, rounded outward. An infinite end means "no bound".

Zero stays exactly zero, and nothing else becomes zero, so that "equal on both inputs" is never an accident
of rounding. Call these with NumPy's floating-point warnings off.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

TINY = math.ulp(0.0)  # as a lower end, it stands for "above zero"
_HUGE = sys.float_info.max
_MARGIN = 2.0**-49  # covers the error of arithmetic, and of NumPy's elementary functions


class Span(NamedTuple):
    lo: Any
    hi: Any


ALL = Span(np.float64(-math.inf), np.float64(math.inf))
ZERO = Span(np.float64(0), np.float64(0))
UNIT = Span(np.float64(0), np.float64(1))
POSITIVE = Span(np.float64(0), np.float64(math.inf))


def every(truths: Any) -> bool:
    return bool(truths.all() if type(truths) is np.ndarray else truths)


def some(truths: Any) -> bool:
    return bool(truths.any() if type(truths) is np.ndarray else truths)


def up(value: Any, roundings: int = 1) -> Any:
    """At least the true value of a non-negative result that was rounded this many times."""
    return value * (1 + roundings * _MARGIN)


def outward(lo: Any, hi: Any) -> Span:
    less, more = 1 - _MARGIN, 1 + _MARGIN
    if type(lo) is not np.ndarray and type(hi) is not np.ndarray:
        return Span(min(lo * less, lo * more, _HUGE), max(hi * less, hi * more, -_HUGE))
    lo, hi = np.minimum(lo, _HUGE), np.maximum(hi, -_HUGE)
    return Span(np.minimum(lo * less, lo * more), np.maximum(hi * less, hi * more))


def whole(a: Span) -> Span:
    """The span of a value that is an integer."""
    return Span(np.ceil(a.lo), np.floor(a.hi))


def is_zero(a: Span) -> Any:
    return (a.lo == 0) & (a.hi == 0)


def magnitude(a: Span) -> Any:
    return np.maximum(-a.lo, a.hi)


def around(radius: Any) -> Span:
    return Span(-radius, radius)


def hull(a: Span, b: Span) -> Span:
    return Span(np.minimum(a.lo, b.lo), np.maximum(a.hi, b.hi))


def meet(a: Span, b: Span) -> Span:
    return Span(np.maximum(a.lo, b.lo), np.minimum(a.hi, b.hi))


def overall(a: Span) -> Span:
    """One span for all the entries."""
    if type(a.lo) is not np.ndarray and type(a.hi) is not np.ndarray:
        return a
    if not (np.size(a.lo) and np.size(a.hi)):
        return ZERO
    return Span(np.min(a.lo), np.max(a.hi))


def choose(condition: Any, a: Span, b: Span) -> Span:
    if type(condition) is not np.ndarray:
        return a if condition else b
    return Span(np.where(condition, a.lo, b.lo), np.where(condition, a.hi, b.hi))


def spread(a: Span, shape: tuple[int, ...]) -> Span:
    return Span(np.broadcast_to(a.lo, shape), np.broadcast_to(a.hi, shape))


def covers(a: Span, b: Span) -> bool:
    return every(a.lo <= b.lo) and every(b.hi <= a.hi)


def add(a: Span, b: Span) -> Span:
    return b if a is ZERO else a if b is ZERO else outward(a.lo + b.lo, a.hi + b.hi)


def negative(a: Span) -> Span:
    return Span(-a.hi, -a.lo)


def subtract(a: Span, b: Span) -> Span:
    return a if b is ZERO else add(a, negative(b))


def _times(x: Any, y: Any) -> Any:
    """The product of two ends: 0 times "no bound" is 0, and an underflow keeps its sign."""
    product = x * y
    if every(abs(product) > 0):
        return product
    return np.where(abs(product) > 0, product, np.sign(x) * np.sign(y) * TINY)[()]


def multiply(a: Span, b: Span) -> Span:
    ends = [_times(x, y) for x in a[: 1 + (a.lo is not a.hi)] for y in b[: 1 + (b.lo is not b.hi)]]
    lo = hi = ends[0]
    for end in ends[1:]:
        lo, hi = np.minimum(lo, end), np.maximum(hi, end)
    return outward(lo, hi)


def has_zero(a: Span) -> Any:
    return (a.lo <= 0) & (a.hi >= 0)


def underflowing(a: Span, small: float) -> Span:
    """With 0 in it, if it comes so near that a float may be 0."""
    return choose(absolute(a).lo < small, hull(a, ZERO), a)


def reciprocal(a: Span) -> Span:
    lo, hi = outward(np.divide(1, a.hi), np.divide(1, a.lo))
    signed = choose(a.lo > 0, Span(np.maximum(lo, TINY), hi), Span(lo, np.minimum(hi, -TINY)))
    return choose(has_zero(a), ALL, signed)


def absolute(a: Span) -> Span:
    return Span(np.maximum(np.maximum(a.lo, -a.hi), 0), magnitude(a))


def rising(function: Callable[[Any], Any], a: Span) -> Span:
    """The span of an increasing function."""
    return outward(function(a.lo), function(a.hi))


def total(a: Span, shape: tuple[int, ...], axis: Any, keepdims: bool = False) -> Span:
    ends = []
    for end, sign in zip(spread(a, shape), (-1, 1), strict=True):
        sums = end.sum(axis=axis, keepdims=keepdims)
        terms = end.size // max(np.size(sums), 1)
        found = sums + sign * terms * 2.0**-52 * np.abs(end).sum(axis=axis, keepdims=keepdims)
        ends.append(np.where(np.isnan(found), sign * math.inf, found)[()])
    return outward(*ends)


def length(sizes: Any, order: int, axis: Any = None) -> Any:
    """At least the L1 or L2 norm of an array of non-negative numbers."""
    sizes = np.asarray(sizes)
    terms = sizes.size if axis is None else sizes.shape[axis]
    if order == 1:
        return up(sizes.sum(axis=axis), terms + 1)
    # A square that underflows is below 1e-300.
    floor = np.where(sizes.any(axis=axis), 1e-300 * terms, 0)
    return up(np.sqrt(np.square(sizes).sum(axis=axis) + floor), terms + 2)
