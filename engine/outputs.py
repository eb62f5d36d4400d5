"""Everything that can be told from a returned value: its shape, and the plain values at its leaves.

A witness's script carries a copy of this file, so it imports nothing but NumPy.
"""

import collections
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import itertools
import pathlib
import sys
import types
from typing import Any, Generic

import numpy as np

_PLAIN = {kind: kind.__name__ for kind in (bool, int, float, str, bytes, type(None), fractions.Fraction)}
_BY_REPR = (
    complex,
    range,
    decimal.Decimal,
    datetime.date,
    datetime.datetime,
    datetime.time,
    datetime.timedelta,
)
_ITERATORS = {
    *(types.GeneratorType, map, zip, filter, enumerate, itertools.accumulate, itertools.chain),
    *(type(iter([])), type(reversed([]))),
}
_CONTAINERS: tuple[Any, ...] = (
    *(collections.OrderedDict, collections.defaultdict, dict, list, tuple, collections.deque, bytearray),
    *(set, frozenset, types.SimpleNamespace),
)
_MOST_YIELDED = 100_000
_MADE_BY_PYTHON, _FIXED = 1 << 9, 1 << 8  # in a class's flags
_OF_A_TABLE = ("_mgr", "_attrs", "_flags", "_is_copy", "_item_cache", "_cacher")
_OF_AN_INDEX = ("_name", "_names", "_codes", "_levels", "sortorder")
_TORCH_NAMES = ("torch.dtype", "torch.device")
_PANDAS_SCALARS = ("Timestamp", "Timedelta", "Period", "Interval", "NAType", "NaTType")


class UnknownOutput(Exception):
    """The value is of a type whose contents cannot be read."""


@dataclasses.dataclass(frozen=True)
class Raised:
    """The output of a call that ended in an exception. `held` is whatever else that carries, by name."""

    kind: str
    message: str
    held: dict[str, Any] = dataclasses.field(default_factory=dict, hash=False, repr=False)


@dataclasses.dataclass(frozen=True)
class Yielded:
    """The output of a call that returned an iterator: its items, and any exception or value that ended it."""

    items: list[Any]
    end: Raised | None


@dataclasses.dataclass(frozen=True)
class _Unread:
    """What stands for an output that could not be taken in whole."""

    what: str


def type_name(kind: type) -> str:
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


def _attributes(value: Any, declared: Any = types.MemberDescriptorType) -> dict[str, Any]:
    """What the instance's dictionary and slots hold, whatever its class does about attributes."""
    kind, found = type(value), {}
    for owner in kind.__mro__:
        for name, slot in () if owner in _CONTAINERS else vars(owner).items():
            if isinstance(slot, declared) and not (name.startswith("__") and name.endswith("__")):
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found | (object.__getattribute__(value, "__dict__") if kind.__dictoffset__ else {})


def _is_older(error: BaseException) -> bool:
    """Whether a caller of the mechanism is handling this exception."""
    frame: types.FrameType | None = sys._getframe()
    while frame is not None and not (error.__traceback__ and error.__traceback__.tb_frame is frame):
        frame = frame.f_back
    return frame is not None


def raised(error: BaseException, outer: tuple[BaseException, ...] = ()) -> Raised:
    """All that the exception holds, but for the frames and the object that it points a debugger to."""

    def read(part: Any) -> Any:
        if isinstance(part, BaseException):
            return (
                "itself" if any(part is each for each in (*outer, error)) else raised(part, (*outer, error))
            )
        if type(part) in (list, tuple):
            return type(part)(map(read, part))
        return repr(part) if isinstance(part, type | np.dtype | np.ufunc | pathlib.PurePath) else part

    try:
        message = str(error)
    except Exception as failure:  # Whoever asks for the text sees this instead.
        message = f"(its text raises {type_name(type(failure))}{failure.args!r})"
    held = _attributes(error, (types.MemberDescriptorType, types.GetSetDescriptorType))
    if isinstance(error, AttributeError):
        del held["obj"]
    if all(type(arg) is str for arg in error.args) and error.args == (message,) * bool(message):
        del held["args"]
    held["__cause__"], context = error.__cause__, error.__context__
    if context is not None and context is not error.__cause__ and not _is_older(context):
        held |= {"__context__": context, "__suppress_context__": error.__suppress_context__}
    return Raised(type_name(type(error)), message, {k: read(v) for k, v in held.items() if v is not None})


def is_raised(shape: str) -> bool:
    """Whether outputs of this shape, as `flatten` gives it, are exceptions."""
    return shape.startswith(Raised.__name__ + "{")


def _as_now(item: Any) -> Any:
    with contextlib.suppress(UnknownOutput):
        shape, leaves = flatten(item)
        return shape, canonical(leaves)


def drained(value: Any) -> Any:
    """The value; or, if it is a generator or a lazy built-in iterator, what it yields."""
    if type(value) not in _ITERATORS:
        return value
    items: list[Any] = []
    readings, end = [], None
    try:
        while len(items) <= _MOST_YIELDED:
            items.append(next(value))
            readings.append(_as_now(items[-1]))
        return _Unread(f"iterator of more than {_MOST_YIELDED:,} items")
    except StopIteration as stop:
        end = None if stop.value is None else raised(stop)
    except (MemoryError, RecursionError):
        raise
    except Exception as error:
        end = raised(error)
    if any(then and then != _as_now(item) for item, then in zip(items, readings, strict=True)):
        return _Unread("iterator that changes an item after yielding it")
    return Yielded(items, end)


def _numbered(items: Any, pattern: str = "[{}]") -> list[tuple[str, Any]]:
    return [(pattern.format(index), item) for index, item in enumerate(items)]


def _added_to_pandas(value: Any) -> dict[str, Any]:
    """The attributes that pandas did not put there."""
    kind, held = type(value), getattr(value, "__dict__", {})

    def is_own(name: str, item: Any) -> bool:
        if name == "_cache":
            return type(item) is dict and all(hasattr(kind, str(key)) for key in item)
        if any(type(vars(owner).get(name)).__name__.endswith("Accessor") for owner in kind.__mro__):
            return any(getattr(item, each, None) is value for each in ("_parent", "_orig", "_data"))
        if "_mgr" in held:
            return name in _OF_A_TABLE or (name == "_name" and value.ndim == 1)
        return name in _OF_AN_INDEX or any(
            name[:1] == "_" and (name in vars(owner) or name in getattr(owner, "__annotations__", ()))
            for owner in kind.__mro__
        )

    return {name: item for name, item in held.items() if not is_own(name, item)}


def _open_pandas(value: Any, name: str) -> tuple[str, list[tuple[str, Any]]]:
    pandas = sys.modules["pandas"]
    parts: list[tuple[str, Any]]
    if name in _PANDAS_SCALARS:
        parts = [("", repr(value))]
    elif name == "DataFrame":
        # Each column carries the table's `attrs`.
        columns = [value.iloc[:, index] for index in range(value.shape[1])]
        parts = [(".columns", value.columns), (".index", value.index), *_numbered(columns, ".iloc[:, {}]")]
        parts += [] if columns or not value.attrs else [(".attrs", value.attrs)]
    elif isinstance(value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        parts = _numbered(list(value), ".iloc[{}]" if name == "Series" else "[{}]")
        labels = [label for label in ("name", "attrs") if hasattr(type(value), label)]
        parts += [(f".{label}", getattr(value, label)) for label in labels]
        if name == "Series":
            parts.append((".index", value.index))
        if name == "MultiIndex":
            parts += [(".names", list(value.names)), (".levels", list(value.levels))]
        if str(value.dtype) == "category":
            parts += [(".dtype.categories", value.dtype.categories), (".dtype.ordered", value.dtype.ordered)]
        name += f"[{value.dtype}]"
    else:
        raise UnknownOutput(type_name(type(value)))
    return _with(name, parts, _added_to_pandas(value))


def is_tensor(value: Any) -> bool:
    kind = getattr(sys.modules.get("torch"), "Tensor", None)
    return kind is not None and issubclass(type(value), kind)


def is_jax_array(value: Any) -> bool:
    return type(value).__name__ == "ArrayImpl" and type(value).__module__.startswith("jaxlib")


@functools.cache
def _spelt(code: str) -> str:
    return str(np.dtype(code))


def _array_label(dtype: Any, shape: tuple[int, ...]) -> str:
    """NumPy is slow to spell a type."""
    return f"array[{_spelt(dtype.str) if dtype.kind in 'biufO' else dtype}, {shape}]"


@functools.lru_cache(maxsize=16)
def _shape_of_numbers(dtype: Any, kind: type, shape: tuple[int, ...], size: int) -> str:
    return f"{_array_label(dtype, shape)}({', '.join([f'numpy.{kind.__name__}'] * size)})"


def _placed(shape: tuple[int, ...], items: Any) -> list[tuple[str, Any]]:
    places = [str(list(place)) if place else "[()]" for place in itertools.product(*map(range, shape))]
    return list(zip(places, items, strict=True))


def _in_cells(shape: tuple[int, ...], nested: Any) -> list[tuple[str, Any]]:
    items = [nested]
    for _ in shape:
        items = [item for row in items for item in row]
    return _placed(shape, items)


def _open_tensor(value: Any, name: str) -> tuple[str, list[tuple[str, Any]]]:
    torch = sys.modules["torch"]
    if value.layout is not torch.strided or value.is_nested or value.is_quantized or value.is_meta:
        raise UnknownOutput(f"{name} that is not dense")
    attributes = {"requires_grad": True} if value.requires_grad else {}
    if (value.is_leaf or value.retains_grad) and value.grad is not None:
        attributes["grad"] = value.grad
    shape, dtype = tuple(value.shape), str(value.dtype).removeprefix("torch.")
    name += f"[{dtype}, {shape}]" + ("" if value.is_cpu else f"[{value.device}]")
    return _with(name, _in_cells(shape, torch.Tensor.tolist(value)), attributes | _attributes(value))


def _open_jax(value: Any) -> tuple[str, list[tuple[str, Any]]]:
    if value.is_deleted():
        raise UnknownOutput("jax.Array that was deleted")
    attributes = {name: True for name in ("weak_type", "committed") if getattr(value, name)} | vars(value)
    name = f"jax.Array[{value.dtype}, {value.shape}]"
    return _with(name, _in_cells(value.shape, np.asarray(value).tolist()), attributes)


def _default(factory: Any) -> Any:
    """What a `defaultdict` would give for a missing key, as far as that can be read without calling it."""
    if isinstance(factory, type) and "<locals>" not in factory.__qualname__:
        return factory.__name__
    simple = type(factory) is types.FunctionType
    if not simple or factory.__closure__ or factory.__defaults__ or factory.__kwdefaults__ or vars(factory):
        raise UnknownOutput("defaultdict whose factory holds values")
    code = factory.__code__
    named = (factory.__globals__.get(name, types) for name in code.co_names)
    reads_a_global = not all(isinstance(each, type | types.ModuleType) for each in named)
    if reads_a_global or any(type(constant) is types.CodeType for constant in code.co_consts):
        raise UnknownOutput("defaultdict whose factory holds values")
    return code.co_code.hex() + repr([*code.co_consts, *code.co_names])


def in_order(value: Any) -> tuple[list[Any], list[int], bool]:
    """A set's members sorted, the place at which it yields each, and whether all processes agree on that."""
    members = list((set if isinstance(value, set) else frozenset).__iter__(value))
    readings = [flatten(member) for member in members]
    places = sorted(range(len(members)), key=lambda place: repr(readings[place]))
    numbers = all(type(x) in (bool, int, float) and x == x for _, leaves in readings for x in leaves)
    by_value = all(isinstance(member, int | float | np.number | tuple | frozenset) for member in members)
    return [members[place] for place in places], places, numbers and by_value


def _open_set(value: Any, name: str) -> tuple[str, list[tuple[str, Any]]]:
    """The label gives the order, if it is the same in every process and is not the usual one."""
    members, places, steady = in_order(value)
    if steady and places != in_order(set(members))[1]:
        name += f"[order {' '.join(map(str, places))}]"
    return name, _numbered(members, " member {}")


def _native_base(kind: type) -> Any:
    """The container that a class is built on, or `object`. Any other native base holds what is not read."""
    native = [base for base in kind.__mro__ if base.__flags__ & (_MADE_BY_PYTHON | _FIXED) != _MADE_BY_PYTHON]
    native = [base for base in native if base is not Generic]
    if native[0] is not object and native[0] not in _CONTAINERS:
        raise UnknownOutput(type_name(kind))
    return native[0]


def _with(
    name: str, parts: list[tuple[str, Any]], attributes: dict[str, Any]
) -> tuple[str, list[tuple[str, Any]]]:
    if attributes:
        name += "{" + ", ".join(map(str, attributes)) + "}"
    return name, parts + [(f".{label}", item) for label, item in attributes.items()]


def _open(value: Any) -> tuple[str, list[tuple[str, Any]]]:
    """A label for a container, and its parts, each with the text that reaches it."""
    kind = type(value)
    if kind is list or kind is tuple:
        return kind.__name__, _numbered(value)
    name = kind.__name__ if kind is Yielded else type_name(kind)
    if kind is _Unread:
        raise UnknownOutput(value.what)
    if kind is Raised:
        return _with(kind.__name__, [], {"kind": value.kind, "message": value.message} | value.held)
    if issubclass(kind, enum.Enum):
        named = kind.__members__.get(value._name_) is value
        return name, [(".name", value._name_) if named else (".value", value._value_)]
    if kind in _BY_REPR or (
        issubclass(kind, np.generic) and kind is value.dtype.type and value.dtype.kind in "cmM"
    ):
        zone = type(getattr(value, "tzinfo", None))
        if zone.__module__.partition(".")[0] not in ("builtins", "datetime", "zoneinfo", "pytz", "dateutil"):
            raise UnknownOutput(type_name(zone))
        return name, [("", repr(value))]
    if kind is np.ndarray or name == "exactdp.engine.arrays.arrays.NoisyArray":
        return _array_label(value.dtype, value.shape), _placed(value.shape, np.asarray(value).flat)
    if is_tensor(value):
        return _open_tensor(value, name)
    if is_jax_array(value):
        return _open_jax(value)
    if name in _TORCH_NAMES:
        return name, [("", str(value))]
    if name == "torch.Size" or kind.__module__ == "torch.return_types":
        return name, _numbered(value)
    if kind.__module__.partition(".")[0] == "pandas":
        return _open_pandas(value, kind.__name__)
    base, attributes = _native_base(kind), _attributes(value)
    parts: list[tuple[str, Any]] = []
    if issubclass(base, dict):
        for position, (key, item) in enumerate(base.items(value)):
            parts += [(f" key {position}", key), (f"[{key!r}]", item)]
        if base is collections.defaultdict and value.default_factory is not None:
            parts.append((".default_factory()", _default(value.default_factory)))
    elif base in (set, frozenset):
        name, parts = _open_set(value, name)
    elif base not in (object, types.SimpleNamespace):
        parts = _numbered(base.__iter__(value)) + (
            [(".maxlen", value.maxlen)] if base is collections.deque else []
        )
    elif not dataclasses.is_dataclass(kind) and kind is not types.SimpleNamespace:
        raise UnknownOutput(type_name(value.__class__))  # A stand-in that is asked this says why it is one.
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind) if hasattr(value, field.name)]
        attributes = {label: getattr(value, label) for label in fields} | attributes
    return _with(name, parts, attributes)


def _walk(value: Any, leaves: list[Any], also: Any, names: list[str] | None, met: Any, place: str) -> str:
    kind = type(value)
    label = _PLAIN.get(kind)
    if (
        label is None
        and issubclass(kind, np.generic)
        and value.dtype.kind in "biufSU"
        and kind is value.dtype.type is not np.longdouble
    ):
        label, value = f"numpy.{kind.__name__}", value.item()
    if label is not None or issubclass(kind, also):
        leaves.append(value)
        if names is not None:
            names.append(place)
        return label or "noisy"
    if met is not None:
        met.append(value)
    if names is None and (kind is tuple or kind is list):
        labels = list(map(_PLAIN.get, map(type, value)))
        if None not in labels:
            leaves += value
            return f"{kind.__name__}({', '.join(labels)})"  # type: ignore[arg-type]
    if names is None and kind is np.ndarray and value.dtype.kind in "biuf" and value.dtype.char != "g":
        leaves += value.ravel().tolist()
        return _shape_of_numbers(value.dtype, value.dtype.type, value.shape, value.size)
    label, parts = _open(value)
    inside = ", ".join([_walk(part, leaves, also, names, met, place + step) for step, part in parts])
    return f"{label}({inside})"


def flatten(
    value: Any, also: Any = (), names: list[str] | None = None, met: list[Any] | None = None
) -> tuple[str, list[Any]]:
    """(shape, leaves). Instances of `also` are leaves too.

    `names` is filled with where each leaf is, and `met` with the objects that held them.
    """
    if names is None and type(value) in _PLAIN:
        return _PLAIN[type(value)], [value]
    leaves: list[Any] = []
    try:
        return _walk(value, leaves, also, names, met, "output"), leaves
    except RecursionError:
        raise UnknownOutput(f"{type_name(type(value))} that holds itself, or is nested too deeply") from None


def canonical(leaves: list[Any]) -> tuple[Any, ...]:
    """The leaves in a form that is equal only where they are: NaN equals NaN, and -0.0 is not 0.0."""
    for leaf in leaves:
        if type(leaf) is float:
            break
    else:
        return tuple(leaves)
    return tuple(
        [x if type(x) is not float or (x == x and (x or repr(x) == "0.0")) else (repr(x),) for x in leaves]
    )
