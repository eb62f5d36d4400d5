"""Rules for whole arrays: moving entries about, reducing them, and products."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from exactdp.properties.composition.bounds import clipping, near, precision, spans
from exactdp.properties.composition.bounds.elementwise import RULES, apply, converted, fitting, promoted
from exactdp.properties.composition.bounds.spans import ALL, POSITIVE, ZERO, Span
from exactdp.properties.composition.bounds.tracked import (
    NO_NORMS,
    NUMERIC,
    WHOLE,
    Kind,
    NoRule,
    Shape,
    Tracked,
    among,
    constant,
    settled,
    sources_of,
    unknown,
)

_MOST_PRODUCTS = 2**16  # beyond this, a product of public arrays keeps one span for all entries


def require_numeric(*operands: Tracked) -> None:
    if any(each.kind not in NUMERIC for each in operands):
        raise NoRule("the data meet a value of unknown type; pass that through `np.asarray(..., float)`")


def rearranged(move: Callable[..., Any], operands: Sequence[Tracked]) -> Tracked:
    """What `move(*arrays)` gives, if it only copies entries from place to place."""
    require_numeric(*operands)
    shapes = [each.known_shape() for each in operands]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    labels = [
        np.arange(start, start + math.prod(shape)).reshape(shape)
        for start, shape in zip(starts, shapes, strict=False)
    ]
    try:
        places = move(*labels)
    except (ValueError, IndexError, TypeError) as error:
        raise NoRule(f"NumPy raises {error!r}") from None
    if not isinstance(places, np.ndarray | np.integer) or places.dtype != np.int64:
        raise NoRule("the call does more than move entries")

    def gather(each: Sequence[Span]) -> Span:
        if len(each) == 1 and not np.ndim(each[0].lo) and not np.ndim(each[0].hi):
            return each[0]
        flat = [spans.spread(span, shape) for span, shape in zip(each, shapes, strict=True)]
        return Span(*(np.concatenate([span[end].ravel() for span in flat])[places] for end in (0, 1)))

    first = gather([each.ranges[0] for each in operands])
    alike = all(each.ranges[0] is each.ranges[1] for each in operands)
    second = first if alike else gather([each.ranges[1] for each in operands])
    kind = operands[0].kind if len(operands) == 1 else promoted(tuple(operands))
    require_numeric(unknown(kind))
    value = Tracked(kind, places.shape, (first, second), wild=any(each.wild for each in operands), numpy=True)
    value.boxed, value.near = isinstance(places, np.ndarray), among(operands)
    if len(operands) == 1 and places.size == starts[-1] and (places.ravel() == labels[0].ravel()).all():
        value.made = ("positive" if places.shape == shapes[0] else "reshaped", operands[0])
        value.near = operands[0].nearby
    elif len(operands) == 1 and places.ndim == 2 and np.array_equal(places.T, labels[0]):
        value.made = ("turned", operands[0])
    elif len(operands) == 1 and places.size < starts[-1]:
        value.made = ("entries", operands[0], places)
    if all(each.public for each in operands):
        return value
    value.diff, value.sources = gather([each.gap for each in operands]), sources_of(operands)
    if any(each.norms != NO_NORMS for each in operands) and places.size:
        copies = int(np.bincount(places.ravel()).max())
        l1 = copies * sum(each.norm(1) for each in operands)
        l2 = math.sqrt(copies) * math.hypot(*(each.norm(2) for each in operands))
        value.norms = spans.up(l1, len(operands) + 2), spans.up(l2, len(operands) + 2)
    return settled(value, spans.is_zero(value.diff))


def stacked(items: Sequence[Tracked]) -> Tracked:
    """The array of a list."""
    if any(item.shape is None for item in items) or not items:
        raise NoRule("the data are in a list with arrays whose shape is not known")
    if any(item.shape != () for item in items):
        value = rearranged(lambda *arrays: np.stack(arrays), items)
    else:
        require_numeric(*items)

        def gather(each: list[Span]) -> Span:
            return Span(*np.array(each, float).T)

        kind = promoted(
            tuple(replace(item, numpy=True) for item in {item.kind: item for item in items}.values())
        )
        first, second = (gather([item.ranges[side] for item in items]) for side in (0, 1))
        value = Tracked(
            kind, (len(items),), (first, second), wild=any(item.wild for item in items), numpy=True
        )
        value.near, same = near.stacked(items), None
        if not all(item.public for item in items):
            value.diff, value.sources = gather([item.gap for item in items]), sources_of(items)
            # An item whose type depends on the data can change the type of the whole array.
            sure = kind is not Kind.REAL or all(item.public or item.kind is not kind for item in items)
            same = spans.is_zero(value.diff) & sure
        value = settled(value, same)
    value.made = ("stacked", *items)
    return value


def picked(value: Tracked, shape: Shape | None) -> Tracked:
    """Entries of the array, from places that are public but not known."""
    require_numeric(value)
    first, second = map(spans.overall, value.ranges)
    ranges = (first, first) if value.ranges[0] is value.ranges[1] else (first, second)
    diff = value.diff and spans.overall(value.diff)
    found = among([value])
    return Tracked(value.kind, shape, ranges, diff, value.wild, True, sources=value.sources, near=found)


def along(value: Tracked, axis: int) -> Tracked:
    """One slice of the array across this axis, which is public but not known."""
    require_numeric(value)
    shape = value.known_shape()
    if not shape[axis]:
        raise NoRule("an empty array is indexed")

    def hull(span: Span) -> Span:
        full = spans.spread(span, shape)
        return Span(full.lo.min(axis=axis), full.hi.max(axis=axis))

    first = hull(value.ranges[0])
    ranges = first, first if value.ranges[0] is value.ranges[1] else hull(value.ranges[1])
    rest = shape[:axis] + shape[axis + 1 :]
    result = Tracked(value.kind, rest, ranges, wild=value.wild, numpy=True, sources=value.sources)
    result.near = among([value])
    if value.diff is not None:
        result.diff = hull(value.diff)
        sizes = np.moveaxis(np.broadcast_to(spans.magnitude(value.diff), shape), axis, 0).reshape(
            shape[axis], -1
        )
        l1, l2 = (min(value.norm(p), float(spans.length(sizes, p, 1).max())) for p in (1, 2))
        result.norms = l1, l2
    return result


def axes_of(value: Tracked, axis: Any) -> tuple[int, ...]:
    count = len(value.known_shape())
    try:
        return np.lib.array_utils.normalize_axis_tuple(range(count) if axis is None else axis, count)
    except (ValueError, TypeError) as error:
        raise NoRule(f"NumPy raises {error!r}") from None


def _left(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def _unshaped(value: Tracked, axis: Any, keepdims: bool, span: Span) -> Tracked:
    """A reduction of a public array whose shape is not known."""
    if not value.public:
        value.known_shape()
    shape = () if axis is None and not keepdims else None
    return unknown(
        value.kind, shape, ALL if value.wild else span, wild=value.wild, numpy=True, near=among([value])
    )


def _same_along(value: Tracked, axes: tuple[int, ...], keepdims: bool) -> Any:
    return np.broadcast_to(spans.is_zero(value.gap), value.known_shape()).all(axis=axes, keepdims=keepdims)


def total(value: Tracked, axis: Any = None, keepdims: bool = False) -> Tracked:
    require_numeric(value)
    value = near.as_floats(value)
    result = _total(value, axis, keepdims)
    return near.summed(result, near.total(value, None if value.shape is None else axes_of(value, axis)))


def _total(value: Tracked, axis: Any, keepdims: bool) -> Tracked:
    if (
        value.shape is None
        and not value.public
        and axis is None
        and value.kind is Kind.FLOAT
        and value.made[0] == "exp"
    ):
        ranges = (ALL if value.wild else POSITIVE,) * 2
        return Tracked(
            Kind.FLOAT, (), ranges, ALL, value.wild, True, sources=value.sources, made=("sum", value)
        )
    if value.shape is None:
        result = _unshaped(value, axis, keepdims, POSITIVE if value.span.lo >= 0 else ALL)
        result.kind, result.made = Kind.INT if value.kind is Kind.BOOL else value.kind, ("sum", value)
        return result
    shape, axes = value.shape, axes_of(value, axis)
    first = spans.total(value.ranges[0], shape, axes, keepdims)
    second = (
        first if value.ranges[0] is value.ranges[1] else spans.total(value.ranges[1], shape, axes, keepdims)
    )
    kind = Kind.INT if value.kind is Kind.BOOL else value.kind
    result = Tracked(kind, _left(shape, axes, keepdims), (first, second), wild=value.wild, numpy=True)
    result.made = "sum" if len(axes) == len(shape) else "sums", value, axes
    if clipping.has_a_one(value, axes):
        first, second = (spans.meet(span, Span(1.0, math.inf)) for span in result.ranges)
        result.ranges = first, first if result.ranges[0] is result.ranges[1] else second
    if value.diff is None:
        return fitting(settled(result), ()) if kind is not Kind.NARROW else settled(result)
    result.sources, l1 = value.sources, value.norm(1)
    result.diff = spans.meet(spans.total(value.diff, shape, axes, keepdims), spans.around(l1))
    result.norms = l1, l1
    if len(shape) > 1 and axes == (0,) and 0 not in shape:
        sizes = np.broadcast_to(spans.magnitude(value.diff), shape).reshape(shape[0], -1)
        cells = sizes.shape[1]
        rows = [np.minimum(spans.length(sizes, p, 1), 2 * clipping.size(value, p, cells)) for p in (1, 2)]
        result.norms = min(l1, float(spans.length(rows[0], 1))), float(spans.length(rows[1], 1))
    result = settled(result, _same_along(value, axes, keepdims))
    return result if kind is Kind.NARROW else fitting(result, ())


def segments(value: Tracked, starts: list[int]) -> Tracked:
    """The sums of a vector from each start to the next."""
    shape = value.known_shape()

    def sums(span: Span) -> Span:
        full = spans.spread(span, shape)
        parts = [slice(*ends) for ends in pairwise([*starts, None])]
        each = [spans.total(Span(full.lo[part], full.hi[part]), full.lo[part].shape, None) for part in parts]
        return Span(*np.array(each).T)

    first, second = map(sums, value.ranges)
    result = Tracked(
        value.kind, (len(starts),), (first, second), value.diff and sums(value.diff), value.wild, True
    )
    result.sources, result.norms = value.sources, (value.norm(1),) * 2
    result.near = near.total(value, None)
    return fitting(
        settled(result, np.logical_and.reduceat(np.broadcast_to(spans.is_zero(value.gap), shape), starts)), ()
    )


def mean(value: Tracked, axis: Any = None, keepdims: bool = False) -> Tracked:
    count = math.prod(value.known_shape()[each] for each in axes_of(value, axis))
    return apply("divide", total(value, axis, keepdims), constant(float(count)))


def extreme(largest: bool, value: Tracked, axis: Any = None, keepdims: bool = False) -> Tracked:
    require_numeric(value)
    if value.shape is None:
        if axis is not None or keepdims:
            return _unshaped(value, axis, keepdims, value.span)
        return picked(value, ())
    shape, axes = value.shape, axes_of(value, axis)
    if not math.prod(shape):
        raise NoRule("an empty array has no largest entry")

    def reduced(span: Span, lower: Any, upper: Any) -> Span:
        full = spans.spread(span, shape)
        return Span(
            lower(full.lo, axis=axes, keepdims=keepdims), upper(full.hi, axis=axes, keepdims=keepdims)
        )

    pick = np.max if largest else np.min
    first, second = (reduced(span, pick, pick) for span in value.ranges)
    result = Tracked(value.kind, _left(shape, axes, keepdims), (first, second), wild=value.wild, numpy=True)
    result.made = "largest" if largest else "smallest", value, axes
    result.near = among([value])
    if value.diff is not None:
        result.diff, result.sources = reduced(value.diff, np.min, np.max), value.sources
        result.norms = value.norm(1), value.norm(2)
    return settled(result, _same_along(value, axes, keepdims))


def quantified(every: bool, value: Tracked, axis: Any = None, keepdims: bool = False) -> Tracked:
    if value.public and value.shape is None:
        return unknown(Kind.BOOL, () if axis is None and not keepdims else None, numpy=True)
    return extreme(not every, converted(value, Kind.BOOL, True, False), axis, keepdims)


def place_of_extreme(value: Tracked, axis: Any = None) -> Tracked:
    """`argmax` or `argmin`."""
    require_numeric(value)
    if value.shape is None:
        _unshaped(value, axis, False, ALL)
        return unknown(Kind.INT, () if axis is None else None, POSITIVE, numpy=True)
    axes = axes_of(value, axis)
    count = math.prod(value.shape[each] for each in axes)
    if not count:
        raise NoRule("an empty array has no largest entry")
    result = unknown(Kind.INT, _left(value.shape, axes, False), Span(0.0, count - 1.0), numpy=True)
    result.diff, result.sources = value.diff and ALL, value.sources
    return settled(result, _same_along(value, axes, False))


def norm(
    value: Tracked, order: Any = None, axis: Any = None, keepdims: bool = False, *, strict: bool
) -> Tracked:
    shape = value.known_shape()
    axes = axes_of(value, axis)
    if (order is not None and len(axes) != 1) or order not in (None, 1, 2, math.inf):
        raise NoRule("only the L1, L2 and largest-entry norms of vectors are followed")
    floats = value if value.kind is Kind.FLOAT else converted(value, Kind.FLOAT, True, False)
    if order == math.inf:
        return extreme(True, apply("absolute", floats), axes, keepdims)
    if order == 1:
        result = total(apply("absolute", floats), axes, keepdims)
    else:
        squares = total(apply("square", floats, strict=strict), axes, keepdims)
        first, second = (spans.rising(np.sqrt, spans.meet(span, POSITIVE)) for span in squares.ranges)
        result = replace(squares, ranges=(first, second), norms=NO_NORMS, made=("",))
        result.near = near.result("sqrt", RULES["sqrt"].range, [squares])
        if value.diff is not None:
            sizes = np.broadcast_to(spans.magnitude(value.diff), shape)
            moved = np.sqrt(
                spans.total(spans.multiply(Span(sizes, sizes), Span(sizes, sizes)), shape, axes, keepdims).hi
            )
            result.diff = spans.around(np.minimum(spans.up(moved), value.norm(2)))
            result.sources = value.sources
        result = settled(result, _same_along(value, axes, keepdims))
    if sorted(axes) == list(range(len(shape) - len(axes), len(shape))):
        result.made = ("norm", value, order or 2, math.prod(shape[axis] for axis in axes))
    return result


def expanded(value: Tracked, axis: int) -> Tracked:
    return rearranged(lambda array: np.expand_dims(array, axis), [value])


def _largest_known(value: Tracked) -> float:
    sizes = np.asarray(spans.magnitude(value.span))
    return float(sizes[sizes < math.inf].max(initial=0))


def product(a: Tracked, b: Tracked, strict: bool) -> Tracked:
    """`a @ b`, for vectors and matrices."""
    require_numeric(a, b)
    left, right = a.known_shape(), b.known_shape()
    if not (0 < len(left) < 3 and 0 < len(right) < 3) or left[-1] != right[0]:
        raise NoRule("a matrix product is followed only for vectors and matrices that fit")
    kind = promoted((a, b))
    if kind not in (Kind.INT, Kind.FLOAT) and not {a.kind, b.kind} & {Kind.INT, Kind.FLOAT}:
        raise NoRule(
            "a matrix product of truth values or narrow integers is not followed; convert one to float"
        )
    shape = left[:-1] + right[1:]
    ordinary = not strict or max(map(_largest_known, (a, b))) < precision.limits().large
    if a.public and b.public and ordinary and math.prod(shape) * right[0] > _MOST_PRODUCTS:
        each = apply("multiply", picked(a, ()), picked(b, ()), strict=strict)
        span = spans.multiply(each.span, Span(float(right[0]), float(right[0])))
        value = unknown(kind, shape, span, wild=each.wild, numpy=True)
        return near.summed(fitting(settled(value), ()), near.sum_of_products(a, b, right[0]))
    if a.made[0] == "turned" and not (a.public and b.public):  # a sum over the rows of both
        rows = a.made[1] if len(right) == 1 else expanded(a.made[1], -1)
        return total(apply("multiply", rows, expanded(b, 1), strict=strict), 0)
    if len(right) == 1:
        return _by_unit_vector(a, b) or total(apply("multiply", a, b, strict=strict), -1)
    return total(apply("multiply", expanded(a, -1), b, strict=strict), -2)


def _by_unit_vector(matrix: Tracked, vector: Tracked) -> Tracked | None:
    """The product with a public `v / norm(v)`. At a norm of 0 it is NaN, on both inputs alike."""
    name, *parts = vector.made
    found = clipping.norm_of(parts[1]) if name == "divide" and vector.public and not matrix.public else None
    if not found or matrix.wild or parts[1].shape != ():
        return None
    if parts[0].nearby.floor < precision.limits().small ** 0.5:  # Its squares may all underflow.
        return None
    if [clipping.root(each) for each, _ in found.parts] != [clipping.root(parts[0])]:
        return None
    result = total(
        apply("multiply", matrix, unknown(Kind.FLOAT, vector.shape, spans.around(1.0), numpy=True)), -1
    )
    result.norms = result.norms[0], min(result.norm(2), float(spans.up(matrix.norm(2), 4)))
    result.wild, result.made = vector.wild, ("",)
    return settled(result, spans.is_zero(result.gap))


def _below_the_largest(value: Tracked, axis: Any, keep: bool, strict: bool) -> Tracked:
    shifted = clipping.tamed(apply("subtract", value, extreme(True, value, axis, keep)), True)
    return apply("exp", converted(shifted, Kind.FLOAT, True, False), strict=strict)


def softmax(value: Tracked, axis: Any = None, *, strict: bool) -> Tracked:
    keep = axis is not None and len(value.known_shape()) > 1
    weights = _below_the_largest(value, axis, keep, strict)
    return clipping.tamed(apply("divide", weights, total(weights, axis, keep), strict=strict), True)


def log_sum_exp(value: Tracked, axis: Any = None, keepdims: bool = False) -> Tracked:
    rest = apply("log", total(_below_the_largest(value, axis, True, False), axis, keepdims))
    result = apply("add", extreme(True, value, axis, keepdims), rest)
    result.made = "log of the sum", value, axes_of(value, axis)
    return result


def indicators(value: Tracked, cells: int) -> Tracked:
    """For each entry of a vector, which of the cells it falls in: what `bincount` adds up."""
    if (
        value.kind not in WHOLE
        or len(value.known_shape()) != 1
        or not spans.covers(Span(0, cells - 1), value.span)
    ):
        raise NoRule(
            "the length of this `bincount` may depend on the data; give a `minlength` above every value"
        )
    ones = converted(apply("equal", expanded(value, 1), constant(np.arange(cells))), Kind.INT, True, False)
    ones.made = ("bounded", unknown(Kind.INT), 1, cells, 1.0, None)
    return ones


def scattered(places: Tracked, values: Tracked, shape: Shape) -> Tracked:
    """For each of the places, an array of this shape that is 0 but for that row's value there."""
    ones, rest = indicators(places, shape[0]), shape[1:]
    if places.kind is Kind.BOOL or values.shape not in ((), (*places.known_shape(), *rest)):
        raise NoRule("the values do not have one row for each place")
    ones = rearranged(lambda entries: entries.reshape(*entries.shape, *[1] * len(rest)), [ones])
    each = rearranged(
        lambda entries: np.broadcast_to(entries, (*places.known_shape(), *rest))[:, None], [values]
    )
    return apply("multiply", ones, each, strict=True)


def aligned(value: Tracked, letters: str, order: str) -> Tracked:
    """An operand of `einsum`, with one axis for each letter of `order`."""
    shape = dict(zip(letters, value.known_shape(), strict=False))
    if len(letters) != len(shape) or len(shape) != len(value.known_shape()):
        raise NoRule("`einsum` is followed only with one letter for each axis")
    axes = [letters.index(each) for each in order if each in letters]
    return rearranged(
        lambda entries: entries.transpose(axes).reshape([shape.get(each, 1) for each in order]), [value]
    )


def keeps(target: Tracked, source: Tracked) -> bool:
    """Whether the array is known to take the value as it is, with no cast that could cut it or raise."""
    if target.kind is Kind.FLOAT:
        return source.kind in NUMERIC
    return target.kind in (Kind.INT, Kind.BOOL) and source.kind in (target.kind, Kind.BOOL)


def overwritten(target: Tracked, source: Tracked, index: Any, known: bool) -> Tracked:
    """The target after `target[index] = source`. If the public index is not `known`, any entry may be hit."""
    require_numeric(target)
    if not keeps(target, source):
        if not target.public and target.kind in (Kind.REAL, Kind.NARROW):
            raise NoRule(
                "a value is stored in an array whose type may depend on the data; make it with `float`"
            )
        if not source.public or source.kind is Kind.ANY:
            raise NoRule("a value that depends on the data is stored in an array of another type")
        shape = source.shape if source.kind in NUMERIC else None
        source = unknown(target.kind, shape, wild=target.kind not in WHOLE)
    if source.shape is None:
        source = picked(source, ())
    if known and target.shape is not None:

        def move(old: Any, new: Any) -> Any:
            old[index] = new
            return old

        value = rearranged(move, [replace(each, kind=target.kind, numpy=True) for each in (target, source)])
        value.made = ("",)
    else:
        new = picked(source, ())
        first, second = map(spans.hull, target.ranges, new.ranges)
        diff = None if target.public and new.public else spans.hull(target.gap, new.gap)
        value = Tracked(
            target.kind, target.shape, (first, second), diff, wild=target.wild or new.wild, numpy=True
        )
        value.sources, value.near = sources_of((target, source)), among((target, new))
        value = settled(value, spans.is_zero(diff or ZERO))
    value.kind, value.boxed = target.kind, True
    return value
