"""Sizes that intervals cannot give, read from how a value was made: clipping, guards and softmax.

A *row* here is each run of `cells` entries, in the order in which the array is written out.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from exactdp.properties.composition.bounds import linear, precision, spans
from exactdp.properties.composition.bounds.elementwise import RULES, apply
from exactdp.properties.composition.bounds.spans import ALL, Span
from exactdp.properties.composition.bounds.tracked import (
    Kind,
    NoRule,
    Shape,
    Tracked,
    fixed,
    refined,
    settled,
)

DEPTH = 8
_KEEP_THE_SIGN = ("sqrt", "multiply", "divide", "maximum", "either", "stacked", "sum", "sums")

Axes = tuple[int, ...]


class Norm(NamedTuple):
    """The Lp norm of each row of a vector, or of the rows of several taken together."""

    parts: tuple[tuple[Tracked, int], ...]  # each with its cells
    order: int


def bare(value: Tracked) -> Tracked:
    """Look through copies, and through axes of length 1."""
    while value.made[0] in ("positive", "reshaped"):
        value = value.made[1]
    return value


def uncopied(value: Tracked) -> Tracked:
    while value.made[0] == "positive":
        value = value.made[1]
    return value


def largest(value: Tracked) -> float:
    return math.inf if value.wild else float(np.max(spans.magnitude(value.span), initial=0))


def least(value: Tracked) -> float:
    return -math.inf if value.wild else float(np.min(value.span.lo, initial=math.inf))


def root(value: Tracked) -> Tracked:
    """One object for all the copies, refinements and reshapings of a value."""
    while (inner := bare(value.origin or value)) is not value:
        value = inner
    return value


def _padded(value: Tracked, shape: Shape) -> Shape:
    return (1,) * (len(shape) - len(value.known_shape())) + value.known_shape()


def _outer_axes(shape: Shape, cells: int) -> int | None:
    """How many axes come before those of a row."""
    return next((i for i in range(len(shape), -1, -1) if math.prod(shape[i:]) == cells), None)


def _by_row(factor: Tracked, vector: Tracked, cells: int) -> bool:
    """Whether broadcasting gives each row of the vector its own entry of the factor."""
    if vector.shape is None or factor.shape is None or (axes := _outer_axes(vector.shape, cells)) is None:
        return False
    return _padded(factor, vector.shape) == vector.shape[:axes] + (1,) * (len(vector.shape) - axes)


def _powers(total: Tracked, order: int) -> list[tuple[Tracked, int]] | None:
    """The vectors and their cells, if the value adds up the squares or the sizes of each row's entries."""
    found, pending = list[tuple[Tracked, int]](), [(total, 1)]
    while pending:
        value, cells = pending.pop()
        name, *parts = bare(value).made
        if name == "add" and cells == 1 and bare(value).kind is Kind.FLOAT:
            terms = [each for each in parts if each.made[0] != "constant" or least(each) < 0 or each.shape]
            if any(each.shape != bare(value).shape for each in terms):
                return None
            pending += [(each, 1) for each in terms]
        elif name in ("sum", "sums") and len(parts) == 2:
            shape = parts[0].shape
            if sorted(parts[1]) != list(range(len(shape) - len(parts[1]), len(shape))):
                return None
            pending.append((parts[0], cells * math.prod(shape[axis] for axis in parts[1])))
        elif name == "stacked" and bare(value).shape == (cells,):
            pending += [(each, 1) for each in parts]
        elif name == ("absolute", "square")[order - 1] or (
            (name, order) == ("multiply", 2) and parts[0].is_(parts[1])
        ):
            inner = norm_of(parts[0]) if order == 2 else None
            nested = inner.parts if inner and inner.order == 2 else ()
            found += [(each, own * cells) for each, own in nested] or [(parts[0], cells)]
        else:
            return None
    return found


def norm_of(value: Tracked) -> Norm | None:
    """The norm that the value is, or exceeds by a constant."""
    name, *parts = bare(value).made
    if name == "norm":
        return Norm(((parts[0], parts[2]),), parts[1])
    if name not in ("sqrt", "sum", "sums"):
        return None
    found = _powers(parts[0], 2) if name == "sqrt" else _powers(value, 1)
    return Norm(tuple(found), 2 if name == "sqrt" else 1) if found else None


class _Rows(NamedTuple):
    """What is asked: the Lp norm of rows of so many cells. With `by`, only that norm may bound it."""

    order: int
    cells: int
    by: tuple[Tracked, Tracked] | None = None  # the roots of a norm and of one of its vectors


def _exceeds(value: Tracked, vector: Tracked, rows: _Rows, depth: int = DEPTH) -> float:
    """The largest known c for which value ≥ c ‖vector‖, row by row; or 0."""
    found = norm_of(value)
    if found is not None:
        own = any(root(each) is root(vector) and cells == rows.cells for each, cells in found.parts)
        return float(own and found.order <= rows.order and rows.by in (None, (root(value), root(vector))))
    name, *parts = bare(value).made
    if not depth or name not in ("maximum", "add", "multiply", "divide"):
        return 0.0
    best = 0.0
    for own, other in [parts] if name == "divide" else [parts, parts[::-1]]:
        if other.shape != () or other.wild or (name != "maximum" and least(other) < 0):
            continue
        share = _exceeds(own, vector, rows, depth - 1)
        if name == "multiply":
            share *= least(other)
        elif name == "divide":
            share = share / largest(other) if least(other) > 0 else 0.0
        best = max(best, share / spans.up(1.0, 2))
    return best


def _ordered(test: Tracked, outcome: bool) -> tuple[Tracked, Tracked, bool] | None:
    """The lower and the higher of two values, given the outcome of comparing them; and whether strictly."""
    name, *parts = bare(test).made
    if name == "logical_not" and parts[0].kind is Kind.BOOL:
        return _ordered(parts[0], not outcome)
    if name not in ("less", "less_equal", "greater", "greater_equal") or any(part.wild for part in parts):
        return None
    low, high = parts if name.startswith("less") == outcome else parts[::-1]
    return (low, high, name.endswith("equal") != outcome) if () in (low.shape, high.shape) else None


def _stated(bounded: Tracked, rows: _Rows) -> float:
    _, _, order, cells, most, by = bounded.made
    return most if order <= rows.order and cells == rows.cells and rows.by in (None, by) else math.inf


def beside(number: Tracked, known: Iterable[Tracked]) -> Tracked:
    """A constant that is used only where these are known, as the factor 1 is where a norm is small."""
    bounded = [each for each in known if type(each) is Tracked and each.made[0] == "bounded"]
    return refined(number, made=("beside", *bounded)) if bounded and fixed(number) is not None else number


def _shrinks(value: Tracked, vector: Tracked, rows: _Rows, depth: int = DEPTH) -> float:
    """The least known c for which value ≥ 0 and value · ‖vector‖ ≤ c, row by row."""
    name, *parts = bare(value).made
    if not depth:
        return math.inf
    if name == "divide" and parts[0].shape == () and least(parts[0]) > 0:
        share = _exceeds(parts[1], vector, rows)
        return float(spans.up(largest(parts[0]) / share)) if share else math.inf
    if name in ("either", "sides") and bare(value).shape == ():
        return max(_shrinks(part, vector, rows, depth - 1) for part in parts)
    if name == "beside" and least(value) >= 0:
        limits = [_stated(each, rows) for each in parts if root(each) is root(vector)]
        return float(spans.up(min(limits, default=math.inf) * max(largest(value), 1e-300)))
    best = math.inf
    for own, other in (parts, parts[::-1]) if name in ("minimum", "maximum", "multiply") else ():
        if other.shape == () and least(other) >= 0 and (name != "maximum" or not largest(other)):
            times = spans.up(max(largest(other), 1e-300)) if name == "multiply" else 1
            best = min(best, _shrinks(own, vector, rows, depth - 1) * times)
    if name == "where" and parts[0].shape == bare(value).shape:
        bounds = []
        for branch, outcome in zip(parts[1:], (True, False), strict=True):
            own = _shrinks(branch, vector, rows, depth - 1) if branch.shape == parts[0].shape else math.inf
            low, high, _ = _ordered(parts[0], outcome) or (None, None, None)
            if low and high and high.shape == () and least(branch) >= 0:
                share = _exceeds(low, vector, rows)
                own = min(own, spans.up(largest(high) * largest(branch) / share, 2)) if share else own
            bounds.append(own)
        best = max(bounds)
    return float(best)


def _has_no_sign(value: Tracked, depth: int = DEPTH) -> bool:
    """Whether it is never negative and never -0.0, by which a positive number would divide to -inf."""
    name, *parts = bare(value).made
    if least(value) != 0 or not depth:
        return least(value) > 0
    if name == "constant":
        return not np.signbit(np.asarray(parts[0], float)).any()
    if name in ("norm", "absolute", "square") or (name == "multiply" and parts[0].is_(parts[1])):
        return True
    unsigned = (_has_no_sign(part, depth - 1) for part in parts if isinstance(part, Tracked))
    if name == "add":
        return any(unsigned)
    return name in _KEEP_THE_SIGN and all(unsigned)


def _spread_back(value: Tracked, source: Tracked, names: tuple[str, ...]) -> tuple[str, Axes] | None:
    """If the value is one of these reductions of the source, and broadcasts back on it: which, and how."""
    name, *parts = bare(value).made
    if name not in names or len(parts) < 2 or not uncopied(parts[0]).is_(uncopied(source)):
        return None
    kept, own = tuple(1 if i in parts[1] else n for i, n in enumerate(source.known_shape())), value.shape
    return (name, parts[1]) if own is not None and (1,) * (len(kept) - len(own)) + own == kept else None


def less_its_extreme(value: Tracked) -> tuple[str, Axes, bool] | None:
    """For an array less its own extreme: which one, along which axes, and whether it is at most 0."""
    name, *parts = value.made
    for own, other in (parts, parts[::-1]) if name == "subtract" and value.shape is not None else ():
        if found := _spread_back(other, own, ("largest", "smallest", "log of the sum")):
            return *found, (found[0] == "smallest") == (other is parts[0])
    return None


def _from_the_top(value: Tracked) -> tuple[str, Axes, bool] | None:
    return None if value.wild else less_its_extreme(value)


def has_a_one(value: Tracked, axes: Axes) -> bool:
    """Whether it is `exp` of an array that has a 0 in each slice along these axes."""
    if value.made[0] != "exp" or value.wild:
        return False
    inner = uncopied(value.made[1])
    while inner.made[0] in ("negative", "multiply", "divide"):
        name, *parts = inner.made
        own = [each for each in parts[: 1 if name == "divide" else 2] if each.shape == value.shape]
        if not own:
            return False
        inner = uncopied(own[0])
    found = _from_the_top(inner)
    return found is not None and found[0] != "log of the sum" and found[1] == axes


def _shares(value: Tracked) -> Axes | None:
    """The axes along which its entries, none negative, add up to 1."""
    name, *parts = value.made
    if name == "exp" and (top := _from_the_top(uncopied(parts[0]))):
        return top[1] if top[0] == "log of the sum" and top[2] else None
    if name != "divide" or value.wild or least(parts[0]) < 0:
        return None
    found = _spread_back(parts[1], parts[0], ("sum", "sums"))
    return found and found[1]


def _narrowed(value: Tracked, limits: Span) -> Tracked:
    value.near = value.near._replace(span=spans.meet(value.near.span, limits))
    if value.wild:
        return value
    first, second = (spans.meet(span, limits) for span in value.ranges)
    value.ranges = first, first if value.ranges[0] is value.ranges[1] else second
    return settled(value, spans.is_zero(value.gap))


def _between_ends(value: Tracked) -> Tracked:
    """Clipped to two public ends, it moves by no more than their distance, wherever they are."""
    name, *parts = value.made
    for inner, end in (parts, parts[::-1]):
        if inner.made[0] == {"minimum": "maximum", "maximum": "minimum"}[name] and end.public:
            for other in (each for each in inner.made[1:] if each.public and each.shape == end.shape):
                width = linear.difference(*((end, other) if name == "minimum" else (other, end)), False).hi
                value.diff = spans.meet(value.gap, spans.around(np.maximum(width, spans.TINY)))
    return value


def _has_sign_of(value: Tracked, other: Tracked) -> bool:
    """Whether it is the other, or that times or over a positive factor, as `c * g` is in `c * g * g`."""
    name, *parts = value.made
    orders = {"multiply": (parts, parts[::-1]), "divide": (parts,)}.get(name, ())
    return value.is_(other) or any(own.is_(other) and least(factor) > 0 for own, factor in orders)


def is_under(value: Tracked, top: Tracked) -> bool:
    """Whether `top` is Python's `max` of values that include this one."""
    while top.made[0] == "maximum":
        top, last = top.made[1:]
        if value.is_(top) or value.is_(last):
            return True
    return False


def tamed(value: Tracked, exposed: bool) -> Tracked:
    """A new value with the range that clipping gives. `min(1, c / norm)` is finite at a norm of 0.

    An `exposed` value may differ between the inputs, or be missing from one.
    """
    name, *parts = value.made
    if top := less_its_extreme(value):
        return _narrowed(value, Span(-math.inf, 0.0) if top[2] else spans.POSITIVE)
    if name == "subtract" and value.shape == () and is_under(*parts):
        return _narrowed(value, Span(-math.inf, 0.0))
    if _shares(value):
        return _narrowed(value, spans.UNIT)
    if name == "multiply" and not value.wild and (_has_sign_of(*parts) or _has_sign_of(*parts[::-1])):
        return _narrowed(value, spans.POSITIVE)
    if name in ("multiply", "divide", "where") and value.shape is not None and not value.wild:
        for cells in dict.fromkeys(math.prod(value.shape[i:]) for i in range(len(value.shape) + exposed)):
            if (most := size(value, 2, cells, 3)) == math.inf:
                continue
            if cells == math.prod(value.shape) and not value.public:
                l1, l2 = value.norms
                value.norms = min(l1, 2 * size(value, 1, cells, 3)), min(l2, 2 * most)
            return _narrowed(value, spans.around(most))
    if name in ("minimum", "maximum") and not value.wild and not value.public:
        return _between_ends(value)
    if not value.wild or name != "minimum":
        return value
    ratio, other = parts if parts[0].wild else parts[::-1]
    made, *terms = bare(ratio).made
    if made != "divide" or other.wild or not (least(terms[0]) > 0 and _has_no_sign(terms[1])):
        return value
    span, same = Span(min(0.0, least(other)), largest(other)), spans.is_zero(value.gap)
    return settled(
        replace(value, wild=False, endless=None, ranges=(span, span), diff=value.diff and ALL), same
    )


def _by_entries(value: Tracked, order: int, cells: int) -> float:
    sizes = np.broadcast_to(spans.magnitude(value.span), value.known_shape()).reshape(-1, cells)
    return float(np.max(spans.length(sizes, order, -1), initial=0))


def size(value: Tracked, order: int, cells: int, depth: int = DEPTH) -> float:
    """A bound, on both inputs, on the Lp norm of each row, that comes from clipping."""
    return _size(value, _Rows(order, cells), depth)


def part_of_a_norm(value: Tracked, order: int, cells: int) -> tuple[Tracked, Tracked, float] | None:
    """(N, x, c) if each row's norm is at most c ‖x‖ / N, where N is the norm of x and other vectors."""
    level, seen = [value], set[Tracked]()
    for _ in range(DEPTH):
        for each in level:
            norm = norm_of(each)
            for vector, own in norm.parts if norm and len(norm.parts) > 1 else ():
                by = root(each), root(vector)
                if own == cells and (most := _size(value, _Rows(order, cells, by), DEPTH)) < math.inf:
                    return *by, most
        seen.update(level)
        parts = (part for each in level for part in each.made[1:4] if type(part) is Tracked)
        level = [each for each in dict.fromkeys(parts) if each not in seen]
    return None


def _size(value: Tracked, rows: _Rows, depth: int) -> float:
    (name, *parts), (order, cells, by), shape = value.made, rows, value.shape
    if value.wild or not depth or shape is None or not cells or (axes := _outer_axes(shape, cells)) is None:
        return math.inf
    if name == "bounded":
        return min(_stated(value, rows), _size(parts[0], rows, depth - 1))
    if name in ("positive", "reshaped", "negative", "absolute"):
        return _size(parts[0], rows, depth - (name != "reshaped"))
    if name == "either" or (name == "sides" and by is None):
        return max(_size(part, rows, depth - 1) for part in parts)
    if (
        name in ("stacked", "rows")
        and by is None
        and axes >= (len(shape) - len(parts[0].shape) + (name == "rows"))
    ):
        return max(_size(part, rows, depth - 1) for part in parts)
    if name == "where" and math.prod(_padded(parts[0], shape)[axes:]) == 1:
        whole = [each for each in parts[1:] if largest(each)]
        return max(
            (_size(each, rows, depth - 1) if each.shape == shape else math.inf for each in whole), default=0
        )
    if by is None and name == "constant":
        return _by_entries(value, order, cells) if shape else math.inf
    if by is None and (along := _shares(value)) and {*range(axes, len(shape))} <= {*along}:
        return float(spans.up(1.0, 2 * math.prod(shape)))
    if name not in ("multiply", "divide"):
        return math.inf
    best = math.inf
    for vector, factor in [parts] if name == "divide" else [parts, parts[::-1]]:
        own, other = (math.prod(_padded(each, shape)[axes:]) for each in (vector, factor))
        outer = name == "multiply" and by is None and 1 < own < cells
        if outer and 0 < (first := _size(vector, _Rows(order, own), depth - 1)) < math.inf:
            second = min(_size(factor, _Rows(order, other), depth - 1), _by_entries(factor, order, other))
            best = min(best, first * second)
        if vector.shape != shape:
            continue
        stretch = largest(factor) if name == "multiply" else 1 / max(least(factor), 1e-300)
        if name == "multiply" or least(factor) >= 1e-300:
            kept = given(vector, factor, True) if factor.kind is Kind.BOOL else vector
            best = min(best, _size(kept, rows, depth - 1) * stretch if stretch else 0.0)
        if not _by_row(factor, vector, cells):
            continue
        # The squares of a tiny vector underflow, so a norm that is computed from them is too small.
        is_tiny = stretch > precision.limits().small ** -0.5
        if is_tiny and order == 2:
            continue
        if name == "multiply":
            best = min(best, _shrinks(factor, vector, rows))
            continue
        scaled = [(vector, 1.0)]
        if vector.made[0] == "multiply":
            terms = vector.made[1:]
            scaled += [(x, largest(c)) for x, c in (terms, terms[::-1]) if c.shape == ()]
        for inner, times in scaled:
            if share := _exceeds(factor, inner, rows):
                best = min(best, times / share)
    return float(spans.up(best, 2))


def _facts(low: Tracked, high: Tracked, strictly: bool) -> list[tuple[Tracked, dict[str, Any], int]]:
    """Each value of which more is known if `low` is the lower, with that and how many cells a row has."""
    floors = [spans.overall(span).lo for span in low.ranges]
    floors = [spans.TINY if strictly and floor == 0 else floor for floor in floors]
    found: list[tuple[Tracked, dict[str, Any], int]] = []
    for value, other, limits in (
        (low, high, [Span(-math.inf, spans.overall(span).hi) for span in high.ranges]),
        (high, low, [Span(floor, math.inf) for floor in floors]),
    ):
        if fixed(value) is None and other.shape == ():
            found.append((value, {"limits": limits}, 1))
    norm = norm_of(low) if high.shape == () else None
    for vector, cells in norm.parts if norm else ():
        assert norm is not None
        found.append(
            (vector, {"bound": (norm.order, cells, largest(high), (root(low), root(vector)))}, cells)
        )
    return found


def _sharpened(value: Tracked, limits: Any = None, bound: Any = None) -> Tracked:
    made = value.made if bound is None else ("bounded", value, *bound)
    limits = limits or [spans.around(spans.up(bound[2], bound[1]))] * 2
    met = map(spans.meet, value.ranges, limits)
    # Only a float that has left its range takes a side on which nothing of that is left.
    ranges = tuple(spans.choose(own.lo <= own.hi, own, limit) for own, limit in zip(met, limits, strict=True))
    return refined(value, ranges=ranges, made=made)


def learnt(test: Tracked, outcome: bool) -> list[tuple[Tracked, Tracked]]:
    """(value, the same with sharper bounds) on the side of a branch where `test` has this outcome."""
    found = _ordered(test, outcome)
    if found is None or found[0].shape != () or found[1].shape != ():
        return []
    return [(value, _sharpened(value, **fact)) for value, fact, _ in _facts(*found)]


def given(value: Tracked, test: Tracked, outcome: bool) -> Tracked:
    """The value, with bounds that hold only in the entries where the test broadcasts to this outcome."""
    found = _ordered(test, outcome)
    facts = _facts(*found) if found and value.kind is Kind.FLOAT else []

    def again(part: Tracked, depth: int) -> Tracked:
        for subject, fact, cells in facts:
            if root(part) is root(subject) and _by_row(test, part, cells) and not part.wild:
                return _sharpened(part, **fact)
        name, *parts = part.made
        if not (depth and name in RULES and part.kind is Kind.FLOAT):
            return part
        operands = [again(each, depth - 1) for each in parts]
        if operands == parts:
            return part
        made = tamed(apply(name, *operands, strict=True), True)
        return made if made.kind is part.kind and not made.wild else part

    try:
        return again(value, 4 if facts and value.wild else 0)
    except NoRule:
        return value
