"""The functions of pandas that may be handed noise.

A noisy column holds objects. pandas treats those as it does numbers only in part, and some of its functions
pick a type by the values, which shows only where the noise happens to be whole.
"""

from __future__ import annotations

import inspect
from types import FrameType
from typing import Any

from exactdp.engine.arrays.arrays import has_symbols

_ARITHMETIC = "add sub subtract mul multiply div divide truediv floordiv mod pow matmul and or xor"
_SPECIAL = """
    abs array array_ufunc bool contains copy deepcopy delitem eq ge getattr getitem gt invert iter le len lt
    ne neg pos round setattr setitem
"""
_MOVING = """
    T add_prefix add_suffix align array asfreq assign at attrs axes columns concat copy cumcount drop
    droplevel empty explode filter first from_dict from_records get get_group get_iterator get_level_values
    groupby head iat iloc index indices insert isetitem item items iterrows itertuples join keys last loc
    melt merge name names ndim ngroup ngroups nth pipe pivot pop reindex reindex_like rename rename_axis
    repeat resample reset_index sample set_axis set_flags set_index shape size sort_index squeeze stack
    swaplevel tail take to_dict to_frame to_list to_numpy to_series tolist transpose truncate unstack values
    xs
"""
_COMPUTING = """
    abs agg aggregate all any apply argmax argmin argsort between bfill clip count crosstab cummax cummin
    cumprod cumsum cut diff dot drop_duplicates dropna duplicated eq eval ffill fillna first_valid_index ge
    gt hasnans idxmax idxmin is_bool_dtype is_float_dtype is_integer_dtype is_monotonic_decreasing
    is_monotonic_increasing is_numeric_dtype isin isna isnull last_valid_index le lt map mask max mean
    median min ne nlargest notna notnull nsmallest nunique pct_change pivot_table prod query rank replace
    round searchsorted shift sort_values std sum transform unique update value_counts var where
"""
_MAKERS = ("Series.__init__", "DataFrame.__init__")
_PARTS = ("_mgr", "blocks", "values", "_data", "_ndarray", "obj", "_parent")
_ALIKE = frozenset(
    [
        form.format(name)
        for name in _ARITHMETIC.split()
        for form in ("{}", "r{}", "__{}__", "__r{}__", "__i{}__")
    ]
    + [f"__{name}__" for name in _SPECIAL.split()]
    + (_MOVING + _COMPUTING).split()
)


def _part(value: Any, name: str) -> Any:
    """It may be only half built, so none of its own code is run."""
    found = inspect.getattr_static(value, name, None)
    return found.__get__(value) if inspect.isgetsetdescriptor(found) else found


def holds_noise(value: Any) -> bool:
    """As `has_symbols`, but also for dicts, and for what pandas builds round a table, such as its groups."""
    if type(value) in (dict, list, tuple):
        return any(map(holds_noise, value.values() if type(value) is dict else value))
    if any(str(kind.__module__).startswith("pandas.") for kind in type(value).__mro__):
        return any(holds_noise(_part(value, name)) for name in _PARTS)
    return has_symbols(value)


def name_of(frame: FrameType) -> str:
    """That of the function which it runs, or of the one that this only wraps."""
    wrapped = (frame.f_locals[name] for name in ("func", "method") if name in frame.f_code.co_freevars)
    return str(getattr(next(wrapped, None), "__qualname__", frame.f_code.co_qualname))


def is_known(name: str) -> bool:
    return name in _MAKERS or name.rpartition(".")[2] in _ALIKE
