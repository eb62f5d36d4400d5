"""The kinds of object that hold no state, or none but their attributes and items."""

from __future__ import annotations

import datetime
import io
import logging
import re
import struct
import sys
import threading
import types
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from exactdp.engine.state import natives, readers
from exactdp.engine.support.origins import package_of

GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence)
ATOMS = frozenset(
    (
        *(bool, int, float, complex, str, bytes, range, Fraction, Decimal, re.Pattern, CodeType),
        *(types.NoneType, types.EllipsisType, types.NotImplementedType, types.UnionType, types.GenericAlias),
        *(kind for kind in np.sctypeDict.values() if kind is not np.void),
    )
)
# Native classes whose instances have no state but their attributes and items.
PLAIN = (object, int, float, complex, str, bytes, tuple, frozenset, types.SimpleNamespace, threading.local)
# Those that never change, and only hold other objects.
HOLDERS = (
    staticmethod,
    classmethod,
    property,
    slice,
    types.MappingProxyType,
    *map(type, ({}.keys(), {}.values(), {}.items())),
)
LOCKS = (type(threading.Lock()), type(threading.RLock()))
CACHE = type(lru_cache(id))


def is_value(kind: type) -> bool:
    """Whether a known library's class has instances that never change, whatever they cache."""
    package = package_of(kind.__module__)
    if package == "pandas":
        labels = (sys.modules["pandas"].Index, sys.modules["pandas"].api.extensions.ExtensionDtype)
        return issubclass(kind, labels) or "._libs." in kind.__module__
    if package == "sympy":
        return issubclass(kind, sys.modules["sympy"].Basic)
    if package == "torch":
        return kind.__name__ in ("dtype", "device", "layout", "memory_format", "finfo", "iinfo")
    values = (np.dtype, np.finfo, np.iinfo, type(np.sum), datetime.date, datetime.time, datetime.timedelta)
    if package == "flint":
        return natives.knows(kind)
    return package in ("typing", "__future__") or issubclass(kind, (*values, datetime.tzinfo, struct.Struct))


def is_sink(value: Any, kind: type) -> bool:
    """Whether what is written to it cannot be read back through it."""
    if value is sys.stdout or value is sys.stderr or value is sys.__stdout__ or value is sys.__stderr__:
        return kind is not io.StringIO
    if kind in (io.TextIOWrapper, io.BufferedWriter, io.FileIO):
        is_detached = getattr(value, "buffer", getattr(value, "raw", value)) is None
        return not is_detached and bool(value.closed or not value.readable())
    return kind in (logging.Logger, logging.RootLogger)


def beyond_data(inputs: Iterable[Any]) -> list[Any]:
    """What the inputs hold besides plain data, of which each run has its own copy."""
    found, pending, seen = [], list(inputs), set[int]()
    held: dict[int, list[Any]] = {}  # so that no id is used again
    while pending:
        value = pending.pop()
        if (kind := type(value)) in ATOMS or id(value) in seen:
            continue
        seen.add(id(value))
        if kind in (list, tuple, set, frozenset, dict):
            items = [*value, *value.values()] if kind is dict else value
            pending += () if ATOMS.issuperset(map(type, items)) else items
        elif readers.is_table(value):
            cells = [column.tolist() for column in readers.columns_of(value) if column.dtype == object]
            added = [item for name, item in vars(value).items() if readers.is_users(value, name)]
            pending += held.setdefault(id(value), [kind, value.attrs, *cells, *added])
        elif kind is not np.ndarray or value.dtype.hasobject:
            found.append(value)
    return found
