"""Where a mechanism's own program seeds a global generator before the call, as opposed to its caller."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from exactdp.engine.state.provenance import (
    names_of,
    own_spaces,
    running_code,
)
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.seed_syntax import last_name, read
from exactdp.engine.support.origins import is_installed

_LOADERS = ("import_module", "__import__", "exec_module", "run_path", "run_module", "exec")


def _text(path: str | None) -> str:
    return "".join(linecache.getlines(path or ""))


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""


def _home(code: CodeType) -> tuple[str, str]:
    """Its source, and the outermost function or class that it is in."""
    return _text(code.co_filename), code.co_qualname.partition(".")[0]


def _with_imports(spaces: list[dict[str, Any]]) -> set[str]:
    """The sources of these modules of the user's, their packages, those that they import, and so on."""
    found = set[str]()
    while spaces:
        space = spaces.pop()
        name, text = str(space.get("__name__")), _text(space.get("__file__"))
        if text not in found and not is_installed(name):
            found.add(text)
            wanted = {name.rpartition(".")[0], *read(text).modules(str(space.get("__package__") or ""))}
            spaces += [getattr(sys.modules[each], "__dict__", {}) for each in wanted & sys.modules.keys()]
    return found


def own_seeds(reach: Reach) -> Iterator[str]:
    """As `File.seeds_in`, for all that may have gone into making the code in reach.

    That is its classes and factories, what runs as its modules are imported, and whatever those name.
    """
    foreign = {
        space.get("__file__") for space in reach.namespaces.values() if is_installed(space.get("__name__"))
    }
    homes = {_home(code) for code in reach.codes if code.co_filename not in foreign}
    called = {_home(code) for code in reach.codes if "." not in code.co_qualname}  # only in the call
    classes = [kind for kind in reach.classes if not is_installed(kind.__module__)]
    homes |= {(_text(_file_of(kind.__module__)), kind.__qualname__.partition(".")[0]) for kind in classes}
    homes |= {(text, factory) for text, name in homes for factory in read(text).handing_out(name)}
    callers = set(map(_home, running_code()))
    scripts = {text for text, _ in callers} | {_text(_file_of(name)) for name in ("__main__", "__mp_main__")}
    holders = {name.home for name in names_of(reach.roots[0])} | {text for text, _ in homes}
    spaces = [space for space in own_spaces() if _text(space.get("__file__")) in holders]
    modules = _with_imports([*spaces, *reach.namespaces.values()])
    pending = [(text, read(text).within(name)) for text, name in homes - callers - called]
    pending += [(text, read(text).on_import()) for text in modules - scripts]
    seen, texts = (homes - called) | callers, modules | holders
    while pending:
        text, nodes = pending.pop()
        yield from read(text).seeds_in(nodes)
        names = set(map(last_name, nodes))
        spelt = set(names)
        while renamed := {first for other in texts for first in read(other).first_names(names)} - names:
            names |= renamed
        if not names.isdisjoint(_LOADERS) or any("seed" in name for name in names - spelt):
            yield ""
        # A script's functions are named only by its own code.
        others = (other for other in texts if other == text or other not in scripts)
        seen |= (
            new := {(other, name) for other in others for name in names if read(other).defines(name)} - seen
        )
        pending += [(other, read(other).within(name)) for other, name in new]
