"""Attributes and calls: which callee is followed, which has a rule, and which is run or taken as public."""

from __future__ import annotations

import bisect
import copy
import dataclasses
import heapq
import inspect
import logging
import math
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from fractions import Fraction
from functools import cached_property, partial, reduce
from types import FunctionType, GenericAlias, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np

from exactdp.engine import draws
from exactdp.engine.calling import caller
from exactdp.engine.compose import Composition
from exactdp.engine.ideal import WRITTEN
from exactdp.engine.outputs import is_tensor
from exactdp.engine.support.origins import is_library, package_of
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.spans import POSITIVE
from exactdp.properties.composition.bounds.tracked import NUMERIC, Kind, NoRule, Tracked, Unfollowed, unknown
from exactdp.properties.composition.following import declared, known
from exactdp.properties.composition.following.arithmetic import no_rule
from exactdp.properties.composition.following.draws import EXACT_DRAWS
from exactdp.properties.composition.following.flow import Spent
from exactdp.properties.composition.following.known import ATOMS, MAPPINGS
from exactdp.properties.composition.following.listing import Listing
from exactdp.properties.composition.following.natives import Native, taken_ahead
from exactdp.properties.composition.following.objects import (
    Closure,
    Diverged,
    Final,
    Method,
    Noisy,
    Pair,
    Reused,
    Stamps,
    State,
    Stream,
    Ways,
    is_constant,
    is_frozen,
    is_instance,
    is_tuple,
)
from exactdp.properties.composition.following.store import (
    GENERATORS,
    Divided,
    NotPlain,
    is_library_data,
    require_plain_tuple,
)
from exactdp.properties.composition.following.vetting import ARRAY_DATA, DRAWS, SILENT

_PLAIN_WORK = 1500  # after this much, a call on plain values is run and no longer followed
_PUBLIC_WORK = 1500  # and one on public values is taken to do anything that it can with them
_SOME_WORK, _OFTEN = 40, 8
_DEEPEST = 24
_MISSING = object()
_SHALLOW: dict[type, tuple[str, ...]] = {
    list: ("append", "insert", "pop", "clear", "reverse", "copy"),
    dict: ("get", "pop", "setdefault", "clear", "copy"),
}
_CALLING = (bisect.bisect_left, bisect.bisect_right, reduce, heapq.nlargest, heapq.nsmallest)
_STAND_INS = ("exactdp.engine.capture", "exactdp.engine.ideal", "exactdp.engine.adapters")
_LOGGING = ("debug", "info", "warning", "error")
_PRINTING = {"sep": (str, NoneType), "end": (str, NoneType), "flush": (bool,)}
_LOGGED = {"exc_info": (bool,), "stack_info": (bool,), "stacklevel": (int,)}
_TYPES = {
    Kind.BOOL: ((bool,), (np.bool_,)),
    Kind.INT: ((int,), (np.int64,)),
    Kind.FLOAT: ((float, Fraction), (np.float64, np.float32)),
}


def member_of(kind: type, name: str, after: type | None = None) -> Any:
    order = kind.__mro__[kind.__mro__.index(after) + 1 :] if after else kind.__mro__
    return next((vars(base)[name] for base in order if name in vars(base)), _MISSING)


class Calls(Listing):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.depth = 0
        self.splitting = True  # whether a public index is worth following case by case here
        self.generator: Callable[[], Any] = np.random.default_rng
        self._heavy: dict[Any, bool] = {}  # by code and kind of arguments: whether following is too slow
        self._harmless = defaultdict[Any, float](float)
        self._building: list[Any] = []

    def follow(self, function: FunctionType | Closure, args: list[Any], named: dict[str, Any]) -> Any:
        raise NotImplementedError

    def bound(self, receiver: Any, name: str) -> Any:
        return self.single(self.attribute(receiver, name))

    def attribute(self, value: Any, name: str) -> Any:
        handle, content = self.home(value), self.look(value)
        kind = type(content)
        if name.startswith("__") and name not in (
            "__name__",
            "__init__",
            "__getitem__",
            "__setitem__",
            "__iter__",
            "__len__",
            "__bool__",
            "__call__",
            "__contains__",
            "__setattr__",
            "__post_init__",
        ):
            raise Unfollowed(f"`{name}` is not followed")
        if kind is Pair:
            first = self.each_side(self.look, value)[0]
            if is_instance(self.each_side(self.home, value)[0]):
                kinds = {type(each) for each in self.each_side(self.home, value)}
                member = member_of(kinds.pop(), name)
                if (
                    not kinds
                    and type(member) is FunctionType
                    and not any(name in each for each in self.each_side(self.look, value))
                ):
                    return Method(value, member)
            elif name not in ARRAY_DATA and (
                type(first) in (Tracked, Noisy) or inspect.isroutine(getattr(type(first), name, None))
            ):
                return Method(value, Native(name))
            return self.apart(lambda: self.attribute(value, name))
        if kind in (Tracked, Noisy, Rows):
            return self._array_attribute(value, content, name)
        if declared.is_fixed_class(type(handle)):
            return declared.member(handle, name)
        if is_instance(handle):
            return self._own_attribute(handle, content, name)
        if isinstance(content, (*GENERATORS, logging.Logger)):
            return Method(content, Native(name))
        if kind is ModuleType or isinstance(content, type | Enum | np.ufunc | BaseException | FunctionType):
            if (
                isinstance(content, type)
                and type(member_of(content, name)) is classmethod
                and not known.library_of(content)
            ):
                return Method(content, member_of(content, name).__func__)
            return self.from_outside(self.shallowly(self._real_attribute, content, name))
        if is_tuple(content) and kind is not tuple and name not in ("index", "count"):
            member = member_of(kind, name)
            if name in content._fields or name == "_replace":
                return getattr(content, name) if name != "_replace" else Method(content, Native(name))
            return self._bind(content, member, name)
        if kind in (Closure, Method, Stream):
            raise Unfollowed(f"`.{name}` of a function or an iterator is not followed")
        if inspect.isroutine(getattr(kind, name, None)) and not inspect.isdatadescriptor(getattr(kind, name)):
            return Method(value, Native(name))
        plain = (
            name in ARRAY_DATA
            or kind in ATOMS
            or kind is slice
            or (is_library_data(content) and name not in ("iloc", "loc", "at", "iat"))
        )
        if not plain or name == "base":
            raise Unfollowed(f"`.{name}` of a `{kind.__name__}` is not followed")
        return self.natively(getattr, [value, name], {}, True)

    def _real_attribute(self, value: Any, name: str) -> Any:
        if not hasattr(value, name):
            self.throw(AttributeError(name), native=True)
        return getattr(value, name)

    def _array_attribute(self, value: Any, content: Any, name: str) -> Any:
        trouble = no_rule(f".{name}")
        if type(content) is Tracked and content.kind in NUMERIC:
            self.as_numpy(content)
        elif type(content) is Noisy and not content.shape:
            self.as_numpy(content.centre)
        if type(content) is not Tracked or content.kind in NUMERIC:
            if name in ("shape", "size", "ndim"):
                return self.measure(content, name)
            if name == "T":
                return self.library(np.transpose, [value], {})
        opaque = type(content) is Tracked and content.kind is Kind.ANY
        if name in ARRAY_DATA or opaque or name not in known.READING_METHODS | known.WRITING_METHODS:
            if name not in ARRAY_DATA and not opaque:
                raise Unfollowed(f"`.{name}` of a released value is not followed")
            if type(content) is Tracked and content.kind is Kind.ANY:
                return self.publicly(Native(name), [value], {}, trouble)
            return self.publicly(getattr, [value, name], {}, trouble)
        return Method(value, Native(name))

    def _own_attribute(self, handle: Any, attributes: dict[str, Any], name: str) -> Any:
        kind = type(handle)
        if member_of(kind, "__getattribute__") is not object.__getattribute__ and not is_library(
            kind.__module__
        ):
            raise Unfollowed(f"`{kind.__name__}` has its own way to read attributes")
        member = member_of(kind, name)
        if name in attributes and not inspect.isdatadescriptor(member):
            return attributes[name]
        if type(member) is cached_property:
            self.require_as_cached(handle, is_frozen(handle))
            found = self.single(self.invoke(member.func, [handle], {}))
            if id(handle) in self.given or is_frozen(handle):
                self.plain(found)
                return self.from_outside(found)
            self.write(handle, {**self.look(handle), name: found})
            return found
        return self._bind(handle, member, name)

    def _bind(self, handle: Any, member: Any, name: str) -> Any:
        if member is _MISSING:
            if hasattr(type(handle), "__getattr__"):
                raise Unfollowed(f"`{type(handle).__name__}` has its own way to read attributes")
            self.throw(AttributeError(name), native=True)
        kind = type(member)
        if kind is property:
            return self.invoke(member.fget, [handle], {})
        if (
            kind in (FunctionType, classmethod)
            or kind.__name__ == "_lru_cache_wrapper"
            or member is object.__init__
        ):
            return Method(type(handle), member.__func__) if kind is classmethod else Method(handle, member)
        if kind is not staticmethod and hasattr(kind, "__get__"):
            raise Unfollowed(f"the descriptor `{name}` is not followed")
        return self.from_outside(member.__func__ if kind is staticmethod else member)

    def inherited(self, owner: type, handle: Any, name: str) -> Any:
        """`super().name`."""
        if not is_instance(self.home(handle)):
            raise Unfollowed("`super` is followed only in the methods of a plain class")
        return self._bind(handle, member_of(type(self.home(handle)), name, owner), name)

    def set_attribute(self, value: Any, name: str, new: Any, plainly: bool = False) -> None:
        handle, content = self.home(value), self.look(value)
        if type(content) is Pair:
            self.apart(lambda: self.set_attribute(value, name, new, plainly))
            return
        if type(content) is Tracked and content.kind is Kind.ANY:
            self.publicly(Native("__setattr__"), [value, new], {}, no_rule(f".{name}"), writes=True)
            return
        if not is_instance(handle):
            raise Unfollowed(
                f"an attribute of a `{type(handle).__name__}` is set; keep no state between calls"
            )
        member, building = member_of(type(handle), name), any(handle is each for each in self._building)
        if type(member) is property and member.fset is not None:
            self.single(self.invoke(member.fset, [handle, new], {}))
            return
        own = member_of(type(handle), "__setattr__")
        if inspect.isdatadescriptor(member) or not (
            building if is_frozen(handle) and plainly else type(own) is not FunctionType
        ):
            raise Unfollowed(f"`{type(handle).__name__}` has its own way to set attributes")
        self.write(handle, {**content, name: new})

    def invoke(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        self.tick()
        content = self.look(function)
        kind = type(content)
        if kind is Pair:
            return self.apart(lambda: self.invoke(function, args, named))
        if written := declared.law_of(self.home(function), [*args, *named.values()], self.home):
            law, needs_rng = written
            return self.invoke(
                self.from_outside(law), args, named | ({"rng": self.generator()} if needs_rng else {})
            )
        if declared.is_fixed_class(content):
            return self.natively(content, args, named, True)
        if type(self.home(function)) is Composition:
            content, kind = self.home(function), Composition
        if is_instance(self.home(function)) and kind is dict:
            return self.invoke(self.bound(function, "__call__"), args, named)
        if kind is Method:
            if type(content.what) is Native:
                return self._method(content.receiver, content.what.__name__, args, named)
            return (
                None
                if content.what is object.__init__
                else self.invoke(content.what, [content.receiver, *args], named)
            )
        if kind is GenericAlias:
            return self.invoke(content.__origin__, args, named)
        if kind is partial:
            return self.invoke(content.func, [*content.args, *args], content.keywords | named)
        if kind is Tracked:
            return self.publicly(
                Native("__call__"),
                [function, *args],
                named,
                no_rule("a function chosen by a release"),
                writes=True,
            )
        if kind is Composition:
            return tuple(
                self.single(self._part(part, args[0], *args[1:], *named.values()))
                for part in content.mechanisms
            )
        owner = getattr(content, "__self__", None)
        if isinstance(owner, GENERATORS):
            names = (
                name
                for name in DRAWS
                if getattr(type(owner), name, None) is getattr(content, "__func__", content)
            )
            return self.generate(owner, next(names, content.__name__), args, named)
        if type(owner) in (*known.CONTAINERS, np.ndarray, str):
            return self._method(owner, content.__name__, args, named)
        if kind is MethodType and not known.is_known(content):
            return self.invoke(content.__func__, [owner, *args], named)
        if any(content is each for each in EXACT_DRAWS):
            return self.exact_draw(content, args, named)
        found = self._builtin(content, args, named)
        if found is not NotImplemented:
            return found
        if known.is_known(content):
            return self._known(content, args, named)
        if (
            kind is FunctionType
            and content.__globals__.get("__name__", "").startswith(_STAND_INS)
            and content not in WRITTEN
        ):
            raise Unfollowed("the code makes a generator, or uses the clock or the system; draw from `rng`")
        if kind is Closure or (kind is FunctionType and not is_library(content.__globals__.get("__name__"))):
            return self._own_function(content, args, named)
        if kind.__name__ == "_lru_cache_wrapper" and not is_library(content.__module__):
            try:
                return self.from_outside(self.natively(content, args, named, False))
            except NotPlain:
                raise Unfollowed(
                    "a cached function is called on a released value; call it without the cache"
                ) from None
        if isinstance(content, type) and not known.library_of(content):
            return self._construct(content, args, named)
        name = getattr(content, "__qualname__", kind.__name__)
        raise Unfollowed(f"the code calls `{name}`, which is not known to depend on its arguments alone")

    def _part(self, mechanism: Any, data: Any, rng: Any = None) -> Any:
        """One of the mechanisms of `compose`, on its own copy of the data."""
        own = self.library(copy.deepcopy, [data], {})
        return self.invoke(self.from_outside(caller(mechanism)), [own, rng or self.generator()], {})

    def _iterated(self, function: Any, args: list[Any]) -> list[Any]:
        """An iterator or a view of a dict is as good as a list only to a callee that just runs over it."""
        if type(function) is Native:
            places = range(len(args) if function.__name__ in known.ITERATING_METHODS else 0)
        else:
            places = known.iterated_by(function, len(args))
        for place, each in enumerate(args):
            if place not in places and Stream in map(type, self.each_side(self.home, each)):
                name = getattr(function, "__name__", "a function")
                raise Unfollowed(f"`{name}` is given an iterator or a view of a dict; make a list of it")
        return [self.unstreamed(each) for each in args]

    def _known(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        args = self._iterated(function, args)
        if isinstance(function, np.ufunc) and len(args) == function.nin and list(named) == ["out"]:
            (out,) = named["out"] if is_tuple(named["out"]) else (named["out"],)
            kinds = {type(each) for each in self.each_side(self.look, out)}
            if kinds <= {np.ndarray, Tracked, Noisy, Rows} and function.nout == 1:
                self.store(out, ..., self.single(self.library(function, args, {})))
                return out
        if function in _CALLING and Closure in map(type, (*args, *named.values())):
            start = self.state.copy()
            try:
                return self._calling_back(function, args, named)
            except (NotPlain, Divided):
                self.state = start
        if not known.may_write(function, len(args), named):
            return self.library(function, args, named)
        trouble = no_rule(function.__name__)
        try:
            if known.writes_first(function):
                return self.changing(function, args, named)
            return self.natively(function, args, named, False)
        except NotPlain:
            adds = getattr(function, "__self__", None) is np.add and function.__name__ == "at"
            if adds and len(args) == 3 and not named and self.reach(args).secret:
                return self.scatter(*args)
            return self.publicly(function, args, named, trouble, writes=True)

    def _calling_back(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        """Run a function that calls one defined here, for as long as that gives plain values."""

        sequence = 0 if function in (bisect.bisect_left, bisect.bisect_right) else 1

        def callable_(value: Any, only_read: bool = False) -> Any:
            if type(value) is Closure:
                return lambda *given: self._constant(self.single(self.invoke(value, list(given), {})))
            listed = only_read and type(self.look(value)) is list
            return self._constant(tuple(self.evenly(value)) if listed else value)

        try:
            return function(
                *(callable_(each, place == sequence) for place, each in enumerate(args)),
                **{key: callable_(each) for key, each in named.items()},
            )
        except (TypeError, ValueError) as error:
            raise Unfollowed(f"the code raises {error!r}") from None

    def _constant(self, value: Any) -> Any:
        if not is_constant(found := self.plain(value)):
            raise NotPlain
        return found

    def _method(self, receiver: Any, name: str, args: list[Any], named: dict[str, Any]) -> Any:
        content = self.look(receiver)
        if isinstance(content, GENERATORS):
            return self.generate(content, name, args, named)
        if isinstance(content, logging.Logger) and name in _LOGGING:
            return self._silent(args, named)
        first = self.each_side(self.look, receiver)[0] if type(content) is Pair else content
        kind, method = dict if type(first) in MAPPINGS else type(first), Native(name)
        if name == "_replace" and is_tuple(content):
            return self.shallowly(partial(content._replace, **named))
        if name == "__getitem__" and len(args) == 1:
            return self.item(receiver, args[0])
        args = self._iterated(method, args)
        if not named and (
            name in _SHALLOW.get(kind, ())
            or (kind, name) in ((list, "extend"), (dict, "items"), (dict, "keys"), (dict, "values"))
        ):
            try:
                return self._shallow(receiver, name, args)
            except NotPlain:
                pass
        if name in known.WRITING_METHODS and not (kind is str or is_library_data(first)):
            try:
                if kind is set and name == "pop":  # Sets that look alike may give up different members.
                    raise NotPlain
                return self.changing(method, [receiver, *args], named)
            except NotPlain:
                if (
                    named
                    or kind is np.ndarray
                    or kind in (Noisy, Rows)
                    or (kind is Tracked and first.kind in NUMERIC)
                ):
                    return self.publicly(method, [receiver, *args], named, no_rule(name), writes=True)
                return self.loosely(method, receiver, args)
        allowed = (
            known.TABLE_METHODS
            if package_of(type(first).__module__) in ("pandas", "scipy")
            else known.TENSOR_METHODS
            if is_tensor(first)
            else known.READING_METHODS
        )
        if name not in allowed and not (
            type(first) in ATOMS
            and not isinstance(first, np.generic)
            or type(first).__module__.startswith(("flint", "_hashlib"))
            and name != "update"
        ):
            raise Unfollowed(f"`.{name}` of a `{type(first).__name__}` is not followed")
        if (type(first) is np.ndarray or kind in (Tracked, Noisy, Rows)) and (
            "out" in named or (hasattr(np, name) and known.may_write(getattr(np, name), len(args) + 1, named))
        ):
            raise Unfollowed(f"`.{name}` is given an array to write to; use its result instead")
        return self.library(method, [receiver, *args], named)

    def _shallow(self, receiver: Any, name: str, args: list[Any]) -> Any:
        """A method of a list or a dict that does not look at the values."""
        try:
            content = self.look(receiver)
            if type(content) is Pair or (name == "extend" and args and type(self.look(args[0])) is Pair):
                raise Divided
            keyed = name not in ("append", "extend") and args
            given = [self.key(args[0]), *args[1:]] if keyed else args
        except Divided:
            if name not in ("append", "extend"):
                self.each_side(self.plain, args[:1])
            return self.apart(lambda: self._shallow(receiver, name, args))
        if name in ("items", "keys", "values"):
            items = list(self.shallowly(getattr(content, name), *args))
            return Stream(items, ((receiver, content),), False, hashed=name == "keys")
        if name == "extend" and len(args) == 1:
            given = [self.listed(args[0])]
            if given[0] is None:
                raise NotPlain
        if name in ("get", "copy"):
            return self.shallowly(getattr(content, name), *given)
        changed = copy.copy(content)
        result = self.shallowly(getattr(changed, name), *given)
        self.write(receiver, changed)
        return result

    def _silent(self, args: list[Any], named: dict[str, Any], printed: bool = False) -> None:
        """Text that is only printed or logged is no output."""
        allowed = _PRINTING if printed else _LOGGED
        if not (args or printed) or any(
            type(each) not in allowed.get(key, ()) for key, each in named.items()
        ):
            raise Unfollowed("text is printed or logged with arguments that could raise; leave them out")
        if any(is_instance(each) for each in self.reach(args, releasing=False).objects.values()):
            raise Unfollowed("an object with methods of its own is printed")

    def _builtin(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        """The functions that move values about without looking at them. NotImplemented for any other."""
        name, count = getattr(function, "__name__", ""), len(args)
        if any(function is each for each in SILENT):
            return None
        if function is print or (name in _LOGGING and vars(logging).get(name) is function):
            if named.get("file") not in (None, sys.stdout, sys.stderr):
                return NotImplemented
            options = {key: each for key, each in named.items() if key != "file" or function is not print}
            return self._silent(args, options, function is print)
        if (
            function is np.random.default_rng
            and not named
            and (not args or args[0] is None or isinstance(args[0], GENERATORS))
        ):
            return (
                args[0]
                if args and isinstance(args[0], np.random.Generator)
                else self.generator()
                if not args or args[0] is None
                else NotImplemented
            )
        if function is np.random.default_rng:
            raise Unfollowed("noise comes from a generator whose seed is not secret; draw from `rng`")
        if function is np.empty:
            return self.unwritten_array(args, named)
        if function is logging.getLogger:
            return logging.getLogger(*self.setting(args))
        if function is partial and args:
            return self._partial(args, named)
        if function is dataclasses.replace and count == 1 and self.is_own_object(args[0]):
            kept = {
                each.name: self.look(args[0])[each.name]
                for each in dataclasses.fields(self.home(args[0]))
                if each.init
            }
            return self._construct(type(self.home(args[0])), [], kept | named)
        if function is object.__setattr__ and count == 3:
            return self.set_attribute(args[0], self.setting(args[1]), args[2], True)
        if function is draws.rational and type(self.look(args[0])) in (Tracked, Noisy):
            return self.library(function, args, named)
        if name == "cast" and known.is_known(function) and count == 2:
            return args[1]
        if function in (max, min) and list(named) == ["key"] and count == 1:
            return self._best(function, args[0], named["key"])
        if function is sorted and "key" in named and count == 1:
            return self._sorted(args[0], named)
        if function in (enumerate, zip, reversed, list, tuple, iter, dict) and args:
            return self._regrouped(function, args, named)
        if function in (list, dict) and not args:
            return self.new(function(**named))
        if named:
            return NotImplemented
        if function is len and count == 1:
            return self.length(args[0])
        if function is isinstance and count == 2:
            return self._is_a(args[0], self.setting(args[1]))
        if function is type and count == 1:
            return self._type(args[0])
        if (
            function is callable
            and count == 1
            and (type(self.look(args[0])) in (Closure, Method) or self.is_own_object(args[0]))
        ):
            return type(self.look(args[0])) is not dict or callable(self.home(args[0]))
        if function is getattr and count == 2:
            return self.attribute(args[0], self.setting(args[1]))
        if function is hasattr and count == 2:
            try:
                return self.natively(hasattr, args, {}, True)
            except NotPlain:
                raise Unfollowed("`hasattr` of a released value is not followed") from None
        return NotImplemented

    def _partial(self, args: list[Any], named: dict[str, Any]) -> Any:
        if not callable(args[0]):
            raise Unfollowed("`partial` of a function defined here is not followed; use a lambda")
        make: Any = partial
        return make(*args, **named)

    def _regrouped(self, function: Any, args: list[Any], named: dict[str, Any]) -> Any:
        many, make = args if function is zip else args[:1], function
        if any(type(self.look(each)) is Pair for each in many):
            return self.apart(lambda: self._regrouped(function, args, named))
        if function not in (dict, reversed):
            many = list(map(self.iterable, many))
            args = [*many, *args[len(many) :]]
            if any(type(self.look(each)) is Pair for each in many):
                return self._regrouped(function, args, named)
        content, sources = self.look(args[0]), self.sources(many)
        streams = [each for each in map(self.home, many) if type(each) is Stream]
        sources += tuple(source for each in streams for source in each.sources)
        if function is dict and type(content) in MAPPINGS and not is_instance(self.home(args[0])):
            return dict(content, **named)
        if any(type(each := self.look(one)) in (Tracked, Noisy) and not each.shape for one in many):
            trouble = no_rule(function.__name__)
            item = content.item if type(content) is Tracked and function in (list, tuple, reversed) else None
            found = self.publicly(function, [self.unstreamed(each) for each in args], named, trouble)
            return replace(found, item=item)
        if function in (dict, reversed) and self.is_own_object(args[0]):
            raise Unfollowed(f"`{function.__name__}` of an object is not followed; make a list of it")
        lists = [self.listed(each) for each in many]
        if any(each is None for each in lists):
            raise NoRule("the length of a list depends on an earlier release")
        if function is dict:
            try:
                lists = [[(self.key(key), value) for key, value in map(self.evenly, lists[0] or ())]]
            except Divided:
                return self.apart(lambda: self._regrouped(function, args, named))
        if (
            function is zip
            and len({len(each or ()) for each in lists}) > 1
            and any(type(each) is Stream for each in many)
        ):
            raise Unfollowed("`zip` leaves an iterator partly used")
        options, rest = (named, []) if function is dict else self.setting((named, args[len(many) :]))
        made = self.shallowly(partial(make, *lists, *rest, **options))
        if type(made) in (list, tuple, dict):
            return made
        return self._iterator(function, many, lists, Stream(taken_ahead(made), sources, True))

    def _iterator(self, function: Any, many: list[Any], lists: list[Any], made: Stream) -> Stream:
        """An iterator reads each entry of a vector only when it gets there. A matrix's rows are views."""
        vectors: Stamps = ()
        readers: list[Callable[[int], Any]] = []
        for each, items in zip(map(self.home, many), lists, strict=True):
            content: Any = each if type(each) is Stream else self.look(each)
            if type(content) in (np.ndarray, Tracked, Noisy) and len(content.shape) == 1:
                vectors += self.stamps(hold.handle for hold in self.holds([each], True).values())
                readers.append(partial(self.item, each))
            elif type(content) is Stream and content.reread is not None:
                vectors += content.vectors
                readers.append(content.reread)
            else:
                readers.append(items.__getitem__)

        def reread(place: int) -> Any:
            at = len(made.items) - 1 - place if function is reversed else place
            parts = tuple(self.single(read(at)) for read in readers)
            if function is enumerate:
                return made.items[place][0], parts[0]
            return parts if function is zip else parts[0]

        return replace(made, vectors=vectors, reread=reread) if vectors else made

    def _keys(self, values: Any, key: Any) -> tuple[list[Any], list[Any]]:
        values = self.iterable(values)
        stamps, items = self.read_from(values), self.evenly(values)
        keys = [self.single(self.invoke(key, [item], {})) for item in items]
        if self.has_changed(stamps):
            raise Unfollowed("a container is changed while its keys are worked out; use a copy")
        return items, keys

    def _best(self, function: Any, values: Any, key: Any) -> Any:
        if type(self.look(values)) is Tracked and not self.look(values).shape:
            return NotImplemented
        items, keys = self._keys(values, key)
        try:
            place = self.natively(_place_of_best, [function, keys], {}, True)
        except NotPlain:
            if not all(
                self.is_array(each) or type(self.look(each)) is Pair for each in keys
            ) or self.tracked_shape(self.operand(keys)) != (len(keys),):
                raise NoRule("the keys of `max` or `min` are not numbers") from None
            place = self.single(self.library(np.argmax if function is max else np.argmin, [keys], {}))
            objects = not all(map(self.is_array, items)) and self.side is None and self.tracked(place).public
            if objects and (ways := self.by_cases([(item, 1) for item in items])):
                return ways
        return self.item(items, place)

    def _sorted(self, values: Any, named: dict[str, Any]) -> Any:
        if named["key"] is None or (type(self.look(values)) is Tracked and not self.look(values).shape):
            return NotImplemented
        items, keys = self._keys(values, named["key"])
        try:
            order = self.evenly(self.natively(_order, [keys, named.get("reverse", False)], {}, True))
        except NotPlain:
            self.publicly(sorted, [keys, named.get("reverse")], {}, no_rule("sorted"))
            order = [unknown(Kind.INT, (), POSITIVE, numpy=False) for _ in items]
        return [self.item(items, place) for place in order]

    def length(self, value: Any) -> Any:
        content = self.look(value)
        kind = type(content)
        if kind is Pair:
            return self.apart(lambda: self.length(value))
        if self.is_own_object(value):
            return self.special(value, "__len__")
        if (
            kind is Rows
            or (kind is Noisy and (content.present is not None or content.places))
            or (kind in (Tracked, Noisy) and content.shape)
        ):
            return self.item(self.measure(content, "shape"), 0)
        if kind is Tracked:
            self.may_lack_items(content)
            if content.kind not in NUMERIC:
                self.publicly(len, [value], {}, no_rule("len"))
            return unknown(Kind.INT, (), POSITIVE, numpy=False)
        return self.shallowly(len, self.consume(content) if kind is Stream and not content.once else content)

    def _types(self, value: Any) -> tuple[type, ...] | None:
        """The types that it may have on the present input, or None if it could have any."""
        handle, content = self.home(value), self.look(value)
        if type(content) is Noisy:
            content = (
                replace(content.centre, shape=content.shape)
                if content.rate is None
                else self.release(content)
            )
        if type(content) is Rows or (type(content) is Tracked and content.shape and content.kind in NUMERIC):
            return (np.ndarray,)
        if type(content) is Tracked:
            if content.kind not in _TYPES or content.mutable:
                return None
            python, numpy = _TYPES[content.kind]
            return (
                python + numpy
                if content.numpy is None or content.uneven
                else numpy
                if content.numpy
                else python
            )
        if type(content) is Closure:
            return (FunctionType,)
        if type(content) in (Method, Stream):
            raise Unfollowed("the type of a function or an iterator is not followed")
        return (type(handle if is_instance(handle) else content),)

    def _is_a(self, value: Any, wanted: Any) -> Any:
        if type(self.look(value)) is Pair:
            return self.apart(lambda: self._is_a(value, wanted))
        answers = {self.shallowly(issubclass, each, wanted) for each in self._types(value) or ()}
        if len(answers) == 1:
            return answers.pop()
        self.public_reach([value], no_rule("isinstance"))
        return unknown(Kind.BOOL, (), numpy=False)

    def _type(self, value: Any) -> Any:
        if type(self.look(value)) is Pair:
            return self.apart(lambda: self._type(value))
        if isinstance(self.look(value), np.random.Generator | np.random.RandomState):
            raise Unfollowed("the exact class of a generator is asked for; use `isinstance`")
        found = self._types(value) or ()
        return found[0] if len(found) == 1 else self.publicly(repr, [value], {}, no_rule("type"))

    def _construct(self, kind: type, args: list[Any], named: dict[str, Any]) -> Any:
        if issubclass(kind, tuple) and hasattr(kind, "_fields") and not kind.__dictoffset__:
            require_plain_tuple(kind)
            return self.shallowly(partial(kind, *args, **named))
        if issubclass(kind, Exception) and all(
            type(member_of(kind, name)) is not FunctionType for name in ("__init__", "__new__", "__str__")
        ):
            return self.shallowly(partial(kind, *args, **named))
        if issubclass(kind, Exception):
            return self.publicly(kind, args, named, Diverged("the data reach an exception"))
        made = (
            object.__new__(kind) if kind.__new__ is object.__new__ and not inspect.isabstract(kind) else None
        )
        if type(type(kind).__call__) is FunctionType or not is_instance(made) or hasattr(kind, "__del__"):
            raise Unfollowed(f"`{kind.__name__}` is not a plain class")
        initial = member_of(kind, "__init__")
        self._building.append(self.new(made))
        try:
            if (
                dataclasses.is_dataclass(kind)
                and type(initial) is FunctionType
                and initial.__code__.co_filename == "<string>"
            ):
                self._fill(made, initial, args, named)
            else:
                self.single(self.invoke(Method(made, initial), args, named))
        finally:
            self._building.pop()
        if is_frozen(made):
            fields = self.look(made)
            if type(fields) is not dict:
                raise Unfollowed(f"the fields of a `{kind.__name__}` could not be followed")
            vars(made).update(fields)
            del self.state.cells[id(made)]
        return made

    def _fill(self, made: Any, initial: FunctionType, args: list[Any], named: dict[str, Any]) -> None:
        """What the `__init__` that `dataclass` writes does."""
        given = self.shallowly(partial(inspect.signature(initial).bind, made, *args, **named)).arguments
        owner = next(base for base in type(made).__mro__ if vars(base).get("__init__") is initial)
        fields = dataclasses.fields(owner)
        if {*list(inspect.signature(initial).parameters)[1:]} - {each.name for each in fields}:
            raise Unfollowed("`InitVar` is not followed")
        for each in fields:
            if each.name in given:
                self.set_attribute(made, each.name, given[each.name], True)
            elif each.default_factory is not dataclasses.MISSING:
                self.set_attribute(
                    made, each.name, self.single(self.invoke(each.default_factory, [], {})), True
                )
            elif each.init:
                self.set_attribute(made, each.name, self.from_outside(each.default), True)
        if hasattr(owner, "__post_init__"):
            self.special(made, "__post_init__")

    def _is_plain(self, values: Any) -> bool:
        try:
            self.each_side(self.plain, values) if self.side is None else self.plain(values)
        except (NotPlain, Unfollowed):
            return False
        return True

    def _is_idle(self, function: Any, given: list[Any]) -> bool:
        """Whether the call seems to be of a helper on public values alone."""
        if self.depth < 2 or self.side is not None or self.tactics.patient or type(function) is Closure:
            return False
        return not any(_depends(each) or type(each) is Rows or isinstance(each, GENERATORS) for each in given)

    def _count_plain(self, code: Any, given: list[Any], start: State, drew: bool) -> None:
        """A function that has often been seen to leave its plain arguments alone is run from then on."""
        cells, objects = self.state.cells, self._in(start, self.reach, given, False).objects
        harmless = not drew and all(cells.get(key) is start.cells.get(key) for key in objects)
        self._harmless[code] += 1 if harmless else -math.inf
        if self._harmless[code] >= _OFTEN:
            self._heavy[code, True] = True

    def _own_function(self, function: FunctionType | Closure, args: list[Any], named: dict[str, Any]) -> Any:
        """Follow it. Failing that: follow it on each input, list its law, run it, or find it public."""
        if self.depth >= _DEEPEST:
            raise Unfollowed("calls are nested too deeply; use a loop")
        given = [*args, *named.values()]
        code = getattr(function, "__code__", None)
        runnable = code is not None and not any(
            isinstance(each, GENERATORS) or type(each) in (Tracked, Noisy, Rows, Closure) for each in given
        )
        start, place, splitting = self.state.copy(), self.place, self.splitting

        def follow() -> Any:
            return self.follow(function, args, named)

        def again(way: Callable[[], Any]) -> Any:
            self.state, self.place = start.copy(), place
            try:
                return way()
            except (Final, Reused):
                raise
            except (Unfollowed, NotPlain):
                return NotImplemented

        def run() -> Any:
            return self.natively(function, args, named, False)

        def tried() -> Any:
            return self._tried(follow, start, again, run if runnable else None, publicly)

        def skip() -> Any:
            found = again(run) if runnable else NotImplemented
            if found is NotImplemented and not plain and not self._in(start, self.reach, given, False).secret:
                found = again(partial(publicly, Unfollowed("")))
                self.notes.skipped |= found is not NotImplemented
            return found

        publicly = partial(self.publicly, function, args, named)
        plain = runnable and self._is_plain(given)
        self.depth += 1
        outer, self.arguments = self.arguments, [function, *given]
        try:
            heavy = self._heavy.get((code, plain))
            if heavy and (found := skip()) is not NotImplemented:
                return found
            if heavy is None and (plain or self._is_idle(function, given)):
                try:
                    work, draws_before = self.work, self.notes.draws
                    with self.allowing(_PLAIN_WORK if plain else _PUBLIC_WORK):
                        found = tried()
                    if plain and self.work - work > _SOME_WORK and type(found) is not Ways:
                        self._count_plain(code, given, start, self.notes.draws > draws_before)
                    return found
                except Spent:
                    if self.work > self.allowed:
                        raise
                found = skip()
                self._heavy[code, plain] = found is not NotImplemented
                if found is not NotImplemented:
                    return found
            self.state = self.state if heavy is False else start.copy()
            return tried()
        finally:
            self.depth, self.splitting, self.place = self.depth - 1, splitting, place
            self.arguments = outer

    def _tried(self, follow: Callable[[], Any], start: State, again: Any, run: Any, publicly: Any) -> Any:
        drawn, draws_before, place = self.drawn, self.notes.draws, self.place
        try:
            return self.or_listed(follow, start) if self.depth > 1 else follow()
        except (Final, Reused):
            raise
        except Unfollowed as error:
            trouble = error
            trouble.place = trouble.place or self.place
        ways = (
            [lambda: self.apart(follow)]
            if isinstance(trouble, Diverged) and self.side is None and self.drawn == drawn
            else []
        )

        def listed() -> Any:
            """One input may draw where the other does not."""
            if self.notes.draws == draws_before:
                return NotImplemented
            self.place = place
            return self.listed_step(follow, start.copy(), True)

        ways += [listed] if ways and self.depth > 1 else []
        ways += [run] if run is not None else []
        ways += [partial(publicly, trouble)] if self.depth > 1 else []
        for way in ways:
            if (found := again(way)) is not NotImplemented:
                return found
        raise trouble

    def or_listed(self, work: Callable[[], Any], start: State) -> Any:
        """The work's result; or if that would depend on the data and on finite draws, its law as one step."""
        drawn, place, merged = self.drawn, self.place, self.notes.has_cases
        try:
            found = work()
        except (Final, Reused):
            raise
        except Unfollowed as trouble:
            trouble.place, self.place = trouble.place or self.place, place
            # Where cases have been merged, following them apart is the likelier remedy.
            worthwhile = self.drawn > drawn and (self.tactics.cases or self.notes.has_cases == merged)
            listed = self.listed_step(work, start.copy(), True) if worthwhile else NotImplemented
            if listed is NotImplemented:
                raise
            return listed
        results = found.ways if type(found) is Ways else [(self.state, found)]
        if self.drawn > drawn and any(_depends(value) for _, value in results):
            self.place = place
            listed = self.listed_step(work, start.copy(), self.depth > 1)
            return found if listed is NotImplemented else listed
        return found


def _depends(value: Any) -> bool:
    if is_tuple(value):
        return any(map(_depends, value))
    return type(value).__name__ in ("Pair", "Lost") or (type(value) is Tracked and not value.public)


def _place_of_best(function: Any, keys: list[Any]) -> int:
    return function(range(len(keys)), key=keys.__getitem__)  # type: ignore[no-any-return]


def _order(keys: list[Any], reverse: bool) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)
