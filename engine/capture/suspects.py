"""Exceptions of which a stand-in could be the cause, whether or not the user's code catches them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from exactdp.engine.support.origins import is_library
from exactdp.engine.support.signals import at_line, is_plumbing

_ENDINGS = (StopIteration, StopAsyncIteration)


class Suspects:
    """Any but one which the code raises by itself, and which is not about a value's type.

    Attributes:
        first: In words, the first that was met, or "".
    """

    def __init__(self, in_libraries: bool) -> None:
        """`in_libraries`: whether one counts that a known library catches by itself."""
        self.first, self._in_libraries = "", in_libraries

    def _watch(self, frame: FrameType, event: str, detail: Any) -> Any:
        if event == "call":
            if is_plumbing(frame) or (not self._in_libraries and is_library(frame.f_globals.get("__name__"))):
                return None
            frame.f_trace_lines = False
        elif event == "exception" and issubclass(detail[0], Exception) and not self.first:
            kind, _, trace = detail
            while trace is not None and trace.tb_next is not None:
                trace = trace.tb_next
            from_a_library = trace and is_plumbing(trace.tb_frame) and not issubclass(kind, _ENDINGS)
            if from_a_library or issubclass(kind, TypeError | AttributeError):
                self.first = kind.__name__ + at_line(frame.f_code.co_filename, frame.f_lineno)
        return self._watch

    def during(self, body: Callable[[], Any]) -> Any:
        outer = sys.gettrace()
        sys.settrace(self._watch)
        try:
            return body()
        finally:
            sys.settrace(outer)
