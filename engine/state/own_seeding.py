"""Where a mechanism's own program seeds a global generator before the call, as opposed to its caller."""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from exactdp.engine.state.provenance import (
    names_of,
    own_spaces,
    running_code,
)
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.seed_syntax import File, Seeds, last_name, read
from exactdp.engine.support.origins import is_installed, is_library, is_standard, package_of

_LOADERS = ("import_module", "__import__", "exec_module", "run_path", "run_module", "exec")
_MENTIONS = re.compile("|".join(("seed", "set_?state", "set_bit_generator", *_LOADERS)))
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


_Space = dict[str, Any]
_Home = tuple[str, str]  # a source, and an outermost function or class in it


class OwnSeeding(NamedTuple):
    """Whether the program could seed a global generator; what it names that does; what its imports do."""

    possible: bool
    likely: Seeds
    on_import: Seeds


def _text(path: str | None) -> str:
    return "".join(linecache.getlines(path or ""))


def _space_of(module: str) -> _Space:
    return getattr(sys.modules.get(module), "__dict__", {})


def _home(code: CodeType) -> _Home:
    return _text(code.co_filename), code.co_qualname.partition(".")[0]


def _imports(space: _Space, text: str) -> Iterator[str]:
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


def _is_examined(module: object) -> bool:
    return not (is_library(module) or is_standard(module) or package_of(module) == "exactdp")


def _with_imports(spaces: list[_Space]) -> dict[str, _Space]:
    """By their sources: these modules, their packages, those that the user's import, and so on."""
    found = dict[str, _Space]()
    while spaces:
        space = spaces.pop()
        if (
            _is_examined(name := str(space.get("__name__")))
            and (text := _text(space.get("__file__"))) not in found
        ):
            found[text] = space
            wanted = {name.rpartition(".")[0], *(() if is_installed(name) else _imports(space, text))}
            spaces += [_space_of(each) for each in wanted & sys.modules.keys()]
    return found


def _helpers(space: _Space, nodes: list[ast.AST]) -> Iterator[_Home]:
    """The functions and classes that this code names, in whichever module they are defined."""
    for node in nodes:
        holder = space.get(last_name(node.value)) if isinstance(node, ast.Attribute) else None
        value = (vars(holder) if type(holder) is ModuleType else space).get(last_name(node))
        if (type(value) is FunctionType or isinstance(value, type)) and _is_examined(value.__module__):
            yield _text(_space_of(value.__module__).get("__file__")), value.__qualname__.partition(".")[0]


def _named_from(
    starts: list[tuple[str, list[ast.AST]]], seen: set[_Home], spaces: dict[str, _Space]
) -> Seeds:
    """What this code seeds, and the code that it names, and so on, but for what was `seen`."""
    found = Seeds()
    while starts:
        text, nodes = starts.pop()
        found |= read(text).seeds_in(nodes)
        near = {(text, name) for name in set(map(last_name, nodes)) if read(text).defines(name)}
        seen |= (new := (near | set(_helpers(spaces.get(text, {}), nodes))) - seen)
        starts += [(home, read(home).within(name)) for home, name in new]
    return found


def own_seeding(reach: Reach) -> OwnSeeding:
    """A script is the caller's, but for the classes and factories of the code in reach. A module is not."""
    others = {
        each.get("__file__") for each in reach.namespaces.values() if not _is_examined(each.get("__name__"))
    }
    classes = [(_space_of(kind.__module__), kind) for kind in reach.classes if _is_examined(kind.__module__)]
    callers = set(map(_home, running_code()))
    homes = {_home(code) for code in reach.codes if code.co_filename not in others}
    homes |= {(_text(space.get("__file__")), kind.__qualname__.partition(".")[0]) for space, kind in classes}
    holders, homes = {text for text, _ in homes} | {x.home for x in names_of(reach.roots[0])}, homes - callers
    mains = (_space_of(name).get("__file__") for name in ("__main__", "__mp_main__"))
    scripts = {text for text, _ in callers} | set(map(_text, mains))
    own = {_text(space.get("__file__")): space for space in own_spaces()}
    roots = [
        *(own[text] for text in holders & own.keys()),
        *reach.namespaces.values(),
        *(x for x, _ in classes),
    ]
    names, modules = {name for _, name in homes}, {str(space.get("__name__")) for space in roots}
    spaces = _with_imports(roots)
    users = {
        text for text in own if _MENTIONS.search(text) and modules.intersection(_imports(own[text], text))
    }
    for text in users | {text for text, _ in homes if text in own or text in scripts}:
        running = {name for home, name in callers if home == text}
        known = names if text in users else {name for home, name in homes if home == text}
        homes |= {(text, name) for name in _factories(read(text), known, running)}
    imported = spaces.keys() - scripts
    first = [(text, _as_a_module(read(text), _FUNCTIONS)) for text in imported]
    on_import = Seeds().union(*(read(text).seeds_in(nodes) for text, nodes in first))
    starts = [(text, read(text).within(name)) for text, name in homes]
    likely = _named_from(first + starts, homes | callers, own | spaces)
    loads = any(last_name(node) in _LOADERS for text, nodes in first if text in own for node in nodes)
    anywhere = (read(text).seeds_in(_as_a_module(read(text))) for text in imported & own.keys())
    return OwnSeeding(loads or bool(likely) or any(anywhere), likely, on_import)
