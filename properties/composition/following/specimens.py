"""A rule's result is held against the real function, called on specimens of the operands' types and shapes.

The trials see only the values that they draw. A result's type, shape and aliases do not depend on the values,
so one call settles them for all.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from exactdp.properties.composition.bounds import precision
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
from exactdp.properties.composition.following.store import Divided, holds_of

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
    drawn: bool = False

    def specimen(self, way: int) -> Any:
        """Where the form leaves a choice, ways 0 and 1 make opposite ones. Way 2 prefers a fraction."""
        floats = self.kind in (Kind.FLOAT, Kind.REAL) and self.shape == ()
        if way == 2 and floats and not (self.numpy or self.boxed or self.drawn):
            return Fraction(1)
        way %= 2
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
        return _Form(kind, None if content.places else content.shape, content.centre.numpy, False, True)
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

    def _plan(self, value: Any, secrets: list[Any]) -> Any:
        """The value on one input, with a form in the place of each number or array that is not plain."""
        content = self.look(value)
        if type(content) is Pair:
            raise Divided
        if type(content) in (list, tuple) and len(content) <= _LONGEST:
            return type(content)(self._plan(each, secrets) for each in content)
        parts = (content.start, content.stop, content.step) if type(content) is slice else (content,)
        if ATOMS.issuperset(map(type, parts)) or is_number(content) or isinstance(content, np.dtype | type):
            return content
        if (form := _form(content)) is None:
            raise _NoSpecimen
        if type(content) is Rows or (type(content) is Tracked and not content.public):
            secrets.append(content)
        return form

    def _plans(self, args: list[Any], named: dict[str, Any]) -> tuple[tuple[Any, ...], bool]:
        """One for each input if they differ; and whether the call may go differently on the two."""
        secrets: list[Any] = []

        def planned() -> Any:
            return [[self._plan(each, secrets) for each in given] for given in (args, named.values())]

        try:
            return (planned(),), bool(secrets) or self.side is not None
        except Divided:
            return self.each_side(planned), True

    def require_as_real(self, function: Any, args: list[Any], named: dict[str, Any], result: Any) -> None:
        """It must also raise for no type that an operand could have on one input alone."""
        try:
            plans, strict = self._plans(args, named)
        except _NoSpecimen:
            return
        name, form = getattr(function, "__name__", ""), _form(result)
        shares = type(result) is Noisy or holds_of(result) or any(result is self.home(each) for each in args)
        ways = range(2 + (strict and precision.has_fractions()))
        key = name, type(function), _key(plans), tuple(named), form, not shares, strict, ways
        if key in self._agreed or not (form or strict):
            return
        by_shape = type(result) is not Rows
        by_shape &= not any(type(each) is _Form and each.shape is None for each in _leaves(plans))
        for plan, way in product(plans, ways):
            given, options = _made(plan, way)
            try:
                with warnings.catch_warnings(action="ignore"):
                    real = function(*given, **dict(zip(named, options, strict=True)))
            except Exception as error:  # The specimen's values may not suit it, but its types must.
                if strict and isinstance(error, TypeError | AttributeError):
                    raise Unfollowed(
                        f"`{name}` may raise on one input alone, by a type; convert its operands first"
                    ) from None
                continue
            arrays = [each for each in _leaves([given, options]) if type(each) is np.ndarray]
            aliased = type(real) is np.ndarray and any(np.may_share_memory(real, each) for each in arrays)
            fits = not form or (is_number(real) and (way == 2 or form.covers(real, by_shape)))
            if not fits or (form and aliased and not shares):
                raise Unfollowed(f"`{name}` is not followed for operands of these types; convert them first")
        self._agreed.add(key)
