"""Where a mechanism's own program seeds a global generator before the call, as opposed to its caller."""

from __future__ import annotations

import ast
import linecache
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
    return read(text).modules(str(space.get("__package__") or ""))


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
    parts = [(read(text), read(text).as_a_module()) for text in modules]
    own_modules = {str(space.get("__name__")) for space in spaces}
    users = {
        text
        for space in own_spaces()
        if "seed" in (text := _text(space.get("__file__")))
        and not own_modules.isdisjoint(_imports(space, text))
    }
    for text in (holders | scripts | users) - modules:
        file, names = read(text), {name for _, name in homes - callers}
        own = {name for home, name in homes - callers if home == text}
        running = {name for home, name in callers if home == text}
        parts.append((file, _named_from(file, own | file.factories(names, running), running)))
    loads = any(last_name(node) in _LOADERS for text in modules for node in read(text).on_import())
    surely = {package for text in modules for package in read(text).seeds_in(read(text).on_import())}
    return OwnSeeding(loads or any(file.seeds_in(nodes) for file, nodes in parts), surely)
