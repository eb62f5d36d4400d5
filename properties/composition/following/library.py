"""Rules for the built-in, `math` and NumPy functions, where an argument is not plain."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np

from exactdp.engine import draws
from exactdp.properties.composition.bounds import arrays, clipping, elementwise, near, precision, rows, spans
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.spans import ALL, POSITIVE, Span
from exactdp.properties.composition.bounds.tracked import (
    DATA,
    NUMERIC,
    WHOLE,
    Kind,
    NoRule,
    Shape,
    Tracked,
    among,
    constant,
    either,
    is_number,
    kind_of,
    refined,
    settled,
    unknown,
)
from exactdp.properties.composition.following import known
from exactdp.properties.composition.following.arithmetic import OPERATORS, no_rule
from exactdp.properties.composition.following.draws import Draws, call_rule
from exactdp.properties.composition.following.natives import Native
from exactdp.properties.composition.following.objects import Noisy, Pair, Ways, on_side, serials
from exactdp.properties.composition.following.store import NotPlain, holding

_REDUCTIONS: dict[str, Callable[..., Tracked]] = {
    "sum": arrays.total,
    "mean": arrays.mean,
    **dict.fromkeys(("max", "amax"), partial(arrays.extreme, True)),
    **dict.fromkeys(("min", "amin"), partial(arrays.extreme, False)),
    "all": partial(arrays.quantified, True),
    "any": partial(arrays.quantified, False),
}
_MATH = ("exp", "sqrt", "log", "log1p", "log2", "log10", "expm1", "tanh", "sin", "cos", "fabs")
_CASTS = {
    float: (Kind.FLOAT, False),
    int: (Kind.INT, False),
    bool: (Kind.BOOL, False),
    np.float64: (Kind.FLOAT, True),
    np.int64: (Kind.INT, True),
}
_MOST_CASES = 400


class Library(Draws):
    def library(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        """A known function or a method that writes to no argument."""
        name = function.__name__ if type(function) is Native else known.numpy_name(function)
        rule: Any = None
        if isinstance(function, np.ufunc):
            rule = lambda *operands: self.elementwise(function.__name__, operands, True)  # noqa: E731
        elif getattr(function, "__self__", None) is np.add and function.__name__ == "reduceat":
            rule = self._segments
        elif function in _CASTS:
            rule = partial(self._cast, function)
        elif name is not None:
            rule = self._numpy_rule(name, function)
            if type(function) is Native and type(self.each_side(self.look, args[0])[0]) not in (
                np.ndarray,
                Tracked,
                Noisy,
                Rows,
            ):
                rule = None
        elif known.library_of(function) in ("math", "builtins", "fractions") or function is draws.rational:
            rule = partial(self._math, function.__name__) if function.__name__ in _MATH else None
            rule = getattr(self, f"_python_{function.__name__}", rule)
        elif function in OPERATORS.values():
            rule = partial(self.operate, next(key for key, each in OPERATORS.items() if each is function))
        name = getattr(function, "__name__", "a function")

        def apply() -> Any:
            if function is np.float32:
                precision.notice(function)
            if rule is None:
                raise no_rule(name)
            return call_rule(rule, args, named, name)

        return self.compute(function, args, named, apply)

    def _numpy_rule(self, name: str, function: Any) -> Any:
        if name in _REDUCTIONS:
            return partial(self._reduce, name)
        if name in known.MOVING:
            return partial(self._move, function)
        if name in known.JOINING:
            return partial(self._join, function)
        if function is np.copy:  # Unlike the method, it makes an array of a number.
            return lambda a: self._array_array(a)
        return getattr(self, f"_array_{name}", None)

    def over_rows(self, rule: Callable[[Tracked], Tracked], value: Any) -> Any:
        found = self.numeric(value)
        return replace(found, value=rule(found.value)) if isinstance(found, Rows) else rule(found)

    def _scalar(self, value: Any) -> Tracked:
        content = self.look(value)
        for each in self.each_side(self.look, value) if type(content) is Pair else (content,):
            if not is_number(each) and type(each) not in (Tracked, Noisy, Rows):
                raise NoRule(f"a `{type(each).__name__}` is used as a number")  # A list of 0 is still true.
        found = self.tracked(value)
        if found.shape != () and not (found.public and self.side is None):
            raise NoRule("an array that depends on the data is used as a number")
        if found.kind not in NUMERIC:
            self.publicly(float, [value], {}, no_rule("a conversion"))
            return unknown(Kind.REAL, (), wild=True)
        return found if found.shape == () else arrays.picked(found, ())

    def _cast(self, kind: type, value: Any) -> Any:
        content, (target, numpy) = self.look(value), _CASTS[kind]
        if numpy and self.tracked_shape(value) != ():
            return self._array_asarray(value, kind)
        if (
            kind is float
            and self.is_open(content)
            and not content.shape
            and content.centre.kind is Kind.FLOAT
        ):
            centre = elementwise.converted(content.centre, target, False, False)
            return replace(
                content, centre=centre, core=None if content.centre.uneven else content.core or content
            )
        if kind is bool and type(content) is Noisy and content.rate is not None and not content.shape:
            return value
        found = (
            self.tracked(value)
            if numpy or type(content) is Tracked and content.kind in NUMERIC and content.shape == ()
            else None
        )
        if found is None and type(content) in (list, tuple, dict):
            raise no_rule(kind.__name__)
        found = found or self._scalar(value)
        if found.public and found.wild and target is Kind.INT:
            self.may_raise()
            return unknown(target, found.shape, numpy=numpy)
        return elementwise.converted(found, target, numpy, self.side is not None)

    def _python_rational(self, value: Any, name: Any = None) -> Any:
        precision.notice(Fraction)
        found = self._scalar(value)
        if found.wild and not (found.public and self.side is None):
            raise NoRule("a value that may be NaN or infinite is converted to a fraction")
        return elementwise.converted(replace(found, wild=False), Kind.FLOAT, False, self.side is not None)

    def _python_Fraction(self, numerator: Any, denominator: Any = None) -> Any:
        if denominator is None:
            return self._python_rational(numerator)
        return self.applied(
            "divide", [self._python_rational(numerator), self._python_rational(denominator)], False
        )

    def _math(self, name: str, value: Any) -> Any:
        found = elementwise.converted(self._scalar(value), Kind.FLOAT, False, self.side is not None)
        if found.wild and name not in ("exp", "tanh", "fabs") and (self.side is not None or not found.public):
            raise no_rule(name)
        return self.applied(name, [found], False)

    def _rounded(self, name: str, value: Any) -> Any:
        found = self._scalar(value)
        return self._cast(int, found if found.kind in WHOLE else self.applied(name, [found], False))

    def _python_floor(self, value: Any) -> Any:
        return self._rounded("floor", value)

    def _python_ceil(self, value: Any) -> Any:
        return self._rounded("ceil", value)

    def _python_round(self, value: Any) -> Any:
        return self._rounded("rint", value)

    def _python_abs(self, value: Any) -> Any:
        return self.operate("absolute", value)

    def _python_range(self, *ends: Any) -> Any:
        found = [self._scalar(end) for end in ends]
        self.public_reach(found, NoRule("the data decide how often a loop runs"))
        self.may_raise()
        first, last = (constant(0), found[0]) if len(found) == 1 else found[:2]
        span = Span(first.span.lo, last.span.hi - 1) if len(found) < 3 else spans.hull(first.span, last.span)
        return unknown(
            Kind.INERT, item=unknown(Kind.INT, (), span if span.lo <= span.hi else ALL, numpy=False)
        )

    def _python_sum(self, values: Any, start: Any = 0) -> Any:
        content = self.look(values)
        is_vector = type(content) is Tracked and content.kind is Kind.FLOAT and len(content.shape or ()) == 1
        if is_vector and content.public and content.shape != (0,) and type(start) is int and not start:
            return arrays.total(self.tracked(values))
        found = self.items(values)
        if found is None:
            item = content.item if type(content) is Tracked else None
            if item is None or item.kind not in NUMERIC or type(start) is not int:
                raise no_rule("sum")
            sums = near.total(either(item, constant(start)), None)
            return unknown(
                Kind.REAL, (), POSITIVE if item.span.lo >= 0 <= start else ALL, wild=item.wild, near=sums
            )
        terms = [self.look(each.value) for each in found]
        if (
            (
                type(start) is int
                and not start
                and all(
                    type(each) is Tracked and each.shape == () and each.kind is Kind.FLOAT for each in terms
                )
            )
            and terms
            and all(each.only is None for each in found)
        ):
            flags = {each.numpy for each in terms}
            numpy = True if True in flags else None if None in flags else False
            uneven = any(each.uneven for each in terms) and not any(
                each.numpy and not each.uneven for each in terms
            )
            return replace(arrays.total(arrays.stacked(terms)), numpy=numpy, uneven=uneven)
        total = start
        for value, only in found:
            self.work += 4
            self.tick()
            if only is None:
                total = self.single(self.operate("add", total, value))
            else:
                total = self.apart(partial(self._add_on, only, total, value))
        return total

    def _add_on(self, side: int, total: Any, value: Any) -> Any:
        return self.operate("add", total, value) if self.side == side else on_side(total, 1 - side)

    def _python_fsum(self, values: Any) -> Any:
        return self._cast(float, self._python_sum(values))

    def _extreme(self, name: str, *args: Any) -> Any:
        if len(args) == 1 and self.look(args[0]).__class__ is Rows:
            raise NoRule(rows.MIXED_UP)
        values = [self._scalar(each) for each in (self.evenly(args[0]) if len(args) == 1 else args)]
        if (
            not values
            or any(each.boxed for each in values)
            or any(self.tracked(each).shape != () for each in args if len(args) > 1)
        ):
            raise no_rule(name)
        if any(
            each.kind not in NUMERIC or each.mutable
            for each in map(self.tracked, self.evenly(args[0]) if len(args) == 1 else args)
        ):
            raise no_rule(name)
        return replace(
            reduce(
                lambda a, b: clipping.tamed(elementwise.extreme(name, a, b, self.side is not None), False),
                values,
            )
        )

    def _python_max(self, *args: Any) -> Any:
        return self._extreme("maximum", *args)

    def _python_min(self, *args: Any) -> Any:
        return self._extreme("minimum", *args)

    def _python_any(self, values: Any, name: str = "logical_or") -> Any:
        truths = [
            elementwise.converted(self._scalar(each), Kind.BOOL, False, True) for each in self.evenly(values)
        ]
        return reduce(lambda a, b: self.applied(name, [a, b], False), truths, constant(name == "logical_and"))

    def _python_all(self, values: Any) -> Any:
        return self._python_any(values, "logical_and")

    def _reduce(self, name: str, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        return self.reduced(_REDUCTIONS[name], a, axis, keepdims)

    def reduced(self, rule: Callable[..., Tracked], a: Any, axis: Any, keepdims: Any) -> Any:
        found, axis, keepdims = self.numeric(a), self.setting(axis), bool(self.setting(keepdims))
        if isinstance(found, Rows):
            return rows.reduced(rule, found, axis, keepdims)
        if found.shape is None:
            self.may_raise()
        if found.kind is Kind.INERT and axis is None and not keepdims and not found.holds:
            return unknown(Kind.INERT, ())
        return rule(found, axis=axis, **({"keepdims": True} if keepdims else {}))

    def _segments(self, array: Any, indices: Any) -> Any:
        found, starts = self.tracked(array), np.asarray(self.setting(indices)).tolist()
        if len(found.known_shape()) != 1 or not all(
            0 <= a < b for a, b in itertools.pairwise([*starts, *found.known_shape()])
        ):
            raise no_rule("reduceat")
        if found.kind not in (Kind.INT, Kind.FLOAT):
            raise no_rule("reduceat")
        return arrays.segments(found, starts)

    def _array_count_nonzero(self, a: Any, axis: Any = None) -> Any:
        return self._reduce("sum", self.applied("not_equal", [self.numeric(a), constant(0)]), axis)

    def _is_one_sided(self, value: Any) -> bool:
        return self.side is not None or isinstance(self.numeric(value), Rows)

    def _array_norm(self, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
        return self.reduced(
            partial(arrays.norm, order=self.setting(ord), strict=self._is_one_sided(x)), x, axis, keepdims
        )

    def _array_softmax(self, x: Any, axis: Any = None) -> Any:
        return self.reduced(partial(arrays.softmax, strict=self._is_one_sided(x)), x, axis, False)

    def _array_logsumexp(self, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        return self.reduced(arrays.log_sum_exp, a, axis, keepdims)

    def _array_argmax(self, a: Any, axis: Any = None, sign: int = 1) -> Any:
        found = self.operand(a)
        if (
            self.is_open(found)
            and self.setting(axis) in (None, 0, -1)
            and (place := self.noisy_max(found, sign))
        ):
            return place
        return self._by_cases(self.reduced(arrays.place_of_extreme, a, axis, False))

    def _array_argmin(self, a: Any, axis: Any = None) -> Any:
        return self._array_argmax(a, axis, -1)

    def _by_cases(self, found: Tracked | Rows) -> Any:
        """Follow apart each class into which the differing row could fall."""
        value = found.value if isinstance(found, Rows) else found
        moving = ~np.broadcast_to(spans.is_zero(value.gap), value.shape or ())
        if self.side is not None or value.shape is None or len(value.shape) != 1:
            return found
        added = moving & False
        if isinstance(found, Rows):
            added = ~np.broadcast_to(spans.is_zero(found.present.gap), value.shape) & ~moving
        count = int(np.max(value.span.hi, initial=0)) + 1
        slots: list[tuple[Any, tuple[int, ...]]] = [
            (row, sides) for row in np.flatnonzero(moving) for sides in ((0,), (1,))
        ]
        slots += [(row, (0, 1)) for row in np.flatnonzero(added)]
        cases = count ** len(slots)
        if (
            not slots
            or value.sources - {DATA}
            or cases * math.prod(each[2] for each in self.state.cases) > _MOST_CASES
        ):
            return found
        self.notes.has_cases = True
        if not self.tactics.cases:
            return found
        ways, when = [], next(serials)
        for which, classes in enumerate(itertools.product(range(count), repeat=len(slots))):
            ranges = [
                Span(*(np.array(end) for end in spans.spread(span, value.shape))) for span in value.ranges
            ]
            for (row, sides), chosen in zip(slots, classes, strict=True):
                for side in sides:
                    ranges[side].lo[row] = ranges[side].hi[row] = chosen
            own = settled(replace(value, ranges=(ranges[0], ranges[1])), ~moving)
            state = self.state.copy()
            state.cases += ((when, which, cases),)
            ways.append((state, replace(found, value=own) if isinstance(found, Rows) else own))
        return Ways(ways)

    def _array_clip(
        self, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
    ) -> Any:
        found = self.applied("positive", [self.numeric(a)])
        for name, end, idle in (
            ("maximum", a_min if min is None else min, -math.inf),
            ("minimum", a_max if max is None else max, math.inf),
        ):
            if type(end) is float and end == idle:
                if (found.value if isinstance(found, Rows) else found).kind is not Kind.FLOAT:
                    found = self._array_array(found, float)
            elif end is not None:
                found = self.applied(name, [found, self.numeric(end)])
        return found

    def _array_where(self, condition: Any, *options: Any) -> Any:
        if len(options) == 2:
            return self.elementwise("where", (condition, *options), True)
        if options or len(self.tracked_shape(condition) or ()) != 1:
            raise no_rule("where")
        return (self._array_flatnonzero(condition),)

    def _array_nonzero(self, a: Any) -> Any:
        return self._array_where(a)

    def _array_flatnonzero(self, a: Any) -> Any:
        content = self.look(a)
        if (
            type(content) is Noisy
            and content.rate is not None
            and len(content.shape) == 1
            and not content.places
        ):
            return replace(content, places=True)
        found = self.tracked(a)
        if not found.public or self.side is not None or found.kind is Kind.ANY:
            raise no_rule("nonzero")
        span = POSITIVE if found.shape is None else Span(0.0, max(math.prod(found.shape) - 1.0, 0))
        return unknown(
            Kind.INT, None, span, numpy=True, boxed=True, item=unknown(Kind.INT, (), span, numpy=True)
        )

    def _array_dot(self, a: Any, b: Any) -> Any:
        return self.elementwise("matmul", (a, b), True)

    def _array_einsum(self, subscripts: Any, *operands: Any) -> Any:
        found, (inputs, arrow, output) = (
            list(map(self.numeric, operands)),
            str(self.setting(subscripts)).replace(" ", "").partition("->"),
        )
        terms, values = inputs.split(","), [each.value if isinstance(each, Rows) else each for each in found]
        every = "".join(terms)
        if (
            not (arrow and every.isalpha() and all(terms) and len(terms) == len(found) > 1)
            or len({*output} & {*every}) < len(output)
            or elementwise.promoted(tuple(values)) is not Kind.FLOAT
            or any(each.kind is Kind.BOOL for each in values[:2] if len(values) > 2)
            or (self.side is None and found == values and all(each.public for each in values))
        ):
            raise no_rule("einsum")
        leads = {term[0] for term, each in zip(terms, found, strict=True) if isinstance(each, Rows)}
        lead = min(leads, default=every[0] if every[0] not in output else output[0])
        if len(leads) > 1 or lead in output[1:] or any(getattr(each, "turned", False) for each in found):
            raise NoRule(rows.MIXED_UP)
        order = "".join(dict.fromkeys(lead + output + every))
        factors = [
            self.over_rows(partial(arrays.aligned, letters=term, order=order), each)
            for term, each in zip(terms, found, strict=True)
        ]
        result = reduce(lambda a, b: self.applied("multiply", [a, b]), factors)
        if inner := tuple(i for i, letter in enumerate(order) if i and letter not in output):
            result = self.reduced(arrays.total, result, inner, False)
        return result if lead in output else self.reduced(arrays.total, result, 0, False)

    def _array_linspace(self, start: Any, stop: Any, num: Any = 50) -> Any:
        first, last, count = self.tracked(start), self.tracked(stop), self.setting(num)
        ends = (first, last)
        if type(count) is not int or count < 0 or not all(each.public and each.shape == () for each in ends):
            raise no_rule("linspace")
        arrays.require_numeric(*ends)
        span = spans.outward(*spans.hull(first.span, last.span))
        found = among(ends)._replace(floor=0.0)
        return settled(
            unknown(Kind.FLOAT, (count,), span, wild=first.wild or last.wild, numpy=True, near=found)
        )

    def _counted(self, sample: Any, limits: Tracked, shape: Shape, ordered: bool) -> Tracked:
        """Counts of a plain sample's entries between public limits, to which only unshared entries matter."""
        try:
            first, second = (np.asarray(each) for each in self.each_side(self.plain, sample))
        except (NotPlain, ValueError):
            raise no_rule("a count") from None
        arrays.require_numeric(limits)
        if self.side is not None or not limits.public or limits.wild or first.dtype != second.dtype:
            raise no_rule("a count")
        if any(
            each.ndim != 1 or constant(each).wild or (ordered and (each[1:] < each[:-1]).any())
            for each in (first, second)
        ):
            raise no_rule("a count")
        one, other = Counter(first.tolist()), Counter(second.tolist())
        lost, gained = float((one - other).total()), float((other - one).total())
        ranges = Span(0.0, float(len(first))), Span(0.0, float(len(second)))
        found = Tracked(Kind.INT, shape, ranges, Span(-lost, gained), numpy=True, sources=frozenset([DATA]))
        found.norms = found.norms if ordered else (lost + gained, spans.up(math.hypot(lost, gained)))
        return settled(found)

    def _array_searchsorted(self, a: Any, v: Any, side: Any = "left") -> Any:
        if self.setting(side) not in ("left", "right"):
            raise no_rule("searchsorted")
        return self._counted(a, self.tracked(v), self.tracked(v).known_shape(), True)

    def _array_histogram(self, a: Any, bins: Any) -> Any:
        edges = self.tracked(self._array_asarray(bins))
        if len(edges.known_shape()) != 1 or edges.known_shape()[0] < 2:
            raise no_rule("histogram")
        return self._counted(a, edges, (edges.known_shape()[0] - 1,), False), edges

    def _array_outer(self, a: Any, b: Any) -> Any:
        left, right = (arrays.rearranged(np.ravel, [self.tracked(each)]) for each in (a, b))
        return self.applied("multiply", [arrays.expanded(left, 1), right])

    def _array_round(self, a: Any) -> Any:
        found = self.numeric(a)
        whole = (found.value if isinstance(found, Rows) else found).kind is not Kind.FLOAT
        if whole:
            raise no_rule("round")
        return self.applied("rint", [found])

    def _array_bincount(self, x: Any, weights: Any = None, minlength: Any = 0) -> Any:
        found, cells = self.numeric(x), self.setting(minlength)
        value = found.value if isinstance(found, Rows) else found
        if found is value and value.public and self.side is None and weights is None:
            inside = value.kind in WHOLE and type(cells) is int and spans.every(value.span.hi < cells)
            return unknown(Kind.INT, (cells,) if inside else None, POSITIVE, numpy=True)
        if type(cells) is not int or not value.shape:
            raise no_rule("bincount")
        if weights is not None:
            sums = self.new(np.zeros(cells))
            self.scatter(sums, x, weights)
            return self._integers_if_empty(self.tracked(sums), found)
        ones = self.over_rows(partial(arrays.indicators, cells=cells), found)
        return rows.total(ones) if isinstance(ones, Rows) else arrays.total(ones, 0)

    def _integers_if_empty(self, sums: Tracked, places: Tracked | Rows) -> Tracked:
        """The `bincount` of no rows is of integers, even with weights."""
        if rows.count(places).span.lo if isinstance(places, Rows) else math.prod(places.known_shape()):
            return sums
        diff = sums.diff and spans.hull(sums.diff, spans.around(spans.TINY))
        return replace(sums, kind=Kind.REAL, diff=diff, origin=None)

    def _array_array(self, a: Any, dtype: Any = None, *, view: bool = False) -> Any:
        found, wanted = self.operand(a), None if dtype is None else kind_of(np.dtype(self.setting(dtype)))
        if dtype is not None:
            precision.notice(np.dtype(self.setting(dtype)))
        unsure = view and wanted and precision.is_single()  # whether it is the array or a copy
        if self.is_open(found) and found.shape and wanted in (None, found.centre.kind) and not unsure:
            if not view or type(self.look(a)) is not Noisy:
                return replace(found, core=found.core or found)
            return a
        found = self.numeric(a)
        if type(found) is Tracked and found.kind not in NUMERIC and wanted in (Kind.FLOAT, Kind.INT):
            self.publicly(np.asarray, [a], {}, no_rule("asarray"))
            found = unknown(wanted, None, wild=wanted is Kind.FLOAT, numpy=True)

        def convert(value: Tracked) -> Tracked:
            arrays.require_numeric(value)
            if (
                wanted is not None
                and value.public
                and self.side is None
                and (wanted not in (Kind.FLOAT, Kind.BOOL))
                and (value.wild or wanted is not Kind.INT)
            ):
                return unknown(wanted, value.shape, numpy=True, boxed=True)
            own = elementwise.converted(value, wanted, True, self.side is not None) if wanted else value
            return replace(
                own,
                made=("positive", own),
                origin=None,
                holds={},
                numpy=True,
                boxed=True,
                uneven=False,
                item=None,
            )

        result = self.over_rows(convert, found)
        return (
            holding(result, self.holds([a], True))
            if view and type(self.look(a)) not in (list, tuple)
            else result
        )

    def _array_asarray(self, a: Any, dtype: Any = None) -> Any:
        return self._array_array(a, dtype, view=True)

    def _array_astype(self, a: Any, dtype: Any) -> Any:
        return self._array_array(a, dtype)

    def _array_copy(self, a: Any) -> Any:
        found = self._array_array(a)
        return (
            refined(found, boxed=self.tracked(a).boxed)
            if type(found) is Tracked and not found.shape
            else found
        )

    def _array_item(self, a: Any) -> Any:
        found = self._scalar(a)
        return replace(
            found,
            numpy=False,
            boxed=False,
            holds={},
            kind=Kind.INT if found.kind is Kind.NARROW else found.kind,
        )

    def _array_tolist(self, a: Any) -> Any:
        found = self.tracked(a)
        arrays.require_numeric(found)
        if found.shape is None:
            self.public_reach([found], no_rule("tolist"))
            return unknown(Kind.INERT, item=found.item and replace(found.item, numpy=False))
        if not found.shape:
            return self._array_item(found)
        return [self._array_tolist(each) for each in self.evenly(found)]

    def _like(self, function: Any, a: Any, *args: Any, **named: Any) -> Any:
        found = self.tracked(a)
        if found.kind not in (Kind.FLOAT, Kind.INT, Kind.BOOL) or found.uneven:
            raise no_rule(function.__name__)
        dtype = {Kind.FLOAT: float, Kind.INT: np.int64, Kind.BOOL: bool}[found.kind]
        return self.library(function, [np.zeros(found.known_shape(), dtype), *args], named)

    def _array_zeros_like(self, a: Any, dtype: Any = None) -> Any:
        return self._like(np.zeros_like, a, dtype)

    def _array_ones_like(self, a: Any, dtype: Any = None) -> Any:
        return self._like(np.ones_like, a, dtype)

    def _array_full(self, shape: Any, fill_value: Any) -> Any:
        size = self.setting(shape)
        return arrays.rearranged(
            lambda entry: np.array(np.broadcast_to(entry, size)), [self.tracked(fill_value)]
        )

    def _move(self, function: Any, a: Any, *args: Any, **named: Any) -> Any:
        found, name = self.numeric(a), function.__name__
        if isinstance(found, Rows) and name == "reshape" and not named:
            return holding(self._reshaped(found, args), self.holds([a], True))
        given, options = self.setting((args, named))
        if isinstance(found, Rows):
            if name != "transpose" or given or options or len(found.shape) > 2:
                raise NoRule(rows.MIXED_UP)
            result: Any = replace(found, turned=found.turned != (len(found.shape) == 2))
        elif found.shape is None and name == "reshape" and not options:
            self.may_raise()
            shape = tuple(np.ravel(given).tolist())
            result = replace(arrays.picked(found, shape if min(shape, default=0) >= 0 else None), boxed=True)
        elif found.shape is None and name in ("ravel", "flatten", "transpose", "squeeze"):
            self.may_raise()
            result = arrays.picked(found, None)
        elif (
            name == "delete"
            or "mode" in options
            or "order" in options
            or any(type(each) is str for each in given)
        ):
            raise no_rule(name)
        else:
            result = arrays.rearranged(lambda entries: function(entries, *given, **options), [found])
        return holding(result, self.holds([a], True))

    def _reshaped(self, found: Rows, args: tuple[Any, ...]) -> Rows:
        """A new shape for each row."""
        first, *rest = args[0] if len(args) == 1 and type(args[0]) is tuple else args
        inner, count = self.setting(rest), self.measure(found, "shape")[0]
        own = type(first) is type(count) is Pair and first.sides == count.sides and min(count.sides) > 0
        if found.turned or not (
            own or (type(first) is int and first == -1 and math.prod(inner) == math.prod(found.shape[1:]) > 0)
        ):
            raise NoRule(rows.MIXED_UP)
        return Rows(
            arrays.rearranged(lambda entries: entries.reshape(len(entries), *inner), [found.value]),
            found.present,
        )

    def _join(self, function: Any, parts: Any, axis: Any = NotImplemented) -> Any:
        options = {} if axis is NotImplemented else {"axis": self.setting(axis)}
        found: list[Any] = [self.numeric(each) for each in self.evenly(parts)]
        if Rows not in map(type, found):
            return arrays.rearranged(lambda *entries: function(entries, **options), found)
        present: set[Any] = {
            each.present if isinstance(each, Rows) and not each.turned else None for each in found
        }
        beside = (
            function is np.column_stack
            or (options.get("axis") == 1)
            or (function is np.hstack and len(found[0].shape or ()) > 1)
        )
        if len(present) > 1 or None in present or not beside:
            raise NoRule(rows.MIXED_UP)
        return Rows(
            arrays.rearranged(lambda *entries: function(entries, **options), [each.value for each in found]),
            present.pop(),
        )

    def _array_append(self, arr: Any, values: Any) -> Any:
        return arrays.rearranged(np.append, [self.tracked(arr), self.tracked(values)])

    def _array_shape(self, a: Any) -> Any:
        return self.measure(self.numeric(a), "shape")

    def _array_size(self, a: Any) -> Any:
        return self.measure(self.numeric(a), "size")

    def _array_ndim(self, a: Any) -> Any:
        return self.measure(self.numeric(a), "ndim")

    def measure(self, value: Tracked | Rows | Noisy, name: str) -> Any:
        """An array's `shape`, `size` or `ndim`, which are the same on both inputs unless it has Rows."""
        if type(value) is Noisy and (value.present is not None or value.places):
            value = self.release(value)
        if value.shape is None:
            self.may_raise()
            if value.kind not in NUMERIC:
                raise no_rule(name)
            count = unknown(Kind.INT, (), POSITIVE, numpy=False)
            return unknown(Kind.INERT, item=count) if name == "shape" else count
        shape: list[Any] = list(value.shape)
        if isinstance(value, Rows):
            exact = next(
                (key for key, each in self.alignments.items() if each.present is value.present), None
            )
            shape[0] = rows.count(value) if exact is None else Pair(exact)
            shape = shape[::-1] if value.turned else shape
        if name == "size":
            return reduce(partial(self.operate, "multiply"), shape, 1)
        return tuple(shape) if name == "shape" else len(shape)
