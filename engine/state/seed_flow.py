"""Whether every step that leads to a seed is of a known kind, none of which makes one like NumPy's own."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from exactdp.engine.state.seed_syntax import MAKERS, File, last_name

# Their results are of at most 64 bits, or stand on the command line.
_ENDS = frozenset(
    ("hash", "len", "ord", "crc32", "adler32", "integers", "generate_state", "time", "time_ns", "getpid")
    + ("getoption",)
)
_READS = re.compile(r"open|input|read|load|file|connect|request", re.IGNORECASE)
# They give back what they are given, or what their owner holds.
_CARRIERS = MAKERS | frozenset(
    ("int", "abs", "min", "max", "list", "tuple", "range", "enumerate", "zip", "iter", "next", "map", "cast")
    + ("spawn", "jumped", "check_random_state", "copy", "deepcopy", "field", "strip", "loads", "item", "dict")
)
_LOOKUPS = frozenset(("get", "getenv", "getattr", "pop"))
_FILLERS = frozenset(("append", "appendleft", "extend", "insert", "add", "put", "setdefault"))
_NO_WIDER = ast.Add, ast.Sub, ast.BitAnd, ast.BitOr, ast.BitXor, ast.FloorDiv, ast.RShift


def _key(node: ast.AST) -> str:
    """The name of a variable, an attribute or an entry."""
    if isinstance(node, ast.Subscript):
        return _key(node.slice) if _is_text(node.slice) else _key(node.value)
    return str(node.value) if isinstance(node, ast.Constant) else last_name(node)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is str


def _bindings(node: ast.AST) -> Iterator[tuple[ast.AST, ast.expr]]:
    match node:
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
            yield target, value
        case ast.AugAssign(target, op, value):
            yield target, ast.BinOp(target, op, value)
        case ast.For(target, value) | ast.comprehension(target, value):
            yield target, value
        case ast.keyword(str() as name, value):
            yield ast.Constant(name), value
        case ast.Dict(keys, values):
            yield from ((key, value) for key, value in zip(keys, values, strict=True) if key)
        case ast.Call(ast.Name("setattr"), [_, key, value]):
            yield key, value
        case ast.Call(ast.Attribute(holder, method), [*_, value]) if method in _FILLERS:
            yield holder, value


def _unpacked(target: ast.AST, value: ast.expr) -> Iterator[tuple[str, ast.AST]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield _key(target), value
        return
    paired = value.elts if isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts) else None
    for each, own in zip(target.elts, paired or [value] * len(target.elts), strict=True):
        yield from _unpacked(each, own)


def _fields(node: ast.AST) -> list[str]:
    """Those of the named tuple that it defines, if any."""
    if not (isinstance(node, ast.Call) and last_name(node.func) == "namedtuple"):
        return []
    texts = (_key(each) for given in node.args[1:] for each in ast.walk(given) if _is_text(each))
    return " ".join(texts).replace(",", " ").split()


class _Flow:
    """Names are matched across files, functions and objects, so a name may have values of another's.

    Attributes:
        reads: Whether the code may read a file, so that a setting may have a value that is not in sight.
    """

    def __init__(self, parts: list[tuple[File, list[ast.AST]]]) -> None:
        self._files = [file for file, _ in parts]
        self._values: dict[str, list[tuple[File, ast.AST]]] = defaultdict(list)
        self._seen: set[tuple[str, bool]] = set()
        calls = [(file, node) for file, nodes in parts for node in nodes if isinstance(node, ast.Call)]
        words = (f"{last_name(call.func)} {[each.arg for each in call.keywords]}" for _, call in calls)
        self.reads = any(map(_READS.search, words))
        self.reads |= any(file.uses_another_library(nodes) for file, nodes in parts)
        for file, nodes in parts:
            for pair in (pair for node in nodes for pair in _bindings(node)):
                for name, value in _unpacked(*pair):
                    self._values[name].append((file, value))
        for file, call in calls:
            for _, kind in list(self._values.get(last_name(call.func), ())):
                for name, value in zip(_fields(kind), call.args, strict=False):
                    self._values[name].append((file, value))

    def _name(self, name: str, scaled: bool) -> bool:
        if (name, scaled) in self._seen:
            return True
        self._seen.add((name, scaled))
        returned = [(file, each) for file in self._files for each in file.returned(name)]
        return all(self.is_known(file, each, scaled) for file, each in self._values[name] + returned)

    def _entries(self, holder: ast.AST, scaled: bool) -> bool:
        """Those whose keys are computed, so that any text may be one."""
        made = ((file, each) for file, each in self._values[_key(holder)] if isinstance(each, ast.DictComp))
        return self._in_sight(holder) and all(self.is_known(file, each, scaled) for file, each in made)

    def _in_sight(self, holder: ast.AST) -> bool:
        return not self.reads or last_name(holder) in ("self", "cls", "os", "environ")

    def _call(self, file: File, call: ast.Call, scaled: bool) -> bool:
        name, given = last_name(call.func), [*call.args, *(each.value for each in call.keywords)]
        if name in _LOOKUPS:
            keys = [_key(each) for each in given if _is_text(each)]
            default = given[1 + (name == "getattr") :]
            holder = call.func.value if isinstance(call.func, ast.Attribute) else None
            if name == "getattr" and not all(map(self._in_sight, given[:1])):
                return False
            if holder and not (
                self._entries(holder, scaled) if keys else self.is_known(file, holder, scaled)
            ):
                return False
            return all(self._name(key, scaled) for key in keys) and self._all(file, default, scaled)
        if any(each.returned(name) for each in self._files):
            return self._name(name, scaled) and self._all(file, given, scaled)
        owner = [call.func.value] if isinstance(call.func, ast.Attribute) and name not in MAKERS else []
        return name in _ENDS or (name in _CARRIERS and self._all(file, [*given, *owner], scaled))

    def _all(self, file: File, nodes: list[ast.expr], scaled: bool) -> bool:
        return all(self.is_known(file, node, scaled) for node in nodes)

    def is_known(self, file: File, node: ast.AST, scaled: bool = False) -> bool:
        """`scaled` if the value is multiplied on its way. Once, by a word, leaves it narrow."""
        if file.is_secret(node):
            return True
        match node:
            case ast.Constant() | ast.BinOp(ast.Constant(), _, ast.Constant()):
                return True
            case ast.Subscript(holder, key) if not _is_text(key):
                return self.is_known(file, holder, scaled)
            case ast.Subscript(holder):
                return self._name(_key(node), scaled) and self._entries(holder, scaled)
            case ast.Name():
                return self._name(_key(node), scaled)
            case ast.Attribute(holder):
                return self._name(_key(node), scaled) and self._in_sight(holder)
            case ast.Call():
                return self._call(file, node, scaled)
            case ast.IfExp(_, first, second):
                return self._all(file, [first, second], scaled)
            case ast.BoolOp(_, items) | ast.List(items) | ast.Tuple(items) | ast.Dict(_, items):
                return self._all(file, items, scaled)
            case ast.Starred(inner) | ast.ListComp(inner) | ast.GeneratorExp(inner) | ast.UnaryOp(_, inner):
                return self.is_known(file, inner, scaled)
            case ast.NamedExpr(_, inner) | ast.BinOp(_, ast.Mod(), inner) | ast.DictComp(_, inner):
                return self.is_known(file, inner, scaled)
            case ast.BinOp(inner, ast.Mult(), ast.Constant(by)) | ast.BinOp(
                ast.Constant(by), ast.Mult(), inner
            ):
                return (
                    not scaled
                    and isinstance(by, int | float)
                    and abs(by) < 2**32
                    and self.is_known(file, inner, True)
                )
            case ast.BinOp(left, op, right):
                return isinstance(op, _NO_WIDER) and self._all(file, [left, right], scaled)
        return False


def _meant(parts: list[tuple[File, list[ast.AST]]]) -> Iterator[tuple[File, ast.Call]]:
    """Each call, and those that it may come to if its callee goes by another name or is passed on."""
    files, everything = [file for file, _ in parts], [node for _, nodes in parts for node in nodes]
    called = {id(node.func) for node in everything if isinstance(node, ast.Call)}
    names = {*map(last_name, everything), "__call__"}
    names |= {file.imported[name] for file in files for name in names & file.imported.keys()}
    takers = {name for name in names if any(file.takes_a_seed(name) for file in files)}
    classes = {name for name in takers if any(file.is_class(name) for file in files)}
    values = (node for node in everything if id(node) not in called)
    loose = takers & {*map(last_name, values), "__call__"}
    for file, nodes in parts:
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            name, given = last_name(call.func), call.args
            yield file, ast.Call(ast.Name(""), [], call.keywords) if name == "__init__" else call
            ways = [(last_name(each), given[place + 1 :]) for place, each in enumerate(given)]
            ways.append((file.imported.get(name, ""), given))
            if (
                name in ("cls", "__init__", "__class__")
                or last_name(getattr(call.func, "func", call)) == "type"
            ):
                has_self = bool(given) and last_name(given[0]) == "self"
                ways += (
                    (taker, given[has_self:]) for taker in classes if name != "__init__" or taker in loose
                )
            elif not isinstance(call.func, ast.Attribute) and file.is_own(call.func):
                is_plain = name in file.imported or any(each.defines(name) for each in files)
                ways += () if is_plain else [(taker, given) for taker in loose]
            for each, args in ways:
                if each in takers:
                    yield file, ast.Call(ast.Name(each), args, call.keywords)


def has_known_steps(parts: list[tuple[File, list[ast.AST]]]) -> bool:
    """`parts` holds, by file, the code that may have made a generator."""
    flow = _Flow(parts)
    return all(
        flow.is_known(file, seed) and not (flow.reads and any(each.arg is None for each in call.keywords))
        for file, call in _meant(parts)
        for callee, _ in parts
        for seed in callee.seeds_given([call])
    )
