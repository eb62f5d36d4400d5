"""What the follower's variables can hold, besides plain objects and tracked arrays."""

from __future__ import annotations

import ast
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from itertools import count
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from exactdp.engine.support.origins import is_library
from exactdp.engine.support.signals import Signal
from exactdp.properties.composition.bounds.tracked import Shape, Tracked, Unfollowed
from exactdp.properties.composition.cost import Cost, Noise, Place
from exactdp.properties.composition.following.known import ATOMS, MAPPINGS
from exactdp.properties.composition.following.source import Definition, Scope
from exactdp.properties.composition.spots import Mark

serials = count()

Stamps = tuple[tuple[Any, Any], ...]  # objects, each with something that any write to it replaces


class Unbound:
    """The value of a variable that has none."""


UNBOUND = Unbound()


class Diverged(Unfollowed):
    """The inputs go different ways here. An enclosing statement can still be followed on each in turn."""


class Reused(Unfollowed):
    """A draw that paid for one step is used for something else."""


class Final(Unfollowed):
    """Nothing more is to be tried, since a real object has changed or the work has run out."""


class NeedsCases(Final):
    """There is no point in going on without following each case apart."""


class Fork(Signal):
    """The statement goes on in each of these states, with these parts of it already worked out."""

    def __init__(self, ways: list[tuple[State, dict[Any, Any]]]) -> None:
        self.ways = ways


@dataclass(frozen=True, eq=False, slots=True)
class Ways:
    """The result of an operation that ends in several states."""

    ways: list[tuple[State, Any]]


@dataclass(frozen=True, eq=False, slots=True)
class Pair:
    """One object on the first input, and another on the second."""

    sides: tuple[Any, Any]


@dataclass(frozen=True, eq=False, slots=True)
class Lost:
    """A value that depends on the data in a way that has no bound. It may be kept, but not used.

    A generator is one too, with its `call`. Only a `for` loop or a comprehension can use that.
    """

    reason: str
    call: Any = None
    refusal: type[Unfollowed] = Unfollowed  # what a use raises


@dataclass(frozen=True, eq=False, slots=True)
class Stream:
    """An iterator or a view. It is good while its sources are as they were, and with `once` for one pass.

    Attributes:
        vectors: Further sources, which a loop may change, since `reread` then gives the item at a place.
    """

    items: list[Any]
    sources: Stamps
    once: bool
    vectors: Stamps = ()
    reread: Callable[[int], Any] | None = None
    hashed: bool = False  # whether `in` finds an item by its hash, as among the keys of a dict


@dataclass(frozen=True, eq=False, slots=True)
class Method:
    """A built-in type's method, or a user's function with its first argument."""

    receiver: Any
    what: Any


@dataclass(eq=False)
class Frame:
    scope: Scope
    parent: Frame | None
    function: FunctionType  # the real function around it, whose globals and cells it sees
    captured: bool = False
    first: Any = UNBOUND  # for `super()`
    consumer: Any = None  # in a generator, what takes each item
    taken: list[tuple[int, Entry | None]] | None = None  # in a comprehension, what its items were when made
    serial: int = field(default_factory=serials.__next__)


@dataclass(frozen=True, eq=False)
class Closure:
    """A function defined while following."""

    definition: Definition
    frame: Frame
    defaults: tuple[Any, ...]
    named_defaults: dict[str, Any]


@dataclass(eq=False)
class Draw:
    """Independent noise, or with `whole` one row of an array of it.

    Attributes:
        places: Where it may have been drawn. None of them, if other noise is added to it to make one law.
    """

    place: Place
    whole: Draw | None = None
    parts: dict[int, Draw] = field(default_factory=dict)
    serial: int = field(default_factory=serials.__next__)
    places: tuple[Place, ...] = ()

    def __post_init__(self) -> None:
        self.places = self.places or (self.place,)


@dataclass(eq=False)
class Noisy:
    """A centre plus noise, which is charged for when it is first used as anything else.

    Attributes:
        scale: A lower bound on the noise's scale, for each entry or for all.
        key: Equal for noises whose scales are certainly equal; None if the entries' may not be.
        sign: That of the noise's factor.
        core: The value of which this one is a public function. They are released together.
        parts: The values that were stacked to make it.
        rate: If set, these are coins that come up true with this probability.
        present: If set, there is one entry for each row that is there.
        places: Whether the coins have been turned into the places at which they are true.
        widest: An upper bound on the noise's scale, as far as floats can draw what that depends on.
        moved: If it is another plus, minus, times or over a public value: the operator and the two.
    """

    noise: Noise
    centre: Tracked
    shape: Shape
    draws: tuple[Draw, ...]
    place: Place
    scale: Any = 1.0
    key: Any = ()
    sign: int = 1
    core: Noisy | None = None
    parts: tuple[Noisy, ...] = ()
    rate: Fraction | None = None
    present: Tracked | None = None
    places: bool = False
    widest: float = 1.0
    released: Any = field(default=None, init=False)
    moved: tuple[str, Noisy, Tracked] | None = field(default=None, init=False)
    sample: Tracked | None = field(default=None, init=False)
    rows: dict[int, Noisy] = field(default_factory=dict, init=False)


class Use(Enum):
    """What has become of a draw. It may also have been spent on a `Noisy`, or be a `Threshold`."""

    FRESH = "not used"
    REVEALED = "public"
    SPLIT = "taken apart into rows"
    BURNT = "spent on a step that keeps it secret"


@dataclass(frozen=True)
class Threshold:
    place: Place
    key: Any
    sign: int
    entry: float = field(compare=False)  # what it cost to start; one figure once shifts settle
    spent: float


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """A variable's value, or an object's present contents. A write makes a new entry.

    Attributes:
        owner: The object, which this keeps alive.
        born: Whether the object exists only in states that have an entry for it.
        unsure: Whether the variable may be unbound.
        either: Whether the contents stand also for the object as it was before any write.
    """

    value: Any
    owner: Any = None
    born: bool = False
    unsure: bool = False
    either: bool = False


class Paid(NamedTuple):
    """A vector whose `parts` so far have cost at least `spent`, of the `whole` that they all could."""

    whole: float
    spent: float
    parts: frozenset[Any]


class Exit(Enum):
    RETURN, BREAK, CONTINUE = ast.Return, ast.Break, ast.Continue


@dataclass(eq=False, slots=True)
class State:
    """All that is known on some of the paths. Real objects are never changed: their contents are kept here.

    Attributes:
        cells: By (frame, name) for a variable, and by id for an object.
        facts: By id, a tracked value and what these paths know it to be.
        cases: States with different cases are not merged.
        idle: How many steps were of values that are the same on both inputs.
        chance: While a law is being listed, the probability of this path.
        marks: Where the steps so far were taken.
        paid: The vectors that are being released part by part.
    """

    cells: dict[Any, Entry] = field(default_factory=dict)
    draws: dict[Draw, Any] = field(default_factory=dict)
    facts: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    cost: Cost = field(default_factory=Cost)
    cases: tuple[tuple[int, int, int], ...] = ()  # (when, which, of how many)
    exit: Exit | None = None
    idle: int = 0
    chance: arb = field(default_factory=lambda: arb(1))
    marks: frozenset[Mark] = frozenset()
    paid: dict[Any, Paid] = field(default_factory=dict)

    def copy(self) -> State:
        return State(
            self.cells.copy(),
            self.draws.copy(),
            self.facts,
            self.cost,
            self.cases,
            self.exit,
            self.idle,
            self.chance,
            self.marks,
            self.paid,
        )


def is_instance(value: Any) -> bool:
    """Whether it is of a class of the user's own that keeps all its state in `__dict__`."""
    kind: Any = type(value)
    return bool(kind.__dictoffset__) and _is_plain_class(kind)


@lru_cache(maxsize=1024)
def _is_plain_class(kind: type) -> bool:
    if issubclass(kind, type | FunctionType | ModuleType | Enum | BaseException):
        return False
    if kind.__module__.startswith("exactdp.properties.composition"):
        return False
    if is_library(kind.__module__):
        return kind.__name__ == "SimpleNamespace"
    return kind.__new__ is object.__new__ and not any(
        vars(base).get("__slots__") or (is_library(base.__module__) and base.__module__ not in _BASES)
        for base in kind.__mro__
    )


_BASES = ("builtins", "abc", "typing")


def is_frozen(value: Any) -> bool:
    return bool(getattr(vars(type(value)).get("__dataclass_params__"), "frozen", False))


def is_record(value: Any) -> bool:
    """Whether it is a frozen instance that `==` does not compare by identity."""
    kind: Any = type(value)
    return is_frozen(value) and is_instance(value) and kind.__eq__ is not object.__eq__


def is_tuple(value: Any) -> bool:
    kind = type(value)
    return kind is tuple or (
        isinstance(value, tuple) and hasattr(kind, "_fields") and not kind.__dictoffset__
    )


def _layout(array: Any) -> Any:
    base = array.base if type(array.base) is np.ndarray else array
    offset = array.__array_interface__["data"][0] - base.__array_interface__["data"][0]
    return array.strides, offset, array.flags.num, repr(array.dtype.metadata)


def identical(a: Any, b: Any) -> bool:
    """Whether no code could tell these plain objects apart, but by their identity."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if kind is float:
        return struct.pack("d", a) == struct.pack("d", b)
    if kind is np.ndarray and not (_layout(a) == _layout(b) and identical(a.base, b.base)):
        return False
    if isinstance(a, np.generic) or kind is np.ndarray:
        return bool(
            a.dtype == b.dtype and a.dtype != object and a.shape == b.shape and a.tobytes() == b.tobytes()
        )
    if kind in (int, str, bytes, Fraction):
        return bool(a == b)
    if kind in ATOMS:
        return kind is not object and repr(a) == repr(b)
    if kind is slice:
        return identical((a.start, a.stop, a.step), (b.start, b.stop, b.step))
    if kind in (list, set, frozenset) or is_tuple(a) or (kind is deque and a.maxlen == b.maxlen):
        return len(a) == len(b) and all(map(identical, a, b))
    if kind in MAPPINGS:
        same_factory = getattr(a, "default_factory", None) is getattr(b, "default_factory", None)
        return same_factory and identical(list(a.items()), list(b.items()))
    if isinstance(a, np.dtype):
        return bool(a == b and a.metadata is b.metadata)
    return is_instance(a) and identical(vars(a), vars(b))


def is_constant(value: Any) -> bool:
    """Whether it is plain, and nothing in it can be changed."""
    if type(value) in ATOMS or isinstance(value, np.dtype):
        return True
    if type(value) is slice:
        return all(map(is_constant, (value.start, value.stop, value.step)))
    if is_tuple(value) or type(value) is frozenset:
        return all(map(is_constant, value))
    return is_record(value) and all(map(is_constant, vars(value).values()))


def pair(first: Any, second: Any) -> Any:
    if first is second or (is_constant(first) and identical(first, second)):
        return first
    return Pair((first, second))


def on_side(value: Any, side: int) -> Any:
    while type(value) is Pair:
        value = value.sides[side]
    return value
