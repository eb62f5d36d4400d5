"""A value that depends on what has been released, with bounds that hold whatever that was."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactdp.engine.support.signals import Signal
from exactdp.properties.composition.bounds import precision, spans
from exactdp.properties.composition.bounds.spans import ALL, TINY, UNIT, ZERO, Span

Shape = tuple[int, ...]

DATA = "the data"  # as a source of differences, beside the coins of a sample
NO_NORMS = (math.inf, math.inf)
MOST_ENTRIES = 2**40  # in an array or a list whose length is not known
_EXACT = 2**53


class Unfollowed(Signal):
    """The code does something for which there is no rule. `place` is its file and line."""

    place: tuple[str, int] | None = None


class NoRule(Unfollowed):
    """No bounds can be given. That is harmless if the operands are public."""


class Kind(Enum):
    BOOL = "a truth value"
    NARROW = "an integer that may have fewer than 64 bits, or no sign"
    INT = "a Python or 64-bit integer"
    FLOAT = "a float or a fraction"
    REAL = "a wide integer or a float"
    INERT = "built-in data of any type"
    ANY = "any object"


WHOLE = (Kind.BOOL, Kind.NARROW, Kind.INT)
NUMERIC = (*WHOLE, Kind.FLOAT, Kind.REAL)


class Share(NamedTuple):
    """Some of the numbers that were each divided by the total of all, and perhaps scaled since.

    Attributes:
        total: The same for all of them.
        members, everyone: As bits, which these are, and which there are.
        mass: Bounds on their sum, if all were scaled as these were.
    """

    total: object
    members: int
    everyone: int
    mass: Span


class Near(NamedTuple):
    """Bounds on all the entries of a value but NaN, that hold for any noise which floats can draw.

    Attributes:
        floor: From below, on the size of those that are not 0.
        mass: On the total of their sizes.
    """

    span: Span
    floor: float
    mass: Span = spans.POSITIVE
    share: Share | None = None

    @property
    def size(self) -> float:
        return max(-self.span.lo, self.span.hi)  # type: ignore[no-any-return]


ANYWHERE = Near(Span(-math.inf, math.inf), 0.0)


@dataclass(eq=False, slots=True)
class Tracked:
    """Never changed once it is in use. Its shape is the same on both inputs.

    Attributes:
        shape: None if it is not known, and then every span is one for all the entries.
        ranges: The value on each input.
        diff: The second input's value less the first's, or None if the value is public. Where it is zero
            the entries are the same to the bit. Where it is finite they are both finite, or else the same.
        wild: Whether an entry may be NaN or infinite. There are then no ranges.
        endless: If it is wild but never NaN, its ranges, whose infinite ends it may reach.
        numpy: Whether it is of a NumPy type or a Python one, if that is known.
        uneven: Whether its type may differ between the inputs.
        norms: Bounds on the L1 and L2 norms of `diff`, beyond what its entries give.
        sources: `DATA` and the coins on which `diff` depends.
        made: The rule that made it and its operands, by which clipping and softmax are recognised.
        origin: The value of which this one is a refinement.
        boxed: Whether it may be an array although its shape is ().
        holds: The objects that it may be, or share memory with, or refer to.
        chosen_by: If it is one of two values, what it shares with those that were chosen along with it.
        item: For a list or a range, what is known of each item.
        near: What is known of it on floats, beyond its ranges.
    """

    kind: Kind
    shape: Shape | None = None
    ranges: tuple[Span, Span] = (ALL, ALL)
    diff: Span | None = None
    wild: bool = False
    numpy: bool | None = None
    uneven: bool = False
    norms: tuple[float, float] = NO_NORMS
    sources: frozenset[Any] = frozenset()
    made: tuple[Any, ...] = ("",)
    origin: Tracked | None = None
    boxed: bool = False
    holds: dict[int, Any] = field(default_factory=dict)
    item: Tracked | None = None
    endless: tuple[Span, Span] | None = None
    chosen_by: object = None
    near: Near = ANYWHERE

    @property
    def public(self) -> bool:
        return self.diff is None

    @property
    def gap(self) -> Span:
        return ZERO if self.diff is None else self.diff

    @property
    def span(self) -> Span:
        """Its range on either input."""
        first, second = self.ranges
        return first if first is second else spans.hull(first, second)

    @property
    def nearby(self) -> Near:
        """Its `near`, with what its ranges and its kind add."""
        if self.wild and not self.endless:
            return self.near
        own = spans.hull(*self.endless) if self.endless else self.span
        (lo, hi), floor, mass, share = self.near
        least, most = map(float, spans.overall(own))
        lo, hi = max(lo, least), min(hi, most)
        if self.kind in WHOLE:
            widest = 2.0**64 if self.numpy else math.inf
            return Near(Span(max(lo, -widest), min(hi, widest)), max(1.0, lo, -hi))
        if self.made[0] == "constant":
            floor = float(np.min(np.abs(own.lo), where=own.lo != 0, initial=1e300))
        return Near(Span(lo, hi), max(floor, lo, -hi), mass, share)

    @property
    def mutable(self) -> bool:
        return self.shape != () or self.boxed

    @property
    def choice(self) -> object:
        return self.chosen_by if self.made[0] == "either" else None

    def is_(self, other: Tracked) -> bool:
        return (self.origin or self) is (other.origin or other)

    def known_shape(self) -> Shape:
        if self.shape is None:
            raise NoRule(
                "the data meet an array whose shape is not known; "
                "pass that through `np.asarray(..., float).reshape(shape)`"
            )
        return self.shape

    def norm(self, order: int) -> float:
        """A bound on the L1 or L2 distance between its values on the two inputs."""
        if self.diff is None:
            return 0.0
        stated = min(self.norms[:order])
        if self.shape is None:
            return stated
        return min(
            stated, float(spans.length(np.broadcast_to(spans.magnitude(self.diff), self.shape), order))
        )


def unknown(kind: Kind, shape: Shape | None = None, span: Span = ALL, **facts: Any) -> Tracked:
    """A public value."""
    span = spans.meet(span, UNIT) if kind is Kind.BOOL else span
    if kind is Kind.INT and span is spans.POSITIVE and facts.get("numpy"):  # a count, or a place
        facts.setdefault("near", Near(Span(0.0, MOST_ENTRIES), 1.0))
    facts.setdefault("wild", kind in (Kind.INERT, Kind.ANY))
    return Tracked(kind, shape, (span, span), **facts)


def forgotten(value: Tracked) -> Tracked:
    """A public array of the same shape and type, after an unknown write."""
    wild = value.kind not in WHOLE
    return unknown(
        value.kind, value.shape, wild=wild, numpy=value.numpy, boxed=value.boxed, holds=value.holds
    )


def among(values: Iterable[Tracked], whole: bool = False) -> Near:
    """The `near` of a value whose entries are taken from these; if `whole`, it is one of them."""
    ends, floors, masses, _ = zip(*(each.nearby for each in values), strict=True)
    (lows, highs), (least, most) = zip(*ends, strict=True), zip(*masses, strict=True)
    return Near(
        Span(min(lows), max(highs)), min(floors), Span(min(least), max(most)) if whole else spans.POSITIVE
    )


def sources_of(operands: Iterable[Tracked]) -> frozenset[Any]:
    return frozenset().union(*(each.sources for each in operands))


def settled(value: Tracked, same: Any = None) -> Tracked:
    """Finish a new value: tighten its bounds by each other, and see whether it is public.

    `same` marks the entries that were computed from entries that are the same on both inputs.
    """
    first, second = value.ranges
    integral = value.kind in WHOLE
    if value.wild:
        first = second = ALL
    elif integral:
        first, second = (spans.whole(first),) * 2 if first is second else map(spans.whole, value.ranges)
    diff = value.diff
    if diff is not None:
        diff = spans.hull(diff, ZERO) if value.wild else spans.meet(diff, spans.subtract(second, first))
        if integral:
            diff = spans.whole(diff)
        else:
            # Equal floats can still differ in their sign or type.
            diff = spans.choose(spans.is_zero(diff), spans.around(np.float64(TINY)), diff)
        if same is not None:
            diff = spans.choose(same, ZERO, diff)
        if not value.uneven and spans.every(spans.is_zero(diff)):
            diff, value.sources, value.norms = None, frozenset(), NO_NORMS
    if value.shape is None:
        first, second = (
            (spans.overall(first),) * 2 if first is second else map(spans.overall, (first, second))
        )
        diff = diff and spans.overall(diff)
    value.ranges, value.diff = (first, second), diff
    return value


def kind_of(dtype: np.dtype[Any]) -> Kind:
    if dtype.kind == "b":
        return Kind.BOOL
    if dtype.kind in "iu":
        return Kind.INT if dtype == np.int64 else Kind.NARROW
    return Kind.FLOAT if dtype in (np.float64, np.float32) else Kind.INERT


def common_kind(kinds: Iterable[Kind]) -> Kind:
    """The kind of a value that is of one of these."""
    found = set(kinds)
    if len(found) == 1:
        return found.pop()
    if found == {Kind.INT, Kind.NARROW}:
        return Kind.NARROW
    if found <= {Kind.INT, Kind.FLOAT, Kind.REAL}:
        return Kind.REAL
    return Kind.ANY if Kind.ANY in found else Kind.INERT


_PYTHON = {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT, Fraction: Kind.FLOAT}


def is_number(value: Any) -> bool:
    """Whether it is a plain number or an array of them."""
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return (
            kind_of(value.dtype) is not Kind.INERT and value.dtype.metadata is None and value.dtype.isnative
        )
    return type(value) in _PYTHON


def constant(value: Any) -> Tracked:
    """A plain number or array, the same on both inputs."""
    if not is_number(value):
        raise NoRule(f"the data meet a `{type(value).__name__}`; compute with numbers and NumPy arrays")
    python = type(value) in _PYTHON
    kind = _PYTHON[type(value)] if python else kind_of(value.dtype)
    if not python:
        precision.notice(value.dtype)
    try:
        point = np.float64(value) if python else np.asarray(value, np.float64)[()]
    except OverflowError:
        raise NoRule("a number is too large for a float") from None
    span = Span(point, point)
    if type(value) is Fraction:
        span = span if point == value else spans.outward(*np.nextafter(point, [-math.inf, math.inf]))
    elif kind in WHOLE and spans.some(np.abs(point) >= _EXACT):
        span = spans.outward(point, point)
    wild = not spans.every(np.isfinite(point))
    span = ALL if wild else span
    shape = () if python else value.shape
    boxed = type(value) is np.ndarray
    made = ("constant", value)
    return Tracked(kind, shape, (span, span), wild=wild, numpy=not python, made=made, boxed=boxed)


def fixed(value: Tracked) -> Any:
    """The plain value of a constant, and otherwise None."""
    return value.made[1] if value.made[0] == "constant" else None


def require_alike(first: Tracked, second: Tracked) -> Shape:
    if first.known_shape() != second.known_shape():
        raise NoRule(
            "an array has a different shape on the two inputs; give it a fixed one, as by `minlength`"
        )
    if first.kind not in NUMERIC or common_kind((first.kind, second.kind)) not in NUMERIC:
        raise NoRule("a value has a different type on the two inputs; convert it with `float`")
    return first.known_shape()


def require_one_precision(first: Tracked, second: Tracked) -> None:
    """For two values between which the data choose. Noise that is added later keeps the precision."""
    floats = not {first.kind, second.kind} <= {*WHOLE}
    if floats and precision.is_single() and (first.numpy, second.numpy) != (False, False):
        raise NoRule("the data may decide whether a value is a `float32`; convert the data with `float`")


def paired(first: Any, second: Any) -> Tracked:
    """Plain numbers or arrays, one for each input."""
    a, b = constant(first), constant(second)
    shape = require_alike(a, b)
    if a.numpy and b.numpy and first.dtype != second.dtype and np.float32 in (first.dtype, second.dtype):
        raise NoRule("an array has a different precision on the two inputs")
    if a.numpy and b.numpy and first.dtype != second.dtype and Kind.NARROW in (a.kind, b.kind):
        raise NoRule("an array has a different type on the two inputs; convert it with `float`")
    if a.numpy != b.numpy:
        require_one_precision(a, b)
    kind, alike = common_kind((a.kind, b.kind)), type(first) is type(second)
    if a.numpy and b.numpy:
        alike = alike and first.dtype == second.dtype
    x, y = np.asarray(first), np.asarray(second)
    same = np.zeros(shape, bool) | (alike and x == y)
    if kind in WHOLE or type(first) is type(second) is Fraction:
        exact = np.asarray(y.astype(object) - x.astype(object) + 0, object).astype(float)[()]
    else:
        x, y = x.astype(float), y.astype(float)
        same = (same | (alike & np.isnan(x) & np.isnan(y))) & (np.signbit(x) == np.signbit(y))
        exact = y - x
    diff = spans.choose(np.isfinite(exact), spans.outward(exact, exact), ALL)
    if not alike:
        diff = spans.subtract(b.span, a.span)
    value = Tracked(
        kind,
        shape,
        (a.span, b.span),
        diff,
        wild=a.wild or b.wild,
        numpy=a.numpy if a.numpy == b.numpy else None,
        uneven=a.numpy != b.numpy or a.boxed != b.boxed,
        sources=frozenset([DATA]),
        made=("paired", first, second),
        boxed=a.boxed or b.boxed,
    )
    return settled(value, same[()])


def either(first: Tracked, second: Tracked) -> Tracked:
    """A value that is one of two numeric ones, by a choice that is the same on both inputs."""
    shape = first.shape if first.shape == second.shape else None
    fit = (lambda span: span) if shape is not None else spans.overall
    public = first.public and second.public
    if first.ranges[0] is first.ranges[1] and second.ranges[0] is second.ranges[1]:
        ranges = (spans.hull(fit(first.span), fit(second.span)),) * 2
    else:
        a, b = (spans.hull(fit(x), fit(y)) for x, y in zip(first.ranges, second.ranges, strict=True))
        ranges = a, b
    l1, l2 = (math.inf if public else max(first.norm(order), second.norm(order)) for order in (1, 2))
    return Tracked(
        common_kind((first.kind, second.kind)),
        shape,
        ranges,
        None if public else spans.hull(fit(first.gap), fit(second.gap)),
        wild=first.wild or second.wild,
        numpy=first.numpy if first.numpy == second.numpy else None,
        uneven=first.uneven or second.uneven,
        norms=(l1, l2),
        sources=first.sources | second.sources,
        made=("either", first, second),
        boxed=first.boxed or second.boxed,
        near=among((first, second), True),
    )


def refined(value: Tracked, **facts: Any) -> Tracked:
    return replace(value, origin=value.origin or value, **facts)
