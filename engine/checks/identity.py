"""`is` between numbers or texts. Python has one object for a small integer, and a stand-in is not it."""

from __future__ import annotations

from types import FrameType

from exactdp.engine.state.bytecode import Operand
from exactdp.engine.support.signals import at_line
from exactdp.engine.symbolic.values import Symbol

_UNSEEN = object()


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
    place = at_line(frame.f_code.co_filename, frame.f_lineno)
    return f"the code may test a random number or text with `is`; use `==`{place}"
