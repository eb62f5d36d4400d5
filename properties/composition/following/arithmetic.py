"""Python's operators and NumPy's ufuncs, on any values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from exactdp.properties.composition.bounds import (
    arrays,
    clipping,
    elementwise,
    near,
    precision,
    rows,
    spans,
    weights,
)
from exactdp.properties.composition.bounds.rows import Rows
from exactdp.properties.composition.bounds.tracked import (
    NUMERIC,
    Kind,
    NoRule,
    Tracked,
    Unfollowed,
    constant,
    either,
    is_number,
    refined,
    unknown,
)
from exactdp.properties.composition.cost import Family, Noise, Step
from exactdp.properties.composition.following.objects import Noisy, Pair
from exactdp.properties.composition.following.specimens import Specimens
from exactdp.properties.composition.following.store import Divided, NotPlain, holding
from exactdp.properties.composition.spots import Role

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_MIRRORED = dict(
    zip(COMPARISONS, ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal"), strict=True)
)
_CURVES = ("exp", "log", "sqrt", "square", "tanh", "expit", "divide")  # in their last operand
_ROUGH = (np.float16, np.float32)
OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "matmul": operator.matmul,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "negative": operator.neg,
    "positive": operator.pos,
    "invert": operator.invert,
    "absolute": operator.abs,
    **dict(
        zip(
            COMPARISONS,
            (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
            strict=True,
        )
    ),
}


def no_rule(name: str) -> NoRule:
    return NoRule(f"`{name}` is applied to a value that depends both on the data and on an earlier release")


def odds(first: Any, second: Any) -> float:
    """At least the ε of a coin that has these chances on the two inputs."""
    p, q = Fraction(first), Fraction(second)
    if p == q or not (0 < p < 1 and 0 < q < 1):
        return 0.0 if p == q else math.inf
    return float(spans.up(math.log1p(max(p / q, q / p, (1 - p) / (1 - q), (1 - q) / (1 - p)) - 1), 2))


class Arithmetic(Specimens):
    def compute(self, function: Any, args: list[Any], named: dict[str, Any], rule: Callable[[], Any]) -> Any:
        """A known function that writes to nothing: run it, or apply its rule, or see that it is public."""
        try:
            return self.natively(function, args, named, True)
        except NotPlain:
            pass
        if self.side is None:
            self.may_raise()
        try:
            found = rule()
        except NoRule as trouble:
            found = self.publicly(function, args, named, trouble)
        self.require_as_real(function, args, named, found)
        return found

    def operate(self, name: str, *args: Any) -> Any:
        if all(type(each) in (int, float, bool) for each in args) and name in (
            "add",
            "subtract",
            *COMPARISONS,
        ):
            try:
                return OPERATORS[name](*args)
            except OverflowError as error:
                self.throw(error, native=True)
        return self.compute(OPERATORS[name], list(args), {}, lambda: self._operator(name, args))

    def _operator(self, name: str, args: tuple[Any, ...]) -> Any:
        contents = [self.look(each) for each in args]
        contents = [
            self.each_side(self.look, a)[0] if type(c) is Pair else c
            for a, c in zip(args, contents, strict=True)
        ]
        kinds = [type(each) for each in contents]
        if not {list, tuple} & {*kinds}:
            return self.elementwise(name, args, False)
        if name == "add" and kinds[0] is kinds[1] or (name == "multiply" and int in kinds):
            if any(type(self.look(each)) is Pair for each in args):
                return self.apart(lambda: self._operator(name, args))
            return OPERATORS[name](*contents)
        if not any(
            kind is np.ndarray or (kind in (Tracked, Noisy, Rows) and each.shape)
            for kind, each in zip(kinds, contents, strict=True)
        ):
            raise no_rule(name)
        return self.elementwise(name, args, True)

    def elementwise(self, name: str, args: tuple[Any, ...], by_numpy: bool) -> Any:
        if name == "matmul":
            a, b = map(self.numeric, args)
            if isinstance(a, Rows) or isinstance(b, Rows):
                return rows.product(a, b)
            return arrays.product(a, b, self.side is not None)
        if name not in elementwise.RULES and name not in elementwise.COMPOUND:
            raise no_rule(name)
        values = [self.operand(each) for each in args]
        if Noisy in map(type, values):
            found = self._with_noise(name, values, by_numpy)
            if found is not None:
                return found
            values = [self.release(each) if type(each) is Noisy else each for each in values]
        return self.applied(name, values, by_numpy)

    def applied(self, name: str, values: list[Any], by_numpy: bool = True) -> Any:
        def rule(*operands: Tracked, strict: bool) -> Tracked:
            risky = strict or not all(each.public for each in operands)
            if risky and name == "multiply" and any(each.kind not in NUMERIC for each in operands):
                raise NoRule(
                    "the data meet a value of unknown type; pass that through `np.asarray(..., float)`"
                )
            if risky and name == "where":
                test, first, second = operands
                operands = test, clipping.given(first, test, True), clipping.given(second, test, False)
            result = clipping.tamed(
                elementwise.apply(name, *operands, by_numpy=by_numpy, strict=strict), risky
            )
            result = weights.normalised(result)
            if risky and result.made[0] in ("multiply", "square"):
                near.require_no_wrap(result)
            most = precision.limits(result.numpy).exponent - 9
            if name in ("exp", "expm1", "power") and spans.some(spans.magnitude(operands[-1].span) > most):
                if self.trying and risky and not result.numpy:
                    raise NoRule(f"`{name}` may overflow on one input and be caught; bound its operand")
                result = near.exponential(result, risky)
                self.notes.may_overflow = True
                self.notes.overflows_with_data |= not operands[-1].public
            self.notes.bulk += math.prod(result.shape or ())
            if self.notes.continuous and not self.notes.curved and name in _CURVES:
                self.notes.curved = spans.some(spans.magnitude(operands[-1].span) == math.inf)
            return result

        if Rows in map(type, values):
            return rows.by_row(partial(rule, strict=True), values)
        return rule(*values, strict=self.side is not None)

    def _with_noise(self, name: str, values: list[Any], by_numpy: bool) -> Any:
        if any(type(each) is Noisy and each.noise is Noise.UNIFORM for each in values):
            return self._with_uniform(name, values, by_numpy)
        if name in ("negative", "positive") and self.is_open(values[0]):
            return self.shifted(
                "subtract" if name == "negative" else "add",
                values[0],
                constant(0),
                name == "positive",
                by_numpy,
            )
        if len(values) != 2 or Rows in map(type, values):
            return None
        a, b = values
        if name in ("add", "subtract"):
            a, b = self._promptly(a, b), self._promptly(b, a)
        if self.is_open(a) and self.is_open(b):
            if name in COMPARISONS:
                return self.sparse_vector(name, a, b)
            if name in ("add", "subtract") and (found := self.two_sided(name, a, b, by_numpy)):
                return found
            # Noise that covers no data costs nothing to publish, which leaves the other its use.
            a, b = (self.release(a), b) if a.centre.public and not b.centre.public else (a, self.release(b))
        a, b = (
            self.release(each) if type(each) is Noisy and not self.is_open(each) else each for each in (a, b)
        )
        if Noisy not in (type(a), type(b)) or Rows in (type(a), type(b)):
            return None
        noisy, other = (a, b) if type(a) is Noisy else (b, a)
        if name in ("add", "subtract", "multiply", "divide"):
            return self.shifted(name, noisy, other, noisy is a, by_numpy)
        if (
            name in COMPARISONS
            and not other.public
            and (gap := self.shifted("subtract", noisy, other, True, by_numpy))
        ):
            return self.applied(
                name if noisy is a else _MIRRORED[name], [self.release(gap), constant(0)], by_numpy
            )
        return None

    def _promptly(self, value: Any, other: Any) -> Any:
        """Noise that already covers data may cover more, or be published first."""
        more = self.is_open(other) or (type(other) is Tracked and not other.public)
        if not (more and self.is_open(value) and self.is_fresh(value)) or value.centre.public:
            return value
        self.notes.added_to = True
        return self.release(value) if self.tactics.prompt else value

    def _with_uniform(self, name: str, values: list[Any], by_numpy: bool) -> Any:
        (place, noisy), *more = [(i, each) for i, each in enumerate(values) if type(each) is Noisy]
        others = [each for each in values if each is not noisy]
        if more or Rows in map(type, others) or noisy.places or not self.is_fresh(noisy):
            return None
        if self.side is not None and not self.listing:
            return None
        numpy = bool(by_numpy or noisy.centre.numpy or any(each.numpy for each in others))
        centre = replace(noisy.centre, numpy=numpy)
        if noisy.rate is not None:
            if name == "logical_not" or (name == "invert" and numpy):
                return replace(noisy, centre=centre, rate=1 - noisy.rate)
            return self._responses(name, noisy, place, others)
        if name not in COMPARISONS[:4] or others[0].wild or others[0].shape not in ((), noisy.shape):
            return None
        name, made = _MIRRORED[name] if place else name, others[0].made
        if not noisy.shape and any(getattr(each, "dtype", None) in _ROUGH for each in made[1:]):
            return None  # NumPy rounds the draw to that type.
        if made[0] == "constant" and others[0].shape == ():
            return self.coins(name, replace(noisy, centre=centre), np.asarray(made[1]).item())
        if made[0] != "paired" or noisy.present is not None or others[0].public:
            return None
        chances = [np.clip(np.broadcast_to(np.asarray(each, float), noisy.shape), 0, 1) for each in made[1:]]
        if others[0].uneven:  # The coin's type would show the data.
            return None
        return self.biased(noisy, chances, unknown(Kind.BOOL, noisy.shape, numpy=numpy))

    def biased(self, noisy: Noisy, chances: list[Any], result: Tracked) -> Tracked:
        """Coins whose chances depend on the data, published."""
        first, second = chances
        self.burn(noisy.draws)
        self.mark(Role.FINITE, self.place)
        for p, q in zip(first[first != second].tolist(), second[first != second].tolist(), strict=True):
            self.charge(Step(Family(Noise.FINITE), self.place, 1.0, odds(p, q)))
        return result

    def _responses(self, name: str, coins: Noisy, place: int, others: list[Tracked]) -> Tracked | None:
        """Randomized response on an array: each coin picks between the same two values on both inputs."""
        plain = all(
            each.made[0] in ("constant", "paired") and each.shape in ((), coins.shape) for each in others
        )
        if (
            not plain
            or all(each.public or each.uneven for each in others)
            or coins.present is not None
            or self.tactics.eager
        ):
            return None
        if name not in ("where", "bitwise_xor", "logical_xor", "equal", "not_equal") or not coins.shape:
            return None
        found = []
        for side in (1, -1):
            given = [each.made[side] for each in others]
            try:
                found += [
                    getattr(np, name)(*given[:place], np.full(coins.shape, up), *given[place:])
                    for up in (True, False)
                ]
            except TypeError:
                return None
        heads, tails, other_heads, other_tails = found
        same, swapped = (
            (heads == other_heads) & (tails == other_tails),
            (heads == other_tails) & (tails == other_heads),
        )
        if (
            heads.dtype != other_heads.dtype
            or not (same | swapped).all()
            or np.signbit(np.array(found)[np.array(found) == 0] * 1.0).any()
        ):
            return None
        assert coins.rate is not None
        self.burn(coins.draws)
        self.mark(Role.FINITE, self.place)
        if times := int((~same).sum()):
            self.charge(
                Step(Family(Noise.FINITE), self.place, 1.0, odds(coins.rate, 1 - coins.rate)), None, times
            )
        return replace(either(constant(heads), constant(tails)), made=("",))

    def in_place(self, name: str, target: Any, operand: Any) -> Any:
        """`target += operand` or the like. Returns what the name is then bound to."""
        content = self.look(target)
        contents = self.each_side(self.look, target) if type(content) is Pair else (content,)
        if type(contents[0]) is list and name == "add":
            adding = (
                self.each_side(self._adds_itself, operand)
                if self.side is None
                else [self._adds_itself(operand)]
            )
            if any(adding):
                if not all(adding):
                    raise NoRule("the data decide whether a list is extended or added to")
                return self.operate(name, target, operand)
            self.single(self.invoke(self.bound(target, "extend"), [operand], {}))
            return target
        if all(type(each) is np.ndarray or isinstance(each, set | dict | list) for each in contents) and (
            type(self.home(target)) is Pair
            or type(self.home(target)) is type(contents[0])
            or type(contents[0]) is np.ndarray
        ):
            try:
                return self.changing(
                    getattr(operator, f"i{OPERATORS[name].__name__.rstrip('_')}"), [target, operand], {}
                )
            except NotPlain:
                pass
        shapes = [
            each.shape if type(each) in (np.ndarray, Tracked, Noisy, Rows) else None for each in contents
        ]
        maybe = [
            type(each) is np.ndarray or (type(each) is Tracked and each.mutable) or bool(shape)
            for each, shape in zip(contents, shapes, strict=True)
        ]
        if not any(maybe):
            if not all(
                type(each) in (Tracked, Noisy, tuple, str, bytes, frozenset) or is_number(each)
                for each in contents
            ):
                raise Unfollowed(
                    f"a `{type(contents[0]).__name__}` is changed in place; make a new one instead"
                )
            return self.operate(name, target, operand)
        result = self.single(self.operate(name, target, operand))
        if not all(shapes):  # It may be a number, which is replaced, or an array or a list, which is changed.
            found = self.numeric(result)
            self.spoil([hold.handle for hold in self.holds([target], True).values() if hold.itself], found)
            if type(found) is Tracked and found.public:
                kind = (
                    found.kind
                    if found.kind not in NUMERIC or found.kind is self.tracked(target).kind
                    else Kind.INERT
                )
                found = found if kind is found.kind else unknown(kind)
                return holding(found, {**found.holds, **self.holds([target], True)})
            raise NoRule("the data are added in place to a value of unknown shape; write `x = x + y`")
        self.write(target, self._as_stored(target, result))
        return target

    def _adds_itself(self, operand: Any) -> bool:
        """Whether `a_list += operand` is the operand's own sum, which leaves the list as it is."""
        handle = self.home(operand)
        if type(handle) in (Tracked, Noisy):
            return bool(self.look(operand).shape) if type(self.look(operand)) in (Tracked, Noisy) else True
        return type(handle) is Rows or hasattr(type(handle), "__radd__")

    def _as_stored(self, target: Any, result: Any) -> Any:
        """The result with the shape and the type of the array that takes it."""
        content = self.look(target)
        old: Any = content.centre if type(content) is Noisy else self.numeric(target)
        shape = content.shape if type(content) is Noisy else old.shape
        if (
            type(result) is Noisy
            and type(old) is Tracked
            and result.shape == shape
            and result.centre.kind is old.kind
        ) and arrays.keeps(old, result.centre):
            return result
        new: Any = self.numeric(result)
        old = self.numeric(target)
        if type(old) is Rows or type(new) is Rows:
            if type(old) is not type(new) or old.shape != new.shape or old.value.kind is not new.value.kind:
                raise NoRule(rows.MIXED_UP)
            if not arrays.keeps(old.value, new.value):
                raise NoRule(rows.MIXED_UP)
            return new
        if not arrays.keeps(old, new):
            self.may_raise()
        elif new.shape == old.shape and new.kind is old.kind:
            return refined(new, boxed=True, holds={})
        return arrays.overwritten(old, new, ..., True)

    def bound(self, receiver: Any, name: str) -> Any:
        raise NotImplementedError

    def setting(self, value: Any) -> Any:
        """An argument, such as an axis, that a rule needs as it is."""
        try:
            return self.plain(value)
        except (NotPlain, Divided):
            raise NoRule("an axis, a shape or the like depends on the data or on a release") from None
