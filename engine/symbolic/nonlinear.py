"""What can still be told about a value that the engine cannot invert: its sign, and some comparisons."""

from __future__ import annotations

import math
import operator
import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exactdp.engine.measure import linear
from exactdp.engine.measure.families import Logistic
from exactdp.engine.measure.noises import Exponential, Gumbel, Laplace, Normal
from exactdp.engine.measure.spans import finite
from exactdp.engine.numbers.field import to_fraction, to_rational
from exactdp.engine.symbolic import rounding
from exactdp.engine.symbolic.comparing import compare, is_finite, of_one_family, parts
from exactdp.engine.symbolic.values import Affine, Opaque, Symbol, force, remembered

# Strictly increasing and 0 at 0, so the result has its argument's sign.
ODD_INCREASING = ("atan", "arctan", "tanh", "erf", "asinh", "arcsinh", "cbrt")
_INCREASING = (*ODD_INCREASING, "exp", "exp2", "expm1", "expit", "ndtr", "log")
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_BOUNDED = ("atan", "arctan", "tanh", "erf", "erfc", "expit", "ndtr")
_TAKE_INFINITY = (  # and make no NaN of it
    *_INCREASING,
    *("abs", "absolute", "fabs", "neg", "pos", "square", "sqrt", "pow", "power", "log1p", "erfc"),
    *("max", "maximum", "min", "minimum"),
)
_FAR = 2**52
_WIDEST = 2048.0  # an exponent at which doubles have long overflowed
_BLUR = 2.0**-40
_TAILS: dict[type, float] = {
    Normal: 5.5,
    **dict.fromkeys((Laplace, Exponential, Gumbel, Logistic), 15),
}  # in widths
_MOST_EXPONENT = 80  # within the range of single precision


def never_wraps(value: Affine | Opaque) -> bool:
    """Whether it is an integer of Python's for sure. pandas would have made it one of 64 bits."""
    return value._kind is int and "pandas" not in value._run.session.reach.libraries


@remembered
def is_positive(value: Any, or_zero: bool = False) -> bool:
    """Whether the value is known to be above 0, without branching."""
    if type(value) is Affine:
        least = rounding.span(value)[0]
        return bool(least > 0 or (least == 0 and (or_zero or not value._discrete)))
    if type(value) is not Opaque:
        return bool(value >= 0 if or_zero else value > 0)
    name, args = value._name, value._args
    # A narrow integer wraps, and single precision soon underflows.
    if may_be_nan(value) or not (value._kind in (float, np.float64) or never_wraps(value)):
        return False
    if name in ("abs", "square") or (name in ("pow", "power") and _is_even(args[1])):
        return or_zero
    if _is_exponential(value):
        return or_zero or (is_continuous(value) and not may_leave_range(value))
    if name in ("max", "maximum"):
        return any(is_positive(arg, or_zero) for arg in args)
    if name == "add" and not or_zero:
        return is_positive(value, or_zero=True) and any(map(is_positive, args))
    if name in ("add", "mul", "sqrt", "min", "minimum"):
        return all(is_positive(arg, or_zero) for arg in args)
    vanishes = name == "truediv" and not or_zero and may_leave_range(args[1])
    return name == "truediv" and is_positive(args[0], or_zero) and is_positive(args[1]) and not vanishes


def _is_exponential(value: Opaque) -> bool:
    base = value._args[0]
    is_power = value._name in ("pow", "power") and not isinstance(base, Symbol) and base > 0
    return is_power or value._name in ("exp", "exp2")


@remembered
def may_leave_range(value: Any) -> bool:
    """Whether an exponential or a power in it may overflow to infinity, or underflow to 0, as floats do."""
    if type(value) is not Opaque:
        return False
    if not (_is_exponential(value) or value._name == "expm1"):
        is_power = value._name in ("pow", "power") and issubclass(value._kind, np.floating)
        if is_power and _digits(value) >= max(np.finfo(value._kind).maxexp, 192):
            return True
        return value._name not in _BOUNDED and any(map(may_leave_range, value._args))
    exponent = value._args[-1]
    if type(exponent) is not Affine:
        return True
    most = _MOST_EXPONENT / max(1.0, abs(math.log(value._args[0]))) if value._args[1:] else _MOST_EXPONENT
    lo, hi = rounding.span(exponent)
    return not (lo >= -int(most) and hi <= int(most))


@remembered
def _digits(value: Any) -> float:
    """A bound on the binary digits of its whole part, if each draw and its reciprocal fit 64 bits."""
    if type(value) is Affine:
        lo, hi = rounding.span(value)
        far = abs(value._shift) + 2**64 * sum(map(abs, value._form.values()))
        return _digits(to_fraction(max(abs(lo), abs(hi)) if finite(lo) and finite(hi) else far))
    if type(value) is not Opaque:
        is_number = isinstance(value, int | float | Fraction | np.number) and is_finite(value)
        return int(value).bit_length() if is_number else 0
    if value._name in _BOUNDED or value._name in ("sin", "cos"):
        return 1.0
    if _is_exponential(value) or value._name == "expm1":
        return math.inf if may_leave_range(value) else _MOST_EXPONENT / math.log(2)
    first, *rest = map(_digits, value._args)
    if value._name in ("pow", "power"):
        return (
            math.inf
            if isinstance(value._args[1], Symbol)
            else max(first, 64 * (value._args[1] < 0)) * abs(value._args[1])
        )
    if value._name == "truediv":
        return first + 64
    if value._name in ("mul", "square"):
        return first + max(rest or [first])
    return max([first, *rest]) + 1


def power_may_overflow(base: Any, exponent: Any) -> bool:
    """Whether noise to a plain power can pass the largest float. A negative power does so near 0."""
    if not is_finite(exponent) or abs(exponent) <= 1:
        return False
    return bool(max(_digits(base), 64 * (exponent < 0)) * abs(exponent) >= sys.float_info.max_exp)


def _makes_nan_of_infinity(name: str, args: tuple[Any, ...]) -> bool:
    extreme = list(map(may_leave_range, args))
    if name == "add":
        return all(extreme) and not all(is_positive(arg, or_zero=True) for arg in args)
    if name in ("sub", "truediv"):
        return all(extreme)
    if name == "mul":
        return any(extreme) and all(map(_may_vanish, args))
    return any(extreme) and not (name in _TAKE_INFINITY or name.startswith(("cast", "norm:")))


@remembered
def is_continuous(value: Opaque) -> bool:
    """Whether continuous noise goes into it. If not, floats compute it, with their rounding."""
    return any(
        is_continuous(arg) if type(arg) is Opaque else type(arg) is Affine and not arg._discrete
        for arg in value._args
    )


def is_remainder(value: Any) -> bool:
    """Whether it is `x % n` for continuous noise x, in a run that ignores what has probability 0."""
    if type(value) is not Opaque or value._name != "mod" or not value._run.exact:
        return False
    top, divisor = value._args
    by_number = not isinstance(divisor, Symbol) and is_finite(divisor)
    return by_number and type(top) is Affine and not top._discrete


def _is_even(exponent: Any) -> bool:
    return not isinstance(exponent, Symbol) and exponent % 2 == 0


@remembered
def may_be_nan(value: Any) -> bool:
    """Whether NaN or an infinity may come of it, on which `int` and `round` raise."""
    if type(value) is not Opaque:
        return not isinstance(value, Symbol) and not is_finite(value)
    name, args = value._name, value._args
    if value._kind is np.float16 or any(map(may_be_nan, args)) or _makes_nan_of_infinity(name, args):
        return True
    if name == "truediv":
        return type(args[1]) is not Affine and not is_positive(args[1]) and _may_vanish(args[1])
    if name == "power":
        return not is_positive(args[0]) and (isinstance(args[1], Symbol) or args[1] < 0 or args[1] % 1 != 0)
    return name == "sqrt" and not is_positive(args[0], or_zero=True)


def _may_vanish(value: Any) -> bool:
    return isinstance(value, Symbol) or not value


def _stepwise(value: Any) -> tuple[Affine, Callable[[int], Any]] | None:
    """A whole number and a monotone function of it that gives the value, rounding included."""
    if type(value) is Affine:
        return (value, value._kind) if rounding.is_whole(value) else None
    if type(value) is not Opaque or value._name not in ("add", "sub", "mul", "truediv") or may_be_nan(value):
        return None
    if not issubclass(value._kind, float):
        return None
    left, right = value._args
    if not isinstance(right, Symbol) and (inner := _stepwise(left)):
        return inner[0], lambda whole: value._function(inner[1](whole), right)
    if not isinstance(left, Symbol) and value._name != "truediv" and (inner := _stepwise(right)):
        return inner[0], lambda whole: value._function(left, inner[1](whole))
    return None


def _compare_steps(name: str, whole: Affine, function: Callable[[int], Any], bound: Any) -> bool | None:
    if name in ("eq", "ne"):
        sides = [_compare_steps(side, whole, function, bound) for side in ("ge", "le")]
        return None if None in sides else all(sides) == (name == "eq")
    test = getattr(operator, name)
    with np.errstate(all="ignore"):
        last = bool(test(function(_FAR), bound))
        if test(function(-_FAR), bound) == last:
            return None
        edge = bisect_left(range(-_FAR, _FAR), True, key=lambda k: bool(test(function(k), bound)) == last)
    return compare("ge", whole, edge - _FAR) == last


def _is_double(value: Opaque) -> bool:
    first = value._args[0]
    return (
        value._run.exact and type(first) is Affine and not first._discrete and issubclass(value._kind, float)
    )


def _compare_doubles(name: str, noise: Affine, function: Callable[[float], Any], bound: Any) -> bool | None:
    """Of an exponential, as floats compute it: far enough down, it is 0."""

    def reaches(exponent: float) -> bool:
        try:
            with np.errstate(all="ignore"):
                return bool(
                    function(exponent) > bound if name in ("gt", "le") else function(exponent) >= bound
                )
        except OverflowError:
            return True

    lo, hi = -_WIDEST, _WIDEST
    while lo < (middle := (lo + hi) / 2) < hi:
        lo, hi = (lo, middle) if reaches(middle) else (middle, hi)
    least, most = rounding.span(noise)
    cut, blur = to_rational(hi), to_rational(_BLUR * (1 + abs(hi)))
    if least < cut < most and not least < cut - blur < cut + blur < most:
        return None  # Only rounding would put any noise on the near side of the cut.
    return compare("gt", noise, hi) == (name in ("gt", "ge"))


def _compare_quotient(name: str, top: Any, bottom: Affine, bound: Any) -> bool:
    (form, shift), level = parts(top), parts(bound)[1]
    form = linear.add(form, bottom._form, -level) if level else form
    shift -= level * bottom._shift
    name = name if compare("gt", bottom, 0) else _MIRRORED[name]
    if not form:
        return bool(getattr(operator, name)(shift, 0))
    return compare(name, Affine(bottom._run, form, shift, float), 0)


def _against_plain(name: str, value: Opaque, bound: Any) -> bool | None:
    first, *rest = value._args
    if not is_finite(bound):
        return (
            None if may_be_nan(value) or may_leave_range(value) else bool(getattr(operator, name)(0, bound))
        )
    if bound <= 0 and is_positive(value, or_zero=bound < 0 or name in ("lt", "ge")):
        return name in ("gt", "ge", "ne")
    if value._name in ODD_INCREASING and bound == 0:
        return compare_any(name, first, 0)
    if value._name in ("exp", "exp2") and bound == 1 and is_continuous(value):
        return compare_any(name, first, 0)
    if value._name in ("exp", "exp2") and bound >= 0 and name not in ("eq", "ne") and _is_double(value):
        return _compare_doubles(name, first, value._function, bound)
    if value._name == "sqrt" and bound > 0 and type(first) is Affine and not first._discrete:
        return compare(name, first, to_fraction(parts(bound)[1] ** 2))
    if is_remainder(value):
        if name in ("eq", "ne"):
            return name == "ne"
        reaches = rounding.remainder_reaches(first, parts(rest[0])[1], parts(bound)[1])
        return None if reaches is None else reaches == (name in ("gt", "ge"))
    if steps := _stepwise(value):
        return _compare_steps(name, *steps, bound)
    if value._name == "truediv" and type(rest[0]) is Affine and not rest[0]._discrete and is_finite(first):
        plain_top = not isinstance(first, Symbol)
        if plain_top or (type(first) is Affine and not first._discrete):
            return _compare_quotient(name, first, rest[0], bound)
    return None


def compare_any(name: str, left: Any, right: Any) -> bool:
    """`compare`, which first tries to restate a comparison of opaque values as one of their arguments."""
    if type(right) is Opaque and not isinstance(left, Symbol):
        name, left, right = _MIRRORED[name], right, left
    against_plain = type(left) is Opaque and not isinstance(right, Symbol)
    if against_plain and (known := _against_plain(name, left, right)) is not None:
        return known
    return compare(name, left, right)


def _reach(noise: Affine) -> tuple[float, float]:
    """A range that continuous noise leaves with a chance of about e⁻¹⁵ at most."""
    lo = hi = float(noise._shift)
    for each in noise._variables:
        tail = _TAILS.get(type(each.law), math.inf) * each.law.width
        low = float(each.lo) if finite(each.lo) else min(float(each.hi) if finite(each.hi) else 0, 0) - tail
        high = float(each.hi) if finite(each.hi) else max(float(each.lo) if finite(each.lo) else 0, 0) + tail
        ends = [end * float(noise._form[each.index]) for end in (low, high)]
        lo, hi = lo + min(ends), hi + max(ends)
    return lo, hi


def _may_tie(values: Sequence[Opaque]) -> bool:
    """Whether two of them can get to where floats make the function flat, as `tanh` is from 19 on."""
    if values[0]._name == "log" or not values[0]._run.exact:
        return False
    flat = [0, 0]
    for value in values:
        lo, hi = _reach(value._args[0])
        step = (hi - lo) / 30
        for end, points in enumerate(((lo, lo + step), (hi - step, hi))):
            try:
                with np.errstate(all="ignore"):
                    first, second = (value._kind(value._function(point)) for point in points)
                flat[end] += not -math.inf < first < second < math.inf
            except OverflowError:
                flat[end] += 1
    return max(flat) > 1


def comparable(values: Sequence[Any]) -> list[Any]:
    """Values that are all one increasing function of continuous noise are ordered as its arguments are."""
    forced = [force(value) for value in values]
    if all(type(value) is Opaque and value._name == forced[0]._name in _INCREASING for value in forced):
        args = [value._args[0] for value in forced]
        if all(type(arg) is Affine and not arg._discrete for arg in args) and not _may_tie(forced):
            return args
    return of_one_family(forced)
