"""Statements and function bodies. Each takes a state, and gives the states in which it can end."""

from __future__ import annotations

import ast
import importlib
import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from operator import is_
from types import FunctionType
from typing import Any

import numpy as np

from exactdp.engine.support.origins import is_library
from exactdp.properties.composition.bounds import linear, spans
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.tracked import Kind, Tracked, Unfollowed, unknown
from exactdp.properties.composition.cost import Place
from exactdp.properties.composition.following import known
from exactdp.properties.composition.following.arithmetic import COMPARISONS
from exactdp.properties.composition.following.containers import Item
from exactdp.properties.composition.following.expressions import NAMES, ONE_ROW, Expressions
from exactdp.properties.composition.following.flow import UNBOUNDED, Thrown
from exactdp.properties.composition.following.objects import (
    UNBOUND,
    Closure,
    Diverged,
    Exit,
    Final,
    Frame,
    Lost,
    Noisy,
    Pair,
    Stamps,
    State,
    Stream,
    Ways,
    is_constant,
    is_tuple,
    serials,
)
from exactdp.properties.composition.following.rewriting import (
    RESULT,
    SOURCE,
    Collect,
    as_loop,
    as_one_statement,
    as_yields,
)
from exactdp.properties.composition.following.source import (
    Definition,
    Scope,
    carried_by,
    definition_of,
    scope_of,
)

ONLY_IN_LOOPS = "a generator is followed only in a loop, `sum`, `list` or the like; use a list"

Work = Callable[[State], list[State]]


@lru_cache(maxsize=1024)
def _signature(definition: Definition, optional: int, named: frozenset[str]) -> inspect.Signature:
    given, kinds = definition.args, inspect.Parameter
    leading: list[tuple[ast.arg, Any]] = [(each, kinds.POSITIONAL_ONLY) for each in given.posonlyargs]
    leading += [(each, kinds.POSITIONAL_OR_KEYWORD) for each in given.args]
    found = [
        kinds(each.arg, kind, default=None if place >= len(leading) - optional else kinds.empty)
        for place, (each, kind) in enumerate(leading)
    ]
    found += [kinds(given.vararg.arg, kinds.VAR_POSITIONAL)] if given.vararg else []
    found += [
        kinds(each.arg, kinds.KEYWORD_ONLY, default=None if each.arg in named else kinds.empty)
        for each in given.kwonlyargs
    ]
    return inspect.Signature(found + ([kinds(given.kwarg.arg, kinds.VAR_KEYWORD)] if given.kwarg else []))


class Follower(Expressions):
    gap = math.inf  # the most by which the last loop's test may have been true
    returned: Place | None = None  # the last `return` of the mechanism itself

    def follow(self, function: FunctionType | Closure, args: list[Any], named: dict[str, Any]) -> Any:
        if isinstance(function, Closure):
            definition, defaults, named_defaults = (
                function.definition,
                function.defaults,
                function.named_defaults,
            )
            frame = Frame(scope_of(definition), function.frame, function.frame.function)
        else:
            definition = definition_of(function)
            defaults, named_defaults = (
                self.from_outside(function.__defaults__) or (),
                self.from_outside(function.__kwdefaults__) or {},
            )
            frame = Frame(scope_of(definition), None, function, first=args[0] if args else UNBOUND)
        given = definition.args
        leading = [each.arg for each in (*given.posonlyargs, *given.args)]
        values = dict(zip(reversed(leading), reversed(defaults), strict=False)) | named_defaults
        values |= {each.arg: empty for each, empty in ((given.vararg, ()), (given.kwarg, {})) if each}
        signature = _signature(definition, len(defaults), frozenset(named_defaults))
        values |= self.shallowly(partial(signature.bind, *args, **named)).arguments
        if self.tactics.cases and self.splitting and self.depth > 1 and not isinstance(function, Closure):
            reached = self.reach(values.values(), releasing=False)
            self.splitting = reached.secret or reached.generators or bool(reached.closures)
        body: list[Any] = (
            definition.body
            if isinstance(definition.body, list)
            else [ast.copy_location(ast.Return(definition.body), definition)]
        )
        if frame.scope.yields:
            return Lost(ONLY_IN_LOOPS, (frame, values, body))
        return self._in_frame(frame, values, body)

    def _in_frame(self, frame: Frame, values: dict[str, Any], body: list[ast.stmt]) -> Any:
        outer, self.frame = getattr(self, "frame", frame), frame
        try:
            for name, value in values.items():
                self.set((frame, name), value)
            ways = []
            for state in self.block(body, [self.state]):
                self.state = state
                result = self.home(state.cells[frame, RESULT].value) if state.exit else None
                for name in (RESULT, *(() if frame.captured else frame.scope.own)):
                    state.cells.pop((frame, name), None)
                state.exit = None
                ways.append((state, result))
            return self.settle(ways)
        finally:
            self.frame = outer

    def comprehend(self, node: Any, into: str, source: Any = None, steady: bool = False) -> Any:
        source = self.value(node.generators[0].iter) if source is None else source
        body, names = as_loop(node, into)
        frame, before = Frame(Scope(names, frozenset()), self.frame, self.frame.function), self.state.copy()
        if into == "generator":
            self.capture()
            source = source if self._is_generator(source) else self.iterable(source)
            if type(self.each_side(self.home, source)[0]) in (*known.CONTAINERS, np.ndarray):
                source = self._regrouped(iter, [source], {})
            return Lost(ONLY_IN_LOOPS, (frame, {SOURCE: source, RESULT: None}, body))
        first = {"sum": 0, "count": 0, "any": False, "all": True}.get(into)
        made = first if first is not None else self.new({} if into == "dict" else [])
        frame.taken = [] if steady else None
        found = self._in_frame(frame, {SOURCE: source, RESULT: made}, body)
        for state, _ in found.ways if type(found) is Ways else [(self.state, found)]:
            self.require_steady(frame.taken or [], state)
        if (
            into == "sum"
            and sys.version_info >= (3, 12)
            and type(found) is not Ways
            and self._has_float(found)
        ):
            self.state = before  # From 3.12, `sum` compensates for the rounding of floats.
            return self.library(sum, [self.single(self.comprehend(node, "list", steady=True))], {})
        return found

    def _has_float(self, value: Any) -> bool:
        return any(type(each) is float for each in (value.sides if type(value) is Pair else (value,)))

    def _Collect(self, node: Collect) -> None:
        parts, key = [self.value(each) for each in node.parts], (self.frame, RESULT)
        made = self.home(self.state.cells[key].value)
        if self.frame.taken is not None:
            self.frame.taken += self.entries_under(parts[0])
        if node.into == "list":
            self._method(made, "append", parts, {})
        elif node.into == "dict":
            self.store(made, *parts)
        else:
            self.set(
                key, self.step(node, lambda: self.operate("add", made, parts[0] if node.into == "sum" else 1))
            )

    def block(self, body: list[ast.stmt], states: list[State]) -> list[State]:
        left: list[State] = []
        for node in body:
            found, count = [], len(states)
            for state in states:
                found += self.statement(node, state)
            left += [state for state in found if state.exit]
            states = [state for state in found if not state.exit]
            states = self.gather(states) if len(states) > count else states
        return states + left

    def statement(self, node: ast.stmt, state: State) -> list[State]:
        self.state = state
        self.here(node)
        name = type(node).__name__
        try:
            if type(node) is ast.Expr and type(node.value) is ast.YieldFrom:
                return self.statement(as_yields(node.value), state)
            if type(node) is ast.Expr and type(node.value) is ast.Yield:
                item = node.value.value
                ways = self.run(lambda: item and self.value(item), state)
                return [end for each, value in ways for end in self.frame.consumer(each, value)]
            if name in ("If", "For", "While", "Try", "With"):
                self.notes.looped |= name in ("For", "While")
                return getattr(self, f"_{name}")(node, state)  # type: ignore[no-any-return]
            handler = getattr(self, f"_{name}", None)
            if handler is None:
                raise Unfollowed(f"this kind of statement (`{name}`) is not followed")
            return self.or_apart(
                lambda each: [end for end, _ in self.run(lambda: handler(node), each)],
                state,
                name in _RETRIED,
            )
        except Unfollowed as trouble:
            trouble.place = trouble.place or self.place
            raise

    def or_apart(self, work: Work, state: State, worthwhile: bool = True) -> list[State]:
        """If the inputs part ways inside the work, do it again on each."""
        if self.side is not None or not worthwhile:
            return work(state)
        start = state.copy()
        try:
            return work(state)
        except Diverged as trouble:
            trouble.place = trouble.place or self.place
            return [self._apart(work, start, trouble)]

    def _apart(self, work: Work, state: State, trouble: Unfollowed, only: int | None = None) -> State:
        exits: set[Exit | None] = set()

        def alone() -> Any:
            if only not in (None, self.side):
                exits.add(None)
                return None
            ends = work(self.state)
            exits.update(end.exit for end in ends)
            for end in ends:
                end.exit = None
            return Ways([(end, None) for end in ends])

        self.state, done, self.done = state, self.done, {}
        try:
            self.each_way(alone, trouble)
        finally:
            self.done = done
        if len(exits) > 1:
            raise trouble
        self.state.exit = exits.pop()
        return self.state

    def _Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Break(self, node: ast.Break | ast.Continue) -> None:
        self.state.exit = Exit(type(node))

    _Continue = _Break

    def _Return(self, node: ast.Return) -> None:
        self.set((self.frame, RESULT), node.value and self.value(node.value))
        if self.depth == 1 and self.frame.parent is None:
            self.here(node)
            self.returned = self.place
        self.state.exit = Exit.RETURN

    def _Assign(self, node: ast.Assign) -> None:
        if all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            self.take_all(node.value)
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.value(node.value))

    def assign(self, target: ast.expr, value: Any) -> None:
        if (target, "set") in self.done:
            return
        if type(target) is ast.Name:
            self.bind(target.id, value)
        elif type(target) is ast.Attribute:
            self.set_attribute(self.value(target.value), target.attr, value)
        elif type(target) is ast.Subscript:
            self.store(self.value(target.value), self.value(target.slice), value)
        elif isinstance(target, ast.Tuple | ast.List):
            for each, part in zip(
                target.elts,
                self.step((target, "parts"), lambda: self._unpacked(target.elts, self.drained(value))),
                strict=True,
            ):
                self.assign(each.value if type(each) is ast.Starred else each, part)
        self.done[target, "set"] = True

    def _unpacked(self, targets: list[ast.expr], value: Any) -> list[Any]:
        content = self.look(value)
        if type(content) is Tracked and not content.shape:
            self.may_raise()
            return [
                self.library(list, [value], {}) if type(each) is ast.Starred else self.any_item(value)
                for each in targets
            ]
        items = self.evenly(value)
        star = next((place for place, each in enumerate(targets) if type(each) is ast.Starred), None)
        if star is not None and len(items) >= len(targets) - 1:
            stop = len(items) - (len(targets) - star - 1)
            items[star:stop] = [items[star:stop]]
        if len(items) != len(targets):
            self.throw(ValueError("the number of values to unpack is wrong"), native=True)
        return items

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target, name = node.target, NAMES[type(node.op)]
        if name == "add" and type(target) is ast.Subscript and self._scattered(node, target):
            return
        old, operand = self.value(target), self.value(node.value)
        self.here(node)
        holder = (
            self.each_side(self.look, self.value(target.value))[0] if type(target) is ast.Subscript else None
        )
        entries = type(holder) in (np.ndarray, Noisy, Rows) or (
            type(holder) is Tracked and holder.kind not in (Kind.INERT, Kind.ANY)
        )
        work = (
            self.operate if entries and getattr(holder, "dtype", None) != np.dtype(object) else self.in_place
        )
        self.assign(target, self.step(node, lambda: work(name, old, operand)))

    def _scattered(self, node: ast.AugAssign, target: ast.Subscript) -> bool:
        """`array[place] += value`, where the data decide the place or are in the array already."""
        array, index = self.value(target.value), self.value(target.slice)
        place, before = (
            self.look(index),
            self.step((node, "before"), lambda: self.each_side(self.look, array)),
        )
        if type(place) is not Tracked or place.kind is not Kind.INT or place.mutable:
            return False
        if not all(type(each) in (np.ndarray, Tracked) and each.shape for each in before):
            return False
        inside = 0 <= place.span.lo <= place.span.hi < before[0].shape[0]
        if not inside or (self.side is None and not self.reach([array, index]).secret):
            return False
        operand = self.value(node.value)
        self.here(node)
        if type(self.look(operand)) is Noisy or not all(map(is_, before, self.each_side(self.look, array))):
            return False
        self.scatter(array, index, operand)
        return True

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if type(target) is ast.Name:
                if (target, "set") not in self.done:
                    self._Name(target)  # It may have no value.
                    self.assign(target, UNBOUND)
            elif type(target) is ast.Subscript:
                holder, key = self.value(target.value), self.value(target.slice)
                self.step(target, partial(self._method, holder, "__delitem__", [key], {}))
            else:
                raise Unfollowed("`del` is followed only for a name or an item")

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        notes = [node.returns, *(each.annotation for each in ast.walk(node.args) if type(each) is ast.arg)]
        if node.decorator_list or any(
            type(each) is ast.Call for note in notes if note for each in ast.walk(note)
        ):
            raise Unfollowed("a decorator on an inner function is not followed; define the function outside")
        self.bind(node.name, self.closure(node))

    def _module(self, name: str) -> Any:
        if name not in sys.modules and not is_library(name):
            raise Unfollowed(f"`{name}` is first imported inside the call; import it before")
        return self.from_outside(importlib.import_module(name))

    def _Import(self, node: ast.Import) -> None:
        for each in node.names:
            module, top = self._module(each.name), each.name.partition(".")[0]
            self.bind(each.asname or top, module if each.asname else self._module(top))

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.level or node.module is None:
            raise Unfollowed("a relative import inside a function is not followed")
        for each in node.names:
            self.bind(each.asname or each.name, self.attribute(self._module(node.module), each.name))

    def _Assert(self, node: ast.Assert) -> None:
        if __debug__ and not self.truth(node.test, self.value(node.test)):
            self.throw(AssertionError(*([self.value(node.msg)] if node.msg else [])))

    def _Raise(self, node: ast.Raise) -> None:
        if node.exc is None:
            raise Unfollowed("a bare `raise` is not followed; name the exception")
        error, cause = self.value(node.exc), node.cause and self.value(node.cause)
        self.public_reach([cause], Diverged("the data reach an exception")) if cause is not None else None
        self.throw(self.single(self.invoke(error, [], {})) if isinstance(error, type) else error)

    def _With(self, node: ast.With, state: State) -> list[State]:
        for each in node.items:
            call: Any = each.context_expr
            quiet = (
                type(call) is ast.Call
                and not call.args
                and all(getattr(word.value, "value", "") == "ignore" for word in call.keywords)
            )
            if (
                not quiet
                or each.optional_vars
                or self.settle(self.run(partial(self.value, call.func), state), True) is not np.errstate
            ):
                raise Unfollowed("`with` is followed only for `np.errstate` that ignores errors")
        return self.block(node.body, [self.state])

    def _Try(self, node: ast.Try, state: State) -> list[State]:
        if node.finalbody:
            raise Unfollowed("`finally` is not followed")
        caught: list[Thrown] = []
        if self.side is None and not self.trying:
            self.reach(
                state.cells[key].value
                for name in sorted(self.frame.scope.own)
                if (key := (self.frame, name)) in state.cells
            )
        self.catching.append(caught)
        self.trying += 1
        try:
            ends = self.block(node.body, [state])
        finally:
            self.trying -= 1
            self.catching.pop()
        ends = [end for end in ends if end.exit] + self.block(
            node.orelse, [end for end in ends if not end.exit]
        )
        vague = [each.state for each in caught if not isinstance(each.error, BaseException)]
        for each in caught:
            self._in(
                each.state, self.public_reach, [each.error], Diverged("the data reach an exception")
            ) if self.side is None else None
        known_errors = [each for each in caught if isinstance(each.error, BaseException)]
        for thrown in known_errors + [Thrown(each, None) for each in self.gather(vague, True)]:
            ends += self._handled(node, thrown)
        return ends

    def _handled(self, node: ast.Try, thrown: Thrown) -> list[State]:
        ends = []
        for handler in node.handlers:
            self.state = thrown.state.copy()
            wanted = (
                BaseException
                if handler.type is None
                else self.setting(self.settle(self.run(partial(self.value, handler.type), self.state), True))
            )
            if thrown.error is None or isinstance(thrown.error, wanted):
                if handler.name:
                    self.bind(handler.name, thrown.error or unknown(Kind.INERT))
                ends += self.block(handler.body, [self.state])
                if thrown.error is not None:
                    return ends
        self.run(partial(self.throw, thrown.error, thrown.native), thrown.state)
        return ends

    def _narrowing(self, test: Any) -> Any:
        """The truth of a loop's comparison, if how its two sides were made settles that."""
        content = self.look(test)
        name, *parts = content.made if type(content) is Tracked and content.shape == () else ("",)
        if name not in COMPARISONS[:4] or not content.public or self.side is not None:
            return test
        low, high = parts if name.startswith("less") else parts[::-1]
        gap = linear.difference(high, low, True)
        lo, hi = (
            spans.whole(gap) if low.kind is high.kind is Kind.INT else spans.add(gap, spans.around(1e-300))
        )
        self.gap = hi
        strictly = not name.endswith("equal")
        return True if lo > 0 else False if hi < 0 or (strictly and hi == 0) else test

    def _tested(self, test: ast.expr, state: State, loop: bool = False) -> list[tuple[State, Any]]:
        """Each state after the test, with its truth; or if the inputs part, with why and its value."""

        def work() -> Any:
            value = (
                self.step((test, "gap"), lambda: self._narrowing(self.value(test)))
                if loop
                else self.value(test)
            )
            try:
                return self.truth(test, value)
            except Diverged as trouble:
                self.here(test)
                trouble.place = self.place
                return trouble, value

        return self.run(work, state)

    def _If(self, node: ast.If, state: State) -> list[State]:
        simpler = as_one_statement(node)
        if simpler is not None and (
            type(node.test) is not ast.Name
            or type(self.settle(self.run(partial(self.value, node.test), state))) is Noisy
        ):
            return self.statement(simpler, state)
        ends = []
        for each, outcome in self._tested(node.test, state):
            if type(outcome) is bool:
                ends += self.block(node.body if outcome else node.orelse, [each])
            elif self.side is not None:
                raise outcome[0]
            else:
                ends.append(self._apart(partial(self._branch, node, outcome[1]), each, outcome[0]))
        return ends

    def _branch(self, node: ast.If, value: Any, state: State) -> list[State]:
        ways = self.run(lambda: self.truth(node.test, self.home(value)), state)
        return [
            end for each, outcome in ways for end in self.block(node.body if outcome else node.orelse, [each])
        ]

    def _round(self, body: list[ast.stmt], states: list[State]) -> list[State]:
        ends = self.block(body, states)
        for end in ends:
            end.exit = None if end.exit is Exit.CONTINUE else end.exit
        return ends

    def _spelled(self, value: Any, depth: int = 6) -> Any:
        """What is plain in the value. It only decides which states are merged."""
        content: Any = self.look(value) if type(self.home(value)) is not Lost else None
        if type(content) is Pair:
            return self.each_side(self._spelled, value, depth)
        if depth and type(content) in known.MAPPINGS:
            return frozenset((key, self._spelled(item, depth - 1)) for key, item in content.items())
        if depth and (type(content) is list or is_tuple(content)):
            return tuple(self._spelled(item, depth - 1) for item in content)
        if type(content) is np.ndarray and content.dtype.kind in "biu":
            return content.tobytes()
        if type(content) is set:
            return frozenset(content)
        return content if type(content) in (int, bool, str, range, frozenset) else None

    def _kept_apart(self, node: ast.For | ast.While, states: list[State], begun: int) -> None:
        kinds: dict[Any, int] = {}
        for state in states:
            entries = [state.cells.get((self.owner(name), name)) for name in (RESULT, *carried_by(node))]
            kind = tuple(entry and self._in(state, self._spelled, entry.value) for entry in entries)
            state.cases += ((begun, kinds.setdefault(kind, len(kinds)), 1),)
        if len(kinds) > _MOST_KINDS:
            raise Final(f"this loop carries more than {_MOST_KINDS:,} different values from round to round")

    def _sorted_out(
        self, node: ast.For | ast.While, ends: list[State], left: list[State], begun: int
    ) -> list[State]:
        """The states that go round again, with the cases of this round merged. The others join `left`."""
        has_cases = any(case[0] >= begun for end in ends for case in end.cases)
        self.notes.merged_cases |= has_cases
        for end in ends if not self.listing else ():
            end.cases = tuple(case for case in end.cases if case[0] < begun)
        left += [end for end in ends if end.exit]
        if self.tactics.apart and has_cases and self.side is None:
            self._kept_apart(node, [end for end in ends if not end.exit], begun)
        return self.gather([end for end in ends if not end.exit])

    def _after(self, node: ast.For | ast.While, finished: list[State], left: list[State]) -> list[State]:
        for state in left:
            state.exit = None if state.exit is Exit.BREAK else state.exit
        return self.block(node.orelse, self.gather(finished)) + left

    def _For(self, node: ast.For, state: State) -> list[State]:
        def whole(start: State) -> list[State]:
            def opened() -> Any:
                source = self.value(node.iter)
                source = source if self._is_generator(source) else self.iterable(source)
                if self._is_generator(source):
                    return (self.home(source),)
                stamps = self._on_each(lambda: self._read_by(source))
                return source, stamps, self.items(source)

            return [
                end
                for each, found in self.run(opened, start)
                for end in (self._over if len(found) > 1 else self._generated)(node, each, *found)
            ]

        return self.or_apart(whole, state)

    def _generated(self, node: ast.For, state: State, generator: Lost) -> list[State]:
        """Follow the generator's body, and at each `yield` the loop's."""
        if id(generator) in state.cells:
            raise Unfollowed("a generator is used twice; make a list of it")
        self.state = state
        self.write(generator, Lost("a generator is used twice; make a list of it"))
        (made, values, body), outer, left = generator.call, self.frame, list[State]()
        context = self.side, len(self.catching)

        def consumer(start: State, value: Any) -> list[State]:
            if (self.side, len(self.catching)) != context:
                raise Unfollowed("the data, or an exception, decide what a generator yields")
            inner, self.frame = self.frame, outer
            try:
                ends = self._round(
                    node.body, [each for each, _ in self.run(lambda: self.assign(node.target, value), start)]
                )
            finally:
                self.frame = inner
            left.extend(end for end in ends if end.exit)
            return [end for end in ends if not end.exit]

        frame = replace(made, consumer=consumer)
        finished = [end for end, _ in self.run(lambda: self._in_frame(frame, values, body), state)]
        return self._after(node, finished, left)

    def _on_each(self, work: Callable[[], Any]) -> dict[int, Any]:
        """By each input that is being followed."""
        return dict(enumerate(self.each_side(work))) if self.side is None else {self.side: work()}

    def _read_by(self, source: Any) -> Stamps:
        own = self.home(source)
        return own.sources if type(own) is Stream else self.sources([source])

    def _require_unchanged(self, stamps: dict[int, Stamps]) -> None:
        if any(self._on_each(lambda: self.has_changed(stamps[self.side or 0])).values()):
            raise Unfollowed("a container is changed while a loop runs over it; loop over a copy")

    def _next_item(self, source: Any, places: tuple[int, int], value: Any) -> Any:
        """`value`, unless a vector under the iterator has changed. `places` is its place on each input."""
        own = self.home(source)
        streams = [each for each in (own.sides if type(own) is Pair else (own,)) if type(each) is Stream]
        if not any(self.has_changed(each.vectors) for each in streams):
            return self.home(value)
        if type(own) is Pair:
            return self.apart(lambda: self._next_item(source, places, value))
        return own.reread(places[self.side or 0])

    def _over(
        self, node: ast.For, state: State, source: Any, stamps: dict[int, Stamps], items: list[Item] | None
    ) -> list[State]:
        begun, left, states = next(serials), list[State](), [state]

        def one(get: Callable[[], Any], start: State) -> list[State]:
            self.state = start
            if items is not None:
                self._require_unchanged(stamps)
            self.here(node)
            return self._round(
                node.body,
                [each for each, _ in self.run(lambda: self.assign(node.target, self.step(node, get)), start)],
            )

        if items is None:
            self.state = state
            states = [
                self.repeatedly(
                    lambda each: self._sorted_out(
                        node, one(partial(self.any_item, source), each), left, begun
                    )
                )
            ]
        array = (
            items is not None
            and self._in(state, self._is_array, source)
            and self._in(state, self.holds, [source], True)
        )
        places = 0, 0
        for value, only in items or ():
            work, ends = partial(one, partial(self._next_item, source, places, value)), []
            places = places[0] + (only != 1), places[1] + (only != 0)
            for each in states:
                if (
                    array
                    and any(each.cells.get(key) is not hold.entry for key, hold in array.items())
                    and not self._in(each, self._is_view, value)
                ):
                    raise Unfollowed("an array is changed while a loop runs over it; loop over a copy")
                if only is None:
                    ends += self.or_apart(work, each)
                else:
                    self.here(node)
                    trouble = Diverged(ONE_ROW)
                    trouble.place = self.place
                    ends.append(self._apart(work, each, trouble, only))
            states = self._sorted_out(node, ends, left, begun)
            if not states:
                break
        for self.state in states if items else ():  # The last round may have added items.
            self.here(node)
            self._require_unchanged(stamps)
        return self._after(node, states, left)

    def _is_array(self, value: Any) -> bool:
        return type(self.home(value)) is not Stream and type(self.each_side(self.home, value)[0]) in (
            np.ndarray,
            Tracked,
            Noisy,
        )

    def _is_view(self, value: Any) -> bool:
        return bool(self.holds([value], True))

    def _While(self, node: ast.While, state: State) -> list[State]:
        def whole(start: State) -> list[State]:
            begun, finished, left, states = next(serials), list[State](), list[State](), [start]

            def one(each: State) -> list[State]:
                ends = []
                for tested, outcome in self._tested(node.test, each, True):
                    if type(outcome) is not bool:
                        raise outcome[0]
                    if outcome:
                        ends += self.or_apart(lambda inner: self._round(node.body, [inner]), tested)
                    else:
                        finished.append(tested)
                return self._sorted_out(node, ends, left, begun)

            gaps = [math.inf]  # by how much the test may have been true, round by round
            while states:
                going = []
                for each in states:
                    before, gone, self.gap = each.copy(), len(finished) + len(left), math.inf
                    ends = one(each)
                    gaps.append(self.gap)
                    if len(finished) + len(left) == gone or self.listing:
                        going += ends
                        continue
                    for end in ends:
                        if end.cost.steps == before.cost.steps:
                            self.state = end
                            self.repeatedly(one)
                        elif (
                            _has_moved(node, before, end) or gaps[-1] < gaps[-2]
                        ) and end.cost.steps < _MOST_STEPS + start.cost.steps:
                            going.append(end)
                        else:
                            self.here(node)
                            raise Unfollowed(UNBOUNDED)
                states = self._sorted_out(node, going, left, begun)
            return self._after(node, finished, left)

        return self.or_apart(whole, state)


_MOST_STEPS = 5000  # in a loop that a release can end
_MOST_KINDS = 3000
_RETRIED = ("Assign", "AugAssign", "Expr", "Assert")


def _has_moved(loop: ast.While, before: State, after: State) -> bool:
    """Whether something plain that a test reads has changed, by which the loop could be counting."""
    tests = [each.test for each in ast.walk(loop) if isinstance(each, ast.While | ast.If)]
    read = {each.id for test in tests for each in ast.walk(test) if isinstance(each, ast.Name)}
    owned = {id(entry.value) for key, entry in after.cells.items() if type(key) is tuple and key[1] in read}
    return any(
        key in owned if type(key) is int else key[1] in read and is_constant(entry.value)
        for key, entry in after.cells.items()
        if before.cells.get(key) is not entry
    )
