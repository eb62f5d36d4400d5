"""Which instructions of the user's code a run executes.

A stand-in that fails a type test can skip a branch whose effect shows only on rare values. The outputs
of the two runs then agree, but the run on plain numbers executes instructions that the other did not.
"""

from __future__ import annotations

import gc
import linecache
import sys
from collections.abc import Callable, Hashable
from types import CodeType, FrameType
from typing import Any

from exactdp.engine.checks.entries import unknown_entry
from exactdp.engine.checks.identity import mistaken_test
from exactdp.engine.state.bytecode import identity_tests
from exactdp.engine.support.signals import Refusal, is_plumbing
from exactdp.engine.symbolic.run import current

_MOST_EVENTS = 20_000


def traced(body: Callable[[], Any], tracer: Callable[[FrameType, str, Any], Any]) -> Any:
    """`body()` under `tracer`, and without the collector, whose callbacks are not the body's code."""
    outer, collecting = sys.gettrace(), gc.isenabled()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 reads this when tracing starts
    gc.disable()
    sys.settrace(tracer)
    try:
        return body()
    finally:
        sys.settrace(outer)
        if collecting:
            gc.enable()


class Footprint:
    """Wraps a body, and notes each instruction that it runs, up to `most`, and the `error` that it raises.

    Attributes:
        unknown: The reason to refuse, if noise meets a library's function or an `is` that may mistake it.
    """

    def __init__(self, body: Callable[[], Any], most: float = _MOST_EVENTS) -> None:
        self._body = body
        self._left = most
        self.error: Exception | None = None
        self.unknown: str | None = None
        self._run: Any = None
        self._offsets: dict[CodeType, dict[int, None]] = {}

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if current.run is not self._run:
            return None
        if is_plumbing(frame):
            if self._run.symbolic and not self.unknown:
                self.unknown = unknown_entry(frame)
            return None
        tests = identity_tests(frame.f_code) if self._run.symbolic else {}
        if self._left <= 0 and not tests:
            return None
        offsets = self._offsets.setdefault(frame.f_code, {})

        def step(frame: FrameType, event: str, argument: Any) -> Any:
            offsets[frame.f_lasti] = None
            if tests and frame.f_lasti in tests and not self.unknown:
                self.unknown = mistaken_test(frame, tests[frame.f_lasti])
            self._left -= 1
            if self._left <= 0 and not tests:
                if not self._run.symbolic:  # Calls are watched to the end, for what they are handed.
                    sys.settrace(None)
                frame.f_trace = None
            return frame.f_trace

        # Python 3.13 turns on instruction events only for a frame that already has a tracer.
        frame.f_trace = step
        frame.f_trace_opcodes = True
        return step

    def __call__(self) -> Any:
        self._run = current.run
        try:
            return traced(self._body, self._enter)
        except Exception as error:
            self.error = error
            raise

    @staticmethod
    def joined(parts: list[Footprint]) -> Footprint:
        """All that these reached."""
        whole = Footprint(lambda: None, min(part._left for part in parts))
        for part in parts:
            whole.unknown = whole.unknown or part.unknown
            for code, offsets in part._offsets.items():
                whole._offsets.setdefault(code, {}).update(offsets)
        return whole

    def key(self) -> Hashable:
        """Equal for runs that reach the same instructions."""
        return frozenset((code, frozenset(offsets)) for code, offsets in self._offsets.items())

    def beyond(self, other: Footprint, twin: Footprint | None = None) -> str | None:
        """The first line at which this run, and its twin too, did something that the other did not."""
        if other.unknown:
            raise Refusal(other.unknown)
        for code, offsets in self._offsets.items() if other._left > 0 else ():
            seen, also = other._offsets.get(code, {}), (twin or self)._offsets.get(code, {})
            for offset in offsets:
                if offset not in seen and offset in also:
                    line = next((n for start, end, n in code.co_lines() if start <= offset < end), None)
                    path = code.co_filename
                    return f"{path}:{line}: {linecache.getline(path, line or 0).strip()}"
        return None
