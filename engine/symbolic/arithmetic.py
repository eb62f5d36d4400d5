"""What Python's operators and the elementary functions do to noisy values."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from numbers import Number
from types import FrameType
from typing import Any, cast

import numpy as np
from flint import fmpq

from exactdp.engine.measure import linear
from exactdp.engine.measure.spans import finite
from exactdp.engine.numbers.field import to_float
from exactdp.engine.state.bytecode import may_be_caught
from exactdp.engine.support.origins import is_engine, package_of
from exactdp.engine.symbolic import coins, rounding, steps
from exactdp.engine.symbolic.comparing import compare, is_finite, parts
from exactdp.engine.symbolic.nonlinear import (
    comparable,
    compare_any,
    is_continuous,
    is_positive,
    is_remainder,
    may_be_nan,
    may_leave_range,
    never_wraps,
    power_may_overflow,
)
from exactdp.engine.symbolic.rounding import plain, settle
from exactdp.engine.symbolic.run import active, current, refuse
from exactdp.engine.symbolic.values import Affine, Deferred, Opaque, Symbol, force, kind_of, lazily

NUMBERS = (int, float, Fraction, np.integer, np.floating, np.bool_)
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
LARGEST_EXPONENT = math.log(sys.float_info.max)
_ROUNDINGS = ("floor", "ceil", "trunc", "round")
_WIDE = frozenset((bool, int, float, np.bool_, np.int64, np.float64))
_LINEAR = ("add", "sub", "mul", "truediv", "neg", "pos")
_TOTAL = (*COMPARISONS, *_ROUNDINGS, "add", "sub", "mul", "neg", "pos", "abs", "invert", "and_", "or_", "xor")
_OVERFLOWING = ("exp", "exp2", "expm1", "pow", "power")
_NOT_OPERATORS: dict[str, Callable[..., Any]] = {
    "divmod": divmod,
    "round": round,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
}
# A ufunc on an object array calls these methods straight from the user's frame.
_CALLED_BY_NUMPY = ("rint", "log", "log1p", "exp", "sqrt", "fabs")


def joint_kind(*values: Any, real: bool = False) -> type:
    """The type that arithmetic on these values gives."""
    kinds = [kind_of(value) for value in values]
    floating = any(issubclass(kind, float | np.floating) for kind in kinds)
    if Fraction in kinds:
        return float if floating else Fraction
    if any(issubclass(kind, np.generic) for kind in kinds):
        if not (real or floating or _WIDE.issuperset(kinds)):
            # Python's integers take the width of NumPy's.
            return type(kinds[0](1) * kinds[-1](1))
        return np.float64 if real or floating else np.int64
    return float if real or floating else int


def is_negative_zero(value: Any) -> bool:
    if type(value) is Affine:
        return value._negative_zero
    return isinstance(value, float | np.floating) and value == 0 and math.copysign(1, value) < 0


def _stays_exact(value: Affine) -> bool:
    """Whether floats compute this function of integer noise with no rounding, as the engine does."""
    if not value._discrete or value._kind is Fraction or never_wraps(value):
        return True
    numbers = [value._shift, *value._form.values()]
    lo, hi = rounding.span(value)
    endless = rounding.is_endless(value)
    size = sum(map(abs, numbers)) * 2**16 if endless else max(abs(lo), abs(hi))
    if not issubclass(value._kind, float):
        return bool(size < 2**63 and not (endless and rounding.farthest(value) >= 2**63))
    unit = max(number.q for number in numbers)
    return all(2**1000 % number.q == 0 for number in numbers) and size * unit <= 2**53


def _linear(name: str, left: Any, right: Any) -> Any:
    """The result as an Affine or a plain number; None where it is neither."""
    run, kind = active(), joint_kind(left, right, real=name == "truediv")
    (left_form, left_shift), (right_form, right_shift) = parts(left), parts(right)
    if name in ("add", "sub"):
        sign = 1 if name == "add" else -1
        form, shift = linear.add(left_form, right_form, sign), left_shift + sign * right_shift
        zero = is_negative_zero(left) and is_negative_zero(right) == (sign > 0) and not right_shift
        if zero and right_form:
            return None
    elif right_form and (left_form or name == "truediv"):
        return _ratio(left, right, kind) if left_form and name == "truediv" else None
    else:
        noisy, factor = (left, right_shift) if left_form else (right, left_shift)
        if not factor and issubclass(kind, float):
            return _on_sign(name, left, right)
        factor = 1 / factor if name == "truediv" else factor
        form, shift = linear.scale(noisy._form, factor) if factor else {}, noisy._shift * factor
        zero = issubclass(kind, float) and noisy._negative_zero != (factor < 0)
    if not form:
        return plain(shift, kind)
    result = Affine(run, form, shift, kind)
    result._negative_zero = zero and result._discrete
    return result if _stays_exact(result) else None


def _on_sign(name: str, *args: Any) -> Any:
    """An operation with zero, an infinity or NaN, whose result depends on the noise only through its sign."""
    return getattr(operator, name)(*(sign(arg) if type(arg) is Affine else arg for arg in args))


def sign(value: Affine) -> Any:
    if compare("gt", value, 0):
        return value._kind(1)
    if compare("lt", value, 0):
        return value._kind(-1)
    return value._kind(-0.0 if value._negative_zero else 0)


def opaque(name: str, function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> Any:
    return current.rules.opaque(name, function, args, kind)


def list_or_keep(name: str, function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> Any:
    """Apply a function that never raises. Noise of few values is listed; any other result stays opaque."""
    noisy = [arg for arg in args if isinstance(arg, Symbol)]
    few = all(type(arg) is Affine and arg._discrete and rounding.is_narrow(arg) for arg in noisy)
    if few or (active().enumerating and all(type(arg) is Affine and arg._discrete for arg in noisy)):
        return function(*(settle(arg, "") for arg in args))
    result = Opaque(name, function, args, kind)
    if cause := _why_errors_show(result):
        if is_continuous(result):
            refuse(f"a noisy value is passed to `{name}` {cause}")
        return function(*(settle(arg, f"passed to `{name}` {cause}") for arg in args))
    return result


def may_not_be_finite(value: Any) -> bool:
    """For a step that raises on NaN and infinity. If an overflow just ends the call, the value is exposed."""
    if may_be_nan(value) or not may_leave_range(value):
        return may_be_nan(value)
    if may_be_caught(sys._getframe()) or not (run := active()).exact:
        return True
    run.exposed = (*run.exposed, value)
    return False


def _why_errors_show(value: Opaque) -> str | None:
    """How the code could notice a NaN or an overflow in this step, which a symbol would not show."""
    session = active().session
    if issubclass(value._kind, np.generic):
        modes = set(np.geterr().values())
        may_warn = "warn" in modes and (value._name in _OVERFLOWING or may_be_nan(value))
        if not modes <= {"ignore", "warn"} or (may_warn and not session.sinks.hides(RuntimeWarning)):
            return "while NumPy's floating-point errors are raised or recorded"
    # Its native code takes any object for a value that is there.
    if "pandas" in session.reach.libraries and may_be_nan(value):
        return "and may give NaN, which pandas could look for; clip it first"
    return None


def _is_in_a_library() -> bool:
    """Whether the step is taken by an array library's Python code, to which noise is just an object."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_engine(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame is not None and package_of(frame.f_globals.get("__name__")) in ("numpy", "pandas", "scipy")


def _wrapping(function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> Any:
    """Arithmetic in a narrow integer type, which wraps, and raises on a Python integer too large for it."""
    if _is_in_a_library():
        refuse(
            f"a library computes with noise of type {kind.__name__}, which it might widen; convert to int64"
        )
    limits, wide = np.iinfo(kind), []
    for arg in args:
        roomy = limits.min <= -(2**31) and kind_of(arg) is int and rounding.fits_32_bits(arg)
        if kind_of(arg) is int and not roomy and not limits.min <= arg <= limits.max:
            return function(*(settle(each, "") for each in args))
        wrapped = type(arg) is Opaque and arg._kind is kind and getattr(arg._function, "func", None) is _cast
        wide.append(convert(arg._args[0] if wrapped else arg, int))
    return convert(function(*wide), kind)


def _is_per_count(top: Any, bottom: Any) -> bool:
    """Whether continuous noise is divided by integer noise whose values have no end."""
    mixed = type(top) is Affine and type(bottom) is Affine and bottom._discrete and not top._discrete
    return mixed and not active().enumerating and rounding.is_endless(bottom)


def is_single(value: Any) -> bool:
    """Whether it is continuous noise that was cast to single precision."""
    was_cast = type(value) is Opaque and value._function is np.float32
    return was_cast and type(value._args[0]) is Affine and not value._args[0]._discrete


def _widened(value: Any) -> Any:
    """Arithmetic goes on from the noise behind such a cast, over the reals."""
    if not is_single(value):
        return value
    value._run.single = True
    value._run.session.note_single(True)
    return convert(value._args[0], np.float64)


def _beside(noise: Any, value: Any) -> Any:
    """A term that is added to noise in single precision is first cast to that, unless its type is wider."""
    if not is_single(noise) or isinstance(value, Symbol):
        return value
    return np.float32(value) if type(value) in (int, float) or noise._run.stands_for_jax else value


def _binary(name: str, left: Any, right: Any) -> Any:
    if name in ("add", "sub"):
        left, right = _beside(right, left), _beside(left, right)
    left, right = _widened(left), _widened(right)
    function, kind = getattr(operator, name), joint_kind(left, right, real=name == "truediv")
    if kind not in _WIDE and issubclass(kind, np.integer):
        return _wrapping(function, (left, right), kind)
    if name == "sub" and type(left) is Affine and is_remainder(right):
        top, divisor = right._args
        if parts(left) == parts(top):
            return force(current.rules.floor(rounding.over(top, parts(divisor)[1]), kind) * divisor)
    if Opaque not in (type(left), type(right)) and not (name == "truediv" and _is_per_count(left, right)):
        left, right = comparable((left, right))
        if Affine not in (type(left), type(right)):
            return function(left, right)
        if not (is_finite(left) and is_finite(right)) or (
            name == "truediv" and type(right) is not Affine and not right
        ):
            return _on_sign(name, left, right)
        if (result := _linear(name, left, right)) is not None:
            return result
    if name == "truediv" and type(right) is Opaque:
        # NumPy divides by zero without raising.
        safe = kind is np.float64 or is_positive(right)
    else:
        safe = name != "truediv" or not compare("eq", right, 0)
    if not safe:
        return function(
            *(settle(arg, "divided by a value that may be 0; clip that away from 0") for arg in (left, right))
        )
    return opaque(name, function, (left, right), kind)


def _ratio(left: Affine, right: Affine, kind: type) -> Any:
    """The quotient of continuous values if it is a constant, as in `u / abs(u)`; else None."""
    index = next(iter(right._form))
    factor = left._form.get(index, fmpq(0)) / right._form[index]
    same = (
        factor and not linear.add(left._form, right._form, -factor) and left._shift == factor * right._shift
    )
    return plain(factor, kind) if same and not right._discrete and compare("ne", right, 0) else None


def _may_round_to(noise: Any, level: Any, from_below: bool, is_equality: bool) -> bool:
    """Whether rounding to single precision makes an outcome possible that the reals rule out."""
    if type(noise) is not Affine or noise._discrete or isinstance(level, Symbol) or not level:
        return False
    end = rounding.span(noise)[from_below]
    return is_equality or (finite(end) and bool(np.float32(to_float(end)) == level))


def _compared(name: str, left: Any, right: Any) -> Any:
    for noise, other, upwards in ((left, right, ("lt", "ge")), (right, left, ("gt", "le"))):
        narrow = kind_of(other) if kind_of(noise) is float else None
        if narrow is np.float16 or (
            narrow is np.float32 and _may_round_to(noise, other, name in upwards, name in ("eq", "ne"))
        ):
            refuse(f"NumPy rounds noise to a `{narrow.__name__}` to compare them; convert that with `float`")
    wrap = np.bool_ if issubclass(joint_kind(left, right), np.generic) else bool
    return wrap(compare_any(name, left, right))


def under_root(value: Any) -> Affine | None:
    """The square of the value, if that is the square root of continuous noise."""
    if type(value) is not Opaque or value._name != "sqrt" or not value._run.exact:
        return None
    (inner,) = value._args
    real = type(inner) is Affine and not inner._discrete and issubclass(value._kind, float)
    return inner if real and is_positive(inner) else None


def _power(base: Any, exponent: Any) -> Any:
    """The power, or None where it might raise or be complex."""
    kind = joint_kind(base, exponent)
    if kind is float and not isinstance(exponent, Symbol) and power_may_overflow(base, exponent):
        return None  # Python raises where NumPy overflows to inf.
    if type(exponent) is int and exponent == 2 and (root_of := under_root(base)) is not None:
        return convert(root_of, kind)
    if type(exponent) is int and exponent >= 0:
        return base if exponent == 1 else opaque("pow", operator.pow, (base, exponent), kind)
    if not issubclass(kind, float) or Fraction in (kind_of(base), kind_of(exponent)):
        return None
    if type(base) is Affine and not isinstance(exponent, Symbol) and is_finite(exponent):
        if exponent > 0 and exponent % 1 == 0:
            return opaque("pow", operator.pow, (base, exponent), kind)
        if not base._discrete and compare("gt", base, 0):
            return opaque("pow", operator.pow, (base, exponent), kind)
        return base._kind(-1) ** exponent if kind is np.float64 and exponent % 1 and base < 0 else None
    if not isinstance(exponent, Symbol) and is_positive(base, or_zero=exponent > 0):
        return opaque("pow", operator.pow, (base, exponent), kind)
    if isinstance(base, Symbol) or not 0 < base < math.inf:
        return None
    if kind is float and (type(exponent) is not Affine or exponent._discrete):
        return None
    if kind is float and exponent * math.log(base) > LARGEST_EXPONENT:
        return 2.0**2000
    return opaque("pow", operator.pow, (base, exponent), kind)


def _divided(name: str, value: Affine, divisor: Any) -> Any:
    """`value // divisor` or `value % divisor`, or None where the values had better be listed."""
    kind = joint_kind(value, divisor)
    if name == "floordiv" and not value._discrete:
        return current.rules.floor(value / divisor, kind)
    if value._discrete and all(map(finite, rounding.span(value))):
        if name == "mod" or not issubclass(kind, int | np.int64):
            return None
        form, shift = linear.scale(value._form, fmpq(1, int(divisor))), value._shift / int(divisor)
        return current.rules.floor(Affine(value._run, form, shift, Fraction), kind)
    if value._discrete and kind in (int, np.int64) and (both := rounding.divided(value, int(divisor))):
        return convert(both[name == "mod"], kind)
    return opaque(name, getattr(operator, name), (value, divisor), kind)


def _rounded(name: str, value: Affine, digits: Any = None) -> Any:
    if digits is None:
        return rounding.to_integer(name, value, int)
    digits = operator.index(digits)
    if rounding.is_whole(value) and digits >= 0:
        return value
    if value._discrete or not digits:
        return round(settle(value, ""), digits) if digits else rounding.to_integer(name, value, value._kind)
    unit = fmpq(10) ** digits
    scaled = Affine(value._run, linear.scale(value._form, unit), value._shift * unit, value._kind)
    whole = rounding.to_integer(name, scaled, value._kind)
    return whole / 10.0**digits if digits > 0 else whole * 10.0**-digits


def _apply(name: str, *args: Any) -> Any:
    """An operator on forced values."""
    function = _NOT_OPERATORS.get(name) or getattr(operator, name)
    if not any(isinstance(arg, Symbol) for arg in args):
        return function(*args)
    first = args[0]
    if name in COMPARISONS:
        return _compared(name, *args)
    if name in ("add", "sub", "mul", "truediv"):
        return _binary(name, *args)
    if name == "pos":
        return first
    if name == "neg":
        return _binary("mul", first, -1)
    if type(first) is Affine:
        if name == "abs":
            size = -first if compare("lt", first, 0) else first
            return Affine(size._run, size._form, size._shift, size._kind)
        if name in _ROUNDINGS:
            return _rounded(name, *args)
        if name == "rshift" and first._kind is int and type(args[1]) is int and args[1] >= 0:
            return first // 2 ** args[1]
        by_number = name in ("floordiv", "mod") and not isinstance(args[1], Symbol) and args[1]
        if by_number and (result := _divided(name, *args)) is not None:
            return result
    elif name == "abs" or (name in _ROUNDINGS and type(first) is Opaque):
        whole = name != "abs" and (len(args) == 1 or args[1] is None)
        if not (whole and may_not_be_finite(first)):
            return opaque(name, function, args, int if whole else first._kind)
    if name == "pow" and len(args) == 2 and (result := _power(*args)) is not None:
        return result
    return function(
        *(settle(arg, f"passed to `{name}`; add, scale, compare or round it instead") for arg in args)
    )


def _add_integers(kind: type, terms: list[Any]) -> Any:
    return convert(sum(convert(term, int) for term in terms), kind)


def put_off(name: str, function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> Any:
    """`lazily` for the operator `name`, in a form that a sum of coins can look into."""
    run = current.run
    if not run.lazy or run.forcing:
        return function(*map(force, args))
    if name == "add" and kind in (int, np.int64):
        return coins.total(args, partial(_add_integers, kind), kind)
    return lazily(coins.Comparison(name, function) if name in COMPARISONS else function, args, kind)


def stepped(name: str, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """The operator's result, if it is a sum of integer and continuous noise that is put off; else None."""
    run = active()
    if name not in _LINEAR or not run.region.has_integers:
        return None
    return steps.put_off(run, name, function, args, joint_kind(*args, real=True))


def _equality(name: str, left: Any, right: Any) -> Any:
    """`==` with a value that the engine has no rule for, where Python would fall back on `is`; else None."""
    noisy, other = (left, right) if isinstance(left, Symbol) else (right, left)
    is_row = isinstance(other, Sequence) and not isinstance(other, str | bytes)
    if is_row and issubclass(kind_of(noisy), np.generic):
        return current.rules.array_operator(name, noisy, list(other))
    if isinstance(other, Number | np.generic) and not isinstance(other, str | bytes):
        return getattr(operator, name)(settle(noisy, f"compared with a `{type(other).__name__}`"), other)
    return None


def operate(name: str, *args: Any) -> Any:
    """Python's operator `name`, where at least one argument is a symbol."""
    for arg in args:
        if isinstance(arg, np.ndarray):
            return current.rules.array_operator(name, *args)
        if not isinstance(arg, (Symbol, *NUMBERS)) and not (name == "round" and arg is None):
            if type(arg) is str and name in ("eq", "ne") and kind_of(args[0]) is str:
                return lazily(getattr(operator, name), args, bool)
            if any(type(other) is Deferred for other in args):
                return getattr(operator, name)(*map(force, args))
            if name in ("eq", "ne") and (found := _equality(name, *args)) is not None:
                return found
            return NotImplemented
    if (total := stepped(name, partial(_apply, name), args)) is not None:
        return total
    if active().lazy and (name not in _LINEAR or any(type(arg) is Deferred for arg in args)):
        by_number = (
            name in ("truediv", "floordiv", "mod") and not isinstance(args[1], Symbol) and args[1] != 0
        )
        if by_number or name in _TOTAL:
            sample = _apply(name, *(kind_of(arg)(1) if isinstance(arg, Symbol) else arg for arg in args))
            return put_off(name, partial(_apply, name), args, type(sample))
    return _apply(name, *map(force, args))


def logarithm(function: Callable[[Any], Any], value: Any, kind: type) -> Any:
    """`function` is math.log or np.log."""
    product = type(value) is Opaque and value._name in ("mul", "truediv") and is_continuous(value)
    if product and all(map(is_positive, value._args)):
        left, right = (logarithm(function, arg, kind) for arg in value._args)
        return operate("add" if value._name == "mul" else "sub", left, right)
    if not isinstance(value, Symbol) or not compare_any("gt", value, 0):
        negative = isinstance(value, Symbol) and compare_any("lt", value, 0)
        return function(kind_of(value)(-negative) if isinstance(value, Symbol) else value)
    result = current.rules.log(value, kind) if type(value) is Affine and not value._discrete else None
    return opaque("log", function, (value,), kind) if result is None else result


def convert(value: Any, kind: type) -> Any:
    """`kind(value)` for a forced value, where `kind` is bool or a type of integer or float."""
    return current.rules.convert(value, kind) if isinstance(value, Symbol) else kind(value)


def convert_symbol(value: Symbol, kind: type) -> Any:
    if kind in (bool, np.bool_):
        return kind(compare("ne", value, 0))
    real = issubclass(kind, float | np.floating)
    if kind is np.float64 and value._run.stands_for_jax and is_single(value):
        refuse("noise in an array of JAX's meets a NumPy array of a wider type; make that one JAX's too")
    value = _widened(value) if value._run.single else value
    if type(value) is Opaque:
        if not real and may_not_be_finite(value):
            return kind(settle(value, ""))
        same = kind in (float, np.float64) and issubclass(value._kind, float)
        return (
            Opaque(value._name, value._function, value._args, kind)
            if same
            else opaque(f"cast to {kind.__name__}", partial(_cast, kind), (value,), kind)
        )
    value = cast(Affine, value)
    if real:
        if kind not in (float, np.float64):
            return opaque(f"cast to {kind.__name__}", kind, (value,), kind)
        result = Affine(value._run, value._form, value._shift, kind, value._negative_zero)
        return result if _stays_exact(result) else opaque("cast", kind, (value,), kind)
    whole = rounding.to_integer("trunc", value, int)
    if type(whole) is Affine and kind in (int, np.int64):
        result = Affine(whole._run, whole._form, whole._shift, kind)
        return result if _stays_exact(result) else _cast(kind, settle(whole, ""))
    if type(whole) is Affine and not all(map(finite, rounding.span(whole))):
        return opaque(f"cast to {kind.__name__}", partial(_cast, kind), (whole,), kind)
    return _cast(kind, settle(whole, ""))


def _cast(kind: Any, value: Any) -> Any:
    """As `astype` does it: a narrow integer wraps."""
    return np.asarray(value).astype(kind)[()] if issubclass(kind, np.integer) else kind(value)


@dataclass(frozen=True)
class Cast:
    """The function of a conversion that is put off."""

    kind: type

    def __call__(self, value: Any) -> Any:
        return convert(value, self.kind)


def converted(value: Any, kind: type) -> Any:
    """`kind(value)` for any value."""
    if kind_of(value) is kind:
        return value
    if steps.is_stepped(value) and kind in (float, np.float64):
        return steps.put_off(value._run, "mul", lambda forced, _: convert(forced, kind), (value, 1), kind)
    if type(value) is Deferred or not issubclass(kind, float):
        return lazily(Cast(kind), (value,), kind)
    return convert(force(value), kind)


def index(value: Symbol) -> int:
    forced = force(value)
    if issubclass(kind_of(forced), float):
        raise TypeError("'float' object cannot be interpreted as an integer")
    return operator.index(settle(forced, ""))


def attribute(value: Symbol, name: str, by_user: bool) -> Any:
    """Methods and attributes of numbers. NumPy calls a method named for each ufunc on object arrays."""
    if (not by_user or name in _CALLED_BY_NUMPY) and isinstance(getattr(np, name, None), np.ufunc):
        return partial(getattr(np, name), value)
    if not by_user and name not in ("numerator", "denominator", "as_integer_ratio"):
        raise AttributeError(name)
    forced = force(value)
    if not isinstance(forced, Symbol):
        return getattr(forced, name)
    if not hasattr(kind_of(forced), name):
        raise AttributeError(f"'{kind_of(forced).__name__}' object has no attribute '{name}'")
    if name in ("item", "tolist"):
        return lambda: convert(forced, float if issubclass(kind_of(forced), float) else int)
    if name == "astype":
        return lambda dtype: convert(forced, np.dtype(dtype).type)
    if name in ("round", "clip", "sum", "max", "min", "mean", "squeeze", "copy"):
        return partial(getattr(np, name), forced)
    if name == "real":
        return forced
    if name in ("shape", "ndim", "size", "dtype", "imag"):
        return getattr(kind_of(forced)(0), name)
    if type(forced) is Affine and not forced._discrete and name == "is_integer" and active().exact:
        return lambda: False
    return getattr(settle(forced, f"asked for `.{name}`; add, scale, compare or round it instead"), name)
