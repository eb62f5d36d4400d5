"""The distinct inputs of some pairs, and the laws of a mechanism on them."""

from __future__ import annotations

import io
import pickle
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np

from exactdp.engine.analysis import Analysis, analyse, require_outermost
from exactdp.engine.calling import Mechanism, copied, name_of
from exactdp.engine.copying import owner_of
from exactdp.engine.errors import Unsupported, UsageError
from exactdp.engine.law import FREE, OPAQUE, WHOLE, Composed, Flat, Law, Sequenced, Shuffled
from exactdp.engine.outputs import Raised, canonical, flatten
from exactdp.engine.session import Effort
from exactdp.engine.support import deadline
from exactdp.engine.symbolic.steps import STEPS
from exactdp.properties.loss.measures import Comparison
from exactdp.properties.support.settings import MAX_PAIRS
from exactdp.properties.support.showing import show

_MOST_LISTED = 2000
_SCALARS = {bool, int, float, str, type(None)}


class _Spelling(pickle.Pickler):
    """Writes what a copy would be built from, with each class, function and label standing for itself.

    Attributes:
        traits: What a run's copy has besides: the arrays' layouts, and the objects that stay themselves.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._met: dict[int, tuple[int, Any]] = {}
        self._blocks: dict[int, tuple[int, Any]] = {}  # of memory, each with the first array in it
        self.traits: list[Hashable] = []

    def _note(self, value: Any) -> None:
        if isinstance(value, np.ndarray):
            block, first = self._blocks.setdefault(id(owner_of(value)), (len(self._blocks), value))
            self.traits += value.strides, value.flags.writeable, block, value.ctypes.data - first.ctypes.data
        elif is_dataclass(value) or (isinstance(value, float | np.floating) and value != value):
            self.traits.append(_Itself(value))

    def persistent_id(self, value: Any) -> int | None:
        """A change to a part that is met twice shows in both places."""
        self._note(value)
        if not isinstance(value, list | dict | set | bytearray | np.ndarray) and not hasattr(
            value, "__dict__"
        ):
            return None
        if id(value) in self._met:
            return self._met[id(value)][0]
        self._met[id(value)] = len(self._met), value
        return None

    def reducer_override(self, value: Any) -> Any:
        known_by_identity = isinstance(value, type) or type(value).__eq__ is vars(object)["__eq__"]
        if known_by_identity and value is not int:
            return int, (id(value),)
        return NotImplemented


class _Itself:
    """Equal only for one object, which it keeps, so that its id is not used again."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is _Itself and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def _identity(data: Any) -> tuple[Hashable, Hashable]:
    """Its value and its traits. Equal only for inputs that no code could tell apart."""
    try:
        shape, leaves = flatten(data)
        items = data if type(data) in (tuple, list) else [data]
        if _SCALARS.issuperset(map(type, items)):
            return (shape, canonical(leaves)), tuple(_Itself(item) for item in items if item != item)
        speller = _Spelling(spelt := io.BytesIO())
        speller.fast = True  # Equal values are written alike, whether or not they are one object.
        speller.dump(data)
    except Exception:
        return object(), ()  # Anything doubtful stands alone.
    return (shape, canonical(leaves), spelt.getvalue()), tuple(speller.traits)


def same_input(one: Any, other: Any) -> bool:
    return _identity(one)[0] == _identity(other)[0]


@dataclass
class Listed:
    """Pairs, as indices into the distinct inputs."""

    inputs: list[Any]
    indices: list[tuple[int, int]]
    scope: str
    assumptions: tuple[str, ...]

    def comparisons(self, laws: Sequence[Law]) -> Iterable[Comparison]:
        for first, second in self.indices:
            for a, b in ((first, second), (second, first)):
                deadline.check()
                yield Comparison((self.inputs[a], self.inputs[b]), (laws[a], laws[b]))


def listed(pairs: Any) -> Listed:
    """Raises TimedOut if the time limit passes first."""
    require_outermost()
    return deadline.bounded(_listed, pairs)


def unlisted(pairs: Any) -> str:
    """The scope of a check whose time ran out in `listed`."""
    return f"nothing, since time ran out while listing {getattr(pairs, 'description', 'the inputs')}"


def _listed(pairs: Any) -> Listed:
    if isinstance(pairs, str | bytes) or not isinstance(pairs, Iterable):
        raise UsageError(f"pairs must be an iterable of (a, b), such as [(0, 1)], not {show(pairs)}")
    inputs: list[Any] = []
    places: dict[Hashable, int] = {}
    indices: dict[tuple[int, int], None] = {}
    count = 0
    for count, pair in enumerate(pairs, 1):
        if isinstance(pair, str | bytes | dict | set) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise UsageError(
                f"each pair must be two inputs (a, b), not {show(pair)}; for one pair write [(a, b)]"
            )
        if count > MAX_PAIRS:
            raise UsageError(f"there are more than {MAX_PAIRS:,} pairs, which is the most that are listed")
        both = []
        for data in pair:
            both.append(places.setdefault(_identity(data), len(inputs)))
            if both[-1] == len(inputs):
                inputs.append(copied(data))
        if (both[1], both[0]) not in indices:
            indices[both[0], both[1]] = None
    if not count:
        raise UsageError(
            "there are no pairs to check; give at least one (a, b), or use a builder in exactdp.pairs"
        )
    shown = ", ".join(f"{show(inputs[a])} against {show(inputs[b])}" for a, b in list(indices)[:2])
    which = getattr(pairs, "description", shown + ", ..." * (len(indices) > 2))
    scope = f"{count:,} pair{'s' * (count > 1)}, in both orders: {which}"
    return Listed(inputs, list(indices), scope, tuple(getattr(pairs, "assumptions", ())))


def _require_output(mechanism: Mechanism, laws: list[Law]) -> None:
    if not all(isinstance(law, Flat) for law in laws):
        return
    outputs = [output for law in laws for part in law.parts for output in part.examples.values()]
    if any(part.exhausted for law in laws for part in law.parts) or not outputs:
        return
    if all(output is None for output in outputs):
        raise UsageError(
            f"`{name_of(mechanism)}` returns None on every path of every input; return what it releases"
        )
    if all(type(output) is Raised for output in outputs):
        raise UsageError(
            f"`{name_of(mechanism)}` raises on every path of every input, "
            f"first {outputs[0].kind}: {outputs[0].message}"
        )


def laws_of(
    mechanism: Mechanism, inputs: list[Any], max_paths: int, effort: Effort | None = None, **how: bool
) -> Analysis:
    """Call it under `working`."""
    effort = effort or Effort(int(max_paths))
    analysis = analyse(mechanism, inputs, effort, **how)
    kinds = set(map(type, analysis.laws))
    if any(map(_is_unlisted, analysis.laws)) and (len(kinds) > 1 or Composed in kinds):
        analysis = analyse(mechanism, inputs, effort := Effort(**vars(effort)), **how)
    if len({_nesting(law) for law in analysis.laws}) > 1:
        analysis = analyse(mechanism, inputs, effort, **how | {"apart": False})
    _require_output(mechanism, analysis.laws)
    return analysis


def listed_laws(
    mechanism: Mechanism, inputs: list[Any], analysis: Analysis, max_paths: int
) -> list[Law] | None:
    """Where functions of integer noise gave only upper bounds, the laws with that noise listed."""
    parts = [part for law in analysis.laws for part in law.parts]
    marks = [marks for part in parts if part.blurred for _, marks in part.spreads]
    stepped = [own for own in marks if any(type(m) is tuple and m[:2] == (OPAQUE, STEPS) for m in own)]
    if not marks or any((FREE in own and own not in stepped) or own.count(WHOLE) > 1 for own in marks):
        return None
    try:
        return laws_of(mechanism, inputs, min(max_paths, _MOST_LISTED), enumerating=True).laws
    except Unsupported:
        return None


def _is_unlisted(law: Law) -> bool:
    """Whether it can be compared only with a law of its own kind."""
    if isinstance(law, Composed):
        return any(map(_is_unlisted, law.laws))
    return isinstance(law, Shuffled | Sequenced)


def _nesting(law: Law) -> Hashable:
    return tuple(map(_nesting, law.laws)) if isinstance(law, Composed) else None
