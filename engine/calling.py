"""How a mechanism is called: with or without `rng`, and on its own copy of the data."""

from __future__ import annotations

import inspect
import reprlib
import weakref
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from exactdp.engine.copying import deep
from exactdp.engine.errors import Unsupported, UsageError
from exactdp.engine.state.bytecode import may_change_a_set
from exactdp.engine.state.reach import Reach

Mechanism = Callable[..., Any]

_IMMUTABLE = {bool, int, float, str, bytes, type(None), Fraction}
_FIXED = {object, complex, range, Decimal, date, datetime, time, timedelta}

# By the id of a copy: what keeps that id its own, and the object that it was copied from.
_originals: dict[int, tuple[Any, Any]] = {}


def name_of(mechanism: Mechanism) -> str:
    inner = mechanism.func if isinstance(mechanism, partial) else mechanism
    return getattr(inner, "__name__", type(inner).__name__)


def _takes_rng_second(mechanism: Mechanism) -> bool:
    """By its own code, since a wrapper may show a signature that is not its own."""
    code = mechanism.__code__ if type(mechanism) is FunctionType else None
    return code is not None and code.co_argcount > 1 and code.co_varnames[1] == "rng"


def caller(mechanism: Mechanism) -> Callable[[Any, Any], Any]:
    """A function of (data, rng) that calls the mechanism as its signature asks."""
    if not callable(mechanism):
        raise UsageError(f"the mechanism must be a function of the data, not {mechanism!r}")
    try:
        parameters = list(inspect.signature(mechanism).parameters.values())
    except ValueError:
        return lambda data, rng: mechanism(data)
    name = name_of(mechanism)
    bound = mechanism.keywords if isinstance(mechanism, partial) else {}
    generator = next((p for p in parameters if p.name == "rng" and "rng" not in bound), None)
    others = [
        p for p in parameters if p is not generator and p.kind is not p.VAR_KEYWORD and p.name not in bound
    ]
    if not others:
        raise UsageError(f"`{name}` takes no data: a mechanism is `{name}(data, rng)` or `{name}(data)`")
    first, *rest = others
    if missing := [p.name for p in rest if p.default is p.empty and p.kind is not p.VAR_POSITIONAL]:
        raise UsageError(
            f"`{name}` needs {', '.join(f'`{each}`' for each in missing)}, but gets only the data and `rng`; "
            f"bind it with functools.partial, a lambda, or --arg {missing[0]}=VALUE"
        )
    if generator is parameters[0] and first.kind is not first.KEYWORD_ONLY:
        return lambda data, rng: mechanism(rng, data)
    if generator is parameters[0] and generator.kind is generator.POSITIONAL_ONLY:
        return lambda data, rng: mechanism(rng, **{first.name: data})
    if first.kind is first.KEYWORD_ONLY:
        return lambda data, rng: mechanism(**{first.name: data}, **({"rng": rng} if generator else {}))
    if generator is None:
        return lambda data, rng: mechanism(data)
    if generator.kind is generator.POSITIONAL_ONLY:
        between = [p.default for p in parameters[1 : parameters.index(generator)]]
        return lambda data, rng: mechanism(data, *between, rng)
    if generator is parameters[1] and _takes_rng_second(mechanism):
        return mechanism
    return lambda data, rng: mechanism(data, rng=rng)


def _is_fixed(value: Any) -> bool:
    """Whether code has no ordinary way to change the value, or anything in it."""
    kind = type(value)
    if kind in _IMMUTABLE or kind in _FIXED or isinstance(value, Enum | type | FunctionType):
        return True
    if is_dataclass(kind) and kind.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        parts = [getattr(value, field.name, None) for field in fields(kind)]
        return all(map(_is_fixed, [*parts, *getattr(value, "__dict__", {}).values()]))
    return isinstance(value, tuple | frozenset) and not kind.__dictoffset__ and all(map(_is_fixed, value))


def _is_label(value: Any) -> bool:
    """Whether this could be an object that code knows by name, and not a mere holder of data."""
    return type(value).__module__.partition(".")[0] not in ("builtins", "collections", "numpy", "pandas")


def _original(part: Any) -> Any:
    return _originals[id(part)][1] if id(part) in _originals else part


def holds_a_label(data: Any, reach: Reach) -> bool:
    """Whether the data hold an object that this code knows by name, or a copy that was made of one."""
    parts = (part for part in Reach(data).objects if not callable(part))
    return any(
        id(_original(part)) in reach.by_id for part in parts if type(part) is object or _is_label(part)
    )


def _remember(copy: Any, original: Any) -> None:
    key = id(copy)
    try:
        _originals[key] = weakref.ref(copy, lambda _: _originals.pop(key, None)), original
    except TypeError:
        _originals[key] = copy, original


def _out_of_order(data: Any, parts: list[tuple[Any, Any]], mechanism: Mechanism) -> dict[int, Any]:
    """The caller's sets that must be shared, since their copies have another order."""
    copies = {id(part) for part, _ in parts}
    for part in (part for part, _ in parts if type(part) in (set, frozenset) and len(part) > 1):
        plain = (item for item in part if type(item).__hash__ is vars(object)["__hash__"])
        if any(id(item) in copies and not _is_fixed(item) for item in plain):
            raise Unsupported("a set in the input orders objects by their addresses; pass a list")
    sets = ((part, copy) for part, copy in parts if type(part) is set and all(map(_is_fixed, part)))
    found = {id(part): own for part, copy in sets if (own := _original(part)) == copy and [*own] != [*copy]}
    if not found or not any(map(may_change_a_set, Reach(mechanism, data).codes)):
        return found
    if any(type(item) not in (str, bytes) for own in found.values() for item in own):  # Theirs is by chance.
        raise Unsupported(
            "a copy of a set in the input has another order, and the code may change that set; "
            "pass a list or a frozenset"
        )
    return {}


def _own_copy(data: Any, mechanism: Mechanism | None) -> tuple[Any, dict[int, Any]]:
    """A copy, and by their ids the objects that it shares with the caller."""
    try:
        whole, parts = deep(data, {})
        kept = {id(part): part for part, _ in parts if _is_fixed(part)}
        kept |= {} if mechanism is None else _out_of_order(data, parts, mechanism)
        labels = [part for part, _ in parts if id(part) not in kept and _is_label(part)]
        if labels and mechanism is not None:
            known = Reach(mechanism, whole).by_id  # The copy's classes and closures know objects too.
            kept |= {id(part): _original(part) for part in labels if id(_original(part)) in known}
        if kept:
            whole, parts = deep(data, kept)
    except Unsupported:
        raise
    except Exception as error:
        raise UsageError(
            f"each run needs its own copy of the input, but {reprlib.repr(data)} cannot be copied: {error}"
        ) from None
    for part, copy in parts if mechanism is None else ():
        if type(part) is set or (labels and _is_label(part)):
            _remember(copy, _original(part))
    return whole, {id(part): part for part in kept.values()}


def copied(data: Any, mechanism: Mechanism | None = None) -> Any:
    """A deep copy of an input, in which some objects stay themselves, so that `is` still finds them.

    They are those that code cannot change, such as sentinels and frozen categories, and those that the
    mechanism can reach without its input. A copy made with no mechanism keeps note of its originals, so
    that a later copy of it for a mechanism has them back.
    """
    return data if type(data) in _IMMUTABLE else _own_copy(data, mechanism)[0]


def copier(data: Any, mechanism: Mechanism | None = None) -> Callable[[], Any]:
    """A function that returns a fresh `copied(data, mechanism)` each time."""
    kind = type(data)
    if kind in _IMMUTABLE or (kind is tuple and _IMMUTABLE.issuperset(map(type, data))):
        return lambda: data
    if kind is list and _IMMUTABLE.issuperset(map(type, data)):
        return data.copy().copy  # type: ignore[no-any-return]
    private, kept = _own_copy(data, mechanism)
    if kind is np.ndarray and data.dtype != object and data.flags.forc and data.flags.writeable:
        return partial(private.copy, "K")
    return lambda: deep(private, kept)[0]
