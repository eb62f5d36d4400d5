"""What an output shows besides its values: a view's base, a layout, its class, an order, a shared part.

No event is stated on these, so they must tell nothing. Outputs that look alike must have the same traits,
on every path and every input.
"""

from __future__ import annotations

import enum
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from itertools import filterfalse
from types import FunctionType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from exactdp.engine.outputs import (
    UnknownOutput,
    canonical,
    flatten,
    in_order,
    is_jax_array,
    is_tensor,
    type_name,
)
from exactdp.engine.state import tensors
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.readers import is_table
from exactdp.engine.state.snapshot import name_of
from exactdp.engine.state.watch import Watch
from exactdp.engine.support.origins import in_standard_folder, is_installed
from exactdp.engine.support.signals import Refusal
from exactdp.engine.symbolic.run import BaseRun, here
from exactdp.engine.symbolic.values import Symbol

Trait = tuple[str, Any]  # what to say if it varies, and its value

SCALARS = frozenset((bool, int, float, str, type(None), np.bool_, np.int64, np.float64))
_METHODS = (FunctionType, staticmethod, classmethod, property)
_MOST_KEPT = 512  # outputs, whose parts are compared once two parts of another are one object
_BOOKKEEPING = ("__dataclass_", "__annotat", "__orig_", "_abc_")
_STORES = ("_ndarray", "_data", "_left", "_right", "_sparse_values")
_VIEW = "a view of a larger array or table, whose other entries it still holds; return a `.copy()` of it"
_LAYOUT = "an array whose layout, flags or metadata vary; return a `.copy()` of it"
_PART = "a view of a larger tensor, whose other entries it still holds; return a `.clone()` of it"
_STRIDES = "a tensor whose layout or base varies; return a `.clone()` of it"
_GRAPH = "a tensor with hooks or a `grad_fn`, which keep what it was computed from; return `.detach()` of it"
_SETTINGS = "a table whose index range, frequency, zone, flags or masked entries vary; return its values"
_SHARED = "two equal parts that are one object in some calls alone; return a copy of one"
_ORDER = "a set whose order varies with how it was built; return `sorted(...)` of it"


def _reading(value: Any) -> Any:
    """Equal only for values that are alike."""
    if isinstance(value, staticmethod | classmethod | property):
        return _reading(value.fget if isinstance(value, property) else value.__func__)
    if type(value) is FunctionType:
        code = value.__code__
        if code.co_filename == "<string>" or in_standard_folder(code.co_filename):
            return None  # It was written by `dataclass` or `namedtuple`.
        cells = zip(code.co_freevars, value.__closure__ or (), strict=True)
        held = [cell.cell_contents for name, cell in cells if name != "__class__"]
        held += [value.__defaults__, value.__kwdefaults__]
        return code, [_Same(part) if callable(part) else _reading(part) for part in held]
    try:
        shape, leaves = flatten(value)
    except UnknownOutput:
        return _Same(value)
    return shape, canonical(leaves)


class _Same:
    """An object that is compared by identity."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.value is other.value


def _remade(kind: type) -> str:
    return f"a `{type_name(kind)}`, whose class differs between calls; define it at module level"


def _of_class(kind: type) -> Iterator[Trait]:
    """A class that no module holds may have been made by the call, with the data in it."""
    for owner in kind.__mro__:
        if getattr(sys.modules.get(owner.__module__), owner.__qualname__, None) is not owner:
            held = [(name, x) for name, x in vars(owner).items() if not name.startswith(_BOOKKEEPING)]
            read = [(name, x) for name, x in held if isinstance(x, _METHODS) or not hasattr(x, "__get__")]
            yield _remade(owner), {name: _reading(x) for name, x in read}


def _of_member(member: enum.Enum) -> list[Trait]:
    held = [item for name, item in vars(member).items() if name[0] != "_" or name == "_value_"]
    return [(_remade(type(member)), list(map(_reading, held)))]


def _base(array: Any) -> Iterator[Trait]:
    whole = array
    while isinstance(whole, np.ndarray) and whole.base is not None:
        whole = whole.base
    if whole is array:
        return
    if is_tensor(whole):
        whole = tensors.memory_of(whole)
    if not isinstance(whole, np.ndarray):
        try:
            whole = np.frombuffer(whole, np.uint8)
        except (TypeError, ValueError):
            raise Refusal(f"the output holds {_VIEW}") from None
    repeats = any(not step and size > 1 for step, size in zip(array.strides, array.shape, strict=True))
    if repeats:
        array = array[tuple(slice(None) if step else slice(1) for step in array.strides)]
    if whole.nbytes > array.nbytes:
        yield _VIEW, _reading(whole.view(np.ndarray)) if whole.dtype.hasobject else whole.tobytes()


def _of_pandas(value: Any) -> Iterator[Trait]:
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame | pandas.Series):
        yield _SETTINGS, value.flags.allows_duplicate_labels
        stores = [block.values for block in value._mgr.blocks]
    elif isinstance(value, pandas.RangeIndex):
        # With two labels or more, only the end can differ from what they show.
        shown = range(value[0], value[-1] + value.step, value.step) if len(value) > 1 else None
        shown = shown or (range(value[0], value[0] + 1) if len(value) else range(0))
        yield _SETTINGS, (value.start - shown.start, value.stop - shown.stop, value.step - shown.step)
        stores = []
    elif isinstance(value, pandas.MultiIndex):
        stores = list(value.codes)
    else:
        yield _SETTINGS, getattr(value, "freq", None)
        stores = [value._values if isinstance(value, pandas.Index) else value]
    for store in stores:
        yield _SETTINGS, [getattr(store, name, None) for name in ("freq", "unit", "fold", "kind")]
        if isinstance(store, pandas.Interval):
            yield _SETTINGS, [(type(end), str(getattr(end, "tz", ""))) for end in (store.left, store.right)]
        if hasattr(store, "_mask"):
            yield _SETTINGS, store._data[store._mask].tobytes()
        for array in (store, *(getattr(store, name, None) for name in _STORES)):
            if isinstance(array, np.ndarray):
                yield from _base(array)


def _of_tensor(tensor: Any) -> Iterator[Trait]:
    base = tensor._base
    for each in (tensor,) if base is None else (tensor, base):
        if not tensors.is_readable(each) or each._backward_hooks or each._post_accumulate_grad_hooks:
            raise Refusal(f"the output holds {_GRAPH if each.is_cpu else f'a tensor on `{each.device}`'}")
    shape, strides, start = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    yield _STRIDES, (strides, start)
    yield _STRIDES, base is not None and (base.shape, base.requires_grad, _reading([base.grad, vars(base)]))
    memory = tensors.memory_of(tensor)
    shown = np.zeros(len(memory) // tensor.element_size() + 1, bool)
    as_strided(shown[start:], shape, strides)[...] = True
    if not shown[:-1].all():
        yield _PART, _Same(tensor) if here.run is not None and here.run.symbolic else memory
    yield from _of_class(type(tensor))


def _of(value: Any) -> Iterator[Trait]:
    kind = type(value)
    if issubclass(kind, np.ndarray):
        yield from _base(value)
        yield _LAYOUT, (value.flags.fnc, value.flags.writeable, value.dtype.metadata)
    elif kind.__module__.partition(".")[0] == "pandas":
        yield from _of_pandas(value)
    elif is_tensor(value):
        yield from _of_tensor(value)
    elif kind.__module__ == "torch.return_types" or is_jax_array(value):
        return
    elif kind.__module__ != "builtins":
        yield from _of_class(kind)


def _is_read_by_value(value: Any) -> bool:
    return is_tensor(value) and value.grad_fn is None


def behind(output: Any) -> list[Any]:
    """A copy of each larger array or tensor of which a part of the output is a view."""
    met: list[Any] = []
    with suppress(UnknownOutput):
        flatten(output, Symbol, None, met)
    found = [each._base.detach().clone() for each in met if is_tensor(each) and each._base is not None]
    for each in met:
        stores = [block.values for block in each._mgr.blocks] if is_table(each) else [each]
        for array in (store for store in stores if isinstance(store, np.ndarray)):
            whole = array
            while isinstance(whole.base, np.ndarray):
                whole = whole.base
            found += [np.array(whole)] if whole.nbytes > array.nbytes else []
    return found


class _Sharing:
    """Which parts of an output are one object. Where two are equal, that must not vary."""

    def __init__(self) -> None:
        self._shared = defaultdict[Hashable, set[tuple[int, int]]](set)
        self._kept = defaultdict[Hashable, list[list[Any]]](list)
        self._room = _MOST_KEPT

    def check(self, shape: Hashable, met: list[Any]) -> None:
        parts = [each for each in met if type(each) in (list, dict, set, np.ndarray) or is_table(each)]
        if len(parts) < 2:
            return
        firsts, shape = dict[int, int](), (shape, len(parts))
        own = {(firsts.setdefault(id(part), at), at) for at, part in enumerate(parts)}
        new = {(first, at) for first, at in own if first != at} - self._shared[shape]
        cases = [(parts, self._shared[shape]), *((each, new) for each in self._kept[shape] if new)]
        for each, places in cases:
            if any(each[a] is not each[b] and _reading(each[a]) == _reading(each[b]) for a, b in places):
                raise Refusal(f"the output holds {_SHARED}")
        self._shared[shape] |= new
        if self._room and len(parts) < _MOST_KEPT:
            self._room -= 1
            self._kept[shape].append(parts)


class Traits:
    """The traits that the outputs of one analysis have shown so far."""

    def __init__(self) -> None:
        self._known: dict[Hashable, list[Trait]] = {}
        self._reaches: dict[type, Reach] = {}
        self._sharing = _Sharing()

    def _require_apart(self, kind: type, state: Watch) -> None:
        """An object shows whatever its class and its methods can reach."""
        if kind not in self._reaches:
            reach = self._reaches[kind] = Reach(kind)
            if issubclass(kind, enum.Flag):
                # Python itself keeps each combination of flags there once it has been made.
                reach.parts = [part for part in reach.parts if part.holder is not kind._value2member_map_]
        if part := state.changed_within(self._reaches[kind]):
            cause = f"the output holds a `{type_name(kind)}`, whose class shows {name_of(part)}"
            raise Refusal(f"{cause}, which the call changes; keep that on the object")

    def _require(self, key: Hashable, traits: list[Trait]) -> None:
        known = self._known.setdefault(key, traits)
        if known != traits:
            odd = [trait for trait in (*known, *traits) if trait not in known or trait not in traits]
            raise Refusal(f"the output holds {(odd or known)[0][0]}")

    def check(self, output: Any, run: BaseRun) -> None:
        """Refuse an output whose traits differ from those of an earlier one that looked alike."""
        kind = type(output)
        if run.symbolic and not run.lazy:
            return
        if (kind is list or kind is tuple) and SCALARS.issuperset(map(type, output)):
            return
        shape, traits = self._read(output, run.session.guards.state, run.symbolic)
        if not run.symbolic:
            self._require(shape, traits)
        elif any(said in (_VIEW, _PART) and type(value) is _Same for said, value in traits):
            # No rerun would steer the noise that the view hides, while its branching is put off.
            raise Refusal(f"the output holds {_VIEW}")

    def check_plain(self, output: Any, state: Watch) -> None:
        """The same for an audit, which reads tensors by value and samples what lies `behind` a view."""
        with suppress(UnknownOutput):
            shape, traits = self._read(output, state, False, _is_read_by_value)
            self._require(shape, [trait for trait in traits if trait[0] != _VIEW])

    def _read(
        self, output: Any, state: Watch, symbolic: bool, skipped: Callable[[Any], bool] | None = None
    ) -> tuple[Hashable, list[Trait]]:
        met: list[Any] = []
        shape, _ = flatten(output, Symbol, None, met)
        if not symbolic:
            self._sharing.check(shape, met)
        traits: list[Trait] = []
        columns = 0
        for value in filterfalse(skipped, met) if skipped else met:
            name = type(value).__name__
            is_own = not is_installed(type(value).__module__)
            if state.changed and not symbolic and is_own:
                self._require_apart(type(value), state)
            if columns and name == "Series":
                # It was taken out of the table only to be read.
                columns -= 1
            elif isinstance(value, set | frozenset):
                members, places, steady = in_order(value)
                if not steady and not symbolic:
                    self._require((shape, repr(_reading(members))), [(_ORDER, places)])
            elif isinstance(value, enum.Enum):
                self._require((type_name(type(value)), value._name_ or value._value_), _of_member(value))
            else:
                columns += value.shape[1] if name == "DataFrame" and hasattr(value, "_mgr") else 0
                traits += _of(value)
        return shape, traits
