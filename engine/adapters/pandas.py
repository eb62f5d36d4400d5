"""Where pandas goes by the class of one value, in native code, and would take a stand-in for no number."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from exactdp.engine.arrays.arrays import dummy, has_symbols, settled
from exactdp.engine.capture.models import analysing
from exactdp.engine.session import Session
from exactdp.engine.state.readers import is_table

_INDEXES = ("Index", "RangeIndex", "CategoricalIndex", "IntervalIndex", "MultiIndex")
_LOOKED_UP = "looked up in a pandas object; round it first"


def _is_noisy(value: Any) -> bool:
    return analysing() and not is_table(value) and has_symbols(value)


def _looking_up(real: Callable[..., Any], keyword: str = "key") -> Callable[..., Any]:
    """A method whose first argument is sought among the object's labels or values."""

    def method(self: Any, *args: Any, **named: Any) -> Any:
        if args and _is_noisy(args[0]):
            args = settled(args[0], _LOOKED_UP), *args[1:]
        elif _is_noisy(named.get(keyword)):
            named[keyword] = settled(named[keyword], _LOOKED_UP)
        return real(self, *args, **named)

    return method


def _by_type(real: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: real(dummy(value) if _is_noisy(value) else value)


def adapt(session: Session) -> None:
    pandas, replace = sys.modules["pandas"], session.patches.replace
    methods = [(getattr(pandas, kind), name) for kind in _INDEXES for name in ("get_loc", "__contains__")]
    methods += [(pandas.Categorical, name) for name in ("__eq__", "__ne__", "__contains__")]
    for owner, name in methods:
        if name in vars(owner):
            replace(owner, name, _looking_up(vars(owner)[name]))
    table = pandas.core.generic.NDFrame
    replace(table, "replace", _looking_up(table.replace, "to_replace"))
    for name in ("is_bool", "is_float", "is_integer", "is_number", "is_scalar"):
        replace(pandas.api.types, name, _by_type(getattr(pandas.api.types, name)))
