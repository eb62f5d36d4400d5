"""Calls that are not followed: those that are run on plain values, and those on public values alone."""

from __future__ import annotations

import ast
import copy
import math
import operator
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from types import GeneratorType
from typing import Any

import numpy as np

from exactdp.engine.support.origins import package_of
from exactdp.properties.composition.bounds import near, precision
from exactdp.properties.composition.bounds.spans import ALL, POSITIVE, Span
from exactdp.properties.composition.bounds.tracked import (
    ANYWHERE,
    NUMERIC,
    WHOLE,
    Kind,
    NoRule,
    Tracked,
    Unfollowed,
    constant,
    is_number,
    kind_of,
    unknown,
)
from exactdp.properties.composition.following import known
from exactdp.properties.composition.following.flow import Flow
from exactdp.properties.composition.following.known import ATOMS
from exactdp.properties.composition.following.objects import (
    Closure,
    Entry,
    Final,
    Frame,
    Lost,
    Noisy,
    Pair,
    Stamps,
    Stream,
    identical,
    is_instance,
    is_tuple,
)
from exactdp.properties.composition.following.source import scope_of
from exactdp.properties.composition.following.store import KEEPS_STATE, Divided, NotPlain, Reached, root_of
from exactdp.properties.composition.following.vetting import Vetted, vet

_Changes = tuple[tuple[Any, list[Any]], ...]  # functions, each with its arguments after the first

_MOST_ITEMS = 10**6
_MOST_CHANGES = 3000
_UNSET = "an entry of `np.empty` is read before it is set, and may hold the data; use `np.zeros`"
_A_HELPER = 1500  # the work that a function which is not followed is taken to be
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_DTYPES = {Kind.BOOL: bool, Kind.INT: np.int64, Kind.NARROW: np.int64}
_FINITE = (
    "sort partition cumsum cumprod diff outer inner dot matmul einsum tensordot kron trace prod round around "
)
_FINITE += "diag triu tril std var median ptp sum max min mean norm solve inv pinv det cholesky"
_VIEWING = ("einsum", "diff", "round", "around", "nan_to_num")  # for some types or layouts
_PROMPT = known.words(
    "sorted min max reduce nlargest nsmallest bisect_left bisect_right insort_left insort_right"
)


class Native:
    """A method, by its name, as a function of the receiver and the arguments."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, receiver: Any, *args: Any, **named: Any) -> Any:
        return getattr(receiver, self.__name__)(*args, **named)


def _is_simple(value: Any) -> bool:
    """Whether no code of the user's can run when a library is given this."""
    kind = type(value)
    if kind in ATOMS or kind is slice or isinstance(value, np.dtype):
        return True
    if kind is np.ndarray:
        return bool(value.dtype != object)
    if kind in (list, tuple, set, dict):
        items = [*value, *value.values()] if kind is dict else value
        return ATOMS.issuperset(map(type, items)) or all(map(_is_simple, items))
    return kind is type and value in ATOMS


def _mark(dtype: np.dtype[Any]) -> Any:
    """The largest integer, or a NaN that no arithmetic makes."""
    if dtype.kind in "iu":
        return np.array(np.iinfo(dtype).max, dtype)
    return np.frombuffer(b"\xff" * dtype.itemsize, dtype).reshape(())


def _is_unset(value: Any) -> bool:
    if value.dtype.kind not in "iuf":
        return False
    raw = f"V{value.dtype.itemsize}"
    return bool((np.asarray(value).view(raw) == _mark(value.dtype).view(raw)).any())


def taken_ahead(items: Iterable[Any]) -> list[Any]:
    """The real iterator would raise only later, after the code had used its first items."""
    try:
        return list(items)
    except Exception as error:
        raise Unfollowed(f"an iterator raises {error!r}") from None


def _calls_at_once(function: Any) -> bool:
    """Whether a library function or a method is known not to keep a function that it is given."""
    if type(function) is Native:
        return function.__name__ == "sort"
    return function.__name__ in _PROMPT or package_of(known.library_of(function)) == "scipy"


def _reads_outside(closure: Closure) -> bool:
    """Whether it uses a variable of a function around it."""
    names = {each.id for each in ast.walk(closure.definition) if type(each) is ast.Name}
    names -= scope_of(closure.definition).own
    frame: Frame | None = closure.frame
    while frame is not None and not names & frame.scope.own:
        frame = frame.parent
    return frame is not None


class Natives(Flow):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.listed_from: dict[int, tuple[list[Any], Stamps]] = {}  # lists that stand for iterators
        self.unset = False  # whether `np.empty` has been called
        self._histories: dict[int, tuple[Any, _Changes]] = {}  # sets, each with how it was made
        self._cached: dict[int, tuple[Any, dict[int, Entry | None]]] = {}  # instances as a cache saw them

    def invoke(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        raise NotImplementedError

    def consume(self, stream: Stream) -> list[Any]:
        """The items that are left. An iterator has none after this."""
        if self.has_changed(stream.sources + stream.vectors):
            raise Unfollowed(
                "a container is changed while an iterator over it is in use; iterate over a copy"
            )
        if not stream.once:
            return stream.items
        self.write(stream, Lost("an iterator is used twice; make a list of it"))
        return stream.items

    def unstreamed(self, value: Any) -> Any:
        """An iterator as a list, for a callee that takes all of it."""
        if type(value) is Pair and self.side is None and Stream in map(type, value.sides):
            return Pair(self.each_side(self.unstreamed, value))
        if type(self.home(value)) is not Stream:
            return value
        stream = self.look(value)
        made = list(self.consume(stream))
        if stream.sources or stream.vectors:
            self.listed_from[id(made)] = made, stream.sources + stream.vectors
        return made

    def natively(self, function: Any, args: list[Any], named: dict[str, Any], pure: bool) -> Any:
        """Run it, on each input if need be. A `pure` function is a known one that writes to no argument."""
        copies: dict[int, tuple[Any, Any]] = {}
        try:
            given, options = self.plain((args, named), copies)
        except Divided:
            self.each_side(self.plain, (args, named))
            found = self.apart(lambda: self.natively(function, args, named, pure))
            return self._as_one(found, [*args, *named.values()]) if pure else found
        copies = {
            key: found for key, found in copies.items() if found[1] is not args and found[1] is not named
        }
        if function not in (operator.getitem, getattr):
            self._require_set([*args, *named.values()])
        vetted, before = None, []
        if not (pure and _is_simple(given) and _is_simple(options)):
            names = [function.__name__] if type(function) is Native else []
            vetted = vet(
                [*given, *options.values(), *([] if pure or names else [function])], running=True, names=names
            )
            before = vetted.contents()
            self._require_unwritten(vetted)
            for shared in vetted.shared:
                self.from_outside(shared)
            if vetted.caches:
                for each in self.reach([*args, *named.values()], releasing=False).objects.values():
                    self.require_as_cached(each)
        try:
            result = self._drained(function(*given, **options), args)
        except Exception as error:
            self._check(vetted, before)
            self.throw(error, native=True)
        self._check(vetted, before)
        if self.unset and isinstance(result, np.generic) and _is_unset(result):
            raise Final(_UNSET)
        entries = sum(each.size for each in (result, *given) if type(each) is np.ndarray)
        self.notes.unfollowed += entries // 100 + _A_HELPER * (not pure)
        if isinstance(result, np.ndarray | np.generic) and result.dtype.kind == "M":
            raise Unfollowed("a date is not followed, since NumPy can take it from the clock")
        base = root_of(result).base if type(result) is np.ndarray else None
        if type(base.obj if type(base) is memoryview else base) is bytearray:
            raise Unfollowed("an array shares the memory of a `bytearray`; pass that through `bytes`")
        return self.adopt(result, copies)

    def unwritten_array(self, args: list[Any], named: dict[str, Any]) -> Any:
        """`np.empty` may hold what is left of the data. Here an unset entry differs, and has a mark."""
        self.unset = True

        def filled(marked: bool) -> Any:
            made = self.natively(np.zeros, args, named, True)
            if made.dtype.kind not in "iuf":
                raise Unfollowed("`np.empty` is followed only for integers and floats; use `np.zeros`")
            if marked:
                made[...] = _mark(made.dtype)
            return made

        return self.apart(lambda: filled(self.side == 1)) if self.side is None else filled(True)

    def _require_set(self, values: list[Any]) -> None:
        objects = self.reach(values, releasing=False).objects.values() if self.unset else ()
        roots = {id(each.base) for each in objects if type(each) is np.ndarray} - set(
            map(id, map(self.home, values))
        )
        for each in objects:
            if id(each) not in roots and type(own := self.look(each)) is np.ndarray and _is_unset(own):
                raise Final(_UNSET)

    def _as_one(self, found: Any, given: list[Any]) -> Any:
        """Two new arrays that are alike, such as those of `np.zeros_like(data)`, as one."""
        arrays = found.sides if type(found) is Pair else ()
        if not arrays or any(type(each) is not np.ndarray or each.base is not None for each in arrays):
            return found
        if not identical(*arrays) or not all(map(_is_simple, self.each_side(self.plain, given))):
            return found
        old = [each.objects for each in self.each_side(self.reach, given)]
        return found if any(id(self.home(each)) in own for each in arrays for own in old) else arrays[0]

    def _require_unwritten(self, vetted: Vetted) -> None:
        """What a function reaches by itself is the real object, which has none of the writes made here."""
        if any(self.look(each) is not self._unwritten(each) for each in vetted.shared):
            raise Unfollowed("a function that cannot be followed reads a changed object; pass that to it")

    def require_as_cached(self, handle: Any, remember: bool = True) -> None:
        """A cached result is worked out anew here, which is right only if its instance is as it was."""
        if not is_instance(handle) or id(handle) in self.given:
            return
        cells = self.state.cells
        if id(handle) in self._cached:
            if any(cells.get(key) is not entry for key, entry in self._cached[id(handle)][1].items()):
                raise Unfollowed(
                    "an object is changed after a result for it was cached; do without the cache"
                )
        elif remember:
            with self.on(None):
                objects = self.reach([handle], releasing=False).objects
            self._cached[id(handle)] = objects, {key: cells.get(key) for key in objects}

    def _check(self, vetted: Vetted | None, before: list[Any]) -> None:
        if vetted is not None and vetted.changed(before):
            raise Final(
                "a function that cannot be followed changes its arguments or other state; return a new value"
            )

    def _drained(self, result: Any, args: list[Any]) -> Any:
        if type(result) is GeneratorType:
            raise Unfollowed("a generator function is not followed; return a list")
        if type(result) not in _VIEWS and not isinstance(result, Iterator):
            return result
        items = taken_ahead(islice(result, _MOST_ITEMS + 1))
        if len(items) > _MOST_ITEMS:
            raise Unfollowed("an iterator has no end in sight; give it one")
        # It may read anything within its reach as late as it likes.
        objects = self.reach(args, releasing=False).objects
        behind = [stamp for key in objects if key in self.listed_from for stamp in self.listed_from[key][1]]
        return Stream(items, (*self.stamps(objects.values()), *behind), type(result) not in _VIEWS)

    def _stamp(self, handle: Any) -> Any:
        listed = type(self.home(handle)) in known.CONTAINERS
        return self.look(handle) if listed else self.state.cells.get(id(handle))

    def stamps(self, handles: Iterable[Any]) -> Stamps:
        return tuple((each, self._stamp(each)) for each in handles)

    def has_changed(self, stamps: Stamps) -> bool:
        return any(self._stamp(handle) is not stamp for handle, stamp in stamps)

    def read_from(self, values: Any) -> Stamps:
        """All that could change the items which are still to come."""
        if type(own := self.home(values)) is Stream:
            return own.sources + own.vectors
        return self.stamps(hold.handle for hold in self.holds([own], True).values())

    def sources(self, handles: list[Any]) -> Stamps:
        return self.stamps(each for each in handles if type(self.home(each)) in known.CONTAINERS)

    def changing(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        """Run a known function that writes to its first argument, on a copy of that."""
        try:
            target = self.plain(args[0])
            self.plain((args, named))
        except Divided:
            self.each_side(self.plain, (args, named))
            return self.apart(lambda: self.changing(function, args, named))
        if type(target) not in (np.ndarray, *known.CONTAINERS):
            raise Unfollowed(f"a `{type(target).__name__}` is changed in place; make a new one instead")
        fills = function is operator.setitem or getattr(function, "__name__", "") == "fill"
        self._require_set([*args[fills:], *named.values()])
        inside = self.reach([args[0]]).objects.keys() - {id(self.home(args[0]))}
        inside |= self.reach([*args[1:], *named.values()]).objects.keys()
        refers = type(target) is not np.ndarray or target.dtype == object
        if refers and any(key in self.state.cells for key in inside):
            raise NotPlain
        changes = self._history(target) if type(target) is set else ()
        own = target.copy("K") if type(target) is np.ndarray else set() if changes else copy.copy(target)
        for change, earlier in changes:
            change(own, *earlier)
        given, options = self.plain((args[1:], named))
        vetted = (
            None
            if _is_simple([own, given, options])
            else vet([*given, *options.values(), *own], running=True)
        )
        before = vetted.contents() if vetted else []
        if vetted:
            self._require_unwritten(vetted)
        try:
            result = function(own, *given, **options)
        except Exception as error:
            raise Unfollowed(f"the code raises {error!r}") from None
        finally:
            self._check(vetted, before)
        if changes:
            self._histories[id(own)] = own, (*changes, (function, given))
        self.write(args[0], own)
        return args[0] if result is own else result

    def _history(self, members: set[Any]) -> _Changes:
        """Changes that make this set of an empty one. A plain copy may have its members in another order."""
        if id(members) in self._histories:
            changes = self._histories[id(members)][1]
            if len(changes) > _MOST_CHANGES:
                raise Unfollowed("a set is changed too often; use a dict or a list")
            return changes
        for source in (list(members), members, sorted(members, key=hash)):
            made = set(source)
            if list(made) == list(members) and sys.getsizeof(made) == sys.getsizeof(members):
                return ((Native("update"), [source]),)
        raise NotPlain

    def public_reach(self, values: list[Any], trouble: Unfollowed) -> Reached:
        reached = self.reach(values) if self.side is None else None
        if reached is None or reached.secret:
            raise trouble
        return reached

    def publicly(
        self, function: Any, args: list[Any], named: dict[str, Any], trouble: Unfollowed, writes: bool = False
    ) -> Tracked:
        """The result of a call that cannot reach the data. `trouble` is raised if it can."""
        everything = [*args, *named.values()]
        reached = self.public_reach(
            [function, *everything] if type(function) is not Native else everything, trouble
        )
        self.may_raise()
        name, library = (
            getattr(function, "__name__", ""),
            known.is_known(function) or function in (getattr, next),
        )
        if library:
            reached = self.public_reach(everything, trouble)
        self.notes.unfollowed += 0 if library or type(function) is Native else _A_HELPER
        followed = self._call_back(reached, trouble)
        foreign = False
        if followed.foreign or not (library or type(function) is Native):
            foreign, writes = self._vet_opaque(function, followed, writes)
        prompt = _calls_at_once(function) if library or type(function) is Native else not foreign
        if not prompt and any(each is not function and _reads_outside(each) for each in followed.closures):
            raise Unfollowed("a function that uses variables around it may be called later; use a loop")
        growing = [each for each in followed.objects.values() if type(each) is defaultdict]
        if growing and function is operator.getitem and not writes:  # Reading a missing key adds it.
            self.spoil(growing, [])
        if writes:
            self.require_unparted(followed)
            self.spoil(list(followed.objects.values()), list(followed.objects.values()))
            self.may_raise()
        if (
            not (foreign or writes or followed.closures)
            and (found := self._shaped(function, name, args, named)) is not None
        ):
            return found
        fresh = isinstance(function, np.ufunc) or (
            package_of(known.library_of(function)) == "_operator" and not writes
        )
        fresh = fresh and function is not operator.getitem
        tops = {id(self.home(each)) for each in args if self.is_array(each)} if fresh else set()
        held = [each for key, each in followed.objects.items() if key not in tops]
        return unknown(Kind.ANY if foreign else Kind.INERT, holds=self.holds(held, not fresh))

    def is_array(self, value: Any) -> bool:
        content = self.look(value)
        return (
            is_number(content)
            or type(content) is Noisy
            or (type(content) is Tracked and content.kind in NUMERIC)
        )

    def _call_back(self, reached: Reached, trouble: Unfollowed) -> Reached:
        """Follow the functions among the arguments, as if they were called any number of times."""
        if not reached.closures:
            return reached
        results: list[Any] = []
        passed = [
            each
            for each in reached.objects.values()
            if not any(each is closure for closure in reached.closures)
        ]
        closure, given = reached.closures[0], reached.closures[0].definition.args
        optional = given.vararg or given.kwarg or given.kwonlyargs or closure.defaults
        if len(reached.closures) > 1 or optional or self.reach(passed).foreign:
            raise Unfollowed("a function defined here is handed to code that cannot be followed")

        def call() -> None:
            so_far = self.public_reach([*passed, *results], trouble)
            holds = self.holds(so_far.objects.values(), True)
            inputs = [unknown(Kind.INERT, holds=holds) for _ in (*given.posonlyargs, *given.args)]
            results.append(self.single(self.invoke(closure, inputs, {})))
            if self.public_reach(results, trouble).foreign:
                raise Unfollowed("a function that is handed to other code returns more than built-in data")

        self.state = self.repeatedly(lambda state: [each for each, _ in self.run(call, state)])
        self.may_raise()
        found = self.public_reach([*passed, *results], trouble)
        found.closures = reached.closures
        return found

    def _vet_opaque(self, function: Any, reached: Reached, writes: bool) -> tuple[bool, bool]:
        real = [
            each
            for each in reached.objects.values()
            if type(each) not in (Tracked, Noisy, *known.CONTAINERS, np.ndarray)
        ]
        code = [type(each) if is_instance(each) or is_tuple(each) else each for each in real]
        names = [function.__name__] if type(function) is Native else []
        vetted = vet(
            code, running=False, names=[name for name in names if not name.startswith("__")], own=False
        )
        if vetted.writes or vetted.shared:
            raise Unfollowed(KEEPS_STATE.replace("changes", "that cannot be followed here could change"))
        unknowns = any(
            type(each) is Tracked and self.look(each).kind is Kind.ANY for each in reached.objects.values()
        )
        return vetted.foreign or unknowns or reached.generators, True

    def _shaped(self, function: Any, name: str, args: list[Any], named: dict[str, Any]) -> Tracked | None:
        """A result whose shape is found by calling the function on arrays of ones."""
        library = type(function) is Native or known.numpy_name(function) or function is operator.matmul
        if not library or not (name in known.SHAPED or isinstance(function, np.ufunc)):
            return None
        operands = []

        def dummy(value: Any, leading: bool) -> Any:
            try:
                found = self.plain(value)
                entries = np.asarray(found) if type(found) in (list, tuple) else found
                if is_number(entries):
                    operands.append(replace(constant(entries), kind=Kind.FLOAT))
                return found
            except NotPlain:
                own = self.tracked(value)
            shape = own.known_shape()
            if own.kind not in NUMERIC or not (shape or leading or isinstance(function, np.ufunc)):
                raise NoRule("") from None
            operands.append(own)
            ones = np.ones(shape, _DTYPES.get(own.kind, float))
            return (
                ones + np.eye(shape[0], dtype=ones.dtype)
                if len(shape) == 2 and shape[0] == shape[1]
                else ones
            )

        try:
            given = [dummy(each, not place) for place, each in enumerate(args)]
            options = {key: dummy(each, False) for key, each in named.items()}
            result = function(*given, **options)
        except (NoRule, Divided, Exception):
            return None
        if not is_number(result) or name == "diag" or "copy" in named:
            return None
        precision.notice(np.asarray(result).dtype)
        kind = kind_of(np.asarray(result).dtype)
        if kind is not Kind.BOOL and any(each.kind in (Kind.NARROW, Kind.REAL) for each in operands):
            kind = Kind.NARROW if kind in WHOLE else Kind.INERT
        tame = np.isfinite(result).all() and "where" not in named
        tame = tame and not any(near.as_floats(each).wild for each in operands)
        sizes = near.called(name, operands) if name in _FINITE.split() and tame and operands else None
        finite = kind in WHOLE or sizes is not None
        span = (
            POSITIVE if name in ("std", "var", "norm", "count_nonzero", "searchsorted", "digitize") else ALL
        )
        if name in ("argsort", "argpartition") and np.size(result):
            span = Span(0.0, float(np.max(result)))
        boxed, wild = type(result) is np.ndarray, not finite or not math.prod(np.shape(result))
        arrays = (each for each in (*given, *options.values()) if type(each) is np.ndarray)
        shares = boxed and (name in _VIEWING or any(np.may_share_memory(result, each) for each in arrays))
        holds = self.holds([*args, *named.values()], True) if shares else {}
        numpy = boxed or isinstance(result, np.generic)
        facts = {"wild": wild, "numpy": numpy, "boxed": boxed, "holds": holds, "near": sizes or ANYWHERE}
        return unknown(kind, np.shape(result), ALL if wild else span, **facts)
