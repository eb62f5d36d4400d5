"""A choice raises if its weights underflow or overflow, which they could do on one input alone."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from exactdp.properties.composition.bounds import near, precision, spans
from exactdp.properties.composition.bounds.clipping import (
    DEPTH,
    largest,
    least,
    less_its_extreme,
    root,
    uncopied,
)
from exactdp.properties.composition.bounds.spans import Span
from exactdp.properties.composition.bounds.tracked import Near, Share, Tracked, Unfollowed, fixed

_MOST_TERMS = 256  # of a running total, that are looked at


class _Logs(NamedTuple):
    """Bounds on the logarithms of some weights, while the noise is of ordinary size.

    Attributes:
        top: From below, on the largest, unless all are 0 on both inputs.
        each: From below, on every one but those that are 0 on both inputs.
        most: From above, on every one.
        gaps: Whether there may be such zeros.
    """

    top: float
    each: float
    most: float
    gaps: bool = False


def _differences(value: Tracked, depth: int = DEPTH) -> Iterator[Tracked]:
    """The subtractions that are nearest to it."""
    name, *parts = (value := uncopied(value)).made
    if name == "subtract":
        yield value
    elif depth:
        for part in parts if name in ("exp", "multiply", "divide", "negative", "add") else ():
            yield from _differences(part, depth - 1)


def _contenders(extreme: Tracked) -> list[Tracked]:
    """The items of which it is the `max`."""
    found = []
    while extreme.made[0] == "maximum":
        extreme, last = extreme.made[1:]
        found.append(last)
    return [*found, extreme]


def _one_of_them_zero(items: Sequence[Tracked]) -> list[tuple[Tracked, Tracked]]:
    """Items, each with a subtraction in it, if these take a list's `max` off every one of its members."""
    by_extreme = defaultdict[Tracked, dict[Tracked, tuple[Tracked, Tracked]]](dict)
    for item in items:
        for each in _differences(item):
            member, extreme = map(root, each.made[1:])
            by_extreme[extreme][member] = item, each
    for extreme, found in by_extreme.items():
        if found.keys() >= set(map(root, _contenders(extreme))):
            return list(found.values())
    return []


def _has_a_zero(value: Tracked, zero: Tracked | None, depth: int = DEPTH) -> bool:
    """Whether it is a multiple of an array less its own extreme, or of `zero`."""
    name, *parts = (value := uncopied(value)).made
    if value is zero or less_its_extreme(value):
        return True
    if not depth or name not in ("multiply", "divide", "negative", "reshaped", "either"):
        return False
    found = [_has_a_zero(part, zero, depth - 1) for part in parts if type(part) is Tracked]
    return all(found) if name == "either" else any(found) if name == "multiply" else found[0]


def _ends(value: Tracked) -> tuple[float, float]:
    lo, hi = near.span_of(value)
    return float(np.min(lo)), float(np.max(hi))


def _peak(value: Tracked, zero: Tracked | None, depth: int = DEPTH) -> float:
    """A lower bound on its largest entry."""
    name, *parts = (value := uncopied(value)).made
    found = [0.0 if _has_a_zero(value, zero) else -math.inf, float(np.max(near.span_of(value).lo))]
    if depth and name == "add":
        found += [_peak(one, zero, depth - 1) + _ends(other)[0] for one, other in (parts, parts[::-1])]
    elif depth and name == "subtract":
        found.append(_peak(parts[0], zero, depth - 1) - _ends(parts[1])[1])
    return max(found)


def _of_a_public(value: Tracked) -> _Logs:
    """Its zeros are the same on both inputs."""
    lows, most = np.ravel(value.span.lo), math.log(max(_ends(value)[1], 1))
    logs = np.log(lows[lows > (precision.DOUBLE.small if fixed(value) is None else 0)])
    if len(logs) == len(lows):
        return _Logs(float(logs.max()), float(logs.min()), most)
    rest = min(float(np.log(value.nearby.floor)), 0.0)
    return _Logs(float(logs.max()) if len(logs) else rest, float(logs.min(initial=rest)), most, True)


def _as_floats(logs: _Logs) -> _Logs:
    """Weights that have underflowed stay 0, however they are scaled."""
    small = math.log(precision.limits().small)
    top, each = (end if end >= small else -math.inf for end in logs[:2])
    return logs._replace(top=top, each=each)


def _product(one: _Logs, other: _Logs) -> _Logs:
    each = one.each + other.each
    tops = (a.top + b.each for a, b in ((one, other), (other, one)) if not b.gaps)
    return _Logs(max((each, *tops)), each, one.most + other.most, one.gaps or other.gaps)


def _among(parts: Sequence[_Logs], top: float = -math.inf) -> _Logs:
    _, each, most, gaps = zip(*parts, strict=True)
    return _Logs(max(top, min(each)), min(each), max(most), any(gaps))


def _of_a_list(items: Sequence[Tracked], depth: int) -> _Logs:
    parts = [_logs(item, None, depth) for item in items]
    tops = [part.top for part in parts if not part.gaps]
    best = [_logs(item, zero, depth) for item, zero in _one_of_them_zero(items)]
    if best and not any(part.gaps for part in best):
        tops.append(min(part.top for part in best))
    return _among(parts, max(tops, default=-math.inf))


def _of_a_quotient(weights: Tracked, divisor: Tracked, zero: Tracked | None, depth: int) -> _Logs:
    own, (name, *summed) = _as_floats(_logs(weights, zero, depth)), divisor.made
    if name == "sum" and summed[0].is_(weights):
        return own._replace(each=own.each - max(own.most, 0))
    by = _logs(divisor, None, depth)
    shrink = max(by.most, 0)
    return _Logs(own.top - shrink, own.each - shrink, own.most - min(by.each, 0), own.gaps)


def _logs(value: Tracked, zero: Tracked | None = None, depth: int = DEPTH) -> _Logs:
    """`zero` is a value that is taken to be 0."""
    name, *parts = (value := uncopied(value)).made
    if name == "exp":
        return _Logs(_peak(parts[0], zero), *_ends(parts[0]))
    if value.public:
        return _of_a_public(value)
    if depth and name == "stacked":
        return _of_a_list(parts, depth - 1)
    if depth and name == "divide":
        return _of_a_quotient(parts[0], parts[1], zero, depth - 1)
    if depth and name == "multiply":
        one, other = (_as_floats(_logs(part, zero, depth - 1)) for part in parts)
        both = _product(one, other)
        return both._replace(top=2 * one.top) if parts[0].is_(parts[1]) else both
    if depth and name == "sum" and parts[0].shape is not None:
        own = _logs(parts[0], None, depth - 1)
        return _Logs(own.top, own.top, own.most + math.log(max(math.prod(parts[0].shape), 1)), own.gaps)
    if depth and (name == "either" or (name == "where" and parts[0].public)):
        ways = [_logs(part, zero, depth - 1) for part in parts[-2:]]
        return _among(ways, min(way.top for way in ways)) if name == "either" else _among(ways)
    logs = np.log(np.maximum(value.span.lo, np.finfo(float).smallest_subnormal))
    return _Logs(float(np.max(logs)), float(np.min(logs)), math.log(max(_ends(value)[1], 1)))


def _factors(value: Tracked, depth: int = 3) -> Iterator[tuple[list[Tracked], list[Tracked]]]:
    """Each way to write it as a product: the factors above the line, and those below."""
    name, *parts = (value := uncopied(value)).made
    yield [value], []
    if depth and name in ("multiply", "divide"):
        for (above, below), other in product(*(_factors(part, depth - 1) for part in parts)):
            more, less = other if name == "multiply" else other[::-1]
            yield above + more, below + less


def _terms(total: Tracked) -> list[Tracked]:
    """The numbers that were added up to make it, none of them negative. The earliest may be left as a sum."""
    name, *parts = total.made
    if name == "sum":
        name, *items = root(parts[0]).made
        return list(map(root, items)) if name == "stacked" and least(parts[0]) >= 0 else []
    found = list[Tracked]()
    while name == "add" and len(found) < _MOST_TERMS and min(map(least, parts)) >= 0:
        total, last = map(root, parts)
        found.append(last)
        name, *parts = total.made
    return [each for each in (*found, total) if largest(each)] if found else []


def _as_shares(weights: Tracked, total: Tracked) -> Callable[[Near, Span], Near] | None:
    """If they are among the terms of the total: what that adds to a `near`, given the other factors."""
    name, *parts = total.made
    if name not in ("sum", "add") or total.shape != () or least(weights) < 0:
        return None
    if name == "sum" and root(parts[0]) is root(weights):
        return lambda found, mass: found._replace(mass=mass)
    if weights.shape != ():
        return None
    if name == "sum" and weights.made[0] == "entries" and root(parts[0]) is root(weights.made[1]):
        return (lambda found, mass: found) if least(parts[0]) >= 0 else None
    if root(weights) not in (terms := _terms(total)):
        return None
    member, everyone = 1 << terms.index(root(weights)), (1 << len(terms)) - 1
    return lambda found, mass: found._replace(share=Share(root(total), member, everyone, mass))


def normalised(value: Tracked) -> Tracked:
    """A new value. If it is weights over their total, it adds up to its other factors."""
    for above, below in _factors(value):
        for weights, total in product(above, below):
            if weights.shape == value.shape is not None and (mark := _as_shares(weights, total)):
                above.remove(weights)
                below.remove(total)
                rest = [each.nearby.span for each in above]
                rest += [spans.reciprocal(each.nearby.span) for each in below]
                mass = reduce(spans.multiply, rest, Span(1.0, 1.0))
                if mass.lo >= 0:
                    span = spans.meet(value.near.span, Span(0.0, mass.hi))
                    value.near = mark(Near(span, value.near.floor), mass)
                return value
    return value


def require_in_range(weights: Tracked, several: bool) -> None:
    """Refuse unless their total is finite, and the largest is above 0; or each, if `several` must be."""
    logs, limits = _logs(weights), precision.limits(weights.numpy)
    total = logs.most + math.log(max(math.prod(weights.shape or ()), 1))
    if not total <= limits.exponent:
        raise Unfollowed("the weights may overflow on one input; subtract the largest score first")
    if not logs.top >= math.log(limits.small):
        raise Unfollowed(
            "all the weights may underflow to 0 on one input; subtract the largest score first, "
            "among the candidates that are left"
        )
    if several and not logs.each - max(total, 0) >= math.log(limits.small):
        raise Unfollowed(
            "by underflow or overflow, too few of the weights may stay above 0 on one input; "
            "choose one candidate at a time, or by Gumbel noise"
        )
