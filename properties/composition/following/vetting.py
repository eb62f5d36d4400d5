"""What a function that is not followed could do, from the names in its code. Anything unknown is refused."""

from __future__ import annotations

import builtins
import dis
import inspect
import pickle
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType, GenericAlias, MethodType, ModuleType, UnionType
from typing import Any

import numpy as np
from flint import arb, ctx

from exactdp.engine import draws
from exactdp.engine.outputs import flatten, is_tensor
from exactdp.engine.state.bytecode import with_inner
from exactdp.engine.support import deadline, progress
from exactdp.engine.support.origins import is_library, package_of
from exactdp.properties.composition.bounds.tracked import Unfollowed
from exactdp.properties.composition.following import known
from exactdp.properties.composition.following.known import ATOMS, MAPPINGS, words
from exactdp.properties.composition.following.objects import is_frozen, is_instance, is_tuple
from exactdp.properties.composition.following.store import GENERATORS, is_library_data

SILENT = (progress.report, deadline.check)
ARRAY_DATA = words(
    """
    shape size ndim dtype T real imag kind type itemsize eps tiny x fun success status
    """
)
_PLAIN_TYPES = (str, bytes, int, float, list, dict, set, tuple, range, slice, Fraction, Counter, deque)
_ATTRIBUTES = {
    *ARRAY_DATA,
    *known.READING_METHODS,
    *known.WRITING_METHODS,
    *(name for kind in _PLAIN_TYPES for name in dir(kind) if name[0] != "_"),
    *(
        "flat",
        "hexdigest",
        "digest",
        "_replace",
        "_asdict",
        "reduce",
        "accumulate",
        "reduceat",
        "data",
        "eliminate_zeros",
        "sum_duplicates",
        "setdiag",
        "row",
        "col",
        "nnz",
        "tocoo",
        "tocsr",
        "toarray",
        "indptr",
        "args",
        "at",
        "outer",
        "lower",
        "upper",
    ),
    *("__name__", "__getitem__", "__init__", "__post_init__", "__str__", "__len__"),
}
DRAWS = words(
    """
    random random_sample rand randn uniform integers randint randrange choice choices sample shuffle
    permutation laplace normal gauss normalvariate gumbel exponential expovariate standard_normal
    standard_exponential geometric binomial poisson gamma beta dirichlet multinomial multivariate_normal
    """
)
_GENERATED = words(
    """
    _replace _asdict _make __init__ __repr__ __eq__ __hash__ __lt__ __le__ __gt__ __ge__ __setattr__
    __delattr__ __new__ __getnewargs__ __replace__
    """
)
_RUNNING = known.TABLE_METHODS | {
    *known.TENSOR_METHODS,
    "flags",
    "writeable",
    "__setattr__",
    "workprec",
    *(name for name in dir(arb) if name[0] != "_"),
}
_NUMPY_KINDS = (np.generic, np.number, np.integer, np.floating, np.signedinteger, np.unsignedinteger)
_HARMLESS = ("object", "print", "next", "super", "type", "NotImplemented")
_LOOKING = ("getattr", "hasattr")


@dataclass(frozen=True)
class _Uses:
    chains: tuple[tuple[str, ...], ...]  # a global or a free variable, and the attributes read from it
    attributes: frozenset[str]
    stored: frozenset[str]
    writes: bool  # to a global, a free variable, or an attribute of anything but `self`
    lingers: bool  # whether it can hand back code that runs later


@lru_cache(maxsize=1024)
def _uses(code: CodeType) -> _Uses:
    chains, attributes, stored, writes = list[list[str]](), set[str](), set[str](), False
    for inner in with_inner(code):
        chain: list[str] | None = None
        last: Any = None
        for step in dis.get_instructions(inner):
            name, value = step.opname, step.argval
            if name in ("IMPORT_NAME", "LOAD_BUILD_CLASS"):
                raise Unfollowed(f"`{code.co_name}` imports a module or defines a class; do that outside it")
            if name in ("LOAD_GLOBAL", "LOAD_NAME") or (name == "LOAD_DEREF" and value in code.co_freevars):
                chains.append(chain := [value])
            elif name in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
                (attributes.add if chain is None else chain.append)(value)
            elif name != "EXTENDED_ARG":
                chain = None
            if name in ("STORE_GLOBAL", "DELETE_GLOBAL") or (
                name in ("STORE_DEREF", "DELETE_DEREF") and value in code.co_freevars
            ):
                chains.append([value])
                writes = True
            if name in ("STORE_ATTR", "DELETE_ATTR"):
                stored.add(value)
                writes |= (last[-1] if type(last) is tuple and last else last) != "self"
            last = value if name != "EXTENDED_ARG" else last
    lingers = any(
        inner.co_flags & inspect.CO_GENERATOR or (inner is not code and not inner.co_name.endswith("comp>"))
        for inner in with_inner(code)
    )
    return _Uses(tuple(map(tuple, chains)), frozenset(attributes), frozenset(stored), writes, lingers)


@dataclass
class Vetted:
    """Attributes:
    holders: The containers, instances and namespaces that the code could change.
    shared: The containers and instances that it reaches by itself, and not through its arguments.
    writes: Whether it assigns to a global or the like.
    foreign: Whether its result could be anything but built-in data.
    caches: Whether it may remember a result for an object.
    """

    holders: list[Any] = field(default_factory=list)
    shared: list[Any] = field(default_factory=list)
    writes: bool = False
    foreign: bool = False
    caches: bool = False

    def contents(self) -> list[Any]:
        return [_contents(holder) for holder in self.holders]

    def changed(self, before: list[Any]) -> bool:
        for old, new in zip(before, self.contents(), strict=True):
            if len(old) != len(new) or not all(
                a is b or (type(a) is bytes and a == b) for a, b in zip(old, new, strict=True)
            ):
                return True
        return False


def _contents(holder: Any) -> list[Any]:
    kind = type(holder)
    if kind is np.ndarray:
        return [holder.tobytes(), repr((holder.shape, holder.dtype, holder.flags.writeable)).encode()]
    if kind.__name__ == "cell":
        return [holder.cell_contents]
    if kind in MAPPINGS:
        return [*holder, *holder.values()]
    if kind in (list, set, deque, bytearray):
        return list(holder)
    if is_tensor(holder):
        return [repr(flatten(holder)).encode()]
    if is_library_data(holder):
        return [pickle.dumps(holder.to_dict() if hasattr(holder, "to_dict") else holder)]
    cached = {
        "__slotnames__",
        *(name for name in vars(holder) if type(getattr(kind, name, None)) is cached_property),
    }
    return [part for item in vars(holder).items() if item[0] not in cached for part in item]


class _Walk:
    def __init__(self, running: bool, names: Iterable[str]) -> None:
        self.running, self.found = running, Vetted()
        self.names, self.defined = set(names), set[str]()
        self.classes: list[type] = []
        self.seen: dict[int, Any] = {}
        self.pending: list[tuple[Any, bool]] = []

    def refuse(self, value: Any) -> None:
        name = (
            getattr(value, "__qualname__", None) or getattr(value, "__name__", None) or type(value).__name__
        )
        raise Unfollowed(f"the code uses `{name}`, which is not known to depend on its arguments alone")

    def walk(self) -> None:
        while self.pending:
            while self.pending:
                value, own = self.pending.pop()
                if type(value) not in ATOMS and id(value) not in self.seen:
                    self.seen[id(value)] = value
                    self.pending += [(part, own and not callable(value)) for part in self.visit(value, own)]
            for kind in self.classes:
                for name, member in vars(kind).items():
                    called = name in self.names or (
                        name.startswith("__") and isinstance(member, FunctionType)
                    )
                    if (
                        called
                        and id(member) not in self.seen
                        and type(member) not in ATOMS
                        and not _generated(member)
                    ):
                        self.pending.append((member, False))
        allowed = _ATTRIBUTES | self.defined | (_RUNNING if self.running else DRAWS)
        if strange := sorted(self.names - allowed):
            raise Unfollowed(
                f"the code uses `.{strange[0]}`, which is not known to depend on its arguments alone"
            )

    def visit(self, value: Any, own: bool) -> Iterable[Any]:
        kind, found = type(value), self.found
        if kind in (list, set, deque, bytearray, np.ndarray, *MAPPINGS) or is_instance(value):
            found.holders.append(value)
            if not own and not is_frozen(value) and (kind is not np.ndarray or value.flags.writeable):
                found.shared.append(value)
            if is_instance(value):
                self.defined.update(vars(value))
                return [*vars(value).values(), *([] if is_library(kind.__module__) else [kind])]
            if kind is np.ndarray:
                return list(value.flat) if value.dtype == object else ()
            return (
                [*value, *value.values(), getattr(value, "default_factory", None)]
                if kind in MAPPINGS
                else value
            )
        if is_tuple(value) or kind is frozenset:
            return value if kind in (tuple, frozenset) else (*value, kind)
        if (
            kind is slice
            or kind is GenericAlias
            or isinstance(value, Enum)
            or kind.__name__ == "_tuplegetter"
        ):
            return ()
        if is_library_data(value):
            found.holders += (
                [value] if package_of(kind.__module__) in ("pandas", "scipy") or is_tensor(value) else []
            )
            return ()
        if isinstance(value, GENERATORS) and not self.running:
            return ()
        return self.visit_code(value)

    def visit_code(self, value: Any) -> Iterable[Any]:
        kind, name = type(value), getattr(value, "__name__", "")
        if (
            any(value is each for each in (*SILENT, np.errstate, ctx, draws.rational, draws.positive))
            or known.is_known(value)
            or _is_abstract(value)
        ):
            return ()
        if vars(builtins).get(name) is value and (name in _HARMLESS or (self.running and name in _LOOKING)):
            return ()
        drawing = isinstance(getattr(value, "__self__", None), GENERATORS) and name in DRAWS
        if not self.running and (drawing or (vars(draws).get(name) is value and kind is FunctionType)):
            return ()
        if kind is MethodType and not drawing:
            return value.__func__, value.__self__
        if kind is partial:
            return value.func, value.args, tuple(value.keywords.values())
        self.found.caches |= kind is cached_property or kind.__name__ == "_lru_cache_wrapper"
        if kind in (staticmethod, classmethod, property, cached_property):
            return [
                getattr(value, name) for name in ("__func__", "fget", "fset", "func") if hasattr(value, name)
            ]
        if kind.__name__ == "_lru_cache_wrapper" and not is_library(value.__module__):
            return [value.__wrapped__]
        if type(getattr(value, "__self__", None)) in _PLAIN_TYPES and name in _ATTRIBUTES:
            return [value.__self__]
        if known.library_of(value) is None and isinstance(value, type):
            self.found.foreign = True
            self.classes.append(value)
            self.found.holders.append(value)
            self.defined.update(vars(value), getattr(value, "__annotations__", ()))
            return [base for base in value.__bases__ if not is_library(base.__module__)]
        if kind is not FunctionType or is_library(value.__globals__.get("__name__")):
            self.refuse(value)
        return self.visit_function(value)

    def visit_function(self, function: FunctionType) -> Iterable[Any]:
        uses, found = _uses(function.__code__), self.found
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self.names |= uses.attributes
        self.defined |= uses.stored
        found.writes |= uses.writes
        found.foreign |= uses.lingers
        if uses.writes:
            found.holders += [function.__globals__, function, *cells.values()]
        yield from (function.__defaults__, tuple((function.__kwdefaults__ or {}).values()))
        for name, *attributes in uses.chains:
            spaces = {name: cells[name].cell_contents} if name in cells else function.__globals__
            value = spaces.get(name, vars(builtins).get(name))
            while attributes and type(value) is ModuleType:
                found.holders += [value] if uses.writes else []
                value = getattr(value, attributes.pop(0), None)
            self.names.update(attributes)
            yield value
            if name in cells:  # An inner function may declare the same name global.
                yield function.__globals__.get(name)


def _is_abstract(value: Any) -> bool:
    """Whether it is a type that serves only to ask what another value is."""
    if isinstance(value, UnionType) or value is np.ndarray or value is Any:
        return True
    return isinstance(value, type) and (
        value in _NUMPY_KINDS or value.__module__ in ("numbers", "collections.abc")
    )


def _generated(member: Any) -> bool:
    """Whether `dataclass` or `namedtuple` wrote this method."""
    if getattr(member, "__wrapped__", None) is object.__repr__:  # The engine guards the default.
        return True
    function = inspect.unwrap(getattr(member, "__func__", member))
    if type(function) is not FunctionType or function.__name__ not in _GENERATED:
        return False
    return function.__code__.co_filename == "<string>" or is_library(function.__globals__.get("__name__"))


def vet(values: Iterable[Any], *, running: bool, names: Iterable[str] = (), own: bool = True) -> Vetted:
    """For code that will be `running` on plain values, or else that stands for any code on public ones."""
    walk = _Walk(running, names)
    walk.pending = [(value, own) for value in values]
    walk.walk()
    return walk.found
