"""Rules for functions that act entry by entry.

Each gives the result's range from the operands' ranges, and its difference between the inputs from theirs.
Entries that are the same on both inputs give results that are the same, whatever the function.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from exactdp.properties.composition.bounds import near, precision, spans
from exactdp.properties.composition.bounds.spans import ALL, TINY, UNIT, ZERO, Span
from exactdp.properties.composition.bounds.tracked import (
    NO_NORMS,
    NUMERIC,
    WHOLE,
    Kind,
    NoRule,
    Shape,
    Tracked,
    common_kind,
    constant,
    fixed,
    require_one_precision,
    settled,
    sources_of,
)

_CLOSE = 20.0  # exponents this near overflow together but for a narrow band, which the trials look for
_ABOVE_ZERO = 1e-320  # a lower end below this says only that the value is above 0
_SCALING = ("multiply", "divide", "square", "exp", "expit")
_TAKE_INFINITY = (
    *("maximum", "minimum", "negative", "positive", "absolute", "square", "sqrt", "where"),
    *("exp", "log", "tanh", "expit"),
)
_WIDE, _NARROW = 2.0**63, Span(0.0, 127.0)


class Rule(NamedTuple):
    """`defined` says where the function is finite. A `gentle` one moves by no more than its operands do."""

    range: Callable[..., Span]
    diff: Callable[..., Span] = lambda *operands: ALL
    kind: Kind | None = None
    defined: Callable[..., Any] | None = None
    gentle: bool = False


def _follows(*operands: Tracked) -> Span:
    return reduce(spans.hull, (each.gap for each in operands), ZERO)


def _within(a: Tracked) -> Span:
    return spans.around(spans.magnitude(a.gap))


def _product(a: Tracked, b: Tracked) -> Span:
    if a.public or b.public:
        return spans.multiply(b.gap, a.span) if a.public else spans.multiply(a.gap, b.span)
    return spans.add(spans.multiply(a.gap, b.ranges[1]), spans.multiply(a.ranges[0], b.gap))


def _quotient(a: Tracked, b: Tracked) -> Span:
    first, second = map(spans.reciprocal, b.ranges)
    moved = spans.multiply(a.gap, second)
    if b.public:
        return moved
    return spans.subtract(moved, reduce(spans.multiply, (a.ranges[0], b.gap, first, second)))


def _square(a: Span) -> Span:
    return spans.multiply(spans.absolute(a), spans.absolute(a))


def _exp(a: Span) -> Span:
    lo, hi = spans.rising(np.exp, a)
    return Span(np.maximum(lo, TINY), np.maximum(hi, 4 * TINY))


def _logistic(a: Span) -> Span:
    return spans.meet(spans.reciprocal(spans.add(Span(1.0, 1.0), _exp(spans.negative(a)))), UNIT)


def _log_diff(a: Tracked) -> Span:
    return spans.multiply(a.gap, spans.reciprocal(a.span))


def _underflowing(a: Span, numpy: bool | None = None) -> Span:
    return spans.underflowing(a, precision.limits(numpy).small)


def _rounding(function: Any, slack: int = 0) -> Rule:
    return Rule(
        lambda a: Span(*map(function, _underflowing(a))),
        lambda a: spans.hull(Span(np.floor(a.gap.lo) - slack, np.ceil(a.gap.hi) + slack), ZERO),
    )


def _truth(surely: Any, possibly: Any) -> Span:
    return Span(surely * 1.0, possibly * 1.0)


def _test(decide: Callable[..., Span]) -> Rule:
    return Rule(decide, kind=Kind.BOOL)


def _equal(a: Span, b: Span) -> Span:
    return _truth((a.lo == b.hi) & (a.hi == b.lo), (a.lo <= b.hi) & (b.lo <= a.hi))


def _not(a: Span) -> Span:
    return _truth(spans.is_zero(a), spans.has_zero(a))


def _nonzero(a: Span) -> Span:
    return _not(_not(a))


def _least(a: Span, b: Span) -> Span:
    return Span(np.minimum(a.lo, b.lo), np.minimum(a.hi, b.hi))


def _most(a: Span, b: Span) -> Span:
    return Span(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi))


def _picked(test: Span, a: Span, b: Span) -> Span:
    return spans.choose(spans.is_zero(test), b, spans.choose(spans.has_zero(test), spans.hull(a, b), a))


def _where_diff(test: Tracked, a: Tracked, b: Tracked) -> Span:
    return spans.choose(spans.is_zero(test.gap), _picked(test.span, a.gap, b.gap), ALL)


def _remainder(a: Span, b: Span) -> Span:
    return Span(0 * b.lo, b.hi)


def _floor_quotient(a: Span, b: Span) -> Span:
    return Span(*map(np.floor, spans.multiply(a, spans.reciprocal(b))))


def _above_zero(*operands: Span) -> Any:
    return operands[-1].lo > 0


RULES: dict[str, Rule] = {
    "add": Rule(spans.add, lambda a, b: spans.add(a.gap, b.gap), gentle=True),
    "subtract": Rule(spans.subtract, lambda a, b: spans.subtract(a.gap, b.gap), gentle=True),
    "multiply": Rule(spans.multiply, _product),
    "divide": Rule(
        lambda a, b: spans.multiply(a, spans.reciprocal(b)),
        _quotient,
        Kind.FLOAT,
        lambda a, b: np.logical_not(spans.has_zero(b)),
    ),
    "floor_divide": Rule(_floor_quotient, defined=_above_zero),
    "remainder": Rule(_remainder, defined=_above_zero),
    "negative": Rule(spans.negative, lambda a: spans.negative(a.gap), gentle=True),
    "positive": Rule(lambda a: a, lambda a: a.gap, gentle=True),
    "absolute": Rule(spans.absolute, _within, gentle=True),
    "maximum": Rule(_most, _follows, gentle=True),
    "minimum": Rule(_least, _follows, gentle=True),
    "square": Rule(_square, lambda a: spans.multiply(a.gap, spans.add(*a.ranges))),
    "sqrt": Rule(partial(spans.rising, np.sqrt), kind=Kind.FLOAT, defined=lambda a: a.lo >= 0),
    "exp": Rule(_exp, lambda a: spans.multiply(a.gap, _exp(a.span)), Kind.FLOAT),
    "log": Rule(partial(spans.rising, np.log), _log_diff, Kind.FLOAT, _above_zero),
    "tanh": Rule(partial(spans.rising, np.tanh), _follows, Kind.FLOAT, gentle=True),
    "expit": Rule(
        _logistic, lambda a: spans.multiply(_follows(a), Span(0.25, 0.25)), Kind.FLOAT, gentle=True
    ),
    "logaddexp": Rule(lambda a, b: spans.add(_most(a, b), Span(0.0, 0.7)), _follows, Kind.FLOAT, gentle=True),
    "sin": Rule(lambda a: spans.around(1.0), _within, Kind.FLOAT, gentle=True),
    "cos": Rule(lambda a: spans.around(1.0), _within, Kind.FLOAT, gentle=True),
    "sign": Rule(lambda a: Span(*map(np.sign, _underflowing(a)))),
    "floor": _rounding(np.floor),
    "ceil": _rounding(np.ceil),
    "trunc": _rounding(np.trunc),
    "rint": _rounding(np.rint, 1)._replace(kind=Kind.FLOAT),
    "less": _test(lambda a, b: _truth(a.hi < b.lo, a.lo < b.hi)),
    "less_equal": _test(lambda a, b: _truth(a.hi <= b.lo, a.lo <= b.hi)),
    "greater": _test(lambda a, b: _truth(a.lo > b.hi, a.hi > b.lo)),
    "greater_equal": _test(lambda a, b: _truth(a.lo >= b.hi, a.hi >= b.lo)),
    "equal": _test(_equal),
    "not_equal": _test(lambda a, b: _not(_equal(a, b))),
    "logical_not": _test(_not),
    "logical_and": _test(lambda a, b: _least(_nonzero(a), _nonzero(b))),
    "logical_or": _test(lambda a, b: _most(_nonzero(a), _nonzero(b))),
    "logical_xor": _test(lambda a, b: _not(_equal(_nonzero(a), _nonzero(b)))),
    "where": Rule(_picked, _where_diff),
}
_KEEP_TRUTHS = ("add", "multiply", "maximum", "minimum", "absolute", "where")
_ON_TRUTHS = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "bitwise_xor": "logical_xor"}
COMPOUND = (
    "power",
    "invert",
    "log1p",
    "expm1",
    "log2",
    "log10",
    "reciprocal",
    "fabs",
    *_ON_TRUTHS,
)


def broadcast(operands: tuple[Tracked, ...]) -> Shape | None:
    shapes = {each.shape for each in operands} - {()}
    if len(shapes) < 2:
        return shapes.pop() if shapes else ()
    try:
        return None if None in shapes else np.broadcast_shapes(*shapes)  # type: ignore[arg-type]
    except ValueError:
        raise NoRule("arrays of these shapes cannot be combined") from None


def promoted(operands: tuple[Tracked, ...]) -> Kind:
    """The kind of a sum or a product."""
    kinds = {each.kind for each in operands}
    if Kind.ANY in kinds:
        raise NoRule("the data meet an object of unknown type; pass that through `np.asarray(..., float)`")
    if Kind.FLOAT in kinds and Kind.INERT not in kinds:
        return Kind.FLOAT
    if kinds & {Kind.INERT, Kind.NARROW}:
        # Only a NumPy operand widens the other: Python's numbers take its type.
        wide = any(each.numpy and each.kind in (Kind.INT, Kind.FLOAT) for each in operands)
        if Kind.INERT in kinds and not (wide or Kind.FLOAT in kinds):
            raise NoRule("the data meet a value of unknown type; pass that through `float` or `np.asarray`")
        if Kind.INERT in kinds:
            return Kind.REAL
        return (
            Kind.INT if wide and Kind.REAL not in kinds else Kind.NARROW if kinds <= {*WHOLE} else Kind.INERT
        )
    return Kind.REAL if Kind.REAL in kinds else Kind.INT if Kind.INT in kinds else Kind.BOOL


def fitting(value: Tracked, operands: tuple[Tracked, ...]) -> Tracked:
    """Refuse an integer that may have wrapped round."""
    if value.kind is Kind.INERT:
        raise NoRule("a narrow integer meets a number of unknown type; convert both to floats")
    if value.kind is Kind.NARROW:
        if not all(spans.covers(_NARROW, each.span) for each in (value, *operands)):
            raise NoRule("an integer of a narrow or unsigned type may overflow; convert it to int64 or float")
    elif value.kind in (Kind.INT, Kind.REAL) and value.numpy is not False:
        ends = np.abs(np.stack(np.broadcast_arrays(*value.span)))
        if ((ends >= _WIDE) & (ends < math.inf)).any():
            raise NoRule("a 64-bit integer may overflow; convert it to float")
    return value


def _norms(name: str, shape: Shape | None, operands: tuple[Tracked, ...]) -> tuple[float, float]:
    moving = [each for each in operands if not each.public]
    if shape is None or all(each.norms == NO_NORMS for each in moving):
        return NO_NORMS
    if any(each.shape != shape for each in moving):
        return NO_NORMS
    factor = 1.0
    if name == "multiply" and len(moving) == 1:
        factor = np.max(spans.magnitude(operands[moving[0] is operands[0]].span))
    elif name == "divide" and operands[1].public:
        factor = np.max(spans.magnitude(spans.reciprocal(operands[1].span)))
    elif not RULES[name].gentle:
        return NO_NORMS
    if not 0 < factor < math.inf:
        return NO_NORMS
    l1, l2 = (float(spans.up(factor * sum(each.norm(p) for each in moving), 3)) + TINY for p in (1, 2))
    return l1, l2


def apply(name: str, *operands: Tracked, by_numpy: bool = True, strict: bool = False) -> Tracked:
    """The function of this name, by NumPy or by a Python operator.

    With `strict`, or if an operand depends on the data, it must not raise on one input alone.
    """
    if name in COMPOUND:
        return _compound(name, operands, partial(apply, by_numpy=by_numpy, strict=strict), by_numpy)
    if name == "where" and operands[0].kind in (Kind.FLOAT, Kind.REAL):
        operands = (converted(operands[0], Kind.BOOL, True, strict), *operands[1:])
    numpy = by_numpy or any(each.numpy is not False for each in operands)
    operands = tuple(near.as_floats(each, numpy) for each in operands)
    if any(each.endless for each in operands) and (tame := _short_of_nan(name, operands)):
        return _reaching(_applied(name, tame, by_numpy, strict), operands)
    return _applied(name, operands, by_numpy, strict)


def _applied(name: str, operands: tuple[Tracked, ...], by_numpy: bool, strict: bool) -> Tracked:
    rule, shape = RULES[name], broadcast(operands)
    valued = operands[1:] if name == "where" else operands
    public = all(each.public for each in operands)
    if strict and (shape is None or any(each.kind not in NUMERIC for each in operands)):
        raise NoRule("a value of unknown type or shape is used on one input only")
    if operands[0].kind is Kind.ANY or (name == "where" and operands[0].kind not in NUMERIC):
        raise NoRule("the data meet an object of unknown type; pass that through `np.asarray(..., float)`")
    kinds = [each.kind for each in valued]
    if (
        Kind.INERT in kinds
        and not by_numpy
        and not any(each.numpy or each.kind is Kind.FLOAT for each in valued)
    ):
        raise NoRule("the data meet a value of unknown type; pass that through `float` or `np.asarray`")
    kind = Kind.BOOL if rule.kind is Kind.BOOL and Kind.ANY not in kinds else promoted(valued)
    if rule.kind is Kind.FLOAT:
        if len(operands) == 1 and by_numpy and kind in (Kind.BOOL, Kind.NARROW):
            raise NoRule("NumPy computes this in half precision; convert the operand to float")
        kind = Kind.FLOAT
    flags = [each.numpy for each in operands]
    numpy = True if by_numpy or True in flags else None if None in flags else False
    truths = kind is Kind.BOOL and rule.kind is None and numpy is not False
    if truths and not (numpy and name in _KEEP_TRUTHS):
        raise NoRule(f"`{name}` of NumPy's truth values is not followed; convert them with `int`")
    if kind is Kind.BOOL and rule.kind is None and not truths:
        kind = Kind.INT
    if name == "floor_divide" and kind is Kind.FLOAT and not numpy:
        kind = Kind.REAL  # That of fractions is an integer.
    used = operands
    if shape is None:
        used = tuple(settled(replace(each, shape=None), _same((each,))) for each in operands)
    wild = any(each.wild for each in valued) and rule.kind is not Kind.BOOL
    if name == "add" and truths:
        # NumPy adds truth values by `or`.
        both = lambda a, b: spans.hull(spans.add(a, b), _most(a, b))  # noqa: E731
        rule = Rule(both, lambda a, b: spans.add(_follows(a), _follows(b)), gentle=True)
    defined = True
    if rule.defined is not None:
        defined = rule.defined(*(each.span for each in used))
        if not spans.every(defined):
            if (strict or not public) and not (numpy and name == "divide"):
                raise NoRule(f"`{name}` may be undefined on one input; bound its operand first")
            if kind is not Kind.FLOAT:
                raise NoRule(f"`{name}` may be undefined")
            wild = True
    if name == "exp" and not public:
        top = used[0].span.hi
        close = spans.every(spans.magnitude(used[0].gap) <= _CLOSE)
        most = (precision.limits(numpy) if close else precision.DOUBLE).exponent
        if spans.some(used[0].span.lo > most) or spans.some((top > most) & (top < 1e15)):
            raise NoRule("`exp` may overflow on one input; subtract the largest value first")
    first = ALL if wild else rule.range(*(each.ranges[0] for each in used))
    alike = wild or all(each.ranges[0] is each.ranges[1] for each in used)
    second = first if alike else rule.range(*(each.ranges[1] for each in used))
    if rule.kind is Kind.BOOL and any(each.wild for each in used):
        first = second = UNIT
    elif rule.kind is Kind.BOOL:
        sure = reduce(np.logical_and, map(is_testable, used))
        first, second = (
            (spans.choose(sure, first, UNIT),) * 2
            if alike
            else (spans.choose(sure, each, UNIT) for each in (first, second))
        )
    value = Tracked(kind, shape, (first, second), wild=wild, numpy=numpy, made=(name, *operands))
    value.boxed = name == "where"
    if kind is not Kind.BOOL and spans.every(defined):
        value.near = near.result(name, rule.range, used)
    if kind not in WHOLE and not wild and (strict or not public):
        if precision.limits(numpy) is precision.SINGLE:
            _as_singles(value, strict | ~_same(used))
        near.require_no_error(value, strict)
        if name in _SCALING:
            _as_floats(value, used, strict)
    if public:
        return fitting(settled(value), valued)
    value.diff, value.sources = ALL, sources_of(operands)
    if not value.endless:
        for each in (each for each in used if each.wild and name != "where"):
            defined = defined & (spans.magnitude(each.gap) < math.inf)  # Not even a factor of 0 hides a NaN.
        value.diff, value.norms = spans.choose(defined, rule.diff(*used), ALL), _norms(name, shape, operands)
    value.uneven = any(each.uneven for each in operands) and not (
        by_numpy or any(each.numpy and not each.uneven for each in operands)
    )
    return fitting(settled(value, _same(used)), valued)


def _as_singles(value: Tracked, exposed: Any) -> None:
    """Widen a new value's exposed entries where a bound is a double that `float32` cannot hold."""

    def widened(span: Span) -> Span:
        floor, size = spans.absolute(span)
        fading = exposed & (floor > _ABOVE_ZERO)
        span = spans.choose(fading, _underflowing(span), span)
        over = exposed & (size > precision.SINGLE.largest) & (size < math.inf)
        if spans.some(over) and not (value.made[0] == "exp" and value.numpy):
            raise NoRule(f"`{value.made[0]}` may overflow in `float32`; convert the data with `float`")
        return spans.choose(over, Span(np.minimum(span.lo, precision.SINGLE.largest), ALL.hi), span)

    first, second = map(widened, value.ranges)
    value.ranges = first, first if value.ranges[0] is value.ranges[1] else second


def _as_floats(value: Tracked, operands: tuple[Tracked, ...], strict: bool) -> None:
    """Let a new value underflow or overflow, in the entries that could do so on one input alone."""
    name, exposed = value.made[0], strict | ~_same(operands)
    close = not strict and all(spans.every(spans.magnitude(each.gap) <= _CLOSE) for each in operands)
    if not (value.numpy or strict) and (close or name != "exp"):
        return  # These are weights in a list, and Python would not divide by a total that may be 0.
    limit = precision.limits(value.numpy).large
    floors = [spans.absolute(each.span).lo for each in operands]
    # A released weight that is only known to be above 0 is taken to stay so, beside a factor of fair size.
    lasting = name == "multiply" and np.maximum(*floors) * limit > 1
    fading = exposed & np.logical_not(lasting & (reduce(np.minimum, floors) < _ABOVE_ZERO))
    first, second = (spans.choose(fading, _underflowing(span, value.numpy), span) for span in value.ranges)
    value.ranges = first, first if value.ranges[0] is value.ranges[1] else second
    sizes = [spans.magnitude(each.span) for each in operands]
    large = name == "exp" or reduce(np.logical_or, ((size > limit) & (size < math.inf) for size in sizes))
    if spans.some(exposed & large & (spans.magnitude(value.span) == math.inf)):
        if not value.numpy:
            raise NoRule(f"`{name}` may overflow and raise on one input; bound its operand, or use NumPy's")
        value.wild, value.endless = True, value.ranges
    elif name == "divide" and spans.some(exposed & (floors[1] < _ABOVE_ZERO) & (floors[0] > _ABOVE_ZERO)):
        value.wild, value.endless = True, value.ranges  # The reciprocal of the least floats is infinite.


def _short_of_nan(name: str, operands: tuple[Tracked, ...]) -> tuple[Tracked, ...] | None:
    """The operands with their ranges, if the function makes no NaN of their infinities."""
    if any(each.wild and not each.endless for each in operands):
        return None
    tame = tuple(
        replace(each, wild=False, ranges=each.endless, endless=None) if each.endless else each
        for each in operands
    )
    one = sum(each.wild for each in operands) == 1
    nonzero = [not spans.some(spans.has_zero(_underflowing(each.span))) for each in tame]
    safe = {
        "add": one or all(spans.every(each.span.lo >= 0) for each in tame),
        "subtract": one,
        "multiply": one and nonzero[operands[0].wild * (len(operands) - 1)],
        "divide": one and nonzero[-1],
    }
    return tame if safe.get(name, name in _TAKE_INFINITY) else None


def _reaching(value: Tracked, operands: tuple[Tracked, ...]) -> Tracked:
    """A new value of operands that may be infinite. It is finite if its range is."""
    same, value.made, value.norms = _same(operands), (value.made[0], *operands), NO_NORMS
    if not value.wild and spans.some(spans.magnitude(value.span) == math.inf):
        value.wild, value.endless = True, value.ranges
    if not all(each.public for each in operands):
        value.diff, value.sources = ALL, sources_of(operands)
    return settled(value, same)


def is_testable(value: Tracked) -> Any:
    """Where its range may settle a test. A computed float can leave its range, by overflow or underflow."""
    if value.kind in WHOLE or value.made[0] == "constant":
        return True
    first, second = value.ranges
    return not value.public and (first.lo == first.hi) & (second.lo == second.hi)


def _same(operands: tuple[Tracked, ...]) -> Any:
    return reduce(np.logical_and, (spans.is_zero(each.gap) for each in operands))


def _compound(
    name: str, operands: tuple[Tracked, ...], do: Callable[..., Tracked], by_numpy: bool
) -> Tracked:
    a, one = operands[0], constant(1.0)
    if name in _ON_TRUTHS or name == "invert":
        if name == "invert" and a.kind is Kind.BOOL and (a.numpy or by_numpy):
            return do("logical_not", a)
        if name == "invert" or not all(
            each.kind in WHOLE and spans.covers(UNIT, each.span) for each in operands
        ):
            raise NoRule("bit operations are followed only on truth values")
        result = do(_ON_TRUTHS[name], *operands)
        result.kind = promoted(operands)
        return result
    if name == "power":
        return _power(a, operands[1], do)
    if a.kind is not Kind.FLOAT and name in ("reciprocal", "fabs"):
        raise NoRule(f"`{name}` is followed only on floats")
    if name in ("log2", "log10"):
        return do("divide", do("log", a), do("log", constant(float(name[3:]))))
    if name == "log1p":
        return do("log", do("add", one, a))
    if name == "expm1":
        return do("subtract", do("exp", a), one)
    return do("divide", one, a) if name == "reciprocal" else do("absolute", a)


def _power(base: Tracked, exponent: Tracked, do: Callable[..., Tracked]) -> Tracked:
    number = fixed(exponent) if exponent.shape == () else None
    if number is not None and exponent.kind is Kind.FLOAT and base.kind is not Kind.FLOAT:
        base = do("multiply", base, constant(1.0))
    if base.kind is Kind.BOOL and (number != 2 or base.numpy is False):
        base = do("multiply", base, constant(1))
    if number == 2:
        return do("square", base)
    if number == 0.5 and spans.every(base.span.lo >= 0):
        return do("sqrt", base)
    if number in (1, 3, 4):
        return do("positive", base) if number == 1 else reduce(partial(do, "multiply"), [base] * int(number))
    if Kind.FLOAT in (base.kind, exponent.kind) and spans.every(base.span.lo > 0):
        return do("exp", do("multiply", exponent, do("log", base)))
    raise NoRule("a power is followed only for a small whole exponent or a positive base")


def extreme(name: str, a: Tracked, b: Tracked, strict: bool) -> Tracked:
    """Python's `max` or `min` of two numbers, which is one of them, with its type."""
    if a.shape != () or b.shape != () or common_kind((a.kind, b.kind)) not in NUMERIC:
        raise NoRule("`max` and `min` are followed only on numbers")
    if not (a.public and b.public):
        require_one_precision(a, b)
    value = apply(name, a, b, by_numpy=a.kind is Kind.BOOL, strict=strict)
    value.kind, value.numpy = common_kind((a.kind, b.kind)), a.numpy if a.numpy == b.numpy else None
    if not (a.public and b.public) and (a.kind != b.kind or value.numpy is None):
        value.uneven = a.uneven or b.uneven or value.numpy is None
        value.diff = spans.hull(value.gap, spans.around(TINY))
        value.sources = sources_of((a, b))
        return settled(value)
    return value


def converted(value: Tracked, kind: Kind, numpy: bool, strict: bool) -> Tracked:
    """The value as a float, a wide integer or a truth value."""
    if value.kind not in NUMERIC or kind not in (Kind.FLOAT, Kind.INT, Kind.BOOL):
        raise NoRule("the data are converted to a narrow or unknown type; use float, int or bool")
    if kind is Kind.BOOL:
        result = apply("not_equal", value, constant(0), strict=strict)
    elif kind is Kind.INT and value.kind not in WHOLE:
        if near.as_floats(value).wild:
            raise NoRule("a value that may be NaN or infinite is converted to an integer")
        result = apply("trunc", value, strict=strict)
    else:
        result = replace(value, made=("positive", value), origin=None, holds={}, item=None)
    result.kind, result.numpy, result.uneven, result.boxed = kind, numpy, False, False
    if kind is Kind.FLOAT and value.kind is not kind and result.diff is not None:
        return settled(result, _same((value,)))
    return fitting(settled(result, _same((value,))), ())
