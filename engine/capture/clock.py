"""Stand-ins for the usual clocks, the process's number and objects' addresses, so that code may log them."""

from __future__ import annotations

import builtins
import datetime
import os
import sys
import time
from collections.abc import Callable
from functools import wraps
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any

from exactdp.engine.capture.guarded import Guarded
from exactdp.engine.capture.patches import Patches
from exactdp.engine.state.bytecode import may_fill_a_set, may_make_plain_objects
from exactdp.engine.state.natives import CLOCK_WORDS
from exactdp.engine.state.places import Place
from exactdp.engine.state.reach import Reach
from exactdp.engine.support.classes import LikeReal, named_as
from exactdp.engine.support.origins import in_package_folder, in_standard_folder, is_installed
from exactdp.engine.support.signals import Refusal, is_plumbing, user_line
from exactdp.engine.symbolic.run import here, refuse

DECIDES = (
    "the clock decides what the code does or returns, and the engine does not control it; "
    "add a time stamp after the call, and draw from `rng`"
)

BY_ADDRESS = "a set may order objects by their addresses; keep them in a list, or give them a `__hash__`"

HASH = hash
_ADDRESS: Callable[..., int] = vars(object)["__hash__"]
_SPELT: Callable[..., str] = vars(object)["__repr__"]
_COUNTERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time")
_CLOCKS = (
    *(name + unit for name in _COUNTERS for unit in ("", "_ns")),
    *("asctime", "ctime", "gmtime", "localtime", "strftime"),
)
NAMES = frozenset((*_CLOCKS, *CLOCK_WORDS, "getpid"))
_CALENDARS = (datetime.datetime, datetime.date)


def _reading(
    real: Callable[..., Any], examined: Callable[[CodeType], bool], cause: str = DECIDES
) -> Callable[..., Any]:
    """A known library that asks by name gets the real time, which it only logs or measures itself by."""

    def read(*args: Any, **named: Any) -> Any:
        converts = len(args) > (real.__name__ == "strftime") and type(args[-1]) in (
            int,
            float,
            time.struct_time,
        )
        caller = sys._getframe(1).f_code
        if here.run is None or converts or (not examined(caller) and real.__name__ in caller.co_names):
            return real(*args, **named)
        return Guarded(real, cause, line=user_line())(*args, **named)

    return named_as(real, read)


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(datetime, name)


def replace_clocks(patches: Patches, examined: Callable[[CodeType], bool]) -> None:
    for name in _CLOCKS:
        if hasattr(time, name):
            patches.replace(time, name, _reading(getattr(time, name), examined))
    patches.replace(
        os, "getpid", _reading(os.getpid, examined, "the process's number decides what the code does")
    )

    def bound_early(value: Any) -> Any:
        asks = type(value) is BuiltinFunctionType and value.__name__ in CLOCK_WORDS
        return _reading(value, examined) if asks and value.__self__ in _CALENDARS else None

    patches.rules.append(bound_early)


def replace_calendars(patches: Patches, examined: Callable[[CodeType], bool]) -> None:
    """For code that asks `datetime` for the time."""
    module = _Module("datetime")
    for real in _CALENDARS:
        asking = {
            word: _reading(getattr(real, word), examined) for word in CLOCK_WORDS if hasattr(real, word)
        }
        patches.swap(real, stand_in := LikeReal(real.__name__, (), {"real": real, **asking}))
        setattr(module, real.__name__, stand_in)
    patches.swap(datetime, module)


def _by_address(value: Any) -> bool:
    if type(value) in (tuple, frozenset):
        return any(map(_by_address, value))
    own = type(value).__hash__
    return getattr(own, "__wrapped__", own) is _ADDRESS and not (value is None or callable(value))


def keep_out_of_sets(patches: Patches, reach: Reach) -> None:
    """A set orders plain objects by their addresses, which are a constant only if they were made before."""

    @wraps(_ADDRESS)
    def hashed(value: Any) -> int:
        frame = sys._getframe(1)
        is_new = here.run is not None and id(value) not in reach.by_id
        if is_new and not is_plumbing(frame) and may_fill_a_set(frame.f_code):
            refuse(BY_ADDRESS)
        return _ADDRESS(value)

    if any(map(may_fill_a_set, reach.codes)):
        for kind in reach.classes:
            if kind.__hash__ is _ADDRESS and not is_installed(kind.__module__):
                patches.put(Place(kind, "__hash__"), hashed)


def keep_out_of_texts(patches: Patches, reach: Reach) -> None:
    """The text of an object whose class gives it none holds its address too."""

    @wraps(_SPELT)
    def spelt(value: Any) -> str:
        frame, run = sys._getframe(1), here.run
        is_new = run is not None and id(value) not in reach.by_id
        if run and is_new and not is_plumbing(frame) and not run.session.sinks.take(frame):
            refuse("an object's default text holds its address; give its class a `__repr__`")
        return _SPELT(value)

    for kind in reach.classes:
        if kind.__repr__ is _SPELT and not is_installed(kind.__module__):
            patches.put(Place(kind, "__repr__"), spelt)


def require_no_new_classes(reach: Reach) -> None:
    """Those that the call defines cannot be kept out of its sets."""
    own = [code for code in reach.codes if not in_package_folder(code.co_filename)]
    own = [code for code in own if not in_standard_folder(code.co_filename)]
    if any(map(may_make_plain_objects, own)) and any(map(may_fill_a_set, own)):
        raise Refusal(f"the code defines a class during the call, and {BY_ADDRESS}")


def replace_hash(patches: Patches, examined: Callable[[CodeType], bool]) -> None:
    """For code that calls `hash`. That of a plain object is its address, which varies from call to call."""

    def hashed(value: Any, /) -> Any:
        if here.run is not None and examined(sys._getframe(1).f_code) and _by_address(value):
            return Guarded(HASH, "the `hash` of an object is its address; hash its contents instead")(value)
        return HASH(value)

    patches.replace(builtins, "hash", hashed)
