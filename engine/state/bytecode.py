"""All that the engine reads from bytecode: what a function names, stores and tests.

On a Python whose bytecode is not known, each answer is the one that promises least.
"""

from __future__ import annotations

import builtins
import dis
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any, NamedTuple

KNOWN = sys.implementation.name == "cpython" and sys.version_info < (3, 15)

_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_IDENTITY_TESTS = frozenset(("is_", "is_not", "True_", "False_"))
_TYPE_TESTS = frozenset(("type", "hasattr", "getattr", "callable", "singledispatch"))
_SET_CHANGERS = {*dir(set), "isub", "ior", "iand", "ixor"} - {*dir(frozenset)}
_IS = dis.opmap.get("IS_OP", 0)
_STORES = frozenset(number for name, number in dis.opmap.items() if name in ("STORE_ATTR", "DELETE_ATTR"))
_LOOPING = frozenset(number for name, number in dis.opmap.items() if "BACKWARD" in name)
_HANDLING = frozenset(
    number for name, number in dis.opmap.items() if name in ("PUSH_EXC_INFO", "MATCH_CLASS", "MATCH_SEQUENCE")
)


class Names(NamedTuple):
    """What one code object names, without the functions inside it."""

    globals: frozenset[str]
    attributes: frozenset[str]  # with every text that could be one
    imports: frozenset[tuple[int, str]]  # each with its number of leading dots
    whole: frozenset[str]  # used as values, and not only for their attributes
    passed: frozenset[str]  # of those, the ones that are not just called on the spot


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in ("EXTENDED_ARG", "PUSH_NULL")]


def _start(step: dis.Instruction) -> tuple[int | None, int | None] | None:
    where = step.positions
    return None if where is None or where.col_offset is None else (where.lineno, where.col_offset)


def _texts(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if type(constant) is str and constant.isidentifier():
            yield constant
        elif isinstance(constant, tuple | frozenset):
            yield from _texts(constant)


@lru_cache(maxsize=8192)
def names_in(code: CodeType) -> Names:
    """Where the bytecode is not known, every name counts as each kind."""
    attributes = set(_texts(code.co_consts))
    if not KNOWN:
        every = frozenset((*code.co_names, *code.co_freevars))
        loaded = (
            "",
            *(step.argval for step in _steps(code) if "IMPORT" in step.opname and type(step.argval) is str),
        )
        levels = frozenset((dots, name) for name in loaded for dots in range(4))
        computes = not every.isdisjoint(("getattr", "vars", "__dict__"))
        return Names(
            frozenset(code.co_names), every | attributes, levels, every if computes else frozenset(), every
        )
    steps = _steps(code)
    calls = {_start(step) for step in steps if step.opname in _CALLS} - {None}
    used, imports, whole, passed = set[str](), set[tuple[int, str]](), set[str](), set[str]()
    aliases: dict[str, str] = {}  # for what the function itself imports
    for place, (step, following) in enumerate(pairwise(steps)):
        name, loads = step.argval, step.opname.startswith("LOAD_")
        if step.opname == "IMPORT_NAME":
            imports.add((steps[place - 2].argval, name))
        elif step.opcode in dis.hasname:
            (used if step.opname.endswith(("_GLOBAL", "_GLOBALS", "_NAME")) else attributes).add(name)
        elif step.opcode in dis.haslocal or step.opcode in dis.hasfree:
            name = name if type(name) is str else name[-1]
        else:
            continue
        if step.opname.startswith("IMPORT_") and following.opname.startswith("STORE_"):
            aliases[following.argval] = name
            if following.opname != "STORE_FAST":  # Other code uses it.
                passed.add(name)
        elif loads and following.opname not in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"):
            is_local = step.opcode in dis.haslocal and step.opname != "LOAD_DEREF"
            if not is_local or name in aliases:
                whole.add(name := aliases.get(name, name))
                passed.update([name] * (_start(step) not in calls))
    return Names(
        frozenset(used), frozenset(attributes), frozenset(imports), frozenset(whole), frozenset(passed)
    )


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions inside it."""
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from with_inner(constant)


def line_of(code: CodeType, name: str) -> int:
    """The first line that uses the name."""
    uses = (step.positions for step in _steps(code) if type(step.argval) is str and step.argval == name)
    return next((use.lineno for use in uses if use and use.lineno), code.co_firstlineno)


@lru_cache(maxsize=8192)
def identity_operands(code: CodeType) -> frozenset[str]:
    """The names that may stand beside `is`, with anything but a constant on its other side."""
    if not KNOWN:
        return frozenset((*code.co_names, *code.co_freevars))
    steps = list(_steps(code))
    tests = (steps[max(at - 3, 0) : at] for at, step in enumerate(steps) if step.opcode == _IS)
    loads = (step for test in tests if test[-1].opcode not in dis.hasconst for step in test)
    return frozenset(step.argval for step in loads if type(step.argval) is str)


class Operand(NamedTuple):
    """A constant, or the name of a variable."""

    value: Any
    is_name: bool


def _loaded(step: dis.Instruction) -> list[Operand | None]:
    """What it puts on the stack, with None for anything that is computed."""
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return [Operand(step.argval, False)]
    if not step.opname.startswith(("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME")):
        return [None, None]
    return [Operand(name, True) for name in (step.argval if type(step.argval) is tuple else [step.argval])]


@lru_cache(maxsize=8192)
def identity_tests(code: CodeType) -> dict[int, tuple[Operand | None, ...]]:
    """The two sides of each `is`, by its offset."""
    steps = _steps(code) if KNOWN and _IS in code.co_code[::2] else []
    return {
        test.offset: (None, *_loaded(steps[at - 2]), *_loaded(steps[at - 1]))[-2:]
        for at, test in enumerate(steps)
        if test.opcode == _IS
    }


class Call(NamedTuple):
    """`name` is the callee's last, and `leading` the number of arguments without a keyword."""

    name: str
    leading: int
    keywords: tuple[str, ...]
    lines: range


def calls_with(code: CodeType, keyword: str) -> Iterator[Call]:
    """Where the bytecode is not known, each name counts as called with that keyword alone."""
    if not any(type(each) is tuple and keyword in each for each in code.co_consts):
        return
    if not KNOWN:
        yield from (Call(name, 0, (keyword,), _lines(code, None)) for name in code.co_names)
        return
    names: dict[object, str] = {}  # by where their expression starts
    for step, following in pairwise(each for each in _steps(code) if each.opname != "PRECALL"):
        if step.opname.startswith("LOAD_") and step.opcode not in dis.hasconst and type(step.argval) is str:
            names[_start(step)] = step.argval
        elif (step.opname, following.opname) in (("KW_NAMES", "CALL"), ("LOAD_CONST", "CALL_KW")):
            keywords, start = code.co_consts[step.arg or 0], _start(following)
            if keyword in keywords:
                count = following.argval - len(keywords)
                yield Call(names.get(start, ""), count, keywords, _lines(code, following.positions))


def _lines(code: CodeType, where: dis.Positions | None) -> range:
    first = (where and where.lineno) or code.co_firstlineno
    return range(first, ((where and where.end_lineno) or first) + 1)


@lru_cache(maxsize=8192)
def tests_identity(code: CodeType) -> bool:
    """Whether an `is` may have a truth value on either side."""
    if not KNOWN or not _IDENTITY_TESTS.isdisjoint(code.co_names):
        return True
    if not any(type(constant) is bool for constant in code.co_consts):
        return False
    steps = _steps(code)
    truths = [step for step in steps if type(step.argval) is bool and step.opname == "LOAD_CONST"]
    return any(
        test.offset == truth.offset + 2 or _start(test) == _start(truth)
        for test in steps
        if test.opname == "IS_OP"
        for truth in truths
    )


@lru_cache(maxsize=8192)
def compares_identity(code: CodeType) -> bool:
    """Whether an `is` may have a number, a text or a tuple on both sides."""
    if not KNOWN or not {"is_", "is_not", "id"}.isdisjoint(code.co_names):
        return True
    if _IS not in code.co_code[::2]:
        return False
    steps = _steps(code)
    jumps = {step.argval for step in steps if step.opcode in dis.hasjrel}
    return any(
        test.opname == "IS_OP" and (test.offset in jumps or not _is_singular(right))
        for right, test in pairwise(steps)
    )


def _is_singular(step: dis.Instruction) -> bool:
    if step.opname == "LOAD_CONST":
        return step.argval is None or type(step.argval) is bool
    if step.opname == "LOAD_ATTR":
        return bool(step.argval == "__class__")
    return step.opname == "LOAD_GLOBAL" and type(getattr(builtins, step.argval, None)) is type


@lru_cache(maxsize=8192)
def stored_attributes(code: CodeType) -> frozenset[str]:
    """Those that the code sets or deletes by a name that it spells out. A decorator's docstring is none."""
    if not KNOWN:
        return frozenset((*_texts(code.co_consts), *code.co_names))
    by_text = not {"setattr", "delattr", "__setattr__", "__dict__"}.isdisjoint(code.co_names)
    spelled = set(_texts(code.co_consts) if by_text else ())
    if _STORES.isdisjoint(code.co_code[::2]):
        return frozenset(spelled)
    stored = {step.argval for step in _steps(code) if step.opcode in _STORES}
    return frozenset(spelled | stored) - {"__doc__"}


def may_test_types(code: CodeType) -> bool:
    """Whether the code can go on after a stand-in has raised, or can ask what it is."""
    if not KNOWN or not _TYPE_TESTS.isdisjoint(code.co_names):
        return True
    return not _HANDLING.isdisjoint(code.co_code[::2])


def may_change_a_set(code: CodeType) -> bool:
    if not KNOWN or not _SET_CHANGERS.isdisjoint(code.co_names):
        return True
    return any(
        step.opname == "BINARY_OP" and step.argrepr in ("-=", "|=", "&=", "^=") for step in _steps(code)
    )


@lru_cache(maxsize=8192)
def may_fill_a_set(code: CodeType) -> bool:
    if not KNOWN or not {"set", "frozenset", "add", "update", "union"}.isdisjoint(code.co_names):
        return True
    return dis.opmap["BUILD_SET"] in code.co_code[::2]


def may_make_plain_objects(code: CodeType) -> bool:
    """Whether it defines a class that has no `__hash__` of its own."""
    bodies = (each for each in code.co_consts if type(each) is CodeType and "__qualname__" in each.co_names)
    return any("__module__" in each.co_names and "__hash__" not in each.co_names for each in bodies)


def is_reading(frame: FrameType, attribute: str) -> bool:
    """Whether the frame is reading an attribute of this name, and is not in a call that does so."""
    code = frame.f_code
    return attribute in code.co_names and (not KNOWN or code.co_code[frame.f_lasti] == dis.opmap["LOAD_ATTR"])


def has_loop(code: CodeType) -> bool:
    return not _LOOPING.isdisjoint(code.co_code[::2])


@lru_cache(maxsize=1024)
def _is_guarded(code: CodeType, offset: int) -> bool:
    entries = dis.Bytecode(code).exception_entries if KNOWN else None  # type: ignore[attr-defined]
    return entries is None or any(entry.start <= offset < entry.end for entry in entries)


def may_be_caught(frame: FrameType | None) -> bool:
    """Whether a `try` or a `with` of the code's stands between this frame and the engine's call of it."""
    while frame is not None and frame.f_code.co_name != "_call_user_code":
        own = str(frame.f_globals.get("__name__")).startswith("exactdp.engine.")
        if not own and _is_guarded(frame.f_code, frame.f_lasti):
            return True
        frame = frame.f_back
    return frame is None
