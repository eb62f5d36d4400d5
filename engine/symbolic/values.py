"""Stand-ins for noisy numbers: affine forms of draws, and results whose branching is put off.

These classes only hold the values, and route Python's operators to the rules of the method in use.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import wraps
from types import FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np
from flint import fmpq

from exactdp.engine.measure import linear
from exactdp.engine.measure.linear import Form
from exactdp.engine.numbers.field import ONE, ZERO, exact_double, to_float
from exactdp.engine.support.signals import is_plumbing, user_frame, user_line
from exactdp.engine.symbolic.options import Options
from exactdp.engine.symbolic.region import Point, Variable
from exactdp.engine.symbolic.run import Replay, active, current, here, refuse, uniform_variable

Answer = TypeVar("Answer")

_DOUBLES = (float, np.float64)
_NO_FORM: Form = {}
_NO_SOURCES: frozenset[int] = frozenset()


def asked_by_user() -> bool:
    """Whether the attribute being read was asked for by a mechanism, perhaps through `isinstance`."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_name in ("__instancecheck__", "__getattr__"):
        frame = frame.f_back
    return frame is not None and not is_plumbing(frame)


def _routed(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Symbol, *others: Any) -> Any:
        return (
            current.rules.operate(name, *others, self)
            if reflected
            else current.rules.operate(name, self, *others)
        )

    return method


class Symbol:
    """A number that depends on draws which the path has not fixed."""

    __slots__ = ("_run",)
    _run: Any  # a Replay, of whichever method

    def _own(self) -> Any:
        run = active()
        if run is not self._run:
            refuse("a noisy value from an earlier call is used; keep no state between calls")
        return run

    def _class(self) -> type:
        raise TypeError("each kind of symbol names the class that it stands for")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._class() if current.run is self._run and asked_by_user() else type(self)

    __add__, __radd__ = _routed("add"), _routed("add", True)
    __sub__, __rsub__ = _routed("sub"), _routed("sub", True)
    __mul__, __rmul__ = _routed("mul"), _routed("mul", True)
    __truediv__, __rtruediv__ = _routed("truediv"), _routed("truediv", True)
    __floordiv__, __rfloordiv__ = _routed("floordiv"), _routed("floordiv", True)
    __mod__, __rmod__ = _routed("mod"), _routed("mod", True)
    __divmod__, __rdivmod__ = _routed("divmod"), _routed("divmod", True)
    __pow__, __rpow__ = _routed("pow"), _routed("pow", True)
    __and__, __rand__ = _routed("and_"), _routed("and_", True)
    __or__, __ror__ = _routed("or_"), _routed("or_", True)
    __xor__, __rxor__ = _routed("xor"), _routed("xor", True)
    __lshift__, __rlshift__ = _routed("lshift"), _routed("lshift", True)
    __rshift__, __rrshift__ = _routed("rshift"), _routed("rshift", True)
    __lt__, __le__, __gt__, __ge__ = _routed("lt"), _routed("le"), _routed("gt"), _routed("ge")
    __eq__, __ne__ = _routed("eq"), _routed("ne")
    __neg__, __pos__, __abs__, __invert__ = _routed("neg"), _routed("pos"), _routed("abs"), _routed("invert")
    __floor__, __ceil__, __trunc__ = _routed("floor"), _routed("ceil"), _routed("trunc")
    __round__ = _routed("round")

    def __bool__(self) -> bool:
        return bool(force(self) != 0) if type(self) is not Deferred else bool(force(self))

    def __float__(self) -> float:
        return current.rules.cast(self, float)  # type: ignore[no-any-return]

    def __int__(self) -> int:
        return current.rules.cast(self, int)  # type: ignore[no-any-return]

    def __index__(self) -> int:
        return current.rules.index(self)

    def __hash__(self) -> int:
        return hash(current.rules.settle(self, "hashed; use it as a value, not as a key"))

    def _text(self, how: str, write: Callable[[Any], str]) -> str:
        """`write(self)`, or a placeholder where no code of the user's will see it."""
        run, frame = self._run, user_frame()
        if current.run is not run or (here.run is run and (frame is None or run.session.sinks.take(frame))):
            return "<noisy>"
        sinks = run.session.sinks
        if here.run is run and frame is not None and run.exact and sinks.raises(frame):
            value = force(self)
            if type(value) is Affine and not value._discrete:
                return sinks.messages.mark(run, value, how, write)  # type: ignore[no-any-return]
        return write(current.rules.settle(self, "turned into text; return the number itself"))

    def __format__(self, spec: str) -> str:
        if spec.endswith("c") and here.run is self._run:  # It raises for some values.
            return format(current.rules.settle(self, "turned into a character"), spec)
        return self._text(f":{spec}", lambda value: format(value, spec))

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        return self._text("!r", repr)

    def _rational(self) -> Any:
        return current.rules.rational(self)

    def __copy__(self) -> Symbol:
        return self

    def __deepcopy__(self, memo: Any) -> Symbol:
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        return current.rules.settle(self, "pickled; return the number itself").__reduce_ex__(protocol)

    @property
    def __array_struct__(self) -> NoReturn:
        """NumPy asks this of each item of which it makes an array."""
        if here.run is self._run:
            current.rules.boxed(self, sys._getframe(1))
        raise AttributeError("__array_struct__")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return current.rules.ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return current.rules.function(function, args, options)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), options: Any = None) -> Any:
        return active().session.on_tensors(function, args, options or {})


def _attribute(name: str) -> property:
    def read(self: Symbol) -> Any:
        if current.run is None:
            raise AttributeError(name)
        return current.rules.attribute(self, name, asked_by_user())

    return property(read)


# Properties, since a `__getattr__` would slow the reading of every slot. NumPy calls a method for each ufunc.
for _name in {
    *(name for kind in (int, float, Fraction, np.bool_, np.int64, np.float64) for name in dir(kind)),
    *(name for name, value in vars(np).items() if isinstance(value, np.ufunc)),
}:
    if not _name.startswith("_"):
        setattr(Symbol, _name, _attribute(_name))


def _summing(name: str, reflected: bool = False) -> Callable[[Affine, Any], Any]:
    """Sums and comparisons of continuous noise with floats, which most code is made of, by a short route."""
    adds, orders = name == "add", name not in ("add", "sub")
    flips, equates = reflected or name in ("lt", "le"), name in ("eq", "ne")

    def method(self: Affine, other: Any) -> Any:
        run, kind, form = self._run, type(other), self._form
        other_form: Form | None = None
        real = run.exact and not (run.region.has_integers and self._discrete)
        if real and run is current.run and self._kind in _DOUBLES and not (orders and run.lazy):
            if kind is Affine:
                kind = other._kind
                if (
                    other._run is run
                    and kind in _DOUBLES
                    and not (run.region.has_integers and other._discrete)
                ):
                    other_form, shift = other._form, other._shift
            elif kind is int or kind is np.int64:
                other_form, shift = _NO_FORM, fmpq(int(other))
            elif kind in _DOUBLES and -math.inf < other < math.inf:
                other_form, shift = _NO_FORM, exact_double(other)
        if other_form is not None:
            if adds:
                form = linear.add(form, other_form) if other_form else form
                shift = shift if self._shift is ZERO else self._shift + shift
            elif flips:
                form, shift = linear.subtract(other_form, form), shift - self._shift
            else:
                form, shift = linear.subtract(form, other_form) if other_form else form, self._shift - shift
            native = self._kind is float and (kind is float or kind is int)
            if orders and form:
                truth = name == "ne" if equates else current.rules.exceeds(form, shift, False)
                return truth if native else np.bool_(truth)
            if form:
                return Affine(run, form, shift, float if native else np.float64)
        return (
            current.rules.operate(name, other, self)
            if reflected
            else current.rules.operate(name, self, other)
        )

    return method


class Affine(Symbol):
    """form + shift, over variables that are all continuous or all integers. It stands for a `kind`.

    `negative_zero` says that a float which comes out as zero is -0.0.
    """

    __slots__ = ("_form", "_kind", "_negative_zero", "_shift")

    def __init__(self, run: Replay, form: Form, shift: fmpq, kind: type, negative_zero: bool = False) -> None:
        self._run, self._form, self._shift, self._kind = run, form, shift, kind
        self._negative_zero = negative_zero

    __add__, __radd__ = _summing("add"), _summing("add", True)
    __sub__, __rsub__ = _summing("sub"), _summing("sub", True)
    __lt__, __le__, __gt__, __ge__ = _summing("lt"), _summing("le"), _summing("gt"), _summing("ge")
    __eq__, __ne__, __hash__ = _summing("eq"), _summing("ne"), Symbol.__hash__

    def _class(self) -> type:
        return self._kind

    @property
    def _variables(self) -> list[Variable]:
        return [self._run.region.variables[index] for index in self._form]

    @property
    def _discrete(self) -> bool:
        return self._run.region.variables[next(iter(self._form))].law.discrete  # type: ignore[no-any-return]


def affine(run: Replay, variable: Variable, kind: type) -> Affine:
    return Affine(run, {variable.index: ONE}, ZERO, kind)


def _cutting(name: str, below: bool) -> Callable[[Uniform, Any], Any]:
    def method(self: Uniform, other: Any) -> Any:
        run = self._run
        if type(other) is not float or self._value is not None or run is not current.run or run.lazy:
            if type(other) is np.float64 and not run.lazy:
                return np.bool_(method(self, float(other)))
            return current.rules.operate(name, self, other)
        if not self._lo < other < self._hi:
            return other == other and below == (other >= self._hi)
        self._cuts += 1
        position = run.position
        if position < run.known and run.sites[position] == other:
            run.position, under = position + 1, run.choices[position]
        else:
            under = run.split(self._lo, other, self._hi)
        if under:
            self._hi = other
            return below
        self._lo = other
        return not below

    return method


class Uniform(Symbol):
    """A uniform on (0, 1). While it is only compared with floats it needs no variable, for speed."""

    __slots__ = ("_cuts", "_hi", "_lo", "_value")
    _cuts: int
    _lo: float
    _hi: float
    _value: Affine | None

    @staticmethod
    def _drawn(run: Replay) -> Uniform:
        """Not `__init__`, so that the commonest draw can do the same without the cost of a call."""
        value = Uniform()
        value._run, value._lo, value._hi, value._cuts, value._value = run, 0.0, 1.0, 0, None
        run.draws.append(value)
        return value

    __lt__, __le__ = _cutting("lt", True), _cutting("le", True)
    __gt__, __ge__ = _cutting("gt", False), _cutting("ge", False)

    def _class(self) -> type:
        return float

    def _affine(self) -> Affine:
        if self._value is None:
            variable = uniform_variable(self._run, self._lo, self._hi)
            variable.cuts = self._cuts
            self._value = affine(self._run, variable, float)
        return self._value

    def _concrete(self, point: Point, share: float) -> float:
        return to_float(point[next(iter(self._affine()._form))])


class Deferred(Symbol):
    """`function(*args)`, not worked out until something needs it. `sources` are the draws it rests on."""

    __slots__ = ("_args", "_function", "_kind", "_result", "_sources")

    def __init__(self, run: Replay, function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> None:
        self._run, self._args, self._kind = run, args, kind
        self._function: Callable[..., Any] | None = function
        self._sources = _NO_SOURCES
        for arg in args:
            if isinstance(arg, Symbol):
                self._sources = self._sources | sources(arg) if self._sources else sources(arg)
        self._result: Any = None

    def _class(self) -> type:
        return self._kind


class LaterPick:
    """A finite draw whose outcome is put off."""

    def __init__(self, run: Replay, options: Options) -> None:
        self.options = options
        self.value = Deferred(run, lambda: run.choose(options), (), int)
        self.value._sources = frozenset([~len(run.draws)])
        run.draws.append(self)

    def _concrete(self, point: Point, share: float) -> tuple[Any, int]:
        live = self.options.live
        unseen = live[int(share * 1e6) % len(live)]
        return self.options.key, self.value._result if self.value._function is None else unseen


class Opaque(Symbol):
    """A function of noisy values that the engine cannot invert. It may be returned, but not compared.

    Releasing its arguments instead can only leak more, so it still gets an upper bound.
    """

    __slots__ = ("_args", "_facts", "_function", "_kind", "_line", "_name", "_terms")

    def __init__(self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> None:
        self._run, self._name, self._function, self._args, self._kind = active(), name, function, args, kind
        self._line = user_line()
        self._facts: dict[Hashable, Any] = {}
        self._terms: int = 1 + sum(arg._terms for arg in args if type(arg) is Opaque)  # when written out

    def _class(self) -> type:
        return self._kind


def remembered(question: Callable[..., Answer]) -> Callable[..., Answer]:
    """Ask it of an opaque value once between two decisions, since such values may share their arguments."""

    @wraps(question)
    def ask(value: Any, *args: Any, **named: Any) -> Answer:
        if type(value) is not Opaque:
            return question(value, *args, **named)
        if (key := (question, value._run.position, *args, *named.items())) not in value._facts:
            value._facts[key] = question(value, *args, **named)
        return value._facts[key]  # type: ignore[no-any-return]

    return ask


def sources(value: Any) -> frozenset[int]:
    if not isinstance(value, Symbol):
        return frozenset()
    if type(value) is Deferred:
        return value._sources
    if type(value) is Opaque:
        return _sources_of_arguments(value)
    return frozenset(force(value)._form)


@remembered
def _sources_of_arguments(value: Opaque) -> frozenset[int]:
    return frozenset().union(*map(sources, value._args))


def force(value: Any) -> Any:
    """A plain value, an Affine or an Opaque."""
    if type(value) is Uniform:
        value._own()
        return value._affine()
    if type(value) is not Deferred:
        if isinstance(value, Symbol):
            value._own()
        return value
    run = value._own()
    if value._function is not None:
        run.forcing += 1
        try:
            args = [force(arg) for arg in value._args]
            with np.errstate(all="ignore"):
                value._result = force(value._function(*args))
        finally:
            run.forcing -= 1
        value._function = None
    return value._result


def lazily(function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> Any:
    """Apply a function that may branch but never raises, and gives a `kind`. A lazy run puts it off."""
    run = current.run
    if run.lazy and not run.forcing:
        for arg in args:
            if isinstance(arg, Symbol):
                return Deferred(run, function, args, kind)
    return function(*map(force, args))


def kind_of(value: Any) -> type:
    """The type that a value has, or stands for."""
    return value._class() if issubclass(type(value), Symbol) else type(value)
