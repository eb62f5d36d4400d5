"""Continuous noise in the message of an exception that nothing can catch.

A mark stands in the text. When the exception has become the output, its message is an opaque function of the
noisy values, so that releasing those bounds the loss.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from exactdp.engine.outputs import Raised
from exactdp.engine.symbolic.values import Opaque

_MARK = re.compile("\0([0-9]+)\0")


class Messages:
    """The noisy values that one run has put into a message, each with how it is written."""

    def __init__(self) -> None:
        self._run: Any = None
        self._quoted: list[tuple[Any, str, Callable[[Any], str]]] = []

    def mark(self, run: Any, value: Any, how: str, write: Callable[[Any], str]) -> str:
        if run is not self._run:
            self._run, self._quoted = run, []
        self._quoted.append((value, how, write))
        return f"\0{len(self._quoted) - 1}\0"

    def filled(self, run: Any, output: Any) -> Any:
        """The output, with the marks in its message as the values that they stand for."""
        if run is not self._run or type(output) is not Raised:
            return output
        (values, ways, writers), template = zip(*self._quoted, strict=True), output.message
        kinds = [value._class() for value in values]

        def message(*plain: Any) -> str:
            texts = [write(kind(x)) for write, kind, x in zip(writers, kinds, plain, strict=True)]
            return _MARK.sub(lambda found: texts[int(found[1])], template)

        name = f"message: {template!r} {ways} {[kind.__name__ for kind in kinds]}"
        return replace(output, message=Opaque(name, message, values, str))  # type: ignore[arg-type]
