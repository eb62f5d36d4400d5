"""A value that code may compute with, keep and log, but that ends the run if anything is decided by it."""

from __future__ import annotations

import dis
import itertools
import json
import operator
import sys
from collections.abc import Callable
from datetime import tzinfo
from enum import Enum
from typing import Any

from exactdp.engine.capture.patches import Patches
from exactdp.engine.errors import KeepsState, Unsupported
from exactdp.engine.support.deadline import clock
from exactdp.engine.support.signals import Refusal, user_frame, user_line
from exactdp.engine.symbolic.run import here, stop
from exactdp.engine.symbolic.values import Symbol

_MAY_RAISE = (operator.truediv, operator.floordiv, operator.mod, operator.pow)


def _is_whole(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and value.is_integer())


class Guarded:
    """It is of no native type, so no native code can read the value without asking for it."""

    __slots__ = ("_becomes", "_cause", "_line", "_value")

    def __init__(
        self, value: Any, cause: str, becomes: type[Unsupported] = Unsupported, line: str = ""
    ) -> None:
        """`line` is where the value came from, which is cited if it is returned."""
        self._value, self._cause, self._becomes, self._line = value, cause, becomes, line
        if here.run is not None:
            here.run.session.guards.has_guarded = True

    def _revealed(self) -> Any:
        run = here.run
        if run is not None and ((frame := user_frame()) is None or not run.session.sinks.take(frame)):
            stop(Refusal(self._cause + (user_line() if clock.in_user_code else self._line), self._becomes))
        return self._value

    def _after(self, step: Callable[..., Any], *args: Any, **named: Any) -> Any:
        """The step's result, guarded in turn. An error would tell something of the value."""
        if (
            any(step is each for each in _MAY_RAISE)
            and type(right := args[-1]) is Guarded
            and _is_whole(right._value)
        ):
            right._revealed()  # At another time it may be 0, or large.
        try:
            noisy = any(issubclass(type(arg), Symbol) for arg in args) and not callable(self._value)
            result = self._value if noisy else step(*map(_bare, args), **named)
        except Exception:
            self._revealed()
            raise
        if isinstance(result, bool | tzinfo | Enum):  # Code tests these with `is`, which cannot be seen.
            self._revealed()
            return result
        return (
            result
            if here.run is None or result is None
            else Guarded(result, self._cause, self._becomes, self._line)
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            return getattr(self._revealed(), name)
        return self._after(getattr, self, name)

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self._after(self._value, *args, **named)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._revealed())

    def __len__(self) -> int:
        """`log[len(log)] = entry` only appends."""
        frame = sys._getframe(1)
        rest = (each.opname for each in dis.get_instructions(frame.f_code) if each.offset > frame.f_lasti)
        appends = next((name for name in rest if name != "CALL"), None) == "STORE_SUBSCR"
        return len(self._value if appends else self._revealed())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._revealed().__reduce_ex__(protocol)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        self._revealed()
        return getattr(ufunc, method)(*map(_bare, inputs), **options)


class _Counting:
    """Stands for an `itertools.count`, whose numbers may label the lines of a log."""

    def __iter__(self) -> _Counting:
        return self

    def __next__(self) -> Guarded:
        cause = "the code reads state that its earlier calls wrote, in a counter; keep no state between calls"
        return Guarded(0, cause, KeepsState)


def counting(value: Any) -> _Counting | None:
    return _Counting() if type(value) is itertools.count else None


def encode_in_json(patches: Patches) -> None:
    """Have `json` ask for a guarded value, where it would take it for one of an unknown type."""
    real = json.JSONEncoder.default

    def default(self: json.JSONEncoder, value: Any) -> Any:
        return value._revealed() if type(value) is Guarded else real(self, value)

    patches.replace(json.JSONEncoder, "default", default)


def _bare(value: Any) -> Any:
    return value._value if type(value) is Guarded else value


def _computing(step: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    return lambda self, *others: self._after(step, *((*others, self) if reflected else (self, *others)))


def _deciding(step: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: step(self._revealed(), *map(_bare, others))


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
):
    setattr(Guarded, f"__{_name}__", _computing(getattr(operator, f"__{_name}__")))
    setattr(Guarded, f"__r{_name}__", _computing(getattr(operator, f"__{_name}__"), True))
_step: Any
for _step in (operator.neg, operator.pos, abs, round, operator.getitem, operator.setitem):
    setattr(Guarded, f"__{_step.__name__}__", _computing(_step))
for _step in (
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne, operator.contains),
    *(operator.index, operator.delitem, bool, int, float, hash, iter, divmod),
    *(str, repr, format),
):
    setattr(Guarded, f"__{_step.__name__}__", _deciding(_step))
