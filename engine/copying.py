"""A deep copy that behaves as its original does, where `deepcopy` alone would not."""

from __future__ import annotations

import ctypes
from collections import defaultdict
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from exactdp.engine.outputs import is_tensor
from exactdp.engine.state.natives import native_base
from exactdp.engine.state.readers import BY_BASE, is_users
from exactdp.engine.support.origins import is_installed


def owner_of(array: Any) -> Any:
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _laid_out_alike(arrays: list[Any]) -> dict[int, Any]:
    """Copies of arrays that lie in one block of memory, with the same strides and the same overlaps."""
    ends = [end for array in arrays for end in byte_bounds(array)]
    start = min(ends)
    block = np.frombuffer(ctypes.string_at(start, max(ends) - start), np.uint8).copy()
    return {
        id(array): np.ndarray(array.shape, array.dtype, block, array.ctypes.data - start, array.strides)
        for array in arrays
    }


def _strided_alike(array: Any, memo: dict[int, Any]) -> Any:
    """A copy of a view of objects, as the same view of a copy of the array that owns them."""
    owner = owner_of(array)
    start = (array.ctypes.data - owner.ctypes.data) // array.itemsize
    return as_strided(deepcopy(owner, memo).ravel("K")[start:], array.shape, array.strides)


def _views(parts: list[Any], memo: dict[int, Any]) -> dict[int, Any]:
    """Whether `ravel` gives a copy, and whether a write shows elsewhere, both depend on the layout."""
    blocks = defaultdict(list)
    for part in parts:
        if type(part) is np.ndarray and part.size and not part.dtype.hasobject:
            blocks[id(owner_of(part))].append(part)
    odd = (arrays for arrays in blocks.values() if len(arrays) > 1 or not arrays[0].flags.forc)
    found = {key: copy for arrays in odd for key, copy in _laid_out_alike(arrays).items()}
    for part in parts:
        is_view = type(part) is np.ndarray and part.dtype == object and not part.flags.forc
        if is_view and type(owner_of(part)) is np.ndarray and owner_of(part).dtype == object:
            found[id(part)] = _strided_alike(part, memo)
    return found


def _complete(part: Any, copy: Any, memo: dict[int, Any]) -> None:
    if isinstance(part, np.ndarray):
        if not part.flags.writeable:
            copy.flags.writeable = False
    elif is_tensor(part):
        if part.grad is not None and copy.grad is None:  # A parameter's is dropped.
            copy.grad = deepcopy(part.grad, memo)
    elif type(part).__module__.startswith("pandas") and hasattr(part, "_mgr"):
        if len(part._mgr.blocks) > len(copy._mgr.blocks):  # They decide whether `.values` is a view.
            axes, copy._mgr = copy._mgr.axes, part._mgr.apply("copy", deep=True)
            copy._mgr.axes = axes
        # pandas leaves the objects in its cells shared between copies.
        for block in copy._mgr.blocks:
            if type(block.values) is np.ndarray and block.dtype == object:
                block.values[...] = deepcopy(block.values, memo)
    kind = type(part)
    if type(copy) is not kind or type(getattr(part, "__dict__", None)) is not dict:
        return
    # The class's own hooks for copying may drop or change what it holds.
    own = not is_installed(kind.__module__)
    for name in list(vars(part).keys() if own else vars(part).keys() - vars(copy).keys()):
        if is_users(part, name):
            with suppress(TypeError):  # It is dropped because it cannot be copied, as a lock is.
                vars(copy)[name] = deepcopy(vars(part)[name], memo)
    if own and (base := native_base(kind)) in (dict, list):
        reader = BY_BASE[base]
        reader.put(copy, deepcopy(reader.save(part), memo))


def deep(data: Any, kept: dict[int, Any]) -> tuple[Any, list[tuple[Any, Any]]]:
    """A copy with `kept[id(part)]` in place of a part, and each part that was copied, with its copy."""
    memo: dict[int, Any] = dict(kept)
    whole = deepcopy(data, memo)
    parts = memo.get(id(memo), [])
    if views := _views(parts, dict(kept)):
        arrays, memo = [part for part in parts if id(part) in views], kept | views
        whole = deepcopy(data, memo)
        parts = memo.setdefault(id(memo), [])
        parts += arrays
    for part in parts:  # It grows as cells are copied.
        _complete(part, memo[id(part)], memo)
    return whole, [(part, memo[id(part)]) for part in parts]
