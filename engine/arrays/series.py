"""The pandas methods that would cast noisy values, or pass over them as objects, made to follow them."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from exactdp.engine.arrays import arrays
from exactdp.engine.arrays.functions import ranked_items, ranks
from exactdp.engine.support.signals import is_plumbing
from exactdp.engine.symbolic.run import current, refuse
from exactdp.engine.symbolic.values import Deferred

Method = Callable[..., Any]

_MISSING = object()
_FLOATS = (float, np.float64, "float", "float64")
_saved: list[tuple[type, str, Any]] = []


def _is_noisy(table: Any) -> bool:
    return any(arrays.has_symbols(block.values) for block in getattr(table, "_mgr", table).blocks)


def _noisy(table: Any) -> Any:
    values = table.to_numpy()
    return arrays.pack(values.copy(), arrays.dummy(values).dtype)


def _like(series: Any, values: Any) -> Any:
    plain = arrays.objects(values) if isinstance(values, arrays.NoisyArray) else values
    return type(series)(plain, index=series.index, name=series.name, dtype=plain.dtype)


def _astype(series: Any, dtype: Any) -> Any:
    wanted = sys.modules["pandas"].api.types.pandas_dtype(dtype)
    if isinstance(wanted, np.dtype):
        return _like(series, _noisy(series).astype(wanted))
    return _like(series, arrays.settled(_noisy(series), f"cast to {wanted}; use a NumPy type")).astype(wanted)


def _clip(series: Any, lower: Any = None, upper: Any = None) -> Any:
    """pandas aligns bounds that have labels, passes over NaN, and swaps bounds in the wrong order."""
    bounds = [bound for bound in (lower, upper) if bound is not None]
    plain = all(np.isscalar(bound) and bound == bound for bound in bounds)
    if not plain or bounds != sorted(bounds):
        return NotImplemented
    return _like(series, np.clip(_noisy(series), lower, upper))


def _first(sign: int, series: Any, n: int) -> Any:
    if series.ndim > 1:
        refuse("rows are ranked by a list of columns after noise was added; name one column")
    return arrays.settled(np.argsort(sign * _noisy(series), kind="stable")[: max(n, 0)])


def _best_rows(sign: int, series: Any, n: int) -> Any:
    """A lazy run leaves open which labels and values they are."""
    pandas, line = sys.modules["pandas"], _noisy(series)
    if current.run.lazy and not current.run.forcing and series.index.nlevels == 1:
        order = list(np.argsort(sign * line, kind="stable")[: max(n, 0)])
        if order and all(type(rank) is Deferred for rank in order):
            labels, values = ranked_items(series.index.tolist(), order), ranked_items(list(line), order)
            if labels and values:
                index = pandas.Index(arrays.boxed(labels, (-1,)), object, name=series.index.name)
                return type(series)(arrays.boxed(values, (-1,)), index, object, series.name)
    return series.iloc[_first(sign, series, n)]


def _by_column(frame: Any, change: Callable[[Any], Any]) -> Any:
    result = frame.copy()
    for position in range(frame.shape[1]):
        result.isetitem(position, change(frame.iloc[:, position]))
    return result


def _round_frame(frame: Any, decimals: Any = 0) -> Any:
    def change(column: Any) -> Any:
        digits = decimals if isinstance(decimals, int | np.integer) else decimals.get(column.name)
        numeric = _is_noisy(column) or column.dtype.kind in "iuf"
        return column.round(digits) if numeric and digits is not None else column

    return _by_column(frame, change)


def _astype_frame(frame: Any, dtype: Any) -> Any:
    wanted = dtype if isinstance(dtype, dict) else dict.fromkeys(frame.columns, dtype)
    return _by_column(frame, lambda part: part.astype(wanted[part.name]) if part.name in wanted else part)


def _summary(name: str, frame: Any, axis: int = 0) -> Any:
    if axis not in (0, 1, "index", "columns"):
        return NotImplemented
    lines = frame.iterrows() if axis in (1, "columns") else frame.items()
    labels, values = zip(*((label, getattr(line, name)()) for label, line in lines), strict=True)
    return sys.modules["pandas"].Series(list(values), index=list(labels))


_SERIES: dict[str, Method] = {
    "astype": _astype,
    "round": lambda self, decimals=0: _like(self, np.round(_noisy(self), decimals)),
    "clip": _clip,
    "argmax": lambda self: np.nanargmax(_noisy(self)),
    "argmin": lambda self: np.nanargmin(_noisy(self)),
    "idxmax": lambda self: self.index[np.nanargmax(_noisy(self))],
    "idxmin": lambda self: self.index[np.nanargmin(_noisy(self))],
    "max": lambda self: np.nanmax(_noisy(self)),
    "min": lambda self: np.nanmin(_noisy(self)),
    "mean": lambda self: np.nanmean(_noisy(self)),
    "median": lambda self: np.nanmedian(_noisy(self)),
    "std": lambda self, ddof=1: np.nanstd(_noisy(self), ddof=ddof),
    "var": lambda self, ddof=1: np.nanvar(_noisy(self), ddof=ddof),
    "nlargest": lambda self, n=5: _best_rows(-1, self, n),
    "nsmallest": lambda self, n=5: _best_rows(1, self, n),
}
_FRAME: dict[str, Method] = {
    "round": _round_frame,
    "nlargest": lambda self, n, columns: self.iloc[_first(-1, self[columns], n)],
    "nsmallest": lambda self, n, columns: self.iloc[_first(1, self[columns], n)],
    "astype": _astype_frame,
    **{name: partial(_summary, name) for name in ("mean", "median")},
}


def _redirected(model: Method, real: Method) -> Method:
    accepted = signature(model)

    def method(self: Any, *args: Any, **options: Any) -> Any:
        if not _is_noisy(self):
            return real(self, *args, **options)
        given = {key: value for key, value in options.items() if value is not None or key == "axis"}
        try:
            accepted.bind(self, *args, **given)
        except TypeError:
            return real(self, *args, **options)
        result = model(self, *args, **given)
        return real(self, *args, **options) if result is NotImplemented else result

    return method


def _exported(real: Method) -> Method:
    """`values` and `to_numpy`: the user's code gets an array that can hold noise."""

    def method(self: Any, *args: Any, **options: Any) -> Any:
        if is_plumbing(sys._getframe(1)):
            return real(self, *args, **options)
        if _is_noisy(self) and arrays.is_numeric(real(self)):
            dtype = args[0] if args else options.get("dtype")
            return _noisy(self) if dtype is None else _noisy(self).astype(dtype)
        return arrays.storable(real(self, *args, **options), level=3)

    return method


def _typed(real: Any) -> property:
    """`dtype` and `dtypes`: the user's code gets the types that the columns of noisy objects stand for."""

    def get(self: Any) -> Any:
        found, frame = real.__get__(self), sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("pandas.core.dtypes."):
            frame = frame.f_back  # such as `is_numeric_dtype`
        if is_plumbing(frame) or not _is_noisy(self):
            return found
        if self.ndim == 1:
            return _noisy(self)._dtype
        for position, (_, column) in enumerate(self.items()):
            if _is_noisy(column):
                found.iloc[position] = _noisy(column)._dtype
        return found

    return property(get)


def _require_floats(target: Callable[[], Any], given: Any) -> None:
    """A column of integers keeps its type, or takes a float at all, only if that happens to be whole."""
    noisy = [each for each in given if arrays.has_symbols(each)]
    values = (each.to_numpy() if hasattr(each, "_mgr") else each for each in noisy)
    if any(np.asarray(arrays.dummy(each)).dtype.kind == "f" for each in values):
        found = target()
        parts = [block.values for block in found._mgr.blocks] if hasattr(found, "_mgr") else [found]
        if any(getattr(getattr(part, "dtype", None), "kind", "O") in "biu" for part in parts):
            refuse("noisy floats are put in a column of integers; convert it with `astype(float)` first")


def _filling(real: Method) -> Method:
    """A method that puts its arguments in some places of a table."""

    def method(self: Any, *args: Any, **options: Any) -> Any:
        _require_floats(lambda: self, (*args, *options.values()))
        return real(self, *args, **options)

    return method


def _indexing(real: Method) -> Method:
    """`set_index` makes a range of integers that happen to be evenly spaced."""

    def method(self: Any, keys: Any, **options: Any) -> Any:
        each = keys if type(keys) is list else [keys]
        if arrays.has_symbols([self[key] if np.isscalar(key) and key in self else key for key in each]):
            refuse("a noisy column is made the index; leave it a column")
        return real(self, keys, **options)

    return method


def _storing(real: Method) -> Method:
    """`__setitem__`: a column of floats becomes one of objects before noise is stored in it."""

    def widen(part: Any) -> Any:
        return part.astype(object) if part.dtype == np.float64 else part

    def method(self: Any, key: Any, value: Any) -> Any:
        table = self if hasattr(type(self), "dtype") else self.obj
        if arrays.has_symbols(value):
            with suppress(KeyError, IndexError):  # A new row or column gets its type by another rule.
                _require_floats(lambda: self[key], [value])
            table._update_inplace(widen(table) if table.ndim == 1 else _by_column(table, widen))
        return real(self, key, value)

    return method


def _refusing(cause: str, real: Method) -> Method:
    """A method that would treat a column of objects otherwise than one of numbers, and not say so."""

    def method(*args: Any, **options: Any) -> Any:
        if any(_is_noisy(arg) for arg in args if hasattr(arg, "_mgr") or hasattr(arg, "blocks")):
            refuse(cause)
        return real(*args, **options)

    return method


def _sorting(real: Method) -> Method:
    """`sort_values`: NumPy may order tied numbers otherwise than tied objects, so it sorts their ranks."""

    def ranked(column: Any) -> Any:
        return _like(column, ranks(list(_noisy(column)))) if _is_noisy(column) else column

    def method(self: Any, *args: Any, **options: Any) -> Any:
        if _is_noisy(self) and options.get("key") is None and not np.any(self.isna()):
            options["key"] = ranked
        return real(self, *args, **options)

    return method


def _constructor(real: Method) -> Method:
    """`Series(noisy, dtype=float)` keeps the objects."""

    def method(self: Any, data: Any = None, *args: Any, **options: Any) -> None:
        values = list(data.values()) if isinstance(data, dict) else data
        if options.get("dtype") is not None and options["dtype"] in _FLOATS and arrays.has_symbols(values):
            real(self, data, *args, **options | {"dtype": object})
            self._update_inplace(self.astype(float))
        else:
            real(self, data, *args, **options)

    return method


_FILLING = ("where", "mask", "clip", "shift", "update", "replace", "reindex")
_BY_TYPE = "columns are chosen by their type after noise was added; choose them by name, or before"
_REFUSED = {
    ("DataFrame", "select_dtypes"): _BY_TYPE,
    ("core.internals.BlockManager", "get_numeric_data"): _BY_TYPE,
    ("core.generic.NDFrame", "equals"): "`equals` is asked of noisy values; compare them with `==`",
    ("core.generic.NDFrame", "to_json"): "noisy values are turned into JSON; return the table itself",
}

_WRAPPERS: list[tuple[str, str, Callable[[Any], Any]]] = [
    *(("Series", name, partial(_redirected, model)) for name, model in _SERIES.items()),
    *(("DataFrame", name, partial(_redirected, model)) for name, model in _FRAME.items()),
    *((owner, "to_numpy", _exported) for owner in ("Series", "DataFrame")),
    *((owner, "values", lambda real: property(_exported(real.fget))) for owner in ("Series", "DataFrame")),
    *((*place, _typed) for place in (("Series", "dtype"), ("Series", "dtypes"), ("DataFrame", "dtypes"))),
    *((*place, partial(_refusing, cause)) for place, cause in _REFUSED.items()),
    *((owner, "sort_values", _sorting) for owner in ("Series", "DataFrame")),
    *((owner, "__init__", _constructor) for owner in ("Series", "DataFrame")),
    *((owner, "__setitem__", _storing) for owner in ("Series", "core.indexing._LocationIndexer")),
    ("core.indexing._ScalarAccessIndexer", "__setitem__", _storing),
    *((owner, name, _filling) for owner in ("Series", "DataFrame") for name in _FILLING),
    ("DataFrame", "set_index", _indexing),
]
_methods: dict[tuple[type, str], Any] = {}


def on() -> None:
    for path, name, wrap in () if _methods else _WRAPPERS:
        owner: Any = sys.modules["pandas"]
        for step in path.split("."):
            owner = getattr(owner, step, None)
        if hasattr(owner, name):
            _methods[owner, name] = wrap(_methods.get((owner, name), getattr(owner, name)))
    for (owner, name), method in () if _saved else _methods.items():
        _saved.append((owner, name, vars(owner).get(name, _MISSING)))
        setattr(owner, name, method)


def off() -> None:
    while _saved:
        owner, name, original = _saved.pop()
        if original is _MISSING:
            delattr(owner, name)
        else:
            setattr(owner, name, original)
