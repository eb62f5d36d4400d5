"""Reading and writing objects without changing them, and knowing which of them may share memory.

A variable holds a *handle*: a real object, or a tracked value. `look` gives its present *contents*. A value
that may be another object, or a view of it, or refer to it, *holds* that object, with its entry at the
time. Once the entry has changed, what was known of the value is forgotten.
"""

from __future__ import annotations

import copy
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import lru_cache, partial
from itertools import chain
from types import FunctionType, MethodType, ModuleType, UnionType
from typing import Any, NamedTuple

import numpy as np

from exactdp.engine.outputs import is_jax_array, is_tensor
from exactdp.engine.support.origins import package_of
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.tracked import (
    NUMERIC,
    Kind,
    Tracked,
    Unfollowed,
    constant,
    forgotten,
    is_number,
    refined,
    unknown,
)
from exactdp.properties.composition.cost import Place
from exactdp.properties.composition.following.known import ATOMS, CONTAINERS, MAPPINGS, library_of
from exactdp.properties.composition.following.objects import (
    UNBOUND,
    Closure,
    Entry,
    Lost,
    Method,
    Noisy,
    Pair,
    State,
    Stream,
    identical,
    is_frozen,
    is_instance,
    is_tuple,
    on_side,
    pair,
)

KEEPS_STATE = "the code changes an object that was made before the call; work on a copy"
_ALIASED = (
    "a value was changed through another name for it, in a way that depends on the data; work on a copy"
)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class NotPlain(Exception):
    """The value depends on what was released."""


class Divided(Exception):
    """The value differs between the inputs."""


class Hold(NamedTuple):
    handle: Any
    entry: Entry | None
    itself: bool  # whether it may be that object or a view of it, and not merely refer to it


@dataclass
class Reached:
    """What some values lead to.

    Attributes:
        objects: Those that could be changed, and the instances and functions.
        secret: Whether the data can be read from them.
        foreign: Whether there is anything but built-in data.
        lost: Those that could not be followed, which count as secret.
    """

    objects: dict[int, Any] = field(default_factory=dict)
    closures: list[Closure] = field(default_factory=list)
    secret: bool = False
    foreign: bool = False
    generators: bool = False
    lost: list[Lost] = field(default_factory=list)


def root_of(array: Any) -> Any:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def is_library_data(value: Any) -> bool:
    """A table, a sparse matrix or the like, which only its library's known methods read."""
    module = type(value).__module__
    if isinstance(value, np.dtype | np.finfo | np.iinfo | Enum) or module.startswith(
        ("flint.types", "_hashlib")
    ):
        return True
    if is_tensor(value) or is_jax_array(value):
        return True
    return package_of(module) == "pandas" or module.startswith(("scipy.sparse", "scipy.optimize"))


@lru_cache(maxsize=256)
def require_plain_tuple(kind: type) -> None:
    """A named tuple is made and read as any tuple is, so it must leave those methods as they are."""
    for base in kind.__mro__[: kind.__mro__.index(tuple)]:
        names = ("__len__", "__bool__", "__getitem__", "__iter__", "__reversed__", "__init__")
        for name in names if "_fields" in vars(base) else (*names, "__new__"):
            if name in vars(base):
                raise Unfollowed(f"the named tuple `{kind.__name__}` has its own `{name}`; use a dataclass")


def is_mutable(value: Any) -> bool:
    if type(value) is Tracked:
        return value.mutable
    if type(value) is Noisy:
        return value.shape != ()
    return type(value) in (np.ndarray, Rows, *CONTAINERS) or (is_instance(value) and not is_frozen(value))


def holds_of(content: Any) -> dict[int, Hold]:
    tracked = content.value if type(content) is Rows else content
    return tracked.holds if type(tracked) is Tracked else {}


def holding(content: Any, holds: dict[int, Hold]) -> Any:
    if type(content) is Rows:
        return replace(content, value=holding(content.value, holds))
    return refined(content, holds=holds)


class Store:
    """`side` is 0 or 1 while code is followed on one input alone. Writes are then for that input."""

    def __init__(self) -> None:
        self.state = State()
        self.side: int | None = None
        self.place: Place = ("", 0)
        self.work = 0  # about the number of pieces of syntax followed
        self._tables: dict[int, tuple[Any, list[Any]]] = {}
        self.given: dict[int, Any] = {}  # objects made before the call
        # Objects that some value may be on one input alone. A write to such a value may show which.
        self._parted: dict[int, Any] = {}
        self._homes: dict[
            int, tuple[Any, Any]
        ] = {}  # for contents that native code handed back, their handle

    def release(self, noisy: Noisy) -> Any:
        raise NotImplementedError

    @contextmanager
    def on(self, side: int | None) -> Iterator[None]:
        outer, self.side = self.side, side
        try:
            yield
        finally:
            self.side = outer

    def each_side(self, work: Callable[..., Any], *args: Any) -> tuple[Any, Any]:
        outer = self.side
        try:
            self.side = 0
            first = work(*args)
            self.side = 1
            return first, work(*args)
        finally:
            self.side = outer

    def home(self, value: Any) -> Any:
        if self.side is not None:
            value = on_side(value, self.side)
        found = self._homes.get(id(value)) if self._homes else None
        return value if found is None else found[1]

    def set(self, key: Any, value: Any, owner: Any = None) -> None:
        old = self.state.cells.get(key)
        unsure = False
        if self.side is not None:
            before = old.value if old is not None else UNBOUND if owner is None else self._unwritten(owner)
            own, other = on_side(value, self.side), on_side(before, 1 - self.side)
            value = (pair if owner is None else _both)(*((other, own) if self.side else (own, other)))
            unsure = old is not None and old.unsure
        self.state.cells[key] = Entry(value, owner, old is not None and old.born, unsure)

    def _unwritten(self, handle: Any) -> Any:
        return vars(handle) if is_instance(handle) else handle

    def new(self, handle: Any) -> Any:
        self.state.cells[id(handle)] = Entry(self._unwritten(handle), handle, born=True)
        return handle

    def look(self, value: Any) -> Any:
        """The contents. An instance's are its attributes. If they differ between the inputs, some Pair."""
        if type(value) in ATOMS:
            return value
        value = self.home(value)
        if type(value) is Pair:
            first, second = self.each_side(self.look, value)
            return first if first is second else value
        entry = self.state.cells.get(id(value))
        if entry is not None:
            value = entry.value if self.side is None else on_side(entry.value, self.side)
        elif type(value) is np.ndarray:
            return value if value.base is None else self._view(value)
        elif is_instance(value):
            return vars(value)
        elif type(value) is not tuple and is_tuple(value):
            kind: type = type(value)
            require_plain_tuple(kind)
        return self.current(value)

    def current(self, content: Any) -> Any:
        if type(content) is Lost:
            raise content.refusal(content.reason)
        if type(content) not in (Tracked, Rows):
            return content
        holds, cells = (content.value if type(content) is Rows else content).holds, self.state.cells
        if changed := {key for key, hold in holds.items() if cells.get(key) is not hold.entry}:
            with self.on(None):
                reached = self.reach(hold.handle for hold in holds.values())
            secret = reached.secret or reached.closures or changed & self._parted.keys()
            if type(content) is Rows or not content.public or secret:
                raise Unfollowed(_ALIASED)
            if content.kind in NUMERIC:
                return holding(forgotten(content), self._again(holds))
            grown = self.holds(reached.objects.values(), False) | self._again(holds)
            return unknown(Kind.ANY if reached.foreign else content.kind, holds=grown)
        fact = self.state.facts.get(id(content))
        return content if fact is None else fact[1]

    def require_unparted(self, reached: Reached) -> None:
        """For code that could tell which objects these are, as by a write or by `is`."""
        if reached.objects.keys() & self._parted.keys():
            raise Unfollowed("the data may decide which of several objects this is; work on a copy")

    def _again(self, holds: dict[int, Hold]) -> dict[int, Hold]:
        cells = self.state.cells
        self.work += len(holds) >> 4
        return {key: Hold(hold.handle, cells.get(key), hold.itself) for key, hold in holds.items()}

    def _view(self, view: Any) -> Any:
        root = root_of(view)
        if root is view:
            return view
        content = self.look(root)
        if content is root:
            return view
        if type(content) is Pair:
            return content
        if type(content) is np.ndarray and content.strides == root.strides and root.flags.forc:
            offset = view.__array_interface__["data"][0] - root.__array_interface__["data"][0]
            return (
                np.ndarray(view.shape, view.dtype, content.ravel("K"), offset, view.strides)
                if view.size
                else view
            )
        if type(content) is not Tracked or not content.public or not is_number(view):
            raise Unfollowed(_ALIASED)
        return holding(forgotten(constant(view)), self.holds([root], True))

    def holds(self, handles: Iterable[Any], itself: bool) -> dict[int, Hold]:
        """For a value that may be one of these, or if not `itself` may refer to one."""
        found, cells = dict[int, Hold](), self.state.cells
        pending, opened = [(handle, itself) for handle in handles], dict[tuple[int, bool], Any]()
        while pending:
            handle, itself = pending.pop()
            handle = self.home(handle)
            if type(handle) is Pair:
                pending += [(each, itself) for each in handle.sides]
                for own in self.each_side(self.holds, [handle], itself):
                    self._parted |= {key: hold.handle for key, hold in own.items()}
                continue
            if type(handle) is np.ndarray:
                handle = self.home(root_of(handle))
            if type(handle) in ATOMS or (type(handle) in (Tracked, Noisy) and not is_mutable(handle)):
                continue
            if id(handle) in found and found[id(handle)].itself >= itself:
                continue
            entry = self.state.cells.get(id(handle))
            found[id(handle)] = Hold(handle, entry, itself)
            content = handle if entry is None else entry.value
            for each in content.sides if type(content) is Pair else (content,):
                inner = holds_of(each)
                if not inner or (id(inner), itself) in opened:
                    continue
                opened[id(inner), itself] = inner
                self.work += len(inner) >> 4
                for key, hold in inner.items():
                    if key in found and not (itself and hold.itself > found[key].itself):
                        continue
                    if hold.entry is None and key not in cells and type(hold.handle) is Tracked:
                        # Nothing has written to it, so whatever it holds is among these already.
                        found[key] = hold if itself or not hold.itself else Hold(hold.handle, None, False)
                    else:
                        pending.append((hold.handle, itself and hold.itself))
        return found

    def write(self, handle: Any, content: Any) -> None:
        """Give the object new contents, and forget those of whatever it may share memory with."""
        handle = self.home(handle)
        if type(handle) is Pair:
            self.each_side(self.write, handle, content)
            return
        if type(handle) is np.ndarray and is_tensor(root_of(handle).base):
            raise Unfollowed("an array that shares a tensor's memory is changed; copy it first")
        if type(handle) is np.ndarray and root_of(handle) is not handle:
            self._write_view(handle, content)
            return
        if id(handle) in self.given or (type(handle) is np.ndarray and not handle.flags.writeable):
            raise Unfollowed(KEEPS_STATE)
        entry = self.state.cells.get(id(handle))
        old = handle if entry is None else entry.value
        holds: dict[int, Hold] = {}
        for each in old.sides if type(old) is Pair else (old,):
            holds |= holds_of(each)
        if holds:
            content = self.release(content) if type(content) is Noisy else content
            if type(content) not in (Tracked, Rows):
                content = constant(content)
            self.spoil([hold.handle for hold in holds.values() if hold.itself], content)
            content = holding(content, self._again(holds_of(content) | holds))
        self.set(id(handle), content, handle)

    def _write_view(self, view: Any, content: Any) -> None:
        root = root_of(view)
        whole = self.look(root)
        if type(whole) is Pair and self.side is None:
            self.each_side(self._write_view, view, content)
        elif type(whole) is type(content) is np.ndarray and root.flags.forc and view.flags.writeable:
            self.write(root, whole.copy("K"))
            self._view(view)[...] = content
        else:
            self.spoil([root], self.release(content) if type(content) is Noisy else content)

    def spoil(self, handles: Iterable[Any], written: Any) -> None:
        """Each of the objects may have had this written into it."""
        changed = [each for each in map(self.home, handles) if is_mutable(each) and not _is_locked(each)]
        if any(id(each) in self.given for each in changed):
            raise Unfollowed(KEEPS_STATE)
        reached = self.reach([written, *changed])
        lost = reached.secret or bool(reached.closures) or self.side is not None
        lost = lost or any(id(each) in self._parted for each in changed)
        holds = {} if lost else self.holds(reached.objects.values(), False)
        # Objects of which nothing is known share one content, or a long run would cost the cube of its calls.
        vague = [] if lost else [each for each in changed if self._is_vague(each)]
        shared = unknown(Kind.ANY if reached.foreign else Kind.INERT, holds=dict(holds))
        for inner in {id(own := self._stored(each).holds): own for each in vague}.values():
            shared.holds |= {key: hold for key, hold in inner.items() if hold.itself}
        places = set(map(id, vague))
        changed = [each for each in changed if id(each) not in places]
        # What is known of a tracked array is about to be forgotten, so it is not brought up to date.
        olds = [
            None if lost else (self._stored if type(self._stored(each)) is Tracked else self.look)(each)
            for each in changed
        ]
        for handle in vague:
            self.set(id(handle), shared, handle)
        pending = [shared]
        for handle, old in zip(changed, olds, strict=True):
            old = self.release(old) if type(old) is Noisy else old
            if lost or type(old) is Pair:
                content: Any = Lost(_ALIASED)
            elif is_number(old) or (type(old) is Tracked and old.kind in NUMERIC):
                content = forgotten(old if type(old) is Tracked else constant(old))
            else:
                own = holds | {key: hold for key, hold in holds_of(old).items() if hold.itself}
                own.pop(id(handle), None)
                content = unknown(Kind.ANY if reached.foreign else Kind.INERT, holds=own)
                pending.append(content)
            self.set(id(handle), content, handle)
        for content in pending:
            content.holds = self._again(content.holds)

    def _stored(self, handle: Any) -> Any:
        entry = self.state.cells.get(id(handle))
        return handle if entry is None else entry.value

    def _is_vague(self, handle: Any) -> bool:
        return type(content := self._stored(handle)) is Tracked and content.kind not in NUMERIC

    def _flat(self, content: Any) -> list[Any] | None:
        """One item of each type, if all are tuples of atoms. A long table is then not walked again."""
        if id(content) in self._tables:
            return self._tables[id(content)][1]
        kinds = {type(item): item for item in content}
        if not all(map(is_tuple, kinds.values())) or not ATOMS.issuperset(
            map(type, chain.from_iterable(content))
        ):
            return None
        if is_tuple(content) and len(content) > 8:
            self._tables[id(content)] = content, list(kinds.values())
        return list(kinds.values())

    def _parts(self, handle: Any, content: Any, found: Reached) -> Iterable[Any]:
        kind = type(content)
        if kind is Noisy:
            content = self.release(content)
            kind = type(content)
        if kind in (Tracked, Rows):
            found.secret |= kind is Rows or not content.public
            found.foreign |= kind is Tracked and content.kind is Kind.ANY
            return [hold.handle for hold in holds_of(content).values()]
        if kind is np.ndarray:
            inside = content.flat if content.dtype == object else ()
            return [*inside, root_of(handle)] if type(handle) is np.ndarray else inside
        if kind in MAPPINGS:
            found.foreign |= is_instance(handle)
            return [*content, *content.values(), getattr(content, "default_factory", None)]
        if kind in (list, set, frozenset, deque, bytearray) or is_tuple(content):
            found.foreign |= is_tuple(content) and kind is not tuple and len(vars(kind)) > len(content) + 12
            return (len(content) > 8 and self._flat(content)) or content
        if kind is slice:
            return content.start, content.stop, content.step
        if isinstance(content, type) and library_of(content):
            return ()
        found.foreign = True
        if kind is Closure:
            found.closures.append(content)
            return [*content.defaults, *content.named_defaults.values()]
        if kind in (Method, MethodType, partial):
            if kind is partial:
                return content.func, content.args, *content.keywords.values()
            return (
                (content.receiver, content.what) if kind is Method else (content.__self__, content.__func__)
            )
        if kind is FunctionType:
            cells = [] if library_of(content) else [_cell(cell) for cell in content.__closure__ or ()]
            return [*cells, content.__defaults__, *(content.__kwdefaults__ or {}).values()]
        if isinstance(content, GENERATORS):
            found.generators = True
        elif isinstance(content, BaseException):
            return content.args, vars(content)
        elif type(getattr(content, "__self__", None)) in (*CONTAINERS, np.ndarray):
            return [content.__self__]
        elif kind is Stream or not (
            callable(content) or kind in (ModuleType, UnionType) or is_library_data(content)
        ):
            found.secret = True  # Its insides are not known.
        return ()

    def reach(self, values: Iterable[Any], releasing: bool = True) -> Reached:
        """Everything within reach of the values. Any noise among it is released."""
        found, pending, seen = Reached(), list(values), dict[tuple[Any, ...], Any]()
        sided: list[tuple[Any, int | None]] = [(value, self.side) for value in pending]
        outer, parted = self.side, dict[int, Any]()
        try:
            while sided:
                value, self.side = sided.pop()
                if type(value) in ATOMS or value is UNBOUND or (id(value), self.side) in seen:
                    continue
                seen[id(value), self.side] = value
                handle = self.home(value)
                entry = self.state.cells.get(id(handle))
                content = handle if entry is None else entry.value
                if type(content) not in (Tracked, Rows, Lost):
                    try:
                        content = self.look(handle)
                    except Unfollowed as error:
                        content = Lost(str(error))
                if type(content) is Pair or type(handle) is Pair:
                    shared = content if type(content) is Tracked else None
                    found.secret |= not (shared.public if shared else self._agree(handle))
                    sided += [(handle, 0), (handle, 1)]
                    continue
                if (
                    type(handle) not in ATOMS
                    and not is_tuple(handle)
                    and (type(handle) is not Tracked or handle.mutable)
                ):
                    found.objects[id(handle)] = handle
                    if self.side != outer:
                        parted[id(handle)] = handle
                if type(content) is Lost:
                    found.secret = True
                    found.lost.append(content)
                elif (
                    content is not handle and type(content) is Tracked and (id(content), self.side, 0) in seen
                ):
                    continue  # Several objects share it.
                elif releasing or type(content) is not Noisy:
                    seen[id(content), self.side, 0] = content
                    parts = self._parts(handle, content, found)
                    sided += [(part, self.side) for part in parts if type(part) not in ATOMS]
        finally:
            self.side = outer
        if not found.secret:
            self._parted |= parted
        return found

    def _agree(self, handle: Any) -> bool:
        first, second = self.each_side(self.look, handle)
        if type(first) is type(second) is list or (is_tuple(first) and type(first) is type(second)):
            if len(first) != len(second):
                return False
            return all(
                not self.reach([pair(on_side(a, 0), on_side(b, 1))]).secret
                for a, b in zip(first, second, strict=True)
            )
        try:
            return identical(*self.each_side(self.plain, handle))
        except (NotPlain, Unfollowed):
            return first is second and type(first) in (Tracked, Noisy)

    def from_outside(self, value: Any) -> Any:
        """Note that the value, and all that it leads to, was there before the call."""
        if type(value) not in ATOMS and id(value) not in self.given:
            self.given[id(value)] = value
            if not isinstance(value, ModuleType | type | np.ufunc):
                self.given.update(self.reach([value], releasing=False).objects)
        return value

    def plain(self, value: Any, copies: dict[int, tuple[Any, Any]] | None = None) -> Any:
        """A real object with these contents. `copies` gets (that, its handle) where they are not one."""
        return self._plain(value, {} if copies is None else copies, {})

    def _plain(self, value: Any, copies: dict[int, tuple[Any, Any]], done: dict[int, Any]) -> Any:
        """`done` has the copy of each handle, so that an object that is met twice is still one object."""
        if type(value) in ATOMS:
            return value
        handle, content = self.home(value), self.look(value)
        if id(handle) in done:
            return done[id(handle)]
        kind = type(content)
        if kind in (Tracked, Rows, Noisy, Closure, Method):
            raise NotPlain
        if kind is Pair or (type(handle) is Pair and kind not in ATOMS):
            raise Divided
        if kind is Stream:
            raise NotPlain
        if kind is np.ndarray and content is not handle and type(handle) is np.ndarray:
            root = root_of(content)
            copies[id(root)] = root, self.home(root_of(handle))
            done[id(handle)] = content
            return content
        made = content
        if kind is list or is_tuple(content):
            if not ATOMS.issuperset(map(type, content)) and self._flat(content) is None:
                items = [self._plain(item, copies, done) for item in content]
                if any(a is not b for a, b in zip(items, content, strict=True)):
                    made = items if kind is list else tuple.__new__(kind, items)
        elif kind in MAPPINGS:
            self._require_current(content)
            values = {key: self._plain(item, copies, done) for key, item in content.items()}
            if any(values[key] is not item for key, item in content.items()):
                made = copy.copy(content)
                for key, item in values.items():
                    made[key] = item
            if is_instance(handle):
                if made is vars(handle):
                    return handle
                blank: Any = type(handle)
                attributes, made = made, blank.__new__(blank)
                vars(made).update(attributes)
        elif kind is slice:
            return slice(*self._plain((content.start, content.stop, content.step), copies, done))
        elif kind is partial:
            parts = self._plain((content.func, content.args, content.keywords), copies, done)
            return partial(parts[0], *parts[1], **parts[2])
        elif kind in (deque, set, frozenset) or (kind is np.ndarray and content.dtype == object):
            self._require_current(content.flat if kind is np.ndarray else content)
        if made is not handle and not is_tuple(made) and kind not in ATOMS:
            copies[id(made)] = made, handle
            done[id(handle)] = made
        return made

    def _require_current(self, members: Iterable[Any]) -> None:
        """For members that cannot be replaced by copies."""
        inside = list(members)
        if self.plain(inside) is not inside:
            raise Unfollowed(
                "an object that can change is a key, or is in a set, a deque or an array; keep it in a list"
            )

    def adopt(self, result: Any, copies: dict[int, tuple[Any, Any]]) -> Any:
        """Take in what native code returned, which may be or hold the copies that it was given."""
        if copies and type(result) not in ATOMS:
            values = result.items if type(result) is Stream else [result]
            for key in self.reach(values, releasing=False).objects.keys() & copies.keys():
                self._homes[key] = copies[key]
        return result


def _is_locked(value: Any) -> bool:
    return type(value) is np.ndarray and not root_of(value).flags.writeable


def _both(first: Any, second: Any) -> Any:
    return first if first is second else Pair((first, second))


def _cell(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None
