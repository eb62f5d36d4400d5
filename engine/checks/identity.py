"""`is` between numbers or texts. Python has one object for a small integer, and a stand-in is not it."""

from __future__ import annotations

from collections.abc import Iterable
from types import CodeType, FrameType

from exactdp.engine.state.bytecode import Operand, identity_tests
from exactdp.engine.support.signals import Refusal, at_line
from exactdp.engine.symbolic.values import Symbol

_UNSEEN = object()
_USE_EQUALS = "the code may test a random number or text with `is`; use `==`"


def _value(operand: Operand | None, frame: FrameType) -> object:
    if operand is None or not operand.is_name:
        return operand.value if operand else _UNSEEN
    return frame.f_locals.get(operand.value, frame.f_globals.get(operand.value))


def mistaken_test(frame: FrameType, operands: tuple[Operand | None, ...]) -> str | None:
    """What to say if the `is` that the frame is about to run may have noise on one side."""
    left, right = (_value(operand, frame) for operand in operands)
    may_be_noise = [each is _UNSEEN or issubclass(type(each), Symbol) for each in (left, right)]
    is_other = [
        not may and type(each) not in (int, str)
        for may, each in zip(may_be_noise, (left, right), strict=True)
    ]
    if left is right or any(is_other) or not any(may_be_noise):
        return None
    return _USE_EQUALS + at_line(frame.f_code.co_filename, frame.f_lineno)


def require_no_literal(codes: Iterable[CodeType]) -> None:
    """`x is 0` is refused on any path, since only some paths are traced."""
    for code in codes:
        for offset, operands in identity_tests(code).items():
            if any(each and not each.is_name and type(each.value) in (int, str) for each in operands):
                line = next(number for start, end, number in code.co_lines() if start <= offset < end)
                raise Refusal(_USE_EQUALS + at_line(code.co_filename, line or code.co_firstlineno))
