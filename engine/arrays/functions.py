"""NumPy's other functions on noisy values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cmp_to_key, partial
from inspect import signature
from itertools import pairwise
from typing import Any

import numpy as np

from exactdp.engine.arrays import arrays, calls, vectors
from exactdp.engine.arrays.arrays import (
    NoisyArray,
    boxed,
    dummy,
    has_symbols,
    laid_out,
    mapped,
    objects,
    pack,
    settled,
)
from exactdp.engine.arrays.hits import hits_of
from exactdp.engine.outputs import flatten
from exactdp.engine.symbolic import arithmetic, coins
from exactdp.engine.symbolic.comparing import best, compare, is_finite
from exactdp.engine.symbolic.nonlinear import may_be_nan, may_leave_range
from exactdp.engine.symbolic.run import active, current, refuse
from exactdp.engine.symbolic.values import Affine, Deferred, Symbol, force, kind_of, lazily, sources

_LONG_SORT = 6  # items, whose orders are too many to list
_SORTED = (int, float, str, np.int64, np.float64, np.str_)
# These move elements about without looking at them.
_STRUCTURAL = {
    *(
        "append",
        "array_split",
        "atleast_1d",
        "atleast_2d",
        "broadcast_to",
        "column_stack",
        "concatenate",
        "copy",
    ),
    *(
        "delete",
        "diagonal",
        "expand_dims",
        "flip",
        "hstack",
        "insert",
        "moveaxis",
        "ravel",
        "repeat",
        "reshape",
    ),
    *("broadcast_arrays", "diag", "dstack", "fliplr", "flipud", "resize", "swapaxes", "take_along_axis"),
    *("real", "roll", "split", "squeeze", "stack", "take", "tile", "transpose", "vstack"),
}
# Their second argument says where, so it must be plain.
INDEXING = ("array_split", "delete", "insert", "repeat", "roll", "split", "take", "take_along_axis", "tile")
_ELEMENTWISE = ("around", "clip", "digitize", "round", "searchsorted", "select", "where")
_SCANS = ("all", "any", "argmax", "argmin")  # Over truth values, these may stop early.
_OF_SHAPE = {"empty_like", "ndim", "ones_like", "result_type", "shape", "size", "zeros_like", "iscomplexobj"}
# On object arrays NumPy computes these with Python's operators, as it would on floats.
_BY_OPERATORS = {
    *("average", "cumsum", "diff", "dot", "inner", "mean", "outer", "sum", "tensordot", "trace"),
    *("convolve", "correlate", "ediff1d", "einsum", "kron", "prod", "vdot"),
}
ALIKE_ON_OBJECTS = frozenset((*_STRUCTURAL, *_BY_OPERATORS))
_ACCUMULATING = ("cumsum", "mean", "prod", "sum", "trace")
# The options of all those that mean the same on objects as on numbers.
_KNOWN_OPTIONS = {
    *(
        "append",
        "axes",
        "axis",
        "axis1",
        "axis2",
        "b",
        "destination",
        "dtype",
        "indices",
        "indices_or_sections",
    ),
    *("initial", "k", "keepdims", "mode", "n", "new_shape", "newshape", "obj", "offset", "order", "prepend"),
    *("repeats", "reps", "shape", "shift", "source", "to_begin", "to_end", "v", "values", "weights"),
}
# These neither raise nor give NaN on account of a finite value, so they can be a last step.
_STATISTICS = ("interp", "norm", "percentile", "quantile", "std", "var")
# Where no value can be NaN, these are the functions named without "nan".
_IGNORING_NAN = (
    "nanargmax",
    "nanargmin",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nansum",
    "nanstd",
    "nanvar",
)


def _rows(function: Callable[[list[Any]], Any], array: Any, axis: int | None) -> Any:
    """`function` on each line along `axis`. If it returns lists, they lie along that axis."""
    items = objects(array)
    lines = items.reshape(-1) if axis is None else np.moveaxis(items, axis, -1)
    results = [function(list(line)) for line in lines.reshape(-1, lines.shape[-1])]
    if not isinstance(results[0], list):
        return boxed(results, lines.shape[:-1])
    return np.moveaxis(boxed((item for line in results for item in line), lines.shape), -1, axis or 0)


def _is_nan(item: Any) -> bool:
    return not isinstance(item, Symbol) and bool(item != item)


def _best(line: list[Any], sign: int) -> int:
    """As NumPy finds it, for which the first NaN wins."""
    if all(kind_of(item) is np.bool_ for item in line):  # What comes after the winner is not looked at.
        return next((place for place, item in enumerate(line) if bool(item) == (sign > 0)), 0)
    first = next((place for place, item in enumerate(line) if _is_nan(item)), None)
    return best(line, sign) if first is None else first


def _extreme(sign: int, value: bool) -> Callable[..., Any]:
    def function(a: Any, axis: int | None = None, keepdims: bool = False, initial: Any = None) -> Any:
        def along(line: list[Any]) -> Any:
            line = line if initial is None else [arrays.element(initial, np.asarray(dummy(a)).dtype), *line]
            return line[_best(line, sign)] if value else _best(line, sign)

        return _rows(along, a, axis)

    return function


@dataclass(frozen=True, eq=False)
class Ranked:
    """The function of the ranks of a line, where they are put off."""

    line: list[Any]
    rank: Callable[[int], Any]

    def __call__(self, position: int) -> Any:
        return self.rank(position)


def _order(line: list[Any], stable: bool) -> list[Any]:
    """The indices that sort a line. A lazy run finds only the ranks that are used, from the nearer end."""
    if any(map(_is_nan, line)):
        refuse("noisy values are sorted together with NaN; leave the NaN out first")
    if len(line) < 2:
        return list(range(len(line)))
    run = active()
    run.worth_deferring = run.sorts = True
    tied = current.rules.may_tie(line)
    if tied and not stable:
        # How NumPy orders ties depends on the processor, so let it do the sorting.
        return np.argsort(ranks(line)).tolist()  # type: ignore[no-any-return]
    if not run.lazy or run.forcing or tied:
        before: Callable[[int, int], int] = lambda i, j: -compare("lt", line[i], line[j])  # noqa: E731
        return sorted(range(len(line)), key=cmp_to_key(before))
    left, ends = list(range(len(line))), {-1: [], 1: []}  # type: ignore[var-annotated]

    def rank(position: int) -> Any:
        from_top = len(line) - 1 - position
        while position >= len(ends[-1]) and from_top >= len(ends[1]):
            sign = 1 if from_top - len(ends[1]) < position - len(ends[-1]) else -1
            ends[sign].append(left.pop(best([line[index] for index in left], sign)))
        return np.intp(ends[-1][position] if position < len(ends[-1]) else ends[1][from_top])

    order = [Deferred(run, Ranked(line, rank), (position,), np.intp) for position in range(len(line))]
    for deferred in order:
        deferred._sources = frozenset().union(*map(sources, line))
    return order


def ranked_items(items: Sequence[Any], order: list[Any]) -> list[Any] | None:
    """`items[rank]` for each rank, put off. They must be numbers or texts of one type, or tuples of such."""
    kind, *others = set(map(kind_of, items))
    if others or (
        kind not in _SORTED if kind is not tuple else len(set(map(len, items))) > 1 or not items[0]
    ):
        return None
    if kind is tuple:
        columns: list[Any] = [ranked_items(column, order) for column in zip(*items, strict=True)]
        return None if None in columns else list(zip(*columns, strict=True))
    found, rests_on = [lazily(items.__getitem__, (rank,), kind) for rank in order], map(sources, items)
    more = frozenset[int]().union(*rests_on)
    for each in found:
        each._sources |= more
    return found


def sorted_by(items: list[Any], keys: list[Any], reverse: bool) -> list[Any] | None:
    """`sorted`, where a lazy run can put it off: by noisy keys that never tie, or of a few ranks."""
    if items is keys and 1 < len(items) < coins.FEWEST and all(type(item) is Deferred for item in items):
        kind, *others = set(map(kind_of, items))
        if not others and kind in (int, str, np.int64):
            places = range(len(items))[:: -1 if reverse else 1]
            return [lazily(lambda at, *all_: sorted(all_)[at], (place, *items), kind) for place in places]
    keys = (
        [key[0] if type(key) is tuple and key else key for key in keys]
        if {tuple} == set(map(type, keys))
        else keys
    )
    if len(items) < _LONG_SORT or not all(type(key) is Affine for key in keys):
        return None
    if not (run := active()).exact or current.rules.may_tie(keys) or ranked_items(items, []) is None:
        return None
    run.worth_deferring = run.sorts = True
    if not run.lazy or run.forcing:
        return None
    return ranked_items(items, _order(keys, True)[:: -1 if reverse else 1])


def ranks(line: list[Any]) -> Any:
    """Plain numbers in the same order as the line, ties included."""
    order = _order(line, True)
    places = np.zeros(len(line), np.asarray(dummy(line)).dtype)
    for before, after in zip(order, order[1:], strict=False):
        places[after] = places[before] + compare("lt", line[before], line[after])
    return places


def _argsort(a: Any, axis: int | None = -1, kind: str | None = None, stable: bool = False) -> Any:
    return _rows(lambda line: _order(line, stable or kind in ("stable", "mergesort")), a, axis)


def _sort(a: Any, axis: int | None = -1, kind: str | None = None, stable: bool = False) -> Any:
    return _rows(lambda line: [line[index] for index in _order(line, True)], a, axis)


def _argpartition(a: Any, kth: Any, axis: int | None = -1) -> Any:
    return _rows(lambda line: np.argpartition(ranks(line), kth).tolist(), a, axis)


def _as_objects(value: Any) -> Any:
    """As NumPy casts to objects: the elements of an array of numbers become Python's numbers."""
    value = _array(value)
    if isinstance(value, Symbol):
        value = pack(objects(value), np.asarray(dummy(value)).dtype)
    return np.asarray(value).astype(object) if type(value) is not NoisyArray else value.astype(object)


def _where(condition: Any, x: Any, y: Any) -> Any:
    dtype = np.where(*dummy((condition, x, y))).dtype

    def choose(test: Any, one: Any, other: Any) -> Any:
        if not isinstance(test, Symbol) or dtype.hasobject:
            return one if test else other
        chosen = lazily(coins.Choice(one, other, partial(arrays.element, dtype=dtype)), (test,), dtype.type)
        if type(chosen) is Deferred:
            chosen._sources |= sources(one) | sources(other)
        return chosen

    sides = _as_objects if dtype.hasobject else objects
    return mapped(choose, objects(condition), sides(x), sides(y))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, min: Any = None, max: Any = None) -> Any:
    lower, upper = min if a_min is None else a_min, max if a_max is None else a_max
    a = a if lower is None else np.maximum(_array(a), _array(lower))
    return objects(a if upper is None else np.minimum(_array(a), _array(upper)))


def _array(value: Any) -> Any:
    listed = isinstance(value, list | tuple) and has_symbols(value)
    return pack(objects(value), np.asarray(dummy(value)).dtype) if listed else value


def _round(a: Any, decimals: int = 0) -> Any:
    if not decimals and np.asarray(dummy(a)).dtype.kind == "f":
        return objects(np.rint(a))
    return mapped(
        lambda item: round(item, decimals) if isinstance(item, Symbol) else np.round(item, decimals),
        objects(a),
    )


def _searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    edges = list(objects(a)[... if sorter is None else settled(sorter)].flat)
    if any(map(_is_nan, edges)) or any(compare("lt", after, before) for before, after in pairwise(edges)):
        refuse("`np.searchsorted` is given values that may be out of order; sort them first")

    def search(value: Any) -> Any:
        if type(value) is Affine and len(edges) > 1:
            value._variables[0].cuts += 1  # It is set against several totals, though bisection may try one.
        lo, hi = 0, len(edges)
        while lo < hi:
            middle = (lo + hi) // 2
            after = compare("lt" if side == "left" else "le", edges[middle], value)
            lo, hi = (middle + 1, hi) if after else (lo, middle)
        return np.intp(lo)

    if has_symbols(edges):
        return mapped(search, objects(v))
    return mapped(lambda value: lazily(search, (value,), np.intp), objects(v))


def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    if has_symbols(bins) or np.any(np.diff(settled(bins)) < 0):
        refuse("`np.digitize` is given noisy or falling bins; use rising ones")
    return _searchsorted(bins, x, "left" if right else "right")


def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    def close(x: Any, y: Any) -> Any:
        if not isinstance(x, Symbol) and not isinstance(y, Symbol):
            return np.isclose(x, y, rtol, atol, equal_nan)
        return is_finite(x) and is_finite(y) and abs(x - y) <= atol + rtol * abs(y)

    return mapped(close, objects(a), objects(b))


def _median(a: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    def middle(line: list[Any]) -> Any:
        if any(map(_is_nan, line)):
            return np.nan
        if len(line) < 3:
            return np.mean(_array(line))
        order = _order(line, True)
        return np.mean(_array([line[order[place]] for place in {(len(line) - 1) // 2, len(line) // 2}]))

    return _rows(middle, a, axis)


def _statistic(function: Any, first: Any, *rest: Any, **options: Any) -> Any:
    """Each element of the result as an opaque function of all of `first`; None if it might be NaN."""
    others, items = [*rest, *options.values()], tuple(objects(first).flat)
    if not has_symbols(first) or has_symbols(others) or any(map(may_be_nan, items)):
        return None
    if function is np.linalg.norm and np.shape(first) == (1,) and rest in ((), (2,)) and not options:
        (item,) = items
        if type(item) is Affine and item._kind is np.float64 and not item._discrete:
            return abs(item)
    rest, options = settled(rest), {key: settled(value) for key, value in options.items()}
    shape, dtype = objects(first).shape, np.asarray(dummy(first)).dtype
    sample = function(dummy(first), *rest, **options)
    if "dtype" in options or not isinstance(sample, np.ndarray | np.generic):
        return None
    settings = flatten([shape, str(dtype), rest, options])
    if not np.all(np.isfinite(sample)) or not all(map(is_finite, settings[1])):
        return None

    def at(place: int) -> Any:
        def compute(*values: Any) -> Any:
            return np.ravel(function(np.array(values, dtype).reshape(shape), *rest, **options))[place]

        return arithmetic.opaque(
            f"{function.__name__}: {place} {settings}", compute, items, sample.dtype.type
        )

    return _typed(boxed(map(at, range(sample.size)), sample.shape), sample)


def _sum_of_coins(a: Any, axis: int | None = None, *, mean: bool = False) -> Any:
    """A sum or a mean whose terms are left unforced, so that it can be one draw."""
    dtype = np.sum(dummy(a)).dtype

    def along(line: list[Any]) -> Any:
        total = coins.total(line, lambda values: np.sum(pack(boxed(values, (-1,)), a._dtype)), dtype.type)
        return total / len(line) if mean else total

    return _rows(along, a, axis)


def _are_coins(a: Any, axis: Any = None, *rest: Any, **options: Any) -> bool:
    """Whether a sum with these arguments has many put-off terms, and plain numbers would add them alike."""
    if rest or options or type(a) is not NoisyArray or a._dtype not in (bool, np.int64, np.float64):
        return False
    # Along an axis NumPy adds floats in another order.
    ordered = axis is None or (type(axis) is int and (a._dtype != np.float64 or a.ndim == 1))
    return ordered and sum(type(item) is Deferred for item in objects(a).flat) >= coins.FEWEST


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = np.where(_array(condition), _array(choice), default)
    return objects(default)


def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    def clean(item: Any) -> Any:
        replaced = (posinf is not None or neginf is not None) and may_leave_range(force(item))
        if isinstance(item, Symbol) and not (replaced or may_be_nan(item)):
            return item
        return np.nan_to_num(settled(item), True, nan, posinf, neginf)

    return mapped(clean, objects(x))


def _folding(ufunc: Any) -> Callable[..., Any]:
    return lambda a, axis=None, keepdims=False: objects(ufunc.reduce(_array(a), axis=axis))


_FOLLOWED: dict[str, Callable[..., Any]] = {
    "argmax": _extreme(1, False),
    "argmin": _extreme(-1, False),
    **dict.fromkeys(("max", "amax"), _extreme(1, True)),
    **dict.fromkeys(("min", "amin"), _extreme(-1, True)),
    **dict.fromkeys(("round", "around"), _round),
    "fix": lambda x: objects(np.trunc(_array(x))),
    "ptp": lambda a, axis=None: _rows(lambda line: line[_best(line, 1)] - line[_best(line, -1)], a, axis),
    "median": _median,
    "select": _select,
    "nan_to_num": _nan_to_num,
    "argpartition": _argpartition,
    "argsort": _argsort,
    "sort": _sort,
    "where": _where,
    "clip": _clip,
    "searchsorted": _searchsorted,
    "digitize": _digitize,
    "isclose": _isclose,
    "allclose": lambda a, b, rtol=1e-5, atol=1e-8: objects(np.all(np.isclose(a, b, rtol, atol))),
    "any": _folding(np.logical_or),
    "all": _folding(np.logical_and),
}


def _unwrapped(value: Any) -> Any:
    if isinstance(value, NoisyArray | Symbol):
        return objects(value)
    return type(value)(map(_unwrapped, value)) if type(value) in (list, tuple) else value


def _typed(result: Any, sample: Any, sources: Sequence[NoisyArray] = ()) -> Any:
    if isinstance(sample, list | tuple):
        return type(sample)(map(partial(_typed, sources=sources), result, sample))
    dtype = np.asarray(sample).dtype
    if dtype.kind == "O" and type(result) is np.ndarray and not sources:
        return laid_out(result, sample)
    if dtype.kind not in "biuf":
        return np.array(settled(objects(result).tolist()), dtype)
    items = objects(result).reshape(np.shape(sample))
    # A view stays a view of the same elements, even while none of them is noisy.
    if isinstance(sample, np.ndarray) and any(np.may_share_memory(items, objects(x)) for x in sources):
        return arrays.view_of(items, dtype)
    cast = mapped(lambda item: arrays.element(item, dtype), items)
    return pack(laid_out(cast, sample), dtype, bool(sources)) if isinstance(sample, np.ndarray) else cast[()]


def _into(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """A call with `out=`."""
    name, out = function.__name__, options["out"]
    options = {key: value for key, value in options.items() if key != "out"}
    own = np.asarray(calls.dry(function, args, options | {"out": out})).dtype
    if own != np.asarray(calls.dry(function, args, options)).dtype:
        refuse(f"`np.{name}` is given an `out=` of another type than its result; assign its result instead")
    result = apply_function(function, args, options)
    if not isinstance(out, NoisyArray) and has_symbols(result):
        current.rules.need_storable(
            f"`np.{name}` writes noise into an array made elsewhere; assign its result"
        )
    out[...] = result
    return out


def _by_numpy(function: Any, args: tuple[Any, ...], options: dict[str, Any], sample: Any) -> Any:
    """NumPy's own code on arrays of objects."""
    name, dtype = (
        function.__name__,
        np.asarray(sample[0] if isinstance(sample, list | tuple) else sample).dtype,
    )
    sources = [array for array in calls.arrays_in(args) if type(array) is NoisyArray]
    if name in _ACCUMULATING and ("dtype" in options or (sources and sources[0]._dtype.itemsize < 8)):
        # Each term is cast before it is added.
        args = (mapped(lambda item: arrays.element(item, dtype), objects(args[0])), *args[1:])
    if name.endswith("stack") and type(args[0]) is NoisyArray:  # NumPy would dispatch on its items again.
        args = (list(args[0]), *args[1:])
    plain = {key: _unwrapped(value) for key, value in options.items() if key != "dtype"}
    if "initial" in plain:
        plain["initial"] = arrays.element(options["initial"], dtype)
    result = function(*_unwrapped(args), **plain)
    shared = any(np.may_share_memory(x, objects(own)) for x in calls.arrays_in(result) for own in sources)
    return _typed(result, sample, sources if shared or name in _STRUCTURAL else ())


def _is_followed(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether a model knows the function, and each of these options."""
    if name in _FOLLOWED:
        return len(args) == 3 if name == "where" else options.keys() <= _parameters(_FOLLOWED[name])
    if "dtype" in options and name not in _ACCUMULATING:
        return False
    if name == "mean" and np.dtype(options.get("dtype", float)) != np.float64:
        return False
    return (name in _STRUCTURAL or name in _BY_OPERATORS) and options.keys() <= _KNOWN_OPTIONS


@cache
def _parameters(model: Callable[..., Any]) -> frozenset[str]:
    return frozenset(signature(model).parameters)


def apply_function(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if len(args) == 1 and not options and (quick := vectors.extreme(function, args[0])) is not None:
        return quick
    name = function.__name__
    if name in ("shares_memory", "may_share_memory"):
        return function(*_unwrapped(args), **options)
    if name in _OF_SHAPE:
        return arrays.storable(calls.dry(function, args, options))
    if options or len(args) > 1:
        args, options = calls.by_name(function, args, options)
        calls.require_no_subclass(name, [*args, *options.values()])
    writes = name == "nan_to_num" and not options.get("copy", args[1:2] != (False,))
    if (
        writes
        or name in ("copyto", "put", "place", "putmask", "fill_diagonal")
        or "overwrite_input" in options
    ):
        refuse(f"`np.{name}` writes into an array of noisy values; assign to it instead")
    if "out" in options:
        return _into(function, args, options)
    if not args or (function is not getattr(np, name, None) and function is not np.linalg.norm):
        # Its namesakes in NumPy's other modules have other meanings.
        return calls.on_plain(function, args, options)
    is_whole = type(args[0]) is NoisyArray and args[0]._dtype.kind != "f"
    if name in _IGNORING_NAN and (is_whole or not any(map(may_be_nan, objects(arrays.forced(args[0])).flat))):
        return getattr(np, name[3:])(*args, **options)
    if (
        name in ("flatnonzero", "nonzero", "where")
        and len(args) == 1
        and (hits := hits_of(args[0])) is not None
    ):
        return hits if name == "flatnonzero" else (hits,)
    if name == "count_nonzero" and has_symbols(args[0]):
        return np.sum(_array(args[0]) != 0, *args[1:], **options)
    if name in ("sum", "mean") and _are_coins(*args, **options):
        return _typed(
            _sum_of_coins(*args, **options, mean=name == "mean"), calls.dry(function, args, options)
        )
    given = args
    scans = name in _SCANS and type(args[0]) is NoisyArray and args[0]._dtype.kind == "b"
    if name not in _STRUCTURAL and name not in _ELEMENTWISE and not scans:
        args = arrays.forced(args)
    if name in _STATISTICS and (result := _statistic(function, *args, **options)) is not None:
        return result
    if name in INDEXING and len(args) > 1:
        args = (args[0], settled(args[1]), *args[2:])
    moves = name in _STRUCTURAL and NoisyArray in map(type, args)
    if not ((moves or has_symbols([*args, *options.values()])) and _is_followed(name, args, options)):
        result = calls.on_plain(function, given, options)
        fresh = type(result) is np.ndarray and not any(
            np.may_share_memory(result, x) for x in calls.arrays_in([*given, *options.values()])
        )
        return arrays.storable(result, 2 if name in _ELEMENTWISE else 3) if fresh else result
    sample = calls.dry(function, args, options)
    if name in _FOLLOWED:
        return calls.modelled(name, lambda: _typed(_FOLLOWED[name](*args, **options), sample))
    return calls.modelled(name, _by_numpy, function, args, options, sample)
