"""Where a mechanism's own program seeds a global generator before the call, as opposed to its caller."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from exactdp.engine.state.provenance import (
    defining,
    module_behind,
    names_of,
    own_spaces,
    running_code,
    sources,
)
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.seed_syntax import File, last_name, read
from exactdp.engine.support.origins import in_package_folder, in_standard_folder, is_installed

_Code = tuple[File, list[ast.AST]]


def _text(path: str | None) -> str:
    return "".join(linecache.getlines(path or ""))


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""


def _home(code: CodeType) -> tuple[str, str]:
    """Its source, and the outermost function or class that it is in."""
    return _text(code.co_filename), code.co_qualname.partition(".")[0]


def _with_imports(spaces: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """By their sources: these modules of the user's, their packages, those that they import, and so on."""
    found = dict[str, dict[str, Any]]()
    while spaces:
        space = spaces.pop()
        name, text = str(space.get("__name__")), _text(space.get("__file__"))
        if text not in found and not is_installed(name):
            found[text] = space
            wanted = {name.rpartition(".")[0], *read(text).modules(str(space.get("__package__") or ""))}
            spaces += [getattr(sys.modules[each], "__dict__", {}) for each in wanted & sys.modules.keys()]
    return found


def _starts(reach: Reach) -> list[_Code]:
    """The classes and factories of the code in reach, and what runs as its modules are imported."""
    own = (code for code in reach.codes if not in_package_folder(code.co_filename))
    homes = {_home(code) for code in own if not in_standard_folder(code.co_filename)}
    classes = [kind for kind in reach.classes if not is_installed(kind.__module__)]
    homes |= {(_text(_file_of(kind.__module__)), kind.__qualname__.partition(".")[0]) for kind in classes}
    homes |= {(text, factory) for text, name in homes for factory in read(text).handing_out(name)}
    callers = set(map(_home, running_code()))
    scripts = {text for text, _ in callers} | {_text(_file_of(name)) for name in ("__main__", "__mp_main__")}
    holders = {name.home for name in names_of(reach.roots[0])} | {text for text, _ in homes}
    spaces = [space for space in own_spaces() if _text(space.get("__file__")) in holders]
    modules = _with_imports([*spaces, *reach.namespaces.values()]).keys() - scripts
    made = [(read(text), read(text).within(name)) for text, name in homes - callers]
    return made + [(read(text), read(text).on_import()) for text in modules]


def own_seeds(reach: Reach) -> Iterator[str]:
    """As `File.seeds_in`, for all that went into making the code in reach."""
    pending, seen = _starts(reach), set[tuple[File, str]]()
    while pending:
        file, nodes = pending.pop()
        yield from file.seeds_in(nodes)
        for callee in filter(file.is_own, file.callees(nodes)):
            name = file.imported.get(last_name(callee), last_name(callee))
            is_imported = module_behind(callee) in file.imported or "*" in file.imported
            others = [read(text) for text, _ in defining(name, list(sources()))] if is_imported else []
            new = {(other, name) for other in (file, *others)} - seen
            seen |= new
            pending += [(other, other.within(name)) for other, name in new]
