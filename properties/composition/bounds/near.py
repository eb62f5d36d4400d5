"""Where a value lies on floats, whose noise goes only so far.

Over the reals noise has no bound and nothing overflows, and the cost is found for those. But an overflow or
an underflow on one input alone shows the data. So each value also has a `Near`, and one that may pass the
largest float is taken to be infinite. So is one of which nothing is known.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from exactdp.properties.composition.bounds import precision, spans
from exactdp.properties.composition.bounds.spans import ALL, POSITIVE, Span
from exactdp.properties.composition.bounds.tracked import (
    ANYWHERE,
    MOST_ENTRIES,
    WHOLE,
    Kind,
    Near,
    NoRule,
    Share,
    Tracked,
    among,
    fixed,
    refined,
    settled,
)

SCALES = 45  # No draw that is made from floats is further out than this.
_FAR = 1e15
_ULP = 2.0**-54  # A sum that is not 0 is at least this share of its lesser term.
_SUBNORMAL = 1e-4  # A float that is this share of a small one is still not 0.
_SELECTING = ("maximum", "minimum", "negative", "positive", "absolute")
_ORDERING = ("sort", "partition", "max", "min", "triu", "tril")
_STEPS = (0.0, 2.0**56, math.inf)  # by which a loop of unknown length is widened
_CREEP = 1 + 2.0**-30  # Growth by less than this in a round takes too many rounds to matter.


def span_of(value: Tracked) -> Span:
    """Its own span, with the end that floats give it for each that is far out."""
    lo, hi = span = spans.hull(*value.endless) if value.endless else value.span
    low, high = spans.meet(span, value.near.span)
    return Span(np.where(lo > -_FAR, lo, low)[()], np.where(hi < _FAR, hi, high)[()])


def _underflowing(span: Span) -> Span:
    """An end that is not a number, as 0 times "no bound" gives, is 0 too."""
    lo, hi = span
    small = precision.limits().small * _SUBNORMAL
    return Span(lo if lo < 0 or lo >= small else 0.0, hi if hi > 0 or hi <= -small else 0.0)


def _floor(name: str, parts: Sequence[Near]) -> float:
    floors = [each.floor for each in parts]
    if name in ("multiply", "square"):
        return floors[0] * floors[-1]
    if name == "divide":
        return floors[0] / max(parts[1].size, spans.TINY)
    if name in ("add", "subtract"):
        one_sign = name == "add" and min(each.span.lo for each in parts) >= 0
        return min(floors) * (1 if one_sign else _ULP)
    if name == "where":
        return min(floors[1:])
    if name == "sqrt":
        return math.sqrt(floors[0])
    return min(floors) if name in _SELECTING else float(name in ("floor", "ceil", "trunc", "rint", "sign"))


def result(name: str, rule: Callable[..., Span], operands: Sequence[Tracked]) -> Near:
    """That of a function which acts entry by entry, and has this rule for its range."""
    parts = [each.nearby for each in operands]
    ends = [each.span for each in parts]
    if name == "divide" and ends[1].lo >= 0:
        ends[1] = Span(max(ends[1].lo, parts[1].floor), ends[1].hi)
    lo, hi = map(float, rule(*ends))
    if not lo <= hi:
        return ANYWHERE
    found = Near(_underflowing(Span(lo, hi)), _underflowing(Span(_floor(name, parts), math.inf)).lo)
    if name == "add":
        mass, share = _together([each for each in parts if each.size])
        return found._replace(span=spans.meet(found.span, mass), share=share) if share else found
    for own in {"multiply": (0, 1), "divide": (0,)}.get(name, ()):
        _, _, mass, share = parts[own]
        shape = operands[own].shape
        if (share or mass != POSITIVE) and shape is not None and operands[1 - own].shape in ((), shape):
            factor = ends[1 - own] if name == "multiply" else spans.reciprocal(ends[1])
            scaled = _underflowing(spans.multiply(share.mass if share else mass, spans.absolute(factor)))
            if not share:
                return found._replace(mass=scaled)
            return found._replace(share=share._replace(mass=scaled)) if factor.lo >= 0 else found
    return found


def _together(parts: Sequence[Near]) -> tuple[Span, Share | None]:
    """If they are different shares of one total: bounds on their sum, and the share that it is."""
    shares = [each.share for each in parts if each.share]
    if not shares or len(shares) < len(parts) or any(each.total != shares[0].total for each in shares):
        return POSITIVE, None
    members = reduce(operator.or_, (each.members for each in shares))
    if members != sum(each.members for each in shares):
        return POSITIVE, None
    mass = reduce(spans.hull, (each.mass for each in shares))
    share = shares[0]._replace(members=members, mass=mass)
    return Span(mass.lo if members == share.everyone else 0.0, mass.hi), share


def stacked(items: Sequence[Tracked]) -> Near:
    """That of an array of these numbers."""
    return among(items)._replace(mass=_together([each.near for each in items])[0])


def chosen(both: Near, first: Near, second: Near, choice: object) -> Near:
    """That of one of two numbers, where the same choice is made for their fellow shares."""
    one, other = first.share, second.share
    if not (one and other and one[1:3] == other[1:3]):
        return both
    total = choice, one.total, other.total
    return both._replace(share=one._replace(total=total, mass=spans.hull(one.mass, other.mass)))


def sum_of_products(a: Tracked, b: Tracked, terms: int) -> Near:
    """That of a sum of so many products, in which no entry of either comes twice."""
    one, other = a.nearby, b.nearby
    lo, hi = spans.multiply(spans.multiply(one.span, other.span), Span(0.0, float(terms)))
    most = min(spans.multiply(x.mass, Span(y.size, y.size)).hi for x, y in ((one, other), (other, one)))
    return Near(Span(max(lo, -most), min(hi, most)), one.floor * other.floor * _ULP)


def total(value: Tracked, axes: tuple[int, ...] | None) -> Near:
    """That of its sums along these axes, or along any."""
    shape, ((lo, hi), floor, mass, _) = value.shape or (), value.nearby
    terms = MOST_ENTRIES if axes is None else max(math.prod(shape[axis] for axis in axes), 1)
    some = 0 if axes is None or 0 in shape else terms
    span = spans.meet(spans.multiply(Span(lo, hi), Span(float(some), float(terms))), spans.around(mass.hi))
    name, *parts = value.made
    if name == "multiply" and axes is not None and len(axes) == 1:
        back = axes[0] - len(shape)
        if all(len(each.shape) >= -back and each.shape[back] == terms for each in parts):
            span = spans.meet(span, sum_of_products(parts[0], parts[1], terms).span)
    if lo >= 0 and axes is not None and len(axes) == len(shape):
        span = spans.meet(span, mass)
    return Near(span, floor * (1 if lo >= 0 else _ULP))


def summed(value: Tracked, found: Near) -> Tracked:
    """A new total, with this `near`. Its partial sums may overflow in both directions, which gives NaN."""
    value.near, limits = found, precision.limits()
    if value.wild or value.kind in WHOLE:
        return value
    lo, hi = value.nearby.span
    if min(-lo, hi) > limits.largest:
        value.wild = True
        return settled(value, spans.is_zero(value.gap))
    return value


def released(centre: Tracked, least: float, most: float) -> Near:
    """That of the centre plus noise, whose scale is between these."""
    (lo, hi), reach = centre.nearby.span, SCALES * most
    return Near(Span(lo - reach, hi + reach), least * _ULP**2)


def called(name: str, operands: Sequence[Tracked]) -> Near | None:
    """That of a function of NumPy's that orders, adds and multiplies entries. None if it may overflow."""
    if name in _ORDERING:
        (lo, hi), floor, *_ = among(operands)
        return Near(Span(min(lo, 0.0), max(hi, 0.0)), floor)
    if name in ("round", "around"):
        digits = min((0.0, *(each.nearby.span.lo for each in operands[1:])))
        return Near(spans.around(operands[0].nearby.size + np.power(10.0, -digits)), 0.0)
    entries = [math.prod(each.shape or ()) for each in operands]
    sizes = [max(each.nearby.size, 1.0) for each in operands]
    if name in ("solve", "inv", "pinv"):  # A pivot that is not 0 is at least the rounding of the entries.
        sizes[0] = 1 / max(operands[0].nearby.floor * _ULP, spans.TINY)
    powers = dict.fromkeys(("prod", "cumprod", "det"), entries[0]) | {"var": 2}
    inner = np.float64(sizes[0] * entries[0]) ** max(2, *sizes[1:], 0) if name in ("std", "norm") else 0
    sizes[0] = np.float64(sizes[0] * (entries[0] if name == "det" else 1)) ** powers.get(name, 1)
    most = 4 * max(entries) * math.prod(map(float, sizes))
    return Near(spans.around(most), 0.0) if max(most, inner) <= precision.limits().largest else None


def widened(old: Near, new: Near) -> Near:
    """One that takes in both, and that a loop comes back to after a few rounds."""

    def end(before: float, after: float) -> float:
        if after <= max(before, before * _CREEP):
            return before
        return next(step for step in _STEPS if after <= step)

    lo, hi = -end(-old.span.lo, -new.span.lo), end(old.span.hi, new.span.hi)
    mass = old.mass if spans.covers(old.mass, new.mass) else POSITIVE
    return Near(Span(lo, hi), old.floor if new.floor >= old.floor else 0.0, mass)


def _may_have_wrapped(value: Tracked) -> bool:
    is_wide = value.kind in (Kind.INT, Kind.REAL) and value.numpy is not False and fixed(value) is None
    return is_wide and not value.wild and value.nearby.size >= 2.0**63


def as_floats(value: Tracked, numpy: bool = False) -> Tracked:
    """The value as an operand, perhaps of NumPy's. It is infinite or 0 where floats may have made it so."""
    if _may_have_wrapped(value):
        value = refined(value, ranges=(ALL, ALL), near=ANYWHERE)
    if value.wild or value.kind in WHOLE:
        return value
    found, limits = value.nearby, precision.limits(numpy or value.numpy)
    if value.public and found.floor < limits.small and fixed(value) is None:
        span = spans.underflowing(value.span, limits.small * _SUBNORMAL)
        value = value if spans.covers(value.span, span) else refined(value, ranges=(span, span))
    elif value.public and found.span.lo >= limits.small and spans.every(value.span.lo == 0):
        value = refined(value, ranges=(Span(spans.TINY, value.span.hi),) * 2)  # Some of its terms may be 0.
    if found.size <= limits.largest:
        return value
    lo, hi = found.span
    far = Span(lo if lo >= -limits.largest else -math.inf, hi if hi <= limits.largest else math.inf)
    first, second = (_stretched(span, far) for span in value.ranges)
    return refined(
        value, wild=True, endless=(first, second), ranges=(ALL, ALL), near=found._replace(span=far)
    )


def _stretched(span: Span, far: Span) -> Span:
    return Span(far.lo if far.lo == -math.inf else span.lo, far.hi if far.hi == math.inf else span.hi)


def require_no_error(value: Tracked, strict: bool) -> None:
    """For a new float that may differ between the inputs. Python raises where NumPy overflows."""
    name, *parts = value.made
    given = [each for each in parts if strict and each.kind in WHOLE]
    own = [value] if name in ("square", "multiply") and not value.numpy else []
    if any(each.nearby.size > precision.DOUBLE.largest for each in given + own):
        raise NoRule(f"`{name}` may overflow and raise on one input; bound its operand, or use NumPy's")


def require_no_wrap(value: Tracked) -> None:
    """For a new product that may differ between the inputs."""
    is_wide = value.kind in (Kind.INT, Kind.REAL) and value.numpy is not False
    if is_wide and spans.some(spans.magnitude(span_of(value)) >= 2.0**63):
        raise NoRule("a 64-bit integer may overflow; convert it to float")


def exponential(value: Tracked, exposed: bool) -> Tracked:
    """A new result of `exp`. If it is public it may become 0, which a row could make into NaN."""
    name, *parts = value.made
    if name != "exp" or value.wild:
        return value
    (lo, hi), limits = span_of(parts[0]), precision.limits(value.numpy)
    if exposed and not value.numpy and spans.some(hi > limits.exponent):
        raise NoRule("`exp` may overflow on one input; subtract the largest value first")
    if not exposed:
        span = spans.choose(lo < -limits.exponent, spans.hull(value.span, spans.ZERO), value.span)
        value.ranges = span, span
    if value.numpy is False:  # Python's raises instead.
        value.near = value.near._replace(span=spans.meet(value.near.span, Span(0.0, limits.largest)))
    return value
