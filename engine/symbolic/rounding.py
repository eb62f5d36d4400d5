"""From noisy reals to integers, from noisy integers to plain ones, and from uniforms through log.

The functions named `exact_` are the exact method's rules, and serve no other run.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, fmpq

from exactdp.engine.measure import linear, spans
from exactdp.engine.measure.density import Density, Intractable, Window, moved, product, window
from exactdp.engine.measure.families import convolve
from exactdp.engine.measure.noises import Exponential, Floored, Gumbel, Strided
from exactdp.engine.measure.ordering import Constraint
from exactdp.engine.measure.spans import End, finite
from exactdp.engine.numbers.field import BASE, ONE, ZERO, midpoint, to_float, to_fraction
from exactdp.engine.numbers.number import UNIT, Number
from exactdp.engine.support.signals import TooWide, user_line
from exactdp.engine.symbolic import options
from exactdp.engine.symbolic.comparing import exact_exceeds
from exactdp.engine.symbolic.region import Point, Retired, Variable
from exactdp.engine.symbolic.run import RAGGED_WIDTH, Run, current, exact_run, refuse, stop
from exactdp.engine.symbolic.values import Affine, Opaque, Symbol, affine, force

FEW = 64  # a range of at most this many integers is listed at once
_MOST = 2**24
# A clamp beyond the first counts as none, if the noise passes the second with no more than this chance.
_OUT_OF_REACH, _USUAL, _NEVER = fmpq(2**53), fmpq(2**31), 1e-300
_HALF = fmpq(1, 2)


def plain(value: fmpq, kind: Any) -> Any:
    """A rational as a `kind`."""
    if kind is Fraction:
        return to_fraction(value)
    return kind(to_float(value)) if issubclass(kind, float | np.floating) else kind(int(value))


def span(value: Affine) -> tuple[End, End]:
    """The least and the most that a value can be, from its variables' own ranges."""
    lo = hi = value._shift
    for variable in value._variables:
        slope = value._form[variable.index]
        ends = variable.lo * slope, (variable.hi - int(variable.law.discrete)) * slope
        lo, hi = lo + min(ends), hi + max(ends)
    return lo, hi


def farthest(value: Affine) -> Any:
    """A size that noise with no bound is taken never to pass."""
    sizes = (abs(value._form[each.index]) * each.law.width * each.law.reach for each in value._variables)
    return abs(value._shift) + sum(sizes)


def fits_32_bits(value: Any) -> bool:
    """Whether it is noise with no bound that counts as staying within 32 signed bits, as within 64.

    Such noise is refused if it is too large for that.
    """
    if type(value) is not Affine or all(map(finite, span(value))):
        return False
    if farthest(value) >= 2**31:
        refuse("noise this large may not fit a 32-bit integer; clip it, or use a wider type")
    return True


def is_narrow(value: Affine) -> bool:
    lo, hi = span(value)
    return finite(lo) and finite(hi) and hi - lo <= FEW


def _thins_out(variable: Variable) -> bool:
    """Whether integer noise has no bound, or only one that is as far out of reach as none."""
    if not (finite(variable.lo) and finite(variable.hi)):
        return True
    law = variable.law
    if max(-variable.lo, variable.hi) < _OUT_OF_REACH or not law.closed or isinstance(law, Window):
        return False
    if max(variable.lo, -variable.hi) > _USUAL:
        return False
    if "thins out" not in law.cache:
        beyond = law.mass(spans.BELOW, -_USUAL).ball + law.mass(_USUAL, spans.INF).ball
        law.cache["thins out"] = bool(beyond < law.total.ball * _NEVER)
    return law.cache["thins out"]  # type: ignore[no-any-return]


def is_endless(value: Affine) -> bool:
    """Whether the values of integer noise cannot be listed to their end."""
    return any(map(_thins_out, value._variables))


def is_whole(value: Affine) -> bool:
    return value._discrete and value._shift.q == 1 and all(slope.q == 1 for slope in value._form.values())


def _alone(value: Affine) -> bool:
    return not any(variable.shared for variable in value._variables)


def _derive(
    value: Affine, law: Callable[[Density], Density], width: int, step: int = 1, residue: int = 0
) -> Variable:
    """Replace the value's variables by one with `law(density of the value)`.

    The value lies up to `width` above step · the new variable + residue.
    """
    run: Run = value._run
    run.require_plain(value._form)
    weight, density = UNIT, None
    for variable in value._variables:
        slope, discrete = value._form[variable.index], variable.law.discrete
        own = moved(product([variable.law, window(variable.lo, variable.hi, discrete)]), 1 / slope, ZERO)
        factor, density = (ONE, own) if density is None else convolve(density, own)
        weight = weight * variable.weight * (factor / abs(slope))
    derived = run.region.new(law(moved(density, ONE, -value._shift)), weight)  # type: ignore[arg-type]
    for variable in value._variables:
        variable.retired = Retired.ROUNDED

    def back(point: Point) -> None:
        level = value._shift - step * point[derived.index] - residue
        wanted = [Constraint(value._form, level), Constraint(linear.scale(value._form, -ONE), width - level)]
        found = run.region.satisfy(wanted, 0, point) or {}
        point.update({index: found[index] for index in value._form if index in found})

    derived.back = back
    return derived


def _search(value: Affine) -> fmpq:
    """Branch until the floor of the value is known."""
    run = value._run
    lo, hi = span(value)
    lo, hi = spans.floor(lo), spans.floor(hi) + 1 if value._discrete else spans.ceil(hi)

    def reaches(level: fmpq) -> bool:
        return exact_exceeds(value._form, value._shift - level, False)

    if not (finite(lo) and finite(hi)) or hi - lo > _MOST:
        if all(
            isinstance(getattr(variable.law, "inner", variable.law), Window) for variable in value._variables
        ):
            stop(
                TooWide(
                    f"a draw with {hi - lo} outcomes would have to be listed; only compare it{user_line()}"
                )
            )
        # Widen by doubling only where the run knows each side's probability, and so when to stop.
        growth = 2 if len(value._form) == 1 and _alone(value) else 1
        run.endless, step = True, 1
        start = min(max(spans.floor(value._shift), lo), hi)
        if reaches(start):
            while reaches(start + step):
                start, step = start + step, step * growth
            lo, hi = start, start + step
        else:
            while not reaches(start - step):
                start, step = start - step, step * growth
            lo, hi = start - step, start
    while hi - lo > 1:
        middle = spans.floor((lo + hi) / 2)
        lo, hi = (middle, hi) if reaches(middle) else (lo, middle)
    return lo  # type: ignore[no-any-return]


def _single(value: Affine, law: Callable[[Density], Density], width: int) -> Affine | None:
    """The value, or its floor, as a variable of its own; None where it is tied to other values."""
    run = value._run
    key = _floor_key(value, width)
    if key not in run.derived:
        if run.enumerating or not _alone(value):
            return None
        try:
            variable = _derive(value, law, width)
        except Intractable:
            return None
        run.derived = {**run.derived, key: variable}
    return affine(run, run.derived[key], int)


def as_one_draw(value: Affine) -> Affine | None:
    """A whole value as a variable of its own; None where it is tied to other values."""
    return _single(value, lambda density: density, 0)


def divided(value: Affine, divisor: int) -> tuple[Affine, int] | None:
    """`divmod` of unbounded integer noise, with one path for each remainder; None where that cannot be had.

    If the code goes on to use the value itself, the exploration starts again without this.
    """
    run, step = value._run, abs(divisor)
    if not run.exact or run.lazy or run.enumerating or not run.session.shortcuts.get(Retired.DIVIDED, True):
        return None
    key = ("divided", linear.key(value._form), str(value._shift), step)
    if key not in run.derived:
        simple = all(v.law.closed and abs(value._form[v.index]) == 1 for v in value._variables)
        if step > FEW or not (simple and is_whole(value) and _alone(value)):
            return None
        residue = run.choose(options.uniform(step))
        quotient = _derive(value, lambda law: Strided.make(law, fmpq(step), fmpq(residue)), 0, step, residue)
        quotient.weight *= step  # The choice of the remainder has counted for 1 / step.
        for variable in value._variables:
            variable.retired = Retired.DIVIDED
        run.derived = {**run.derived, key: quotient}
    quotient = run.derived[key]
    whole, rest = divmod(int(quotient.law.residue), divisor)
    return Affine(run, {quotient.index: fmpq(step, divisor)}, fmpq(whole), int), rest


def _floor_key(value: Affine, width: int = 1) -> Hashable:
    return "derived", linear.key(value._form), str(value._shift), width


def over(value: Affine, divisor: fmpq) -> Affine:
    return Affine(value._run, linear.scale(value._form, 1 / divisor), value._shift / divisor, float)


def remainder_reaches(value: Affine, divisor: fmpq, bound: fmpq) -> bool | None:
    """Whether `value % divisor` is at least `bound`, for continuous noise; None if that has too many cases.

    With bound / divisor = p / q, it is whether floor(q · value / divisor) leaves at least p on division by q.
    The quotient of that division is the floor of value / divisor, which the code may go on to use.
    """
    run, share = value._run, bound / divisor
    if not run.exact or divisor < 0 or share.q > FEW:
        return None
    if not 0 < share < 1:
        return bool(share <= 0)
    fine = exact_floor(over(value, divisor / share.q), int)
    both = divided(fine, int(share.q)) if type(fine) is Affine else None
    if both is None:
        return bool(settle(fine, "") % int(share.q) >= share.p)
    run.derived = {**run.derived, _floor_key(over(value, divisor)): both[0]._variables[0]}
    return bool(both[1] >= share.p)


def pin(value: Affine) -> Any:
    """List the values of integer noise, one a path."""
    step = value._shift
    for slope in value._form.values():
        step = step.gcd(slope)
    whole = Affine(value._run, linear.scale(value._form, 1 / step), value._shift / step, int)
    if len(whole._form) > 1 and not is_narrow(whole):
        merged = as_one_draw(whole)
        whole = whole if merged is None else merged
    exact = _search(whole) * step
    return value._kind(-0.0) if value._negative_zero and not exact else plain(exact, value._kind)


def settle(value: Any, what: str) -> Any:
    """The value as a plain one; or a refusal that says it was `what`."""
    return current.rules.settle(value, what) if issubclass(type(value), Symbol) else value


def to_integer(how: str, value: Affine, kind: type) -> Any:
    return current.rules.to_integer(how, value, kind)


def exact_settle(value: Any, what: str) -> Any:
    """A plain value, by branching; or a refusal that says a continuous value was `what`."""
    value = force(value)
    if type(value) is Opaque:
        where = "" if value._line == user_line() else value._line
        step = value._name.partition(":")[0]
        what = f"passed through `{step}`{where} and then used further; "
        what += "return the noisy values, and compute this from them afterwards"
        return value._function(*(settle(arg, what) for arg in value._args))
    if type(value) is not Affine:
        return value
    if not value._discrete:
        refuse(f"a value with continuous noise is {what}")
    return pin(value)


def exact_floor(value: Affine, kind: type) -> Any:
    run = exact_run()
    if is_whole(value):
        return Affine(run, value._form, value._shift, kind, value._negative_zero and kind is not int)
    if value._discrete:
        return plain(_search(value), kind)
    for variable in value._variables if len(value._form) == 1 else ():
        if variable.ragged is not None:
            # The first cell starts at an irrational point, so it is a path of its own.
            slope = value._form[variable.index]
            cell = spans.floor(slope * (variable.lo + RAGGED_WIDTH) + value._shift)
            if cell != spans.floor(slope * variable.lo + value._shift):
                refuse(
                    "a logarithm is rounded too close to its least value to tell them apart; round it less"
                )
            if run.below(variable, (cell + int(slope > 0) - value._shift) / slope):
                return plain(cell, kind)
    key = _floor_key(value)
    derived = _single(value, Floored.make, 1) if key in run.derived or not is_narrow(value) else None
    return plain(_search(value), kind) if derived is None else Affine(run, derived._form, ZERO, kind)


def exact_to_integer(how: str, value: Affine, kind: type) -> Any:
    if how == "floor" or is_whole(value):
        return exact_floor(value, kind)
    if value._discrete:
        exact = pin(value)
        if kind is int:
            return round(exact) if how == "round" else getattr(math, how)(exact)
        return kind(getattr(np, how)(exact))
    run, form, shift = value._run, value._form, value._shift
    to_zero = _HALF if how == "round" else ONE
    if (
        kind is not int
        and not exact_exceeds(form, shift, False)
        and exact_exceeds(form, shift + to_zero, False)
    ):
        return kind(-0.0)
    if how == "round":
        return exact_floor(Affine(run, form, shift + _HALF, float), kind)
    if how == "trunc" and exact_exceeds(form, shift, False):
        return exact_floor(value, kind)
    return exact_floor(Affine(run, form, shift + 1, float), kind)


def exact_log(value: Affine, kind: type) -> Affine | None:
    """The logarithm of a positive value as minus an exponential, or minus a Gumbel; else None."""
    run = exact_run()
    source, (lo, hi) = value._variables[0], span(value)
    slope = value._form[source.index]
    key = ("log", source.index, str(slope), str(value._shift))
    if key in run.derived:
        return Affine(run, {run.derived[key].index: -ONE}, ZERO, kind)
    if len(value._form) > 1 or source.shared or lo != 0:
        return None
    run.require_plain(value._form)
    if isinstance(source.law, Window):
        mass = source.weight * (source.hi - source.lo)
        with BASE.active():
            start = ZERO if hi == 1 else spans.floor(midpoint(-arb(hi).log()) * 2**100 - 2) / 2**100
        result = run.region.new(
            moved(Exponential.make(ONE), ONE, -start), mass * Number.of(-start).exp() / hi
        )
        result.ragged = None if hi == 1 else hi
    elif (
        type(source.law) is Exponential
        and not finite(hi)
        and not source.lo
        and slope * source.law.parameter == 1
    ):
        result = run.region.new(Gumbel.make(ONE), source.weight)
    else:
        return None

    def back(point: Point) -> None:
        level = point[result.index]
        run.far |= abs(level) > 15
        inner = midpoint(arb(-min(level, fmpq(700))).exp())
        point[source.index] = (inner - value._shift) / slope

    source.retired, result.back, run.derived = Retired.LOGGED, back, {**run.derived, key: result}
    return Affine(run, {result.index: -ONE}, ZERO, kind)
