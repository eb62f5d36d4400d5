"""Names that stand in for casts and array makers while the user's code runs on symbols.

`float(x)` and `math.log(x)` cannot return a symbol, and a float array cannot hold one. Shadows are
switched on only once the code turns out to need them, and never when a path is rerun on plain numbers.
"""

from __future__ import annotations

import builtins
import heapq
import math
import statistics
import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from exactdp.engine.arrays import arrays, functions, series, unset, walking
from exactdp.engine.arrays.records import Records
from exactdp.engine.capture.guarded import Guarded
from exactdp.engine.outputs import is_tensor
from exactdp.engine.support.classes import CLASS_IS_ASKED, LikeReal
from exactdp.engine.support.origins import package_of
from exactdp.engine.support.signals import Restart, is_plumbing, user_frame, user_line
from exactdp.engine.symbolic import arithmetic, rounding
from exactdp.engine.symbolic.comparing import best
from exactdp.engine.symbolic.nonlinear import may_be_nan
from exactdp.engine.symbolic.run import active, current, refuse, stop
from exactdp.engine.symbolic.values import (
    Affine,
    Deferred,
    Opaque,
    Symbol,
    asked_by_user,
    force,
    kind_of,
    lazily,
)

_MISSING = object()
_CONVERTERS = ("array", "asarray", "asanyarray", "copy")
_GENERATORS = np.random.Generator, np.random.RandomState


class _LikeBuiltin(LikeReal):
    """A shadow of `float` or `int`, which takes noise too."""

    def __call__(cls, *args: Any, **options: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], arrays.NoisyArray) and args[0].size == 1:
            cls.real(arrays.dummy(args[0]))
            args = (args[0].item(),)
        elif len(args) == 1 and is_tensor(args[0]) and args[0].numel() == 1 and not args[0].is_complex():
            args = (args[0].item(),)
        if len(args) == 1 and isinstance(args[0], Symbol):
            return arithmetic.converted(args[0], cls.real)
        return cls.real(*args, **options)

    def __instancecheck__(cls, value: Any) -> bool:
        return issubclass(kind_of(value), cls.real)


def _class_shadow(real: type) -> type:
    return _LikeBuiltin(real.__name__, (), {"real": real, "dtype": np.dtype(real)})


_CLASSES: dict[type, type] = {
    real: _class_shadow(real) for real in (float, int, np.float64, np.float32, np.int64)
}


class _Type:
    """A shadow of `type`, which gives the class that noise stands for, as the code now knows that class."""

    def __call__(self, *args: Any, **options: Any) -> Any:
        if len(args) != 1:
            return type(*args, **options)
        if type(args[0]) is Guarded:
            return args[0].__class__
        kind = np.ndarray if type(args[0]) is arrays.NoisyArray else kind_of(args[0])
        if issubclass(kind, _GENERATORS) and kind not in _GENERATORS:
            refuse(CLASS_IS_ASKED)
        return _CLASSES.get(kind, kind)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, type)

    def __subclasscheck__(self, other: type) -> bool:
        return issubclass(other, type)

    def __getitem__(self, item: Any) -> Any:
        return type[item]

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (type,)


class _TypeOfNoise:
    """A noisy number's `dtype`, whose `type` can be called on noise. NumPy reads it through `dtype`."""

    __slots__ = ("dtype",)

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.dtype) if asked_by_user() else _TypeOfNoise

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.dtype, name)
        return _CLASSES.get(found, found) if name == "type" else found

    def __eq__(self, other: Any) -> bool:
        return bool(self.dtype == (other.dtype if type(other) is _TypeOfNoise else other))

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __str__(self) -> str:
        return str(self.dtype)

    def __repr__(self) -> str:
        return repr(self.dtype)


def attribute(value: Symbol, name: str, by_user: bool) -> Any:
    found = arithmetic.attribute(value, name, by_user)
    return _TypeOfNoise(found) if name == "dtype" and active().session.shadows.level > 1 else found


def _is_opaque_choice(left: Any, right: Any) -> bool:
    """Whether the larger of these needs no branch: one is opaque, and either would be of the same type."""
    return Opaque in (type(left), type(right)) and kind_of(left) is kind_of(right)


def _extreme(real: Callable[..., Any], sign: int) -> Callable[..., Any]:
    def shadow(*args: Any, **options: Any) -> Any:
        items = list(args[0]) if len(args) == 1 else args
        if len(items) == 2 and not options and _is_opaque_choice(*items):
            return arithmetic.opaque(real.__name__, real, tuple(map(force, items)), kind_of(items[0]))
        if len(items) < 3 or (len(args) > 1 and "default" in options):
            return real(items, **options) if len(args) == 1 else real(*args, **options)
        key = options.pop("key", None)
        keys = items if key is None else [key(item) for item in items]
        if arrays.has_symbols(keys) and all(isinstance(k, (Symbol, *arithmetic.NUMBERS)) for k in keys):
            return items[best(keys, sign)]
        return items[real(range(len(items)), key=keys.__getitem__, **options)]

    return shadow


def _sorted(iterable: Iterable[Any], /, *, key: Any = None, reverse: Any = False) -> list[Any]:
    if type(reverse) is not bool:
        return sorted(iterable, key=key, reverse=reverse)
    items = list(iterable)
    keys = items if key is None else [key(item) for item in items]
    if (later := functions.sorted_by(items, keys, reverse)) is not None:
        return later
    return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]


def _best_few(real: Callable[..., Any], reverse: bool) -> Callable[..., Any]:
    def shadow(n: Any, iterable: Iterable[Any], key: Any = None) -> Any:
        if type(n) is not int or n < 1:
            return real(n, iterable, key)
        items = list(iterable)
        keys = items if key is None else [key(item) for item in items]
        if (later := functions.sorted_by(items, keys, reverse)) is not None:
            return later[:n]
        return [items[place] for place in real(n, range(len(items)), keys.__getitem__)]

    return shadow


def _math(name: str) -> Callable[..., Any]:
    real = getattr(math, name)

    def shadow(*args: Any, **options: Any) -> Any:
        if name == "fsum":
            args = (list(args[0]),)
        if not arrays.has_symbols(args):
            return real(*args, **options)
        if name == "fsum":
            return arithmetic.converted(sum(args[0]), float)
        first, *rest = map(force, args)
        if name == "pow" and not isinstance(rest[0], Symbol):
            if rest[0] % 1 and first < 0:
                return real(-1.0, rest[0])
            return arithmetic.converted(first, float) ** float(rest[0])
        if name == "copysign":
            return abs(first) * (real(1.0, arithmetic.sign(rest[0]) if type(rest[0]) is Affine else rest[0]))
        if not isinstance(first, Symbol) or arrays.has_symbols(rest):
            return real(*arrays.settled([first, *rest], f"passed to `math.{name}`; round it first"))
        if name in ("isnan", "isinf", "isfinite") and type(first) is Affine:
            return name == "isfinite"
        if name == "isnan" and not may_be_nan(first):
            return False
        if name == "fabs":
            return arithmetic.converted(abs(first), float)
        if name.startswith("log"):
            rest = [int(name[3:])] if name in ("log2", "log10") else rest
            natural = arithmetic.logarithm(_LOG, force(first + 1) if name == "log1p" else first, float)
            return natural / _LOG(*rest) if rest else natural
        if name == "exp" and first > arithmetic.LARGEST_EXPONENT:
            return real(1000.0)
        if name == "sqrt" and first < 0:
            return real(-1.0)
        if name.startswith("is") or (name in ("sin", "cos") and arithmetic.may_not_be_finite(first)):
            return real(rounding.settle(first, f"passed to `math.{name}`; round it first"))
        return lazily(lambda value: arithmetic.opaque(name, real, (value,), float), (first,), float)

    return shadow


def _mean(real: Callable[..., Any]) -> Callable[..., Any]:
    def shadow(data: Iterable[Any], *args: Any, **options: Any) -> Any:
        items = [force(item) for item in data]
        continuous = any(type(item) is Affine and not item._discrete for item in items)
        if args or options or not continuous:
            return real(arrays.settled(items, f"passed to `statistics.{real.__name__}`"), *args, **options)
        return arithmetic.converted(sum(items) / len(items), type(real(arrays.dummy(items))))

    return shadow


def _maker(name: str) -> Callable[..., Any]:
    real = unset.MAKERS.get(name) or getattr(np, name)

    def shadow(*args: Any, **options: Any) -> Any:
        source = args[0] if args else None
        if name in _CONVERTERS and (arrays.has_symbols(source) or isinstance(source, arrays.NoisyArray)):
            sample = real(arrays.dummy(source), *args[1:], **options)
            dtype = sample.dtype
            if dtype.names:
                need(2)
                return Records(source, sample)
            shares = not options.get("copy", name in ("array", "copy"))
            if shares and isinstance(source, arrays.NoisyArray) and dtype == source._dtype:
                return source.reshape(sample.shape) if sample.ndim > source.ndim else source
            if not isinstance(source, np.ndarray):
                arrays.require_in_range(source, dtype)
            items = arrays.laid_out(arrays.objects(source).reshape(sample.shape).copy(), sample)
            return items.view(arrays.NoisyArray).astype(dtype)
        fill = (*args[1:2], options.get("fill_value"))[0] if name.startswith("full") else None
        if name.endswith("_like") and not isinstance(source, arrays.NoisyArray):
            args = tuple(map(arrays.dummy, args[:1])) + args[1:]
        if arrays.has_symbols(fill):
            sample = real(*arrays.dummy(args), **{key: arrays.dummy(each) for key, each in options.items()})
            made = arrays.view_of(arrays.objects(sample), sample.dtype)
            made[...] = fill
            return made
        made = real(*args, **options)
        if made is source or current.run is None:
            return made
        return (arrays.storable(made[0]), *made[1:]) if isinstance(made, tuple) else arrays.storable(made)

    return shadow


def _from_items(iter: Any, dtype: Any, count: int = -1) -> Any:
    items = list(iter if count < 0 else islice(iter, count))
    plain = np.fromiter(arrays.dummy(items), dtype, count)
    return _NUMPY["array"](items, dtype) if arrays.has_symbols(items) else plain


def _stand_in(value: Any) -> Any:
    """NumPy does not look inside a list or an object array for symbols, so make it a stand-in array."""
    if type(value) not in (list, tuple, np.ndarray) or not arrays.has_symbols(value):
        return value
    if arrays.is_numeric(value):
        return _NUMPY["asarray"](value)
    return value if type(value) is np.ndarray else type(value)(map(_stand_in, value))


class _Listing:
    """A NumPy function or ufunc that sees the symbols in lists, and at level 3 returns storable arrays."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._real, name)
        return _Listing(found) if name in ("reduce", "accumulate", "at") else found

    def __eq__(self, other: Any) -> bool:
        return bool(self._real == getattr(other, "_real", other))

    def __hash__(self) -> int:
        return hash(self._real)

    def __call__(self, *args: Any, **options: Any) -> Any:
        run = current.run
        if run is None or not run.symbolic:
            return self._real(*args, **options)
        # A tuple after the first argument is a shape or a set of axes.
        args = tuple(a if type(a) is tuple and place else _stand_in(a) for place, a in enumerate(args))
        if len(args) > 1 and getattr(self._real, "__name__", "") in functions.INDEXING:
            args = (args[0], arrays.settled(args[1]), *args[2:])  # NumPy may dispatch on the first alone.
        made = self._real(*args, **options)
        if run.session.shadows.level < 3:
            return made
        given = [arg for arg in (*args, *options.values()) if type(arg) is np.ndarray]

        def own(array: Any) -> Any:
            shared = type(array) is not np.ndarray or any(np.may_share_memory(array, a) for a in given)
            return array if shared else arrays.storable(array)

        return tuple(map(own, made)) if type(made) is tuple else own(made)


_LOG = math.log
_BUILTINS = {"max": _extreme(max, 1), "min": _extreme(min, -1), "sorted": _sorted, "type": _Type()} | {
    c.__name__: _CLASSES[c] for c in (float, int)
}
_MATH = {
    name: _math(name)
    for name in (
        *("log", "log1p", "log2", "log10", "pow", "fabs", "copysign", "fsum", "isnan", "isinf", "isfinite"),
        *("exp", "sqrt", "atan", "tanh", "erf", "erfc", "asinh", "sin", "cos"),
    )
}
_STATISTICS = {name: _mean(getattr(statistics, name)) for name in ("mean", "fmean")}
_HEAPQ = {"nlargest": _best_few(heapq.nlargest, True), "nsmallest": _best_few(heapq.nsmallest, False)}
_MODULES = ((math, _MATH), (statistics, _STATISTICS), (heapq, _HEAPQ))
_NUMPY: dict[str, Any] = {
    **{name: _maker(name) for name in (*_CONVERTERS, "zeros", "ones", "empty", "full", "bincount")},
    **{name: _maker(name) for name in ("zeros_like", "ones_like", "empty_like", "full_like", "histogram")},
    **{
        name: _Listing(getattr(np, name))
        for name in (
            "argmax",
            "argmin",
            "max",
            "min",
            "argsort",
            "sort",
            "round",
            "clip",
            "mean",
            "sum",
            "cumsum",
        )
    },
    "isscalar": lambda element: isinstance(element, Symbol) or np.isscalar(element),
    "fromiter": _from_items,
    "nditer": walking.nditer,
    **{real.__name__: _CLASSES[real] for real in (np.float64, np.float32, np.int64)},
}
ARRAY = _NUMPY["array"]


class _NumPy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        found = getattr(np, name)
        computes = isinstance(found, np.ufunc | type(np.sum)) or name in ("arange", "eye", "identity")
        return _Listing(found) if computes else found


NUMPY = _NumPy("numpy")
vars(NUMPY).update(_NUMPY)
_BY_IDENTITY = {id(np): NUMPY} | {
    id(getattr(module, name)): shadow
    for module, table in (*_MODULES, (np, _NUMPY))
    for name, shadow in table.items()
}
_BY_IDENTITY |= {id(maker): _NUMPY[name] for name, maker in unset.MAKERS.items()}


STATELESS = (_Listing, _NumPy, _Type)  # kinds of shadow that are neither classes nor functions


class Shadows:
    """Level 0 has none, and 1 shadows casts. At 2, blank arrays can hold noise; at 3, all new ones."""

    def __init__(self, namespaces: Iterable[dict[str, Any]]) -> None:
        self.level = 0
        self.needed_at = ""  # the line at which arrays first had to hold noise
        self._reached = namespaces  # It grows as the code imports modules.
        self._namespaces = {id(namespace): namespace for namespace in namespaces}
        self._swaps: list[tuple[dict[str, Any], str, Any, Any]] = []

    def include(self, namespace: dict[str, Any]) -> None:
        """Shadow the casts in a known library's module too, from the next change of level on."""
        self._namespaces[id(namespace)] = namespace

    def raise_to(self, level: int) -> bool:
        """Take in the modules newly in reach, or else go up to `level`. Return whether anything changed."""
        frame = user_frame()
        wanted = [*self._reached, *([] if frame is None else [frame.f_globals])]
        if new := {id(each): each for each in wanted if id(each) not in self._namespaces}:
            self._namespaces |= new
            level = min(level, max(self.level, 1))
        elif level <= self.level:
            return False
        self.off()
        self.needed_at = user_line() if self.level < 2 <= level else self.needed_at
        self.level = max(level, self.level)
        self._swaps = [(vars(m), n, getattr(m, n), s) for m, table in _MODULES for n, s in table.items()]
        importer = builtins.__import__
        self._swaps.append((vars(builtins), "__import__", importer, partial(self._import, importer)))
        for namespace in self._namespaces.values():
            self._swaps += [(namespace, n, _MISSING, s) for n, s in _BUILTINS.items() if n not in namespace]
            self._swaps += [
                (namespace, n, v, _BY_IDENTITY[id(v)]) for n, v in namespace.items() if id(v) in _BY_IDENTITY
            ]
        return True

    def _import(self, real: Callable[..., Any], name: str, *args: Any, **named: Any) -> Any:
        """`import numpy` inside a function gets the shadows too."""
        module = real(name, *args, **named)
        return NUMPY if module is np and args and id(args[0]) in self._namespaces else module

    def lower_to(self, level: int) -> None:
        self.off()
        self.level = level

    def on(self) -> None:
        for namespace, name, original, shadow in self._swaps:
            if namespace.get(name, _MISSING) is original:
                namespace[name] = shadow
        if self.level and "pandas" in sys.modules:
            series.on()

    def off(self) -> None:
        for namespace, name, original, shadow in self._swaps:
            if namespace.get(name) is shadow:
                if original is _MISSING:
                    del namespace[name]
                else:
                    namespace[name] = original
        series.off()


def member(module: ModuleType, name: str) -> Any:
    """What the user's code would now get under this name."""
    if current.run is None or not (current.run.symbolic and current.run.session.shadows.level):
        return getattr(module, name)
    if module is builtins and name in _BUILTINS:
        return _BUILTINS[name]
    return getattr(NUMPY if module is np else module, name)


def need(level: int) -> None:
    """Start again with more shadows, if there are more to be had up to `level`."""
    if active().session.shadows.raise_to(level):
        stop(Restart())


def boxed(value: Symbol, frame: FrameType | None) -> None:
    """An array of objects would not cut down what is stored in it, as the real one of integers does."""
    while frame is not None and package_of(frame.f_globals.get("__name__")) == "numpy":
        frame = frame.f_back
    is_own = frame is not None and is_plumbing(frame) and frame.f_code is not _Listing.__call__.__code__
    if not (is_own or issubclass(kind_of(value), float)):
        need(1)
        refuse("NumPy makes an array of noisy integers by a route that is not followed; use `np.array`")


def need_storable(cause: str) -> None:
    need(2)
    need(3)
    refuse(cause)


def cast(value: Symbol, kind: type) -> Any:
    """A cast that no shadow caught."""
    if active().lazy:
        need(1)
        if active().products is not None and type(value) is Deferred:  # It may be on its way into an array.
            need(2)
    forced = force(value)
    few = type(forced) is Affine and rounding.is_narrow(forced) and (kind is int or forced._discrete)
    if isinstance(forced, Symbol) and not few:
        need(1)
        need(2)
        if kind is float and type(forced) is Affine and not forced._discrete:
            need(3)
    if kind is int and type(forced) is Affine:
        forced = rounding.to_integer("trunc", forced, int)
    what = "cast to a float by native code; keep it to arithmetic, comparisons and NumPy's basic functions"
    return kind(rounding.settle(forced, what))
