"""How each kind of mutable object is saved, compared and put back. Each copy is shallow."""

from __future__ import annotations

import contextvars
import csv
import decimal
import io
import logging
import pickle
import sys
from array import array
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from exactdp.engine.state.places import MISSING, Place

_SCALARS = frozenset((int, float, complex, str, bytes, range))
_AUTOMATIC = (
    "__warningregistry__",
    "__slotnames__",
    "__annotations__",
    "__annotations_cache__",
    "__annotate_func__",
)
_OF_A_TABLE = ("_attrs", "_flags", "_name", "_cache", "str", "dt", "cat", "plot", "sparse")


class Reader(NamedTuple):
    """`save(holder)` gives a copy, `same(holder, copy)` compares, and `put(holder, copy)` restores.

    `put` may fail to bring the holder back, which `same` then shows.
    """

    save: Callable[[Any], Any]
    same: Callable[[Any, Any], bool]
    put: Callable[[Any, Any], object] = lambda holder, saved: None


def alike(a: Any, b: Any) -> bool:
    """Whether two values are one object, or scalars that no code could tell apart."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is int or type(a) is str:
        return bool(a == b)
    if issubclass(type(a), np.number | np.bool_):
        return bool(a.tobytes() == b.tobytes())
    if type(a) is tuple:
        return _all_alike(a, b)
    return (type(a) in _SCALARS or type(a).__module__ == "fractions") and repr(a) == repr(b)


def _all_alike(now: Collection[Any], then: Collection[Any]) -> bool:
    return len(now) == len(then) and (all(map(is_, now, then)) or all(map(alike, now, then)))


def _by_value(read: Callable[[Any], Any], put: Callable[[Any, Any], object] | None = None) -> Reader:
    reader = Reader(read, lambda holder, saved: bool(read(holder) == saved))
    return reader._replace(put=put) if put else reader


def _sequence(base: Any) -> Reader:
    """By the base class's own methods, since a subclass may give them another meaning."""

    def put(holder: Any, saved: list[Any]) -> None:
        base.clear(holder)
        (base.update if base is set else base.extend)(holder, saved)

    def items(holder: Any) -> Any:
        return holder if type(holder) is base else list(base.__iter__(holder))

    def same(holder: Any, saved: list[Any]) -> bool:
        return set(items(holder)) == set(saved) if base is set else _all_alike(items(holder), saved)

    return Reader(lambda holder: list(items(holder)), same, put)


def _mapping(base: Any) -> Reader:
    def put(holder: Any, saved: tuple[list[Any], list[Any]]) -> None:
        base.clear(holder)
        for key, item in zip(*saved, strict=True):
            base.__setitem__(holder, key, item)

    return Reader(
        lambda holder: (list(base.keys(holder)), list(base.values(holder))),
        lambda holder, saved: (
            _all_alike(base.keys(holder), saved[0]) and _all_alike(base.values(holder), saved[1])
        ),
        put,
    )


def _put_bytes(holder: Any, saved: Any) -> None:
    holder[:] = array(holder.typecode, saved) if isinstance(holder, array) else saved


def _put_text(holder: Any, saved: Any) -> None:
    if saved and not holder.closed:
        holder.seek(0)
        holder.truncate()
        holder.write(saved[0])
        holder.seek(saved[1])


def _same_array(holder: Any, saved: Any) -> bool:
    now = np.ndarray.view(holder, np.ndarray)
    if (now.shape, now.dtype) != (saved.shape, saved.dtype):
        return False
    return now.tobytes() == saved.tobytes() or (
        now.dtype == object and _all_alike(now.ravel(), saved.ravel())
    )


def _put_array(holder: Any, saved: Any) -> None:
    now = np.ndarray.view(holder, np.ndarray)
    if now.shape == saved.shape and now.flags.writeable:
        now[...] = saved


def is_table(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and issubclass(type(value), pandas.Series | pandas.DataFrame)


def is_index(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and issubclass(type(value), pandas.Index)


def is_column(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and issubclass(type(value), pandas.api.extensions.ExtensionArray)


def columns_of(table: Any) -> list[Any]:
    return [table] if table.ndim == 1 else [column for _, column in table.items()]


def _categories(column: Any) -> list[Any]:
    return list(getattr(column.dtype, "categories", ()))


def _cells(table: Any) -> list[Any]:
    """A table's labels, types and values, each as an array."""
    labels = [(column.name, str(column.dtype), _categories(column)) for column in columns_of(table)]
    named = repr([labels, *(list(axis.names) for axis in table.axes)])
    return [np.asarray(part) for part in (named, *table.axes, *columns_of(table))]


def _same_cells(now: Any, then: Any) -> bool:
    """pandas may box a date or a label afresh each time."""
    return _same_array(now, then) or (
        now.dtype == object
        and now.shape == then.shape
        and all(
            alike(a, b) or (type(a) is type(b) and type(a).__module__.startswith("pandas") and a == b)
            for a, b in zip(now.flat, then.flat, strict=True)
        )
    )


def _same_table(holder: Any, saved: Any) -> bool:
    return holder.shape == saved.shape and all(map(_same_cells, _cells(holder), _cells(saved)))


def _copy_of_table(table: Any) -> Any:
    """pandas shares the axes between copies."""
    copy = table.copy()
    for name in ("index", "columns")[: table.ndim]:
        setattr(copy, name, getattr(table, name).copy())
    return copy


def _put_table(holder: Any, saved: Any) -> None:
    holder._update_inplace(_copy_of_table(saved))
    if holder.ndim == 1:
        holder.name = saved.name


def is_users(holder: Any, name: str) -> bool:
    """Whether the attribute is not one that Python or pandas adds of its own accord."""
    return name not in _AUTOMATIC and not (
        is_table(holder) and name in (*holder._internal_names_set, *_OF_A_TABLE)
    )


def _added(holder: Any, saved: frozenset[str]) -> list[str]:
    names = holder if isinstance(holder, dict) else vars(holder)
    added = (name for name in names.keys() - saved if is_users(holder, name))
    # A module that has been imported stays, so its package must keep it too.
    return [
        name
        for name in added
        if sys.modules.get(f"{names.get('__name__')}.{name}", MISSING) is not names[name]
    ]


def _remove_added(holder: Any, saved: frozenset[str]) -> None:
    for name in _added(holder, saved):
        Place(holder if isinstance(holder, dict | type) else vars(holder), name).set(MISSING)


def default_of(variable: contextvars.ContextVar[Any]) -> Any:
    try:
        return contextvars.Context().run(variable.get)
    except LookupError:
        return MISSING


def changed_variables(saved: contextvars.Context) -> list[tuple[contextvars.ContextVar[Any], Any]]:
    return [
        (variable, was)
        for variable, value in contextvars.copy_context().items()
        if value is not (was := saved[variable] if variable in saved else default_of(variable))
    ]


def _put_variables(holder: None, saved: contextvars.Context) -> None:
    for variable, value in changed_variables(saved):
        if value is not MISSING:
            variable.set(value)


_PRECISION = ("prec", "rounding", "Emin", "Emax", "clamp")


def _put_precision(holder: decimal.Context, saved: list[Any]) -> None:
    for name, value in zip((*_PRECISION, "traps"), saved, strict=True):
        setattr(holder, name, value)


PLACE = Reader(
    lambda place: place.get(), lambda place, saved: alike(place.get(), saved), lambda p, v: p.set(v)
)
LIST, DICT = _sequence(list), _mapping(dict)
ARRAY = Reader(lambda holder: np.ndarray.view(holder, np.ndarray).copy(), _same_array, _put_array)
TABLE = Reader(_copy_of_table, _same_table, _put_table)
COLUMN = Reader(
    lambda column: column.copy(),
    lambda column, saved: column.equals(saved),
    lambda column, saved: column.__setitem__(slice(None), saved),
)
NEW_NAMES = Reader(
    lambda holder: frozenset(holder if isinstance(holder, dict) else vars(holder)),
    lambda holder, saved: (
        len(holder if isinstance(holder, dict) else vars(holder)) == len(saved) or not _added(holder, saved)
    ),
    _remove_added,
)
VARIABLES = Reader(
    lambda _: contextvars.copy_context(), lambda _, saved: not changed_variables(saved), _put_variables
)
# A cache's entries cannot be put back, so one that has grown is emptied.
CACHE = Reader(
    lambda cache: [cache.cache_info().misses],
    lambda cache, saved: cache.cache_info().misses == saved[0],
    lambda cache, saved: (cache.cache_clear(), saved.insert(0, 0)),
)
LOCK = _by_value(repr)
INDEX = _by_value(lambda index: list(index.names), lambda index, names: setattr(index, "names", names))
LEVEL = _by_value(lambda logger: logger.level, lambda logger, level: logger.setLevel(level))
SILENCED = _by_value(lambda _: logging.root.manager.disable, lambda _, level: logging.disable(level))
ERROR_MODES = _by_value(lambda module: module.geterr(), lambda module, modes: module.seterr(**modes))
FIELD_SIZE = _by_value(lambda _: csv.field_size_limit(), lambda _, size: csv.field_size_limit(size))
FLAGS = _by_value(
    lambda context: dict(context.flags), lambda context, flags: setattr(context, "flags", flags)
)
CLOSED = _by_value(lambda file: file.closed)
DIGEST = _by_value(lambda state: state.digest(*[32] * (not state.digest_size)))
PICKLED = _by_value(pickle.dumps)
_TEXT = _by_value(lambda holder: None if holder.closed else (holder.getvalue(), holder.tell()), _put_text)

BY_BASE: dict[type, Reader] = {
    **{list: LIST, set: _sequence(set), deque: _sequence(deque)},
    **{dict: DICT, defaultdict: DICT, OrderedDict: _mapping(OrderedDict)},
    **dict.fromkeys((bytearray, array), _by_value(bytes, _put_bytes)),
    **{io.StringIO: _TEXT, io.BytesIO: _TEXT, np.ndarray: ARRAY},
    decimal.Context: _by_value(
        lambda holder: [*(getattr(holder, name) for name in _PRECISION), dict(holder.traps)], _put_precision
    ),
}
