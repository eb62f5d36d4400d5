"""Differences that intervals cannot give, read from how a value was made: running totals and weights."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from exactdp.properties.composition.bounds import spans
from exactdp.properties.composition.bounds.clipping import (
    DEPTH,
    largest,
    least,
    part_of_a_norm,
    root,
    size,
    uncopied,
)
from exactdp.properties.composition.bounds.spans import ALL, ZERO, Span
from exactdp.properties.composition.bounds.tracked import (
    DATA,
    Kind,
    NoRule,
    Tracked,
    among,
    common_kind,
    fixed,
    require_alike,
    require_one_precision,
    settled,
)

_LONGEST_TOTAL = 200
_SHIFTS = ("add", "subtract", "negative", "positive", "reshaped")

# A base, what was added to it, that sum's norms, and its terms if they are known.
_Offset = tuple[Tracked, Span, tuple[float, float], tuple[Tracked, ...] | None]


def _own_norms(value: Tracked, side: int) -> tuple[float, float]:
    sizes = np.broadcast_to(spans.magnitude(value.ranges[side]), value.known_shape())
    l1, l2 = (min(float(spans.length(sizes, p)), size(value, p, sizes.size)) for p in (1, 2))
    return l1, l2


def _offsets(value: Tracked, side: int, budget: list[int]) -> dict[int, _Offset]:
    """The values to which this one is known to have added something."""
    found: dict[int, _Offset] = {id(value.origin or value): (value, ZERO, (0.0, 0.0), ())}
    name, *parts = value.made
    budget[0] -= 1
    if budget[0] < 0:
        return found
    if name == "either":
        share = max(budget[0] // 2 - 1, 0)
        one, other = (_offsets(part, side, [share]) for part in parts)
        for key in one.keys() & other.keys():
            (base, a, m, _), (_, b, n, _) = one[key], other[key]
            found[key] = base, spans.hull(a, b), (max(m[0], n[0]), max(m[1], n[1])), None
    elif name in ("add", "subtract", "positive") and value.kind is not Kind.BOOL:
        base, term = parts[0], parts[-1]
        unsure = name == "add" and base.kind is term.kind is Kind.BOOL
        if base.shape == value.shape and not unsure and (name == "positive" or not term.wild):
            added = {"add": term.ranges[side], "subtract": spans.negative(term.ranges[side])}.get(name, ZERO)
            l1, l2 = (math.inf,) * 2 if term.shape != value.shape else _own_norms(term, side)
            l1, l2 = (0.0, 0.0) if name == "positive" else (l1, l2)
            for key, (start, span, norms, terms) in _offsets(base, side, budget).items():
                terms = terms if terms is None or name == "positive" else (*terms, term)
                found[key] = (
                    start,
                    spans.add(span, added),
                    (spans.up(norms[0] + l1), spans.up(norms[1] + l2)),
                    terms,
                )
    return found


def _keeps_type(total: Tracked, base: Tracked) -> bool:
    """Whether only numbers of Python's were added to the base. `_offsets` has found it in every part."""
    pending = [total]
    while pending:
        name, *parts = (value := pending.pop()).made
        if value.is_(base):
            continue
        if name == "either":
            pending += parts
        elif name in ("add", "subtract") and parts[1].numpy is False and not parts[1].uneven:
            pending.append(parts[0])
        else:
            return False
    return True


def across(first: Tracked, second: Tracked) -> Tracked:
    """One value from two that were computed apart, each on its own input."""
    shape = require_alike(first, second)
    require_one_precision(first, second)
    if Kind.NARROW in (first.kind, second.kind) or (not shape and (first.boxed or second.boxed)):
        raise NoRule("the data may decide a value's type; convert it with `int` or `float`")
    one, other = _offsets(first, 0, [_LONGEST_TOTAL]), _offsets(second, 1, [_LONGEST_TOTAL])
    key = next((key for key in one if key in other), None)
    made: tuple[Any, ...] = ("sides", first, second)
    diff, kept = ALL, False
    l1, l2 = (spans.up(m + n) for m, n in zip(_own_norms(first, 0), _own_norms(second, 1), strict=True))
    if key is not None:
        (base, a, m, ours), (_, b, n, theirs) = one[key], other[key]
        made = ("across", ours, theirs) if base.public and None not in (ours, theirs) else ("",)
        kept = _keeps_type(first, base) and _keeps_type(second, base)
        diff = spans.add(base.gap, spans.subtract(b, a))
        l1, l2 = (spans.up(base.norm(p) + m[p - 1] + n[p - 1], 2) for p in (1, 2))
    wild = first.wild or second.wild
    # A total that may still be Python's becomes NumPy's with the first such term.
    even = first.numpy == second.numpy and (first.numpy is not None or (key is not None and kept))
    value = Tracked(
        common_kind((first.kind, second.kind)),
        shape,
        (first.ranges[0], second.ranges[1]),
        diff,
        wild=wild,
        numpy=first.numpy if even else None,
        uneven=first.uneven or second.uneven or not even,
        norms=(math.inf, math.inf) if wild and key is None else (l1, l2),
        sources=first.sources | second.sources | {DATA},
        boxed=first.boxed or second.boxed,
        made=made,
        near=among((first, second)),
    )
    if settled(value).public and len(shape) > 1:
        raise NoRule("an array may be laid out differently on the two inputs; make it before they part")
    return value


class Portion(NamedTuple):
    """Values with one `whole` and no `parts` in common: their distances, each over its `most`, have norm ≤ 1.

    Attributes:
        clipped: Whether the whole is several vectors that were clipped together.
    """

    whole: Any
    parts: frozenset[Any]
    most: float
    clipped: bool = True


def _of_terms(value: Tracked, order: int) -> Portion | None:
    """For a sum in which the inputs differ by a few terms, each clipped together with other vectors."""
    name, *parts = value.made
    cells = math.prod(value.known_shape())
    if name in ("across", "sides"):
        parts = parts if name == "across" else [[each] for each in parts]
        terms = [((side, 0), term) for side in (0, 1) for term in parts[side] if term.shape == value.shape]
        if len(terms) < len(parts[0]) + len(parts[1]):
            return None
    elif name in ("sum", "sums") and parts[1:] == [(0,)] and cells:
        rows = parts[0]
        moving = [
            ~np.broadcast_to(spans.is_zero(rows.gap) | spans.is_zero(span), rows.shape)
            .reshape(-1, cells)
            .all(axis=1)
            for span in rows.ranges
        ]
        terms = [((side, row), rows) for side in (0, 1) for row in np.flatnonzero(moving[side]).tolist()]
    else:
        return None
    found = [(who, part_of_a_norm(term, order, cells)) for who, term in terms if len(terms) <= 4]
    known = [(who, *each) for who, each in found if each]
    whole = frozenset((who, norm) for who, norm, _, _ in known)
    if not terms or len(whole) < len(terms):
        return None
    return Portion(whole, frozenset(each[:3] for each in known), max(each[3] for each in known) * len(terms))


def portion(value: Tracked, order: int) -> Portion | None:
    """The vector, bounded in this norm, of which the value's difference between the inputs is a part."""
    times = 1.0
    while not value.wild and value.shape is not None:
        name, *parts = value.made
        moving = [each for each in parts if type(each) is Tracked and not each.public]
        if name == "entries" and len(places := frozenset(np.ravel(parts[1]).tolist())) == parts[1].size:
            return Portion(root(parts[0]), places, float(spans.up(parts[0].norm(order) * times)), False)
        if name not in (*_SHIFTS, "multiply", "divide"):
            found = _of_terms(value, order)
            return found and found._replace(most=float(spans.up(found.most * times, 2)))
        if len(moving) != 1 or math.prod(moving[0].known_shape()) != math.prod(value.shape):
            return None
        if value.kind is not Kind.FLOAT and name not in ("positive", "reshaped"):
            return None
        if name not in _SHIFTS:
            factor = parts[moving[0] is parts[0]]
            if name == "divide" and not (factor is parts[1] and least(factor) > 0):
                return None
            times = spans.up(times * (largest(factor) if name == "multiply" else 1 / least(factor)))
        value = moving[0]
    return None


_Terms = tuple[Span, tuple[Any, ...]]  # a span, and the terms left out of it as common to all candidates


def _shifted(value: Tracked, common: Any, depth: int = DEPTH) -> _Terms:
    """The value's difference between the inputs, up to a shift that is common to all candidates."""
    name, *parts = value.made
    if value.public:
        return ZERO, ()
    if common(value) and spans.every(spans.magnitude(value.gap) < math.inf):
        return ZERO, (id(value),)
    if (
        depth
        and name in ("add", "subtract")
        and Kind.FLOAT in (parts[0].kind, parts[1].kind)
        or (depth and name == "subtract")
    ):
        (a, m), (b, n) = (_shifted(part, common, depth - 1) for part in parts)
        if m or n:
            return (spans.add if name == "add" else spans.subtract)(a, b), (name, m, n)
    if depth and name in ("positive", "negative"):
        span, left = _shifted(parts[0], common, depth - 1)
        return (span if name == "positive" else spans.negative(span)), left and (name, left)
    if depth and name in ("multiply", "divide"):
        own, factor = parts if parts[1].public or name == "divide" else parts[::-1]
        span, left = _shifted(own, common, depth - 1)
        if left and factor.public and factor.shape == ():
            times = factor.span if name == "multiply" else spans.reciprocal(factor.span)
            return spans.multiply(span, times), (
                name,
                left,
                id(factor) if fixed(factor) is None else fixed(factor),
            )
    return value.gap, ()


def _logged(value: Tracked, common: Any, depth: int = DEPTH) -> _Terms:
    """The same for the logarithm of a weight. A weight is zero on both inputs or on neither."""
    name, *parts = value.made
    if value.public:
        return (ZERO if least(value) >= 0 else ALL), ()
    if depth and name == "exp":
        return _shifted(parts[0], common)
    if depth and name == "either":
        (a, m), (b, n) = (_logged(part, common, depth - 1) for part in parts)
        if not (m or n):
            return spans.hull(a, b), ()
    if depth and name == "positive":
        return _logged(parts[0], common, depth - 1)
    if (
        depth
        and name == "sum"
        and common(value)
        and all(
            spans.every(spans.magnitude(_logged(each, common, depth - 1)[0]) < math.inf)
            for each in (parts[0].made[1:] if parts[0].made[0] == "stacked" else parts[:1])
        )
    ):
        return ZERO, ("log", id(value))
    if common(value) and least(value) > 0:
        return ZERO, ("log", id(value))
    if depth and name in ("multiply", "divide"):
        (a, m), (b, n) = (_logged(part, common, depth - 1) for part in parts)
        return (spans.add if name == "multiply" else spans.subtract)(a, b), (m or n) and (name, m, n)
    if depth and name == "where" and parts[0].public:
        (a, m), (b, n) = (_logged(part, common, depth - 1) for part in parts[1:])
        zero = [part.public and spans.every(spans.is_zero(part.span)) for part in parts[1:]]
        if any(zero) or not (m or n):
            return (b, n) if zero[0] else (a, m) if zero[1] else (spans.hull(a, b), ())
    if least(value) < 0:
        return ALL, ()
    first, second = (spans.rising(np.log, span) for span in value.ranges)
    slope = spans.multiply(value.gap, spans.reciprocal(value.span))
    ratio = spans.choose(value.span.lo > 0, spans.meet(spans.subtract(second, first), slope), ALL)
    return spans.choose(spans.is_zero(value.gap) & (not common(value)), ZERO, ratio), ()


def _ancestors(value: Tracked, depth: int = DEPTH) -> set[int]:
    parts = value.made[1:3] if depth and value.made[0] not in ("stacked", "constant", "paired") else ()
    return {id(value)}.union(*(_ancestors(part, depth - 1) for part in parts if type(part) is Tracked))


def _width(value: Tracked, measure: Any) -> float:
    value = uncopied(value)
    if value.made[0] == "stacked" and value.shape is not None and len(value.shape) == 1:
        items = value.made[1:]
        shared = set.intersection(*map(_ancestors, items))
        terms = [measure(item, lambda part: id(part) in shared) for item in items]
        if len({left for _, left in terms}) > 1:
            terms = [measure(item, lambda part: False) for item in items]
        lo, hi = min(span.lo for span, _ in terms), max(span.hi for span, _ in terms)
    else:
        lo, hi = spans.overall(measure(value, lambda part: part.shape == ())[0])
    return float(spans.up(hi - lo))


def swing(scores: Tracked) -> float:
    """How much more one score can rise than another, from the first input to the second."""
    plain = spans.overall(scores.gap)
    return min(_width(scores, _shifted), float(spans.up(plain.hi - plain.lo)))


def unnormalised(chances: Tracked) -> Tracked:
    """The weights w, if the value is w / w.sum(). Otherwise `choice` could raise on one input alone."""
    name, *parts = uncopied(chances).made
    if (
        name == "divide"
        and parts[1].made[0] == "sum"
        and (parts[1].shape == ())
        and uncopied(parts[1].made[1]).is_(uncopied(parts[0]))
    ):
        return parts[0]  # type: ignore[no-any-return]
    if name == "stacked" and all(
        part.made[0] == "divide" and part.made[2] is parts[0].made[2] for part in parts
    ):
        made, *summed = parts[0].made[2].made
        if (
            made == "sum"
            and summed[0].made[0] == "stacked"
            and (len(summed[0].made) == len(parts) + 1)
            and all((part.made[1] is weight for part, weight in zip(parts, summed[0].made[1:], strict=True)))
        ):
            return summed[0]  # type: ignore[no-any-return]
    raise NoRule("probabilities that depend on the data must be written as `weights / weights.sum()`")


def tilt(weights: Tracked) -> float:
    """How much more one weight's logarithm can rise than another's."""
    return _width(weights, _logged)
