"""Where a mechanism's own program seeds a global generator before the call, as opposed to its caller."""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from exactdp.engine.state.provenance import (
    names_of,
    own_spaces,
    running_code,
)
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.seed_syntax import File, last_name, read
from exactdp.engine.support.origins import is_installed

_LOADERS = ("import_module", "__import__", "exec_module", "run_path", "run_module", "exec")
_MENTIONS = re.compile("|".join(("seed", "set_?state", "set_bit_generator", *_LOADERS)))
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class OwnSeeding(NamedTuple):
    """Whether the program may seed a global generator; and as `File.seeds_in`, what it does on import."""

    possible: bool
    on_import: set[str]


def _text(path: str | None) -> str:
    return "".join(linecache.getlines(path or ""))


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""


def _home(code: CodeType) -> tuple[str, str]:
    """Its source, and the outermost function or class that it is in."""
    return _text(code.co_filename), code.co_qualname.partition(".")[0]


def _imports(space: dict[str, Any], text: str) -> Iterator[str]:
    """The full names of the modules that this one may import."""
    for node in ast.walk(read(text).tree):
        if isinstance(node, ast.ImportFrom):
            start = str(space.get("__package__") or "").rsplit(".", node.level - 1)[:1] if node.level else []
            yield (module := ".".join(filter(None, (*start, node.module))))
            yield from (f"{module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def _as_a_module(file: File, skipped: tuple[type, ...] = ()) -> list[ast.AST]:
    """Its code, without that which only a script runs."""
    found, pending = list[ast.AST](), list[ast.AST](file.tree.body)
    while pending:
        found.append(node := pending.pop())
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            pending += node.orelse
        elif not isinstance(node, skipped):
            pending += ast.iter_child_nodes(node)
    return found


def _factories(file: File, names: set[str], skipped: set[str]) -> set[str]:
    """The classes, and the functions with a result, that name one of these or another such."""
    defined = {getattr(node, "name", "") for node in ast.walk(file.tree)} - skipped
    makers = (name for name in defined if file.is_class(name) or file.returned(name))
    uses, found = {name: set(map(last_name, file.within(name))) for name in makers}, set[str]()
    while new := {name for name, used in uses.items() if not used.isdisjoint(names | found)} - found:
        found |= new
    return found


def _with_imports(spaces: list[dict[str, Any]]) -> set[str]:
    """The sources of these modules of the user's, their packages, those that they import, and so on."""
    found = set[str]()
    while spaces:
        space = spaces.pop()
        name, text = str(space.get("__name__")), _text(space.get("__file__"))
        if text not in found and not is_installed(name):
            found.add(text)
            wanted = {name.rpartition(".")[0], *_imports(space, text)}
            spaces += [getattr(sys.modules[each], "__dict__", {}) for each in wanted & sys.modules.keys()]
    return found


def _named_from(file: File, starts: set[str], skipped: set[str]) -> list[ast.AST]:
    """The code of these functions and classes, of those that they name, and so on."""
    found, seen = list[ast.AST](), set(skipped)
    while starts := set(filter(file.defines, starts)) - seen:
        seen |= starts
        found += (nodes := [node for name in starts for node in file.within(name)])
        starts = set(map(last_name, nodes))
    return found


def own_seeding(reach: Reach) -> OwnSeeding:
    """A script is the caller's, but for the classes and factories of the code in reach. A module is not."""
    foreign = {
        each.get("__file__") for each in reach.namespaces.values() if is_installed(each.get("__name__"))
    }
    homes = {_home(code) for code in reach.codes if code.co_filename not in foreign}
    classes = [kind for kind in reach.classes if not is_installed(kind.__module__)]
    homes |= {(_text(_file_of(kind.__module__)), kind.__qualname__.partition(".")[0]) for kind in classes}
    callers = set(map(_home, running_code()))
    scripts = {text for text, _ in callers} | {_text(_file_of(name)) for name in ("__main__", "__mp_main__")}
    holders = {name.home for name in names_of(reach.roots[0])} | {text for text, _ in homes}
    spaces = [space for space in own_spaces() if _text(space.get("__file__")) in holders]
    modules = _with_imports([*spaces, *reach.namespaces.values()]) - scripts
    files = [read(text) for text in modules if _MENTIONS.search(text)]
    parts = [(file, _as_a_module(file)) for file in files]
    names, own_modules = {name for _, name in homes - callers}, {str(each.get("__name__")) for each in spaces}
    for space in own_spaces():  # One that imports the code may have a factory for it.
        text = _text(space.get("__file__"))
        if _MENTIONS.search(text) and not own_modules.isdisjoint(_imports(space, text)):
            holders.add(text)
    for text in (holders | scripts) - modules:
        own, running = ({name for home, name in each if home == text} for each in (homes - callers, callers))
        parts.append((file := read(text), _named_from(file, own | _factories(file, names, running), running)))
    first = [(file, _as_a_module(file, _FUNCTIONS)) for file in files]
    loads = any(last_name(node) in _LOADERS for _, nodes in first for node in nodes)
    on_import = set().union(*(file.seeds_in(nodes) for file, nodes in first))
    return OwnSeeding(loads or any(file.seeds_in(nodes) for file, nodes in parts), on_import)
