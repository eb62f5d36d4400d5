"""Where the text of a noisy value may go: only to places from which the code cannot read it back.

That text is a placeholder, so code that saw it would not do what it does on a real number. It is allowed
only where the source shows it going straight into `print`, `write`, a logger or a warning; and where what
is behind those is a file that is only written, or was there before and is out of the mechanism's reach.
"""

from __future__ import annotations

import ast
import builtins
import dis
import inspect
import io
import json
import linecache
import logging
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType, MemberDescriptorType
from typing import Any

from exactdp.engine.capture.messages import Messages
from exactdp.engine.state.bytecode import may_be_caught
from exactdp.engine.state.reach import Reach
from exactdp.engine.support.origins import in_package_folder, is_installed
from exactdp.engine.support.signals import is_plumbing

_UNKNOWN = object()
LEVELS = ("debug", "info", "warn", "warning", "error", "exception", "critical", "log")
_PRINT, _CONVERSIONS = builtins.print, (str, repr, format, json.dumps)
_MAKES_TEXT = (ast.JoinedStr, ast.FormattedValue, ast.BinOp, ast.Call)
_CARRIES = (ast.JoinedStr, ast.FormattedValue, ast.Tuple, ast.List, ast.Starred, ast.keyword)
_STREAM_NAMES = frozenset(("stdout", "stderr", "__stdout__", "__stderr__"))

Route = list[ast.AST]  # from an expression outwards


def _routes(node: ast.AST, outer: Route) -> Iterator[Route]:
    yield (route := [node, *outer])
    for child in ast.iter_child_nodes(node):
        yield from _routes(child, route)


@lru_cache(maxsize=256)
def _running(code: CodeType, offset: int, source: str) -> list[Route]:
    """The route of each expression that this instruction could belong to."""
    line, last, start, end = next(islice(code.co_positions(), offset // 2, None))
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []
    found, formats = [], dis.opname[code.co_code[offset]].startswith(("FORMAT_", "CONVERT_"))
    for route in _routes(tree, []):
        node = route[0]
        if not isinstance(node, ast.expr) or (node.end_lineno, node.end_col_offset) != (last, end):
            continue
        # Python may start a method's call at its name, and compiles `"%s" % (x,)` as it does f"{x!s}".
        whole = (node.lineno, node.col_offset) == (line, start)
        if formats and whole and [type(each) for each in route[1:3]] == [ast.Tuple, ast.BinOp]:
            found.append(route[2:])
        elif isinstance(node, ast.Call) or (whole and isinstance(node, _MAKES_TEXT)):
            found.append(route)
    return found


def _value(node: ast.AST, frame: FrameType) -> Any:
    """What a constant, a name or a chain of attributes stands for, found without running any code."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Attribute):
        owner = _value(node.value, frame)
        found = inspect.getattr_static(owner, node.attr, _UNKNOWN)
        return getattr(owner, node.attr, _UNKNOWN) if type(found) is MemberDescriptorType else found
    if not isinstance(node, ast.Name):
        return _UNKNOWN
    while (
        frame.f_code.co_name in ("<listcomp>", "<genexpr>") and frame.f_back and node.id not in frame.f_locals
    ):
        frame = frame.f_back
    scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
    return next((scope[node.id] for scope in scopes if node.id in scope), _UNKNOWN)


def _passes_on(node: ast.AST, inner: ast.AST | None, frame: FrameType) -> bool:
    """Whether the expression does nothing with the text from `inner` but make it part of its own value."""
    if isinstance(node, ast.BinOp):
        joins = isinstance(node.op, ast.Add) and inner is not None
        return joins or (isinstance(node.op, ast.Mod) and type(_value(node.left, frame)) is str)
    if isinstance(node, ast.Call):
        function = node.func
        if isinstance(function, ast.Attribute) and function.attr in ("format", "join"):
            return type(_value(function.value, frame)) is str
        return any(_value(function, frame) is conversion for conversion in _CONVERSIONS)
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        return inner is node.elt
    return inner is not node.test if isinstance(node, ast.IfExp) else isinstance(node, _CARRIES)


def _routes_in(frame: FrameType) -> list[Route]:
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    return _running(frame.f_code, frame.f_lasti, source)


def _is_raised(route: Route, frame: FrameType) -> bool:
    """Whether the text goes straight into `raise`, through a class that runs no code of its own."""
    for inner, node, outer in zip([None, *route], route, route[1:], strict=False):
        if isinstance(node, ast.Call) and inner is node.func:
            return False
        if not _passes_on(node, inner, frame):
            kind = _value(node.func, frame) if isinstance(node, ast.Call) else None
            if type(kind) is not type or not isinstance(outer, ast.Raise) or outer.exc is not node:
                return False
            own = (item for base in kind.__mro__ for item in vars(base).values())
            return issubclass(kind, Exception) and not any(map(inspect.isfunction, own)) and not outer.cause
    return False


def _argument(call: ast.Call, name: str, frame: FrameType, default: Any) -> Any:
    given = [keyword for keyword in call.keywords if keyword.arg in (name, None)]
    return default if not given else _value(given[0].value, frame) if given[0].arg else _UNKNOWN


def _is_installed(value: Any) -> bool:
    """Whether the value's class is Python's or a library's, and so not written beside the mechanism."""
    return is_installed(type(value).__module__)


def _is_handling(frame: FrameType) -> bool:
    """Whether the frame runs a method of a library's log handler or formatter."""
    owner = frame.f_locals.get("self") if in_package_folder(frame.f_code.co_filename) else None
    return issubclass(type(owner), logging.Handler | logging.Formatter)


def _warning_hooks() -> tuple[Any, Any]:
    return warnings.showwarning, getattr(warnings, "_showwarnmsg_impl", None)


class Sinks:
    """The streams, handlers and hooks that are in place when an analysis starts.

    Attributes:
        in_files: Whether a placeholder may have gone to a file that the code opened.
    """

    def __init__(self, reach: Reach) -> None:
        self._reach, self._hooks, self.messages = reach, _warning_hooks(), Messages()
        self.in_files = False
        loggers = [logging.root, *list(logging.root.manager.loggerDict.values())]
        handlers = [handler for logger in loggers for handler in getattr(logger, "handlers", ())]
        self._handlers = [*handlers, logging.lastResort]
        self._streams = [sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__]
        self._streams += [
            handler.stream for handler in handlers if isinstance(handler, logging.StreamHandler)
        ]

    @property
    def _names(self) -> set[str]:
        return set().union(*(code.co_names for code in self._reach.codes))

    def _is_log_file(self, stream: Any) -> bool:
        """A file that is only written. `capture.files` sees to it that nothing opens it to read."""
        is_file = type(stream) is io.TextIOWrapper and type(stream.buffer) is io.BufferedWriter
        return is_file and self._names.isdisjoint(("tell", "seek"))

    def _is_safe_stream(self, stream: Any) -> bool:
        if self._is_log_file(stream):
            self.in_files |= not any(stream is known for known in self._streams)
            return True
        if not any(stream is known for known in self._streams) or not _is_installed(stream):
            return False
        if type(stream) is io.TextIOWrapper and not stream.readable() and not stream.seekable():
            return True
        asks = self._names.intersection(dir(stream)) - {"write", "flush"}
        held = id(stream) in self._reach.by_id or id(getattr(stream, "buffer", _UNKNOWN)) in self._reach.by_id
        return not (held or (asks and not self._names.isdisjoint(_STREAM_NAMES)))

    def _is_safe_handler(self, handler: Any) -> bool:
        if not all(map(_is_installed, (handler, handler.formatter, *handler.filters))):
            return False
        if any(inspect.isroutine(each) for each in handler.filters):
            return False
        if type(handler) in (logging.StreamHandler, type(logging.lastResort)):
            return self._is_safe_stream(handler.stream)
        if not any(handler is known for known in self._handlers) or id(handler) in self._reach.by_id:
            return False
        if isinstance(handler, logging.FileHandler | logging.NullHandler):
            return True
        return isinstance(handler, logging.StreamHandler) and self._is_safe_stream(handler.stream)

    def is_safe_logger(self, logger: Any) -> bool:
        if logging.getLogRecordFactory() is not logging.LogRecord or "handlers" in self._names:
            return False
        handlers = []
        while logger is not None:
            if type(logger) not in (logging.Logger, logging.RootLogger) or logger.filters:
                return False
            handlers += logger.handlers
            logger = logger.parent if logger.propagate else None
        return all(map(self._is_safe_handler, handlers)) if handlers else self._is_safe_stream(sys.stderr)

    def hides(self, category: type) -> bool:
        """Whether the code cannot tell that a warning of this kind was given."""
        raises = any(
            action == "error" and issubclass(category, kind) for action, _, kind, *_ in warnings.filters
        )
        recorded = id(getattr(self._hooks[1], "__self__", _UNKNOWN)) in self._reach.by_id
        return _warning_hooks() == self._hooks and not raises and not recorded

    def _is_safe_warning(self, category: Any) -> bool:
        own = warnings.showwarning.__module__ in ("warnings", "_py_warnings")
        return (
            isinstance(category, type) and own and self.hides(category) and self._is_safe_stream(sys.stderr)
        )

    def _is_safe_call(self, call: ast.Call, frame: FrameType) -> bool:
        function = _value(call.func, frame)
        if function is _PRINT:
            stream = _argument(call, "file", frame, None)
            return self._is_safe_stream(sys.stdout if stream is None else stream)
        if function is warnings.warn:
            category = _value(call.args[1], frame) if call.args[1:] else UserWarning
            return self._is_safe_warning(_argument(call, "category", frame, category))
        if any(function is getattr(logging, level, None) for level in LEVELS) and function is not None:
            return self.is_safe_logger(logging.root)
        method = call.func
        return (
            isinstance(method, ast.Attribute)
            and method.attr in LEVELS
            and function is getattr(logging.Logger, method.attr, _UNKNOWN)
            and self.is_safe_logger(_value(method.value, frame))
        )

    def _ends_safely(self, route: Route, frame: FrameType) -> bool:
        for inner, node, outer in zip([None, *route], route, route[1:], strict=False):
            if isinstance(node, ast.Call) and inner is node.func:
                return False
            if not _passes_on(node, inner, frame):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "write":
                    # What `write` returns is the text's length.
                    stream = _value(node.func.value, frame)  # type: ignore[attr-defined]
                    return isinstance(outer, ast.Expr) and self._is_safe_stream(stream)
                return isinstance(node, ast.Call) and self._is_safe_call(node, frame)
        return False

    def take(self, frame: FrameType) -> bool:
        """Whether the text that this frame of the user's is making can only be shown."""
        while frame.f_back and (is_plumbing(frame) or _is_handling(frame)):
            frame = frame.f_back
        routes = _routes_in(frame)
        return bool(routes) and all(self._ends_safely(route, frame) for route in routes)

    def raises(self, frame: FrameType) -> bool:
        """Whether that text can only become the message of an exception that ends the call."""
        routes = _routes_in(frame)
        return bool(routes) and all(_is_raised(route, frame) for route in routes) and not may_be_caught(frame)
