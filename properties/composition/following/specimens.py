"""A rule's result is held against the real function, called on specimens of the operands' types and shapes.

The trials see only the values that they draw. A result's type, shape and aliases do not depend on the values,
so one call settles them for all.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.tracked import (
    NUMERIC,
    Kind,
    Shape,
    Tracked,
    Unfollowed,
    constant,
    is_number,
)
from exactdp.properties.composition.following.known import ATOMS
from exactdp.properties.composition.following.natives import Natives
from exactdp.properties.composition.following.noise import DISCRETE
from exactdp.properties.composition.following.objects import Noisy, Pair

_LONGEST = 64  # items in a list; longer ones are of what short ones are
_TYPES: dict[Kind, tuple[type, ...]] = {
    Kind.BOOL: (bool, bool),
    Kind.NARROW: (np.int8, int),
    Kind.INT: (int, int),
    Kind.FLOAT: (float, float),
    Kind.REAL: (int, float),
}
_COVERS = {Kind.REAL: (Kind.INT, Kind.FLOAT), Kind.NARROW: (Kind.INT, Kind.NARROW)}


class _Form(NamedTuple):
    """What the follower takes a number or an array to be."""

    kind: Kind
    shape: Shape | None
    numpy: bool | None
    boxed: bool

    def specimen(self, way: int) -> Any:
        """Where the form leaves a choice, the two ways make opposite ones."""
        one = _TYPES[self.kind][way](1)
        if self.shape != () or (self.boxed and way):
            return np.full((1,) if self.shape is None else self.shape, one)
        return np.asarray(one)[()] if (way if self.numpy is None else self.numpy) else one

    def covers(self, real: Any, by_shape: bool) -> bool:
        own = constant(real)
        return (
            own.kind in _COVERS.get(self.kind, (self.kind,))
            and self.numpy in (None, own.numpy)
            and (self.shape != () or self.boxed or not own.boxed or not by_shape)
            and (self.shape in (None, own.shape) or not by_shape)
        )


def _form(content: Any) -> _Form | None:
    if type(content) is Rows:
        return _Form(content.value.kind, content.shape[:: -1 if content.turned else 1], True, True)
    if type(content) is Noisy:
        whole = content.centre.kind if content.noise in DISCRETE else Kind.FLOAT
        kind = Kind.INT if content.places else whole if content.rate is None else Kind.BOOL
        return _Form(kind, None if content.places else content.shape, content.centre.numpy, False)
    if type(content) is Tracked and content.kind in NUMERIC:
        return _Form(content.kind, content.shape, None if content.uneven else content.numpy, content.boxed)
    return None


class _NoSpecimen(Exception):
    pass


def _made(plan: Any, way: int) -> Any:
    if type(plan) is _Form:
        return plan.specimen(way)
    return type(plan)(_made(each, way) for each in plan) if type(plan) in (list, tuple) else plan


def _leaves(plan: Any) -> Iterator[Any]:
    if type(plan) in (list, tuple):
        for each in plan:
            yield from _leaves(each)
    else:
        yield plan


def _key(plan: Any) -> Any:
    kind = type(plan)
    if kind in (list, tuple):
        return kind, *map(_key, plan)
    if kind is np.ndarray:
        return plan.dtype, plan.shape, plan.strides
    if kind is int:
        return max(-1, min(plan, 3))
    if kind in (float, Fraction):
        return kind, plan in (0, 0.5, 2), abs(plan) < np.inf
    return (kind, plan) if kind in (_Form, str, bool, type) else kind


class Specimens(Natives):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._agreed: set[Any] = set()

    def _plan(self, value: Any) -> Any:
        """The value, with a form in the place of each number or array that is not plain."""
        content = self.look(value)
        if type(content) is Pair:  # The longer one has all the rows.
            sides = self.each_side(self._plan, value)
            return max(sides, key=lambda each: len(each) if type(each) is list else getattr(each, "size", 0))
        if type(content) in (list, tuple) and len(content) <= _LONGEST:
            return type(content)(map(self._plan, content))
        plain = type(content) in (*ATOMS, type) or is_number(content) or isinstance(content, np.dtype)
        if type(content) is slice:
            plain = ATOMS.issuperset(map(type, (content.start, content.stop, content.step)))
        if (found := content if plain else _form(content)) is None and not plain:
            raise _NoSpecimen
        return found

    def require_as_real(self, function: Any, args: list[Any], named: dict[str, Any], result: Any) -> None:
        if (form := _form(result)) is None:
            return
        try:
            plan = [[self._plan(each) for each in given] for given in (args, named.values())]
        except _NoSpecimen:
            return
        tracked = result.value if type(result) is Rows else result
        shares = bool(getattr(tracked, "holds", None)) or any(result is self.home(each) for each in args)
        name = getattr(function, "__name__", "")
        key = name, type(function), _key(plan), tuple(named), form, shares or type(result) is Noisy
        if key in self._agreed:
            return
        unshaped = type(result) is Rows or any(type(x) is _Form and x.shape is None for x in _leaves(plan))
        for way in (0, 1):
            given, options = _made(plan, way)
            try:
                with warnings.catch_warnings(action="ignore"):
                    real = function(*given, **dict(zip(named, options, strict=True)))
            except Exception:  # The specimen's values may not suit it.
                continue
            arrays = [each for each in _leaves([given, options]) if type(each) is np.ndarray]
            aliased = type(real) is np.ndarray and any(np.may_share_memory(real, each) for each in arrays)
            if (aliased and not key[-1]) or not (is_number(real) and form.covers(real, not unshaped)):
                raise Unfollowed(f"`{name}` is not followed for operands of these types; convert them first")
        self._agreed.add(key)
