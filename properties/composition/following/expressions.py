"""Expressions. Each part is worked out once, and remembered in case the statement forks after it."""

from __future__ import annotations

import ast
import builtins
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from exactdp.properties.composition.bounds import clipping, elementwise, spans
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.tracked import NUMERIC, Kind, NoRule, Tracked, Unfollowed, unknown
from exactdp.properties.composition.following.arithmetic import no_rule
from exactdp.properties.composition.following.calls import Calls
from exactdp.properties.composition.following.known import MAPPINGS
from exactdp.properties.composition.following.objects import (
    UNBOUND,
    Closure,
    Diverged,
    Entry,
    Fork,
    Frame,
    Lost,
    Method,
    NeedsCases,
    Noisy,
    Pair,
    State,
    Stream,
    Ways,
    is_constant,
    is_frozen,
    is_instance,
    is_tuple,
    on_side,
    serials,
)
from exactdp.properties.composition.following.rewriting import DRAINING
from exactdp.properties.composition.following.source import folded_sets
from exactdp.properties.composition.following.store import NotPlain
from exactdp.properties.composition.spots import End, Mark, Role, Spot, end_of, located

NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "invert",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
BRANCH = "the data reach a branch without noise"
ONE_ROW = "a row that only one input has decides what is drawn or returned"
_CONSUMERS = (sum, list, tuple, set, frozenset, dict, sorted, max, min, math.fsum, np.fromiter)
_KEEPERS = (list, tuple, sorted)  # the consumers that look at no item until they have them all
_HALF_FILLED = Lost("a container is used while a generator fills it; add the items in a loop")
_MOST_CASES = 2000


class Expressions(Calls):
    frame: Frame
    callers: tuple[End, ...] = ()

    def comprehend(self, node: Any, into: str, source: Any = None, steady: bool = False) -> Any:
        raise NotImplementedError

    def value(self, node: ast.AST) -> Any:
        if node in self.done:
            return self.done[node]
        self.work += 1
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is None:
            raise Unfollowed(f"this kind of expression (`{type(node).__name__}`) is not followed")
        return self.once(node, handler(node))

    def once(self, key: Any, result: Any) -> Any:
        if self.listing and type(result) is Noisy and result.rate is not None and not result.shape:
            fact = self.state.facts.get(id(result))
            result = self.tossed(result) if fact is None else fact[1]
        if type(result) is Ways:
            raise Fork([(state, {key: value}) for state, value in result.ways])
        self.done[key] = result
        return result

    def step(self, key: Any, work: Callable[[], Any]) -> Any:
        return self.done[key] if key in self.done else self.once(key, work())

    def here(self, node: Any) -> None:
        self.place = located(Spot(self.frame.function, node, self.callers))

    def owner(self, name: str) -> Frame | None:
        frame: Frame | None = self.frame
        while frame is not None and name not in frame.scope.own:
            frame = None if name in frame.scope.module else frame.parent
        return frame

    def _Name(self, node: ast.Name) -> Any:
        frame, function = self.owner(node.id), self.frame.function
        if frame is not None:
            entry = self.state.cells.get((frame, node.id))
            value = (
                UNBOUND
                if entry is None
                else entry.value
                if self.side is None
                else on_side(entry.value, self.side)
            )
            if value is UNBOUND or (type(value) is Pair and any(each is UNBOUND for each in value.sides)):
                raise Unfollowed(f"`{node.id}` may have no value here")
            if entry is not None and entry.unsure:
                self.may_raise()
            return value
        free = function.__code__.co_freevars
        if node.id in free and node.id not in self.frame.scope.module and function.__closure__:
            return self.from_outside(
                self.shallowly(getattr, function.__closure__[free.index(node.id)], "cell_contents")
            )
        for space in (function.__globals__, vars(builtins)):
            if node.id in space:
                return self.from_outside(space[node.id])
        raise Unfollowed(f"`{node.id}` is not defined")

    def bind(self, name: str, value: Any) -> None:
        frame = self.owner(name)
        if frame is None:
            raise Unfollowed(f"the code sets `{name}`, which outlives the call; keep no state between calls")
        self.set((frame, name), value)

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.bind(node.target.id, value := self.value(node.value))
        return value

    def spread(self, nodes: list[Any]) -> list[Any]:
        found = []
        for node in nodes:
            if type(node) is ast.Starred:
                found += self.step(node, partial(self._starred, node.value))
            else:
                found.append(self.value(node))
        return found

    def _starred(self, node: ast.expr) -> list[Any]:
        self.take_all(node)
        return self.evenly(self.drained(self.value(node)))

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self.spread(node.elts))

    def _List(self, node: ast.List) -> Any:
        return self.spread(node.elts) or self.new([])

    def _Set(self, node: ast.Set) -> Any:
        place = node.lineno, node.end_lineno, node.col_offset, node.end_col_offset
        if folded := folded_sets(self.frame.function.__code__).get(place):
            members, is_copied = folded
            return self.library(set, [members], {}) if is_copied else members
        listed = self.spread(node.elts)
        parts = list(map(self._in_braces, node.elts))
        try:
            return self.natively(_united, [parts], {}, True)
        except NotPlain:
            return self.library(set, [listed], {})

    def _in_braces(self, node: ast.expr) -> Any:
        """A set or a dict is unpacked as a whole, which gives another order than member by member."""
        whole = self.value(node.value) if type(node) is ast.Starred else None
        hashed = type(self.each_side(self.home, whole)[0]) in (set, frozenset, dict)
        return whole if hashed else self.spread([node])

    def _Dict(self, node: ast.Dict) -> Any:
        parts: list[tuple[Any, Any]] = []
        for key, item in zip(node.keys, node.values, strict=True):
            parts += (
                self._double_starred(item).items() if key is None else [(self.value(key), self.value(item))]
            )
        made = self.new({})
        for name, value in parts:
            self.store(made, name, value)
        return made

    def _double_starred(self, node: ast.expr) -> Any:
        return self.step((node, "options"), lambda: self.options(self.value(node)))

    def options(self, value: Any) -> dict[Any, Any]:
        content = self.look(value)
        if type(content) not in MAPPINGS or is_instance(self.home(value)):
            raise Diverged("the keys of a dict are not known")
        return dict(content)

    def _Slice(self, node: ast.Slice) -> Any:
        return slice(*(each and self.value(each) for each in (node.lower, node.upper, node.step)))

    def closure(self, node: ast.Lambda | ast.FunctionDef) -> Closure:
        given = node.args
        defaults = tuple(map(self.value, given.defaults))
        named = {
            each.arg: self.value(default)
            for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
            if default
        }
        self.capture()
        return Closure(node, self.frame, defaults, named)

    def capture(self) -> None:
        """Keep the variables in scope after their functions have returned."""
        frame: Frame | None = self.frame
        while frame is not None:
            frame.captured, frame = True, frame.parent

    def _is_generator(self, value: Any) -> bool:
        return type(own := self.home(value)) is Lost and own.call is not None

    def drained(self, value: Any, steady: bool = False) -> Any:
        """A generator as a list. If `steady`, no item may change while the later ones are made."""
        if not self._is_generator(value):
            return value
        return self.single(self.comprehend(DRAINING, "list", self.home(value), steady))

    def entries_under(self, value: Any) -> list[tuple[int, Entry | None]]:
        return [(key, self.state.cells.get(key)) for key in self.reach([value], releasing=False).objects]

    def require_steady(self, taken: list[tuple[int, Entry | None]], state: State) -> None:
        """Reading each item as it comes must be the same as reading them all at the end."""
        if any(state.cells.get(key, entry) is not entry for key, entry in taken):
            raise Unfollowed("an item is changed while the later ones are made; give each as a copy")

    _Lambda = closure

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = [self.value(each) for each in node.values]
        if any(type(each) is Lost for each in parts):
            return next(each for each in parts if type(each) is Lost)
        return (
            self.library(operator.add, [parts[0], ""], {})
            if len(parts) == 1
            else self.invoke("".join, [parts], {})
        )

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        value, spec = self.value(node.value), self.value(node.format_spec) if node.format_spec else ""
        content = self.look(value)
        number = type(content) in (Rows, Noisy) or (type(content) is Tracked and content.kind in NUMERIC)
        # Any other form may raise for an integer and not for a float, or the other way round.
        sure = type(spec) is str and (
            spec[-1:] in "efg%" or (spec[-1] != "c" and getattr(content, "kind", None) is not Kind.REAL)
        )
        if number and sure and self.side is None:
            self.may_raise()
            if type(content) is Rows or (type(content) is Tracked and not content.public):
                return Lost("a text holds a value that depends on the data")
        if node.conversion > 0:
            value = self.library({"s": str, "r": repr, "a": ascii}[chr(node.conversion)], [value], {})
        return self.library(format, [value, spec], {})

    def _Attribute(self, node: ast.Attribute) -> Any:
        inner = node.value
        if (
            type(inner) is ast.Call
            and type(inner.func) is ast.Name
            and not inner.args
            and self.value(inner.func) is super
        ):
            owner = self._Name(ast.Name("__class__"))
            return self.inherited(owner, self.frame.first, node.attr)
        return self.attribute(self.value(inner), node.attr)

    def _Subscript(self, node: ast.Subscript) -> Any:
        container, index = self.value(node.value), self.value(node.slice)
        self.here(node)
        for part in index if type(index) is tuple else (index,):
            self._split(container, part)
        return self.item(container, index)

    def _split(self, container: Any, index: Any) -> bool:
        """Follow each value of a public index or exponent apart, where merging would lose too much.

        Returns whether it would have, but for the tactics.
        """
        place = self.look(index)
        if type(place) is not Tracked or place.kind is not Kind.INT or place.mutable or not place.public:
            return False
        lo, hi = place.span
        count = (hi - lo + 1) * math.prod(each[2] for each in self.state.cases)
        if self.side is not None or not 0 <= lo <= hi or count > _MOST_CASES or not self.splitting:
            return False
        content = self.each_side(self.look, container)[0]
        if (type(content) in (np.ndarray, Tracked) and len(content.shape or ()) < 2) or type(
            content
        ) is Noisy:
            return False
        if (type(content) is list or is_tuple(content)) and content:
            if len(content) <= hi:
                self.may_raise()
            hi = min(hi, len(content) - 1) if type(self.look(container)) is not Pair else hi
        self.notes.has_cases = True
        if self.tactics.cases and lo <= hi:
            ways, when = list[tuple[Any, dict[Any, Any]]](), next(serials)
            for which in range(int(lo), int(hi) + 1):
                state = self.state.copy()
                state.facts = {
                    **state.facts,
                    id(self.home(index)): (place, np.int64(which) if place.numpy else which),
                }
                state.cases += ((when, which, int(hi - lo) + 1),)
                ways.append((state, {}))
            if id(self.home(index)) not in self.state.cells and self.home(index) is (place.origin or place):
                raise Fork(ways)
        return not self.tactics.cases

    def _BinOp(self, node: ast.BinOp) -> Any:
        left, right = self.value(node.left), self.value(node.right)
        self.here(node)
        if isinstance(node.op, ast.LShift | ast.RShift) and self._split((), right):
            raise NeedsCases("a shift by a released value has no rule")
        return self.operate(NAMES[type(node.op)], left, right)

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        value = self.value(node.operand)
        if type(node.op) is not ast.Not:
            return self.operate(NAMES[type(node.op)], value)
        content = self.look(value)
        if type(content) is Tracked and content.kind in NUMERIC and content.shape == ():
            result = elementwise.apply("logical_not", content, by_numpy=False, strict=self.side is not None)
            result.numpy = False
            return result
        return self.either_way(lambda: not self.truth(node.operand, value))

    def either_way(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except Diverged as trouble:
            if self.side is not None:
                raise
            trouble.place = trouble.place or self.place
            return self.each_way(work, trouble)

    def each_way(self, work: Callable[[], Any], trouble: Unfollowed) -> Any:
        """Follow each input apart. If that fails too, the place where they parted is the one to name."""
        try:
            return self.apart(work)
        except Unfollowed as second:
            if type(second) is NoRule and str(trouble) == ONE_ROW:
                trouble = Diverged(f"for a row that only one input has, {second}")
                trouble.place = second.place
            if type(second) in (Diverged, NoRule, Unfollowed):
                raise trouble from None
            raise

    def truth(self, key: Any, value: Any) -> bool:
        """Whether the value is true. If that depends on a release, the statement forks."""
        if self.side is not None:
            self._mark_test(Role.SIDED, key)
        if type(value) is bool:
            self._mark_test(Role.DECIDED, key)
            return value

        def work() -> Any:
            found = self._truth(value)
            self._mark_test(Role.FORK if type(found) is Ways else Role.DECIDED, key)
            return found

        return self.step((key, "truth"), work)  # type: ignore[no-any-return]

    def _mark_test(self, role: Role, test: Any) -> None:
        if isinstance(test, ast.expr):
            self.marks.add(Mark(role, Spot(self.frame.function, test, ())))

    def _truth(self, value: Any) -> Any:
        content = self.look(value)
        kind = type(content)
        if kind is Pair:
            if any(
                type(each) in (Tracked, Noisy, Rows) or is_instance(on_side(value, 0))
                for each in self.each_side(self.look, value)
            ):
                raise Diverged(BRANCH)
            first, second = self.each_side(self._truth, value)
            if first != second:
                raise Diverged(BRANCH)
            return first
        if self.is_own_object(value):
            name = next(
                (name for name in ("__bool__", "__len__") if hasattr(type(self.home(value)), name)), None
            )
            return name is None or self._truth(self.special(value, name))
        if kind is Noisy:
            self.drawn += content.rate is not None
            content = self.current(self.release(content))
            kind = type(content)
        if kind is Rows:
            raise NoRule(BRANCH)
        if kind is not Tracked:
            return self.shallowly(
                bool, self.consume(content) if kind is Stream and not content.once else content
            )
        if content.kind not in NUMERIC:
            self.publicly(bool, [value], {}, Diverged(BRANCH))
        elif content.shape != ():
            self.may_raise()
        else:
            span = content.span if self.side is None else content.ranges[self.side]
            decided = spans.is_zero(span) or not spans.has_zero(span)
            if decided and not content.wild and elementwise.is_testable(content):
                self.tracked(content)
                return not spans.is_zero(span)
        if self.listing:
            raise Unfollowed("a branch on a released value cannot be listed")
        if self.side is None and not content.public:
            raise Diverged(BRANCH)
        self.tracked(content)
        return Ways([(self._knowing(content, outcome), outcome) for outcome in (True, False)])

    def _knowing(self, test: Tracked, outcome: bool) -> Any:
        state = self.state.copy()
        if test.kind is Kind.BOOL and not test.mutable:
            sure = unknown(
                Kind.BOOL, (), spans.Span(float(outcome), float(outcome)), numpy=test.numpy, origin=test
            )
            facts = [*clipping.learnt(test, outcome), *([(test, sure)] if test.public else [])]
            state.facts = state.facts | {
                id(
                    old.origin
                    if old.origin is not None and self.state.facts.get(id(old.origin), (0, 0))[1] is old
                    else old
                ): (old, new)
                for old, new in facts
            }
        return state

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        def work() -> Any:
            for part in node.values[:-1]:
                value = self.value(part)
                if self.truth(part, value) == (type(node.op) is ast.Or):
                    return value
            return self.value(node.values[-1])

        return self._decided(work, node.values[:-1])

    def _decided(self, work: Callable[[], Any], tests: list[Any]) -> Any:
        """Follow each input apart if one of these tests, which are worked out already by then, parts them."""
        try:
            return work()
        except Diverged as trouble:
            last = next((test for test in reversed(tests) if test in self.done), None)
            if (
                self.side is not None
                or last is None
                or (last, "truth") in self.done
                or type(self.done[last]) is bool
            ):
                raise
            trouble.place = trouble.place or self.place
            return self.each_way(work, trouble)

    def _IfExp(self, node: ast.IfExp) -> Any:
        def choose() -> Any:
            return self.value(node.body if self.truth(node.test, self.value(node.test)) else node.orelse)

        def work() -> Any:
            return self.settle(self.run(lambda: self._decided(choose, [node.test]), self.state))

        self.here(node)
        return self.or_listed(work, self.state.copy())

    def _Compare(self, node: ast.Compare) -> Any:
        tests = [(node, place) for place in range(len(node.ops))]

        def work() -> Any:
            left = self.value(node.left)
            for test, op, other in zip(tests, node.ops, node.comparators, strict=True):
                right = self.value(other)
                self.here(node)
                result = self.step(test, lambda: self._compared(op, left, right))  # noqa: B023
                if test is tests[-1] or not self.truth(test, result):
                    break
                left = right
            return result

        return self._decided(work, tests[:-1])

    def _compared(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        if type(op) in NAMES:
            return self.operate(NAMES[type(op)], left, right)
        found = self._same(left, right) if isinstance(op, ast.Is | ast.IsNot) else self._contains(right, left)
        if isinstance(op, ast.Is | ast.In):
            return found
        if type(found) is Pair:
            return Pair((not found.sides[0], not found.sides[1]))
        return unknown(Kind.BOOL, (), numpy=False) if type(found) is Tracked else not found

    def _same(self, left: Any, right: Any) -> Any:
        contents = self.look(left), self.look(right)
        if Pair in map(type, contents) and Pair in (type(left), type(right)):
            return self.apart(lambda: self._same(left, right))
        marks = [
            each is None or isinstance(each, bool | type | Enum | FunctionType) or type(each) is object
            for each in (self.home(left), self.home(right))
        ]
        unsure = [each for each in contents if type(each) in (Tracked, Noisy, Rows)]
        if not unsure:
            if self.tactics.lists and {type(self.home(left)), type(self.home(right))} <= {list, dict}:
                raise Unfollowed("`is` compares lists or dicts; use `==`")
            if not any(marks) and all(map(is_constant, contents)):
                raise Unfollowed("`is` compares numbers or texts; use `==`")
            handles = self.home(left), self.home(right)
            if not all(is_tuple(each) or is_frozen(each) for each in handles):
                return handles[0] is handles[1]
            # Where paths meet, these are merged part by part, so one may stand for another.
            self.require_unparted(self.public_reach([left, right], no_rule("is")))
            return unknown(Kind.BOOL, (), numpy=False)
        mark = (self.home(left), self.home(right))[marks.index(True)] if any(marks) else True
        if type(mark) is not bool and (type(unsure[0]) is not Tracked or unsure[0].kind in NUMERIC):
            return False
        reached = self.public_reach([left, right], no_rule("is"))
        if not any(marks):
            self.require_unparted(reached)
        return unknown(Kind.BOOL, (), numpy=False)

    def _contains(self, container: Any, item: Any) -> Any:
        content = self.look(container)
        if self.is_own_object(container):
            return self.single(self.library(bool, [self.special(container, "__contains__", item)], {}))
        if type(content) is Pair and any(
            type(each) is Stream for each in self.each_side(self.home, container)
        ):
            with suppress(NotPlain):
                self.each_side(self.plain, item)
                return self.apart(lambda: self._contains(container, item))
        if type(content) in MAPPINGS or (type(content) is Stream and content.hashed):
            container = dict.fromkeys(self.consume(content) if type(content) is Stream else content)
        try:
            return self.natively(operator.contains, [self.unstreamed(container), item], {}, True)
        except NotPlain:
            self.publicly(operator.contains, [container, item], {}, no_rule("in"))
            return unknown(Kind.BOOL, (), numpy=False)

    def _ListComp(self, node: ast.ListComp) -> Any:
        return self.comprehend(node, "list")

    def _DictComp(self, node: ast.DictComp) -> Any:
        return self.comprehend(node, "dict")

    def _SetComp(self, node: ast.SetComp) -> Any:
        return self.library(set, [self.step((node, "list"), lambda: self.comprehend(node, "list"))], {})

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return self.comprehend(node, "generator")

    def _takes_all(self, function: Any) -> bool:
        if type(function) is Method:
            return _method_name(function) in ("join", "extend", "update") and not isinstance(
                function.what, FunctionType | Closure
            )
        return (
            any(function is each for each in _CONSUMERS)
            or getattr(function, "__name__", "") == "Counter"
            and function in MAPPINGS
        )

    def _Call(self, node: ast.Call) -> Any:
        function = self.value(node.func)
        first: Any = node.args[0] if node.args else None
        alone = len(node.args) == 1 and not node.keywords
        if type(first) in (ast.GeneratorExp, ast.ListComp) and alone:
            if function is sum and (
                isinstance(first, ast.GeneratorExp) or any(each.ifs for each in first.generators)
            ):
                return self.comprehend(first, "sum", steady=type(first) is ast.ListComp)
            if function is len and type(first) is ast.ListComp:
                return self.comprehend(first, "count")
            if (function is any or function is all) and type(first) is ast.GeneratorExp:
                return self.comprehend(first, function.__name__)
        steady = not any(function is each for each in _KEEPERS) and _method_name(function) != "extend"
        if first is not None and self._takes_all(function) and first not in self.done:
            if type(first) is ast.GeneratorExp:
                self.value(first.generators[0].iter)
            if self._is_lazy(first):
                self._while_filling(function, lambda: self.take_all(first, steady))
        args, named = self.spread(node.args), dict[str, Any]()
        for keyword in node.keywords:
            given = keyword.value
            named |= {keyword.arg: self.value(given)} if keyword.arg else self._double_starred(given)
        if (
            args
            and self._takes_all(function)
            and ((node, "drained") in self.done or self._is_generator(args[0]))
        ):
            drain = partial(self.drained, args[0], steady)
            args[0] = self.step((node, "drained"), lambda: self._while_filling(function, drain))
        self.here(node)
        if function is map or function is filter:
            raise Unfollowed(
                f"`{function.__name__}` is followed only inside `sum`, `list` or the like; use a list"
            )
        callers, self.callers = self.callers, (*self.callers, end_of(self.frame.function, node))
        try:
            return self.invoke(function, args, named)
        finally:
            self.callers = callers

    def _while_filling(self, function: Any, work: Callable[[], Any]) -> Any:
        """`extend` and `update` add each item as it is made, so their container is not known meanwhile."""
        if _method_name(function) not in ("extend", "update"):
            return work()
        cells, holds = self.state.cells, self.holds([function.receiver], True)
        olds = {key: cells.get(key) for key, hold in holds.items() if hold.itself}
        for key, old in olds.items():
            cells[key] = Entry(_HALF_FILLED, holds[key].handle, old is not None and old.born)

        def restore(state: State) -> None:
            for key, old in olds.items():
                if state.cells.pop(key).value is not _HALF_FILLED:
                    raise Unfollowed(_HALF_FILLED.reason)
                if old is not None:
                    state.cells[key] = old

        try:
            result = work()
        except Fork as fork:
            for state, _ in fork.ways:
                restore(state)
            raise
        restore(self.state)
        return result

    def _is_lazy(self, node: ast.expr) -> bool:
        return type(node) is ast.GeneratorExp or (
            type(node) is ast.Call
            and len(node.args) == 2
            and not node.keywords
            and self.value(node.func) is map
        )

    def take_all(self, node: Any, steady: bool = False) -> None:
        """Work out a generator expression or a `map` as a list, where all of it is taken at once."""
        if node in self.done or not self._is_lazy(node):
            return
        if type(node) is ast.GeneratorExp:
            self.once(node, self.comprehend(node, "list", steady=steady))
        else:
            function, values = self.spread(node.args)
            self.once(node, self._mapped(function, values, steady))

    def _mapped(self, function: Any, values: Any, steady: bool) -> Any:
        if type(self.look(values)) is Pair:
            return self.apart(lambda: self._mapped(function, values, steady))
        values = self.iterable(values)
        stamps, made, taken = self.read_from(values), [], []
        for each in self.evenly(values):
            made.append(self.single(self.invoke(function, [each], {})))
            taken += self.entries_under(made[-1]) if steady else []
            if self.has_changed(stamps):
                raise Unfollowed("a container is changed while `map` runs over it; use a copy")
        self.require_steady(taken, self.state)
        return made


def _united(parts: list[Any]) -> set[Any]:
    made = set[Any]()
    made.update(*parts)
    return made


def _method_name(function: Any) -> str:
    return getattr(function.what, "__name__", "") if type(function) is Method else ""
