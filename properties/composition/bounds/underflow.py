"""A choice raises if all its weights are 0, and the data could bring that about on one input alone."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exactdp.properties.composition.bounds import precision
from exactdp.properties.composition.bounds.clipping import (
    DEPTH,
    is_less_its_extreme,
    largest,
    least,
    root,
    uncopied,
)
from exactdp.properties.composition.bounds.tracked import Tracked, Unfollowed, fixed

_NO_BOUND = 1e15  # An exponent that may pass this has none. It is left to the trials.


class _Floor(NamedTuple):
    """Lower bounds on the logarithms of some weights.

    Attributes:
        top: Of the largest, unless all are 0 on both inputs.
        each: Of every one but those that are 0 on both inputs.
        gaps: Whether there may be such zeros.
    """

    top: float
    each: float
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
    if value is zero or is_less_its_extreme(value):
        return True
    if not depth or name not in ("multiply", "divide", "negative", "reshaped", "either"):
        return False
    found = [_has_a_zero(part, zero, depth - 1) for part in parts if type(part) is Tracked]
    return all(found) if name == "either" else any(found) if name == "multiply" else found[0]


def _peak(value: Tracked, zero: Tracked | None, depth: int = DEPTH) -> float:
    """A lower bound on its largest entry."""
    name, *parts = (value := uncopied(value)).made
    found = [0.0 if _has_a_zero(value, zero) else -math.inf, float(np.max(value.span.lo))]
    if depth and name == "add":
        found += [_peak(one, zero, depth - 1) + least(other) for one, other in (parts, parts[::-1])]
    elif depth and name == "subtract":
        found.append(_peak(parts[0], zero, depth - 1) - float(np.max(parts[1].span.hi)))
    return max(found)


def _within_reach(exponent: float) -> float:
    return exponent if exponent > -_NO_BOUND else 0.0


def _of_a_public(value: Tracked) -> _Floor:
    """Its zeros are the same on both inputs. One that can be any small number is taken over the reals."""
    lows = np.ravel(value.span.lo)
    logs = np.log(lows[lows > precision.DOUBLE.small if fixed(value) is None else lows > 0])
    if len(logs) == len(lows):
        return _Floor(float(logs.max()), float(logs.min()))
    return _Floor(float(logs.max()) if len(logs) else 0.0, float(logs.min(initial=0)), True)


def _product(one: _Floor, other: _Floor) -> _Floor:
    each = one.each + other.each
    tops = (a.top + b.each for a, b in ((one, other), (other, one)) if not b.gaps)
    return _Floor(max((each, *tops)), each, one.gaps or other.gaps)


def _of_a_list(items: Sequence[Tracked], depth: int) -> _Floor:
    floors = [_floor(item, None, depth) for item in items]
    each = min(floor.each for floor in floors)
    tops = [floor.top for floor in floors if not floor.gaps]
    best = [_floor(item, zero, depth) for item, zero in _one_of_them_zero(items)]
    if best and not any(floor.gaps for floor in best):
        tops.append(min(floor.top for floor in best))
    return _Floor(max((each, *tops)), each, any(floor.gaps for floor in floors))


def _floor(value: Tracked, zero: Tracked | None = None, depth: int = DEPTH) -> _Floor:
    """`zero` is a value that is taken to be 0."""
    name, *parts = (value := uncopied(value)).made
    if value.public:
        return _of_a_public(value)
    if name == "exp":
        return _Floor(_within_reach(_peak(parts[0], zero)), _within_reach(least(parts[0])))
    if depth and name == "stacked":
        return _of_a_list(parts, depth - 1)
    if depth and name == "multiply":
        one, other = (_floor(part, zero, depth - 1) for part in parts)
        both = _product(one, other)
        return both._replace(top=2 * one.top) if parts[0].is_(parts[1]) else both
    if depth and name == "divide":
        own, (made, *summed) = _floor(parts[0], zero, depth - 1), parts[1].made
        shrink = min(0.0, _within_reach(-math.log(largest(parts[1]) or 1)))
        is_normalised = made == "sum" and summed[0].is_(parts[0])
        return _Floor(own.top + (0 if is_normalised else shrink), own.each + shrink, own.gaps)
    if depth and (name == "either" or (name == "where" and parts[0].public)):
        tops, each, gaps = zip(*(_floor(part, zero, depth - 1) for part in parts[-2:]), strict=True)
        return _Floor(min(tops if name == "either" else each), min(each), any(gaps))
    logs = np.log(np.maximum(value.span.lo, np.finfo(float).smallest_subnormal))
    return _Floor(float(np.max(logs)), float(np.min(logs)))


def require_none(weights: Tracked) -> None:
    """Refuse weights of which the largest is not known to be a float above 0."""
    if not _floor(weights).top >= math.log(precision.limits(weights.numpy).small):
        raise Unfollowed(
            "all the weights may underflow to 0 on one input; subtract the largest score first, "
            "among the candidates that are left"
        )
