"""All that a mechanism can get to: its code, its mutable state, its generators, and what is of no known kind.

This is the one walker of live objects. It follows globals and modules by the names that code uses, and
closures, defaults, attributes and containers whole.
"""

from __future__ import annotations

import builtins
import copyreg
import gc
import importlib.util
import itertools
import logging
import random
import re
import sys
import threading
import types
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from exactdp.engine.outputs import is_jax_array
from exactdp.engine.state import bytecode, natives, readers, tensors
from exactdp.engine.state.kinds import ATOMS, CACHE, GENERATORS, HOLDERS, LOCKS, PLAIN, is_sink, is_value
from exactdp.engine.state.places import MISSING, Place, Slot
from exactdp.engine.state.readers import Reader
from exactdp.engine.support import deadline
from exactdp.engine.support.origins import SINKS, is_engine, is_installed, is_library, is_standard, package_of
from exactdp.engine.support.signals import at_line

MOST_OBJECTS = 1_000_000
SAVED_TWISTER = -1  # among the scalars, for any copy of a Mersenne Twister's state

_OF_A_CLASS = (
    "_abc_impl",
    "__annotations__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__slotnames__",
)
_OF_A_LOGGER = ("_cache", "filters", "handlers", "level", "manager", "name", "parent")
_BY_COMPUTED_NAMES = ("importlib", "importlib_metadata", "dask", "distributed")  # They find any code.
_IMPORT_MODULE = importlib.import_module
_SEED = re.compile("seed|random_state", re.IGNORECASE)
_SMALL, _TWISTER_WORDS = 200, 624
_OWN_NAMESPACE = frozenset(("globals", "__globals__", "f_globals"))

_Function = TypeVar("_Function", bound=Callable[..., Any])
_checks: set[Callable[..., Any]] = set()


class Wrapper:
    """An object of the engine's that calls the user's code."""

    mechanisms: tuple[Any, ...]


def opaque(check: _Function) -> _Function:
    """Mark a check of exactdp's. It refuses to start inside a mechanism, so what it names is out of reach."""
    _checks.add(check)
    return check


class Use(NamedTuple):
    """The name in some code through which a thing was reached."""

    code: CodeType
    name: str

    def __str__(self) -> str:
        return at_line(self.code.co_filename, bytecode.line_of(self.code, self.name))


class Part(NamedTuple):
    """One piece of mutable state."""

    holder: Any
    reader: Reader
    use: Use | None


class Stranger(NamedTuple):
    """A native function or object of no known kind. `placed` if it lies where a stand-in could be put."""

    value: Any
    use: Use | None
    placed: bool = False


class Held(NamedTuple):
    """A generator, or what seeds one."""

    value: Any
    use: Use | None


class Clock(NamedTuple):
    """In place of a stranger's value: a library is asked for the time by this word."""

    word: str


class Reach:
    """With `entering`, every function is left unopened. Globals named in `skipping` are not followed.

    Attributes:
        by_id: Everything reached that is more than a number or a text, by its id.
        parts: Every piece of state that could change.
        places: Every slot that holds more than a number or a text.
        generators: The generators, and what seeds them.
        strangers: What is of no known kind.
        stand_ins: The engine's own objects.
        codes: The code that is not a known library's.
        unopened: Such code whose names are followed only if `enter` is told that it runs.
        namespaces: The globals of that code, by their id.
        classes: The classes that are not a known library's.
        libraries: The known libraries that were met.
        scalars: The texts, bytes and wide integers in variables, attributes and small containers.
        integers: The integers in those places, however small.
        called_seeds: The integers that are kept under a name such as `seed`, however small.
        named_builtins: The ids of the built-ins that the code names.
        loose: The ids of what is also held otherwise than by a slot or a tuple, as by a bound method.
        imported: The modules that `include` took in.
        too_large: Whether the walk stopped at `most` objects or the time limit, so that the rest is unknown.
    """

    def __init__(
        self, *roots: Any, entering: bool = False, most: int = MOST_OBJECTS, skipping: Iterable[str] = ()
    ) -> None:
        self.by_id: dict[int, Any] = {}
        self.parts: list[Part] = []
        self.places: list[Place] = []
        self.generators: list[Held] = []
        self.strangers: list[Stranger] = []
        self.stand_ins: list[Any] = []
        self.codes: list[CodeType] = []
        self.unopened: list[CodeType] = []
        self.namespaces: dict[int, dict[str, Any]] = {}
        self.classes: list[type] = []
        self.libraries: set[str] = set()
        self.scalars: set[str | bytes | int] = set()
        self.integers: set[int] = set()
        self.called_seeds: set[int] = set()
        self.named_builtins: set[int] = set()
        self.loose: set[int] = set()
        self.imported: list[ModuleType] = []
        self.too_large = False
        self._queries: list[tuple[Use, dict[str, Any]]] = []
        self._lookups: list[tuple[Use, dict[str, Any]]] = []  # perhaps in `sys.modules`
        self.roots, self._entering, self._most = roots, entering, most
        self._names: dict[str, Use | None] = {"__getattr__": None}
        self._skipped = frozenset(skipping)
        self._whole: set[str] = set()
        self._passed: set[str] = set()
        self._by_name: list[tuple[Any, Mapping[str, Any], set[str]]] = []
        self._only_called: list[tuple[Any, Use]] = []
        self._loggers: list[Any] = []  # whose handlers are not yet followed
        self._modules: list[tuple[ModuleType, Use]] = []  # not yet used as values
        self._imports: dict[str, Use] = {}  # not yet loaded
        self._taken: set[tuple[int, Any]] = set()
        self._pending: deque[tuple[Any, Use | None, bool]] = deque((root, None, False) for root in roots)
        self.settle()

    def add(self, values: Iterable[Any]) -> None:
        self._pending += ((value, None, False) for value in values)
        self.settle()

    def include(self, module: ModuleType) -> None:
        """Take in a module that was got by a computed name. Any text at hand may name one of its members."""
        self.imported.append(module)
        texts = (text for text in self.scalars if type(text) is str and text in vars(module))
        self._names = dict.fromkeys(texts) | self._names
        self._module(module, None)
        self.settle()

    def enter(self, code: CodeType, namespace: dict[str, Any]) -> None:
        self._open(code, namespace)
        self.settle()

    @property
    def objects(self) -> list[Any]:
        return list(self.by_id.values())

    def uses(self, name: str) -> bool:
        return name in self._names

    def settle(self) -> None:
        """Go on until nothing new is found. Call it again after an import."""
        while True:
            while self._pending:
                if (size := len(self.by_id)) >= self._most or not (size % 4096 or deadline.remaining()):
                    self.too_large = True
                    self._pending.clear()
                    return
                self._visit(*self._pending.popleft())
            self._follow_names()
            if not self._pending:
                return self._look_for_clocks()

    def _first(self, holder: Any, key: Any) -> bool:
        new = (id(holder), key) not in self._taken
        self._taken.add((id(holder), key))
        return new

    def _slot(self, place: Place, use: Use | None, named: bool = False) -> None:
        """`named` if the slot is a global or an attribute that code gets by its name, `use.name`."""
        if not self._first(place.holder, place.key):
            return
        self.parts.append(Part(place, readers.PLACE, use))
        self._note([value := place.get()])
        self._note_seeds([(use.name if named and use else getattr(place.key, "__name__", place.key), value)])
        if type(value) not in ATOMS:
            self.places.append(place)
            self._named(value, use) if named and use else self._pending.append((value, use, True))

    def _note(self, values: Collection[Any]) -> None:
        if len(values) <= _SMALL:
            self.integers.update(x for x in values if type(x) in (int, np.int64))
            self.scalars.update(
                x for x in values if type(x) in (str, bytes) or (type(x) is int and x >> 16 > 0)
            )
        elif len(values) - _TWISTER_WORDS in (0, 1) and all(type(x) is int for x in values):
            self.scalars.update([SAVED_TWISTER] * (max(values).bit_length() == 32))

    def _note_seeds(self, named: Iterable[tuple[Any, Any]]) -> None:
        numbers = ((name, value) for name, value in named if type(value) in (int, np.int64))
        self.called_seeds.update(int(n) for name, n in numbers if type(name) is str and _SEED.search(name))

    def _named(self, value: Any, use: Use) -> None:
        if issubclass(type(value), ModuleType):
            self._module(value, use)
        elif self._entering and type(value) in natives.BUILTIN_KINDS and use.name not in self._passed:
            # If it is called at all, the call is seen.
            self._only_called.append((value, use))
            self._pending.append((natives.owner_of(value), use, False))
        else:
            self._pending.append((value, use, True))

    def _follow_names(self) -> None:
        for name in [name for name in self._imports if name in sys.modules]:
            self._module(sys.modules[name], self._imports.pop(name))
        if id(sys.modules) in self.by_id:
            self._follow_lookups()
        if "pandas" in self.libraries:
            self._follow_pandas(sys.modules["pandas"])
        while self._loggers and self.uses("handlers"):  # A handler may keep the log where code can read it.
            logger = self._loggers.pop()
            self._by_name += [(vars(each), vars(each), set()) for each in logger.handlers]
            self._loggers += [logger.parent] if logger.parent and self.uses("parent") else []
        for holder, space, done in self._by_name:
            if isinstance(holder, dict) and "__dir__" in space and not is_library(space.get("__name__")):
                self._load(sys.modules.get(space.get("__name__", "")), done)
            for name in sorted((self._names.keys() & space.keys()) - done):
                done.add(name)
                self._slot(Place(holder, name), self._names[name], named=True)
        self._pending += ((value, use, True) for value, use in self._only_called if use.name in self._passed)
        self._only_called = [each for each in self._only_called if each[1].name not in self._passed]
        self._pending += ((module, use, True) for module, use in self._modules if use.name in self._whole)
        self._modules = [each for each in self._modules if each[1].name not in self._whole]

    def _follow_lookups(self) -> None:
        """Code may look in `sys.modules` for its own module, or for one that a text at hand names."""
        for use, namespace in self._lookups:
            if not {"__name__", "__module__"}.isdisjoint(use.code.co_names):
                self._everything_in(namespace, use)
            for text in [text for text in self.scalars if type(text) is str and text in sys.modules]:
                if isinstance(sys.modules[text], ModuleType) and not is_installed(text):
                    self._module(sys.modules[text], None)

    def _follow_pandas(self, pandas: ModuleType) -> None:
        """Users hang their own code on its classes, and it runs texts as code in their namespaces."""
        self._follow(
            [c for c in (pandas.DataFrame, pandas.Series, pandas.Index) if id(c) not in self.by_id], None
        )
        texts = (text for text in self.scalars if type(text) is str) if self._queries else ()
        words = {word for text in texts for word in re.findall(r"[^\W\d]\w*", text)}
        for use, namespace in self._queries:
            self._passed |= words
            self._names = dict.fromkeys(words, use) | self._names
            for word in sorted(words & namespace.keys()):
                self._slot(Place(namespace, word), Use(use.code, word), named=True)

    def _load(self, module: ModuleType | None, done: set[str]) -> None:
        """A module that loads its members when they are first asked for."""
        for name in sorted((self._names.keys() & dir(module)) - done) if module else ():
            if name not in vars(module):
                done.add(name)
                with suppress(Exception):
                    value = getattr(module, name)
                    if name in vars(module):
                        done.remove(name)
                    elif use := self._names[name]:
                        self._named(value, use)

    def _look_for_clocks(self) -> None:
        """Libraries read the clock natively, in a method or when they parse a text."""
        pandas, texts = sys.modules.get("pandas"), [text for text in self.scalars if type(text) is str]
        words = [
            word
            for word in natives.CLOCK_WORDS
            if (use := self._names.get(word)) and word in use.code.co_names
        ]
        # A word that may be asked of `datetime` instead is seen when it is.
        stamps = pandas and (id(pandas.Timestamp) in self.by_id or id(pandas.Period) in self.by_id)
        if "pandas" not in self.libraries or ("datetime" in self.libraries and not stamps):
            words = []
        if "pandas" in self.libraries or any(
            natives.NUMPY_DATES.search(name) for name in (*self._names, *texts)
        ):
            words += filter(natives.MEANS_NOW.fullmatch, texts)
        for word in sorted(words):
            if self._first(self, word):
                self.strangers.append(Stranger(Clock(word), self._names.get(word)))

    def _open(self, code: CodeType, namespace: dict[str, Any]) -> None:
        if not self._first(code, id(namespace)):
            return
        names = bytecode.names_in(code)
        self.codes.append(code)
        self.namespaces[id(namespace)] = namespace
        self._whole |= names.whole
        self._passed |= names.passed
        for name in names.attributes.difference(self._names):
            self._names[name] = Use(code, name)
        # pytest rewrites the asserts of its plugins, of which this package is one.
        own = package_of(namespace.get("__name__")) == "exactdp"
        for name in sorted(names.globals - self._skipped - ({"@pytest_ar"} if own else set())):
            self._slot(Place(namespace, name), Use(code, name), named=True)
            if name not in namespace and name in vars(builtins) and self._first(builtins, name):
                self.named_builtins.add(id(vars(builtins)[name]))
                self._named(vars(builtins)[name], Use(code, name))
        for dots, name in sorted(names.imports):
            with suppress(ImportError):
                full = importlib.util.resolve_name("." * dots + name, namespace.get("__package__"))
                self._imports |= {each: Use(code, name) for each in (full, package_of(full))}
        self._note(code.co_consts)
        self._queries += [(Use(code, word), namespace) for word in ("query", "eval") if word in code.co_names]
        if "modules" in code.co_names and not is_installed(namespace.get("__name__")):
            self._lookups.append((Use(code, "modules"), namespace))
        for word in _OWN_NAMESPACE.intersection(code.co_names):
            self._everything_in(namespace, Use(code, word))

    def _everything_in(self, namespace: dict[str, Any], use: Use | None) -> None:
        """Any name in it may be computed, but for those that pytest adds when it rewrites asserts."""
        self._new_names(namespace, use)
        for name in [name for name in namespace if not name.startswith(("__", "@py"))]:
            self._slot(Place(namespace, name), use and Use(use.code, name), named=True)

    def _new_names(self, holder: Any, use: Use | None) -> None:
        if self._first(holder, None):
            self.parts.append(Part(holder, readers.NEW_NAMES, use))

    def _module(self, module: ModuleType, use: Use | None) -> None:
        if is_engine(type(module).__module__):
            module = sys.modules[module.__name__]
        name = vars(module).get("__name__")
        if is_engine(name):
            return
        if is_library(name):
            self.libraries.add(package_of(name))
        elif use is not None:
            self._modules.append((module, use))
        if id(module) not in self.by_id:
            self.by_id[id(module)] = module
            self._by_name.append((vars(module), vars(module), set()))
            self._new_names(vars(module), use)
            self._pending.append((type(module), use, False))

    def _visit(self, value: Any, use: Use | None, placed: bool) -> None:
        kind = type(value)
        if kind in ATOMS or value is MISSING:
            return
        if not placed:
            self.loose.add(id(value))
        if issubclass(kind, ModuleType):
            self._module(value, None)
            if not (is_library(value.__name__) or is_engine(value.__name__) or value is sys):
                self._everything_in(vars(value), use)
        elif kind in natives.BUILTIN_KINDS or kind is types.MethodType:
            self._method(value, use, placed)
        elif kind is itertools.count or value is _IMPORT_MODULE:
            self.by_id[id(value)] = value
            self.strangers.append(Stranger(value, use, placed))
        elif kind is tuple or kind is partial or kind is staticmethod:
            # A stand-in for what it holds can be put in a new one.
            if self._first(value, placed):
                self.by_id[id(value)] = value
                own = [value.keywords, vars(value)] if kind is partial else []
                held = value if kind is tuple else [value.func, value.args] if own else [value.__func__]
                self._note(held)
                self.loose.update(map(id, value.args) if own else ())
                self._pending += ((item, use, placed) for item in held if type(item) not in ATOMS)
                self._follow(own, use)
        elif id(value) not in self.by_id:
            self.by_id[id(value)] = value
            if kind is FunctionType:
                self._function(value, use)
            elif issubclass(kind, type):
                self._class(value, use)
            else:
                self._instance(value, kind, use)

    def _follow(self, values: Iterable[Any], use: Use | None) -> None:
        self._pending += ((value, use, False) for value in values if type(value) not in ATOMS)

    def _method(self, method: Any, use: Use | None, placed: bool) -> None:
        owner = natives.owner_of(method)
        if type(method) is types.MethodType:
            self._follow([] if issubclass(type(owner), GENERATORS) else [method.__func__], use)
            # Bound before the stand-ins took the class's place, it would go round them.
            real = isinstance(owner, random.Random) and method.__func__.__module__ == "random"
            known = not real or method.__name__ not in ("seed", "setstate", "getstate")
        else:
            known = natives.knows(method)
        if not known:
            self.strangers.append(Stranger(method, use, placed))
        self._follow([owner], use)

    def _function(self, function: FunctionType, use: Use | None) -> None:
        module = function.__globals__.get("__name__")
        if function in _checks:
            return None
        if is_engine(module):
            return self._follow([vars(function).get("__wrapped__")], use)
        if package_of(module) in _BY_COMPUTED_NAMES:
            return self.strangers.append(Stranger(function, use))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            own = use if is_library(module) else Use(function.__code__, name)
            self._slot(Place(cell, "cell_contents"), own, named=True)
        if is_library(module):
            return self.libraries.add(package_of(module))
        if function.__defaults__:
            self._slot(Place(function, "__defaults__"), use)
        self._follow([function.__kwdefaults__, vars(function)], use)
        for code in bytecode.with_inner(function.__code__):
            # One function of the standard library or of JAX leads to hundreds, of which few ever run.
            if self._entering or is_standard(module) or package_of(module) == "jax":
                self.unopened.append(code)
            else:
                self._open(code, function.__globals__)

    def _class(self, kind: type, use: Use | None) -> None:
        module = kind.__module__
        if is_engine(type(kind).__module__):  # It stands for a real class.
            return self._follow([vars(kind).get("real")], use)
        if is_engine(module):
            return None
        if natives.native_base(kind) is kind:
            if not natives.knows(kind):
                self.strangers.append(Stranger(kind, use))
            return self.libraries.add(package_of(module))
        bases = [] if kind is random.Random else kind.__bases__  # Stand-ins cover its native base.
        self._follow([*bases, type(kind)], use)
        self._new_names(kind, use)
        # A class that a library makes to order may bear the library's name.
        if is_library(module) and getattr(sys.modules.get(module), kind.__name__, None) is kind:
            self.libraries.add(package_of(module))
            return self._by_name.append((kind, vars(kind), set()))
        self.classes.append(kind)
        for name in [name for name in vars(kind) if name not in _OF_A_CLASS]:
            self._slot(Place(kind, name), use)
        if self.uses("__subclasses__") and not is_library(module):
            self._follow(type.__subclasses__(kind), use)

    def _instance(self, value: Any, kind: type, use: Use | None) -> None:
        if kind is list or kind is dict:
            return self._container(value, kind, use)
        if is_engine(kind.__module__) and not issubclass(kind, np.ndarray):
            self.stand_ins.append(value)
            return self._follow(value.mechanisms if issubclass(kind, Wrapper) else (), use)
        if (kind.__module__, kind.__name__) == ("_pytest.config", "Config"):  # It leads to every test.
            return self.strangers.append(Stranger(value, use))
        if is_sink(value, kind):
            if use is not None and vars(sys).get(use.name) is value:  # That is not to hold the stream.
                del self.by_id[id(value)]
            if isinstance(value, logging.Logger):
                self.parts += [Part(each, readers.LIST, use) for each in (value.handlers, value.filters)]
                self.parts.append(Part(value, readers.LEVEL, use))
                self._loggers.append(value)
                self._attributes(value, lambda name: name not in _OF_A_LOGGER, use)
            elif id(value) in self.by_id:
                self.parts.append(Part(value, readers.CLOSED, use))
            return self.libraries.update(SINKS)
        if is_library(kind.__module__):
            self.libraries.add(package_of(kind.__module__))
            if readers.is_index(value):
                return self.parts.append(Part(value, readers.INDEX, use))
            if is_value(kind):
                return None
        if readers.is_table(value):
            return self._table(value, use)
        if readers.is_column(value) and is_library(kind.__module__):
            return self.parts.append(Part(value, readers.COLUMN, use))
        if is_jax_array(value):
            return self._follow([vars(value)], use)
        base = natives.native_base(kind)
        if kind is not base and kind.__dictoffset__ and is_installed(kind.__module__):
            wrapped = object.__getattribute__(value, "__dict__").get("__wrapped__")
            if type(wrapped) is FunctionType and base not in PLAIN and not natives.knows(base):
                # A compiled function. Behind it lies a whole compiler, which changes as it works.
                self.strangers.append(Stranger(value, use))
                return self._follow([wrapped], use)
        if kind is not base:
            self._follow([kind], use)
            for owner in kind.__mro__[: kind.__mro__.index(base)]:
                for member in vars(owner).values():
                    if type(member) is types.MemberDescriptorType and member.__objclass__ is owner:
                        self._slot(Slot(value, member), use)
        if issubclass(base, threading.local):
            self._follow([vars(value)], use)
        elif issubclass(kind, random.Random):  # Its spare normal draw is part of its stream.
            self._attributes(value, lambda name: name != "gauss_next", use)
        elif kind.__dictoffset__ and (kind is not base or base in PLAIN or issubclass(base, BaseException)):
            self._follow([object.__getattribute__(value, "__dict__")], use)
        if base in readers.BY_BASE:
            self._container(value, base, use)
        elif issubclass(base, tuple | frozenset):
            self._follow(base.__iter__(value), use)
        elif issubclass(kind, (*GENERATORS, random.Random)):
            self.generators.append(Held(value, use))
            if kind is np.random.SeedSequence:
                self._note(np.ravel(np.array(value.entropy, object)).tolist())
        elif issubclass(base, BaseException):
            self._slot(Place(value, "args"), use)
        elif tensors.is_readable(value):
            self._tensor(value, use)
        elif base not in PLAIN:
            self._native(value, base, use)

    def _tensor(self, tensor: Any, use: Use | None) -> None:
        self.libraries.add("torch")
        self.parts.append(Part(tensor, tensors.TENSOR, use))
        self._follow([tensor._base], use)
        for name in tensors.HELD:
            self._slot(Place(tensor, name), use)

    def _container(self, value: Any, base: Any, use: Use | None) -> None:
        if value is sys.modules or value is sys.meta_path or value is copyreg.dispatch_table:
            # They lead to all of the process.
            return self.strangers.append(Stranger(value, use))
        self.parts.append(Part(value, readers.BY_BASE[base], use))
        if issubclass(base, dict | list):
            keyed = issubclass(base, dict)
            self._note(dict.values(value) if keyed else value)
            self._note_seeds(dict.items(value) if keyed and len(value) <= _SMALL else ())
            if keyed and not ATOMS.issuperset(map(type, dict.keys(value))):
                self._follow(dict.keys(value), use)
            if not ATOMS.issuperset(map(type, dict.values(value) if keyed else list.__iter__(value))):
                for key, item in dict.items(value) if keyed else enumerate(list.__iter__(value)):
                    if type(item) not in ATOMS:
                        self.places.append(Place(value, key))
                        self._pending.append((item, use, True))
            if base is defaultdict:
                self._slot(Slot(value, vars(defaultdict)["default_factory"]), use)
        elif base is np.ndarray:
            plain = np.ndarray.view(value, np.ndarray)
            self._note(plain.tolist() if plain.shape == (_TWISTER_WORDS,) else ())
            self._follow([value.base, *(plain.ravel().tolist() if plain.dtype.hasobject else ())], use)
        elif base is set or base is deque:
            self._follow(base.__iter__(value), use)

    def _attributes(self, value: Any, counts: Callable[[str], bool], use: Use | None) -> None:
        self._new_names(value, use)
        for name in list(filter(counts, vars(value))):
            self._slot(Place(vars(value), name), use)

    def _table(self, table: Any, use: Use | None) -> None:
        self.parts.append(Part(table, readers.TABLE, use))
        self._attributes(table, partial(readers.is_users, table), use)
        self._follow([type(table), table.attrs], use)
        for column in readers.columns_of(table):
            self._follow(column.tolist() if column.dtype == object else (), use)

    def _native(self, value: Any, base: type, use: Use | None) -> None:
        """An object with state that is not its attributes."""
        if base is types.CellType:
            return self._slot(Place(value, "cell_contents"), use)
        if base is ContextVar:
            return self._follow([value.get(MISSING), readers.default_of(value)], use)
        if issubclass(base, weakref.ref):
            return self._follow([value()], use)
        if base in LOCKS:
            return self.parts.append(Part(value, readers.LOCK, use))
        if base is CACHE:
            return self._cache(value, use)
        if base is np.ufunc or natives.is_compiled_function(value):
            if not natives.knows(value):
                self.strangers.append(Stranger(value, use))
            return self._follow([each for each in gc.get_referents(value) if type(each) is FunctionType], use)
        is_getter = base.__module__ in ("operator", "_collections", "collections")
        if base.__module__.lstrip("_").startswith(("hashlib", "blake2", "sha")) and hasattr(base, "digest"):
            return self.parts.append(Part(value, readers.DIGEST, use))
        if base in HOLDERS or (is_getter and not hasattr(base, "__next__")):
            return self._follow(gc.get_referents(value), use)
        if natives.knows(base) and not hasattr(base, "__next__"):
            with suppress(Exception):
                readers.PICKLED.save(value)
                self.parts.append(Part(value, readers.PICKLED, use))
                return self._follow([each for each in gc.get_referents(value) if callable(each)], use)
        if base is SimpleQueue or (
            hasattr(base, "__next__") and base.__module__ in ("builtins", "itertools")
        ):
            # Its place cannot be read, but it may hold a generator whose seed can.
            self._follow([each for each in gc.get_referents(value) if type(each) is not CodeType], use)
        self.strangers.append(Stranger(value, use))

    def _cache(self, cache: Any, use: Use | None) -> None:
        self._follow([cache.__wrapped__, vars(cache)], use)
        if not is_library(cache.__module__) and package_of(cache.__module__) != "exactdp":
            self.parts.append(Part(cache, readers.CACHE, use))
            # The collector lists the entries of a bounded cache first, and its own table after them.
            held = [each for each in gc.get_referents(cache) if each is not vars(cache)]
            table = held.pop(max(place for place, each in enumerate(held) if type(each) is dict))
            self._follow(
                [*held, *(table.values() if cache.cache_parameters()["maxsize"] is None else ())], use
            )
