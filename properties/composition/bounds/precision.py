"""Where floats overflow and underflow.

A tracked value does not know its precision. So once the code has used `float32`, every value that may be
NumPy's is held to the limits of that. Likewise any float of Python's may be a fraction once it has used one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np


class Limits(NamedTuple):
    exponent: float  # `exp` of more may overflow
    small: float  # less may be rounded to 0
    large: float  # a known factor beyond this may overflow with a released one of ordinary size
    largest: float


DOUBLE = Limits(709.0, 1e-300, 1e30, 1.7e308)
SINGLE = Limits(88.0, 1e-37, 1e9, 3e38)

_single = ContextVar("single", default=False)
_fractions = ContextVar("fractions", default=False)


@contextmanager
def starting(single: bool) -> Iterator[None]:
    token, other = _single.set(single), _fractions.set(False)
    try:
        yield
    finally:
        _single.reset(token)
        _fractions.reset(other)


def notice(dtype: Any) -> None:
    if dtype == np.float32:
        _single.set(True)
    elif dtype is Fraction:
        _fractions.set(True)


def has_fractions() -> bool:
    return _fractions.get()


def is_single() -> bool:
    return _single.get()


def limits(numpy: bool | None = None) -> Limits:
    """For a value that is NumPy's, or Python's, or may be either."""
    return SINGLE if numpy is not False and is_single() else DOUBLE
