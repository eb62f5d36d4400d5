"""Where a value with no bound lies while the noise is of ordinary size.

Over the reals nothing overflows, and a bound holds however far out the noise is. But code whose floats leave
their range so near at hand is refused.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from exactdp.properties.composition.bounds import precision, spans
from exactdp.properties.composition.bounds.clipping import DEPTH, is_under, least, less_its_extreme
from exactdp.properties.composition.bounds.elementwise import RULES
from exactdp.properties.composition.bounds.spans import Span
from exactdp.properties.composition.bounds.tracked import Kind, NoRule, Tracked, fixed

SCALES = 15  # of the noise, that count as ordinary
_NO_BOUND, _TINY, _LARGE = 1e15, 0.1, 10
_AMONG = ("either", "stacked", "reshaped", "turned", "largest", "smallest")


def _from_its_parts(value: Tracked, depth: int) -> Span | None:
    name, *parts = value.made
    if name == "released":
        return parts[0]  # type: ignore[no-any-return]
    if not depth or value.shape is None or any(type(x) is Tracked and x.shape is None for x in parts):
        return None
    if name == "norm":
        return Span(0.0, parts[2] * np.max(spans.magnitude(span_of(parts[0], depth - 1)), initial=0))
    if name in RULES:
        found = RULES[name].range(*(span_of(part, depth - 1) for part in parts))
        if not (top := less_its_extreme(value)) and not (name == "subtract" and is_under(*parts)):
            return found
        side = spans.POSITIVE if top and not top[2] else spans.negative(spans.POSITIVE)
        return spans.ZERO if value.public else spans.meet(spans.hull(found, spans.ZERO), side)
    if name not in (*_AMONG, "entries", "sum", "sums"):
        return None
    own = [span_of(part, depth - 1) for part in parts if type(part) is Tracked]
    if name == "entries":
        return Span(*(np.ravel(end)[parts[1]] for end in spans.spread(own[0], parts[0].shape)))
    if name == "stacked" and len(value.shape) == 1:
        return Span(*map(np.array, zip(*own, strict=True)))
    if name in ("sum", "sums"):
        totals = spans.total(own[0], parts[0].shape, parts[1])
        return Span(*(np.reshape(end, value.shape) for end in totals))
    return reduce(spans.hull, map(spans.overall, own))


def span_of(value: Tracked, depth: int = DEPTH) -> Span:
    """Its own, with a finite end for each that is not.

    A value of which nothing is known counts as 0. But it can be anywhere if it may be NaN or infinite, or if
    the code is known to make extreme values.
    """
    lo, hi = span = spans.hull(*value.endless) if value.endless else value.span
    if spans.every(spans.magnitude(span) < _NO_BOUND):
        return span
    found = _from_its_parts(value, depth)
    if (value.wild and not value.endless) or precision.extremes.get():
        return spans.meet(found, span) if found else span
    low, high = (np.clip(np.where(np.abs(end) < math.inf, end, 0.0), lo, hi) for end in found or spans.ZERO)
    return Span(np.where(lo > -_NO_BOUND, lo, low)[()], np.where(hi < _NO_BOUND, hi, high)[()])


def notice_division(divisor: Tracked) -> None:
    """A total of weights is taken to be of their size."""
    is_total = divisor.made[0] in ("sum", "sums") and least(divisor) >= 0
    if divisor.public and fixed(divisor) is None and not is_total:
        precision.extremes.set(
            precision.extremes.get() or spans.some(spans.absolute(divisor.span).lo < _TINY)
        )


def notice_call(name: str, operands: Iterable[Tracked]) -> None:
    """A function with no rule, whose result has no range."""
    large = (spans.some(spans.magnitude(span_of(each)) > _LARGE) for each in operands)
    precision.extremes.set(precision.extremes.get() or name in ("solve", "inv", "pinv") or any(large))


def require_no_wrap(value: Tracked) -> None:
    """For a new product that may differ between the inputs."""
    is_wide = value.kind in (Kind.INT, Kind.REAL) and value.numpy is not False
    if is_wide and spans.some(spans.magnitude(span_of(value)) >= 2.0**63):
        raise NoRule("a 64-bit integer may overflow; convert it to float")


def exponential(value: Tracked, exposed: bool) -> Tracked:
    """A new result of `exp`. If it is public it may become infinite or 0, which a row could make into NaN."""
    name, *parts = value.made
    if name != "exp" or value.wild:
        return value
    (lo, hi), limit = span_of(parts[0]), precision.limits(value.numpy).exponent
    if exposed and not value.numpy and spans.some(hi > limit):
        raise NoRule("`exp` may overflow on one input; subtract the largest value first")
    if not exposed:
        span = spans.choose(lo < -limit, spans.hull(value.span, spans.ZERO), value.span)
        value.ranges = span, span
        precision.extremes.set(precision.extremes.get() or spans.some(lo < -limit / 2))
        if value.numpy is not False and spans.some(hi > limit):
            value.wild, value.endless, value.ranges = True, value.ranges, (spans.ALL, spans.ALL)
    return value
