"""How the user's own source seeds its generators. A computed seed can look just like a secret one."""

from __future__ import annotations

import ast
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from types import CellType, CodeType
from typing import Any, NamedTuple

from exactdp.engine.state.seed_flow import has_known_steps
from exactdp.engine.state.seed_syntax import (
    CALLED,
    GLOBAL,
    IMPORTED,
    MAKERS,
    File,
    Seeding,
    Site,
    read,
)
from exactdp.engine.support.origins import in_package_folder, is_installed


class Name(NamedTuple):
    word: str
    home: str = ""  # the source of the file whose global it is, where that is known
    scopes: str = ""  # the qualified name of the function that uses it


def own_spaces() -> list[dict[str, Any]]:
    own = (module for name, module in list(sys.modules.items()) if not is_installed(name))
    return [getattr(module, "__dict__", {}) for module in own]


def _text_of(space: dict[str, Any]) -> str:
    return "".join(linecache.getlines(space.get("__file__") or ""))


def names_where(is_meant: Callable[[Any], bool]) -> list[Name]:
    """The user's global names for the objects that are meant."""
    return [
        Name(word, _text_of(space))
        for space in own_spaces()
        for word, value in list(space.items())
        if is_meant(value)
    ]


def names_of(mechanism: Any) -> list[Name]:
    """Those for a mechanism, or for the object whose method it is."""
    mechanism = mechanism.cell_contents if type(mechanism) is CellType else mechanism
    held = id(mechanism), id(getattr(mechanism, "__self__", mechanism))
    return names_where(lambda value: id(value) in held)


def sources() -> Iterator[str]:
    """The user's own files, and the cells of a notebook."""
    paths = {space.get("__file__") or "" for space in own_spaces()}
    paths |= {path for path, entry in list(linecache.cache.items()) if len(entry) > 1 and entry[1] is None}
    return ("".join(linecache.getlines(path)) for path in paths)


def _sites(source: str) -> list[Site]:
    return read(source).sites if any(map(source.__contains__, MAKERS)) else []


def running_code() -> list[CodeType]:
    """Each function of the user's that is in the middle of a call."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    codes = (frame.f_code for frame in frames if not is_installed(frame.f_globals.get("__name__")))
    return [code for code in codes if not in_package_folder(code.co_filename)]  # A worker's has no module.


def _running() -> list[tuple[str, str]]:
    return [("".join(linecache.getlines(code.co_filename)), code.co_name) for code in running_code()]


def _defining(name: str, texts: list[str], imported: bool = False) -> list[tuple[str, str]]:
    """An `imported` name is known to be a global, so it is looked for under an `if` or a `try` too."""
    word, indent = re.escape(name), " *" * imported
    start = re.compile(rf"^(?:(?:def|class) +{word}\b|{indent}{word} *[:=,])", re.MULTILINE)
    return [(text, name) for text in texts if name in text and start.search(text)]


def _importing(source: str, texts: list[str]) -> list[str]:
    """The other files that may import this one, or its package."""
    spaces = (each for each in own_spaces() if each.get("__file__"))
    own = (each for each in spaces if _text_of(each) == source)
    words = "|".join(re.escape(word) for each in own for word in str(each.get("__name__")).split("."))
    line = re.compile(rf"^ *(?:from|import) .*\b(?:{words})\b", re.MULTILINE)
    return [text for text in texts if words and text != source and line.search(text)]


def _imported(source: str) -> set[str]:
    """This file, those that it may import, those that they may, and so on."""
    files = [(set(str(each.get("__name__")).split(".")), _text_of(each)) for each in own_spaces()]
    found, pending = {source}, [source]
    while pending:
        text = pending.pop()
        words = set(read(text).module_words)
        if "importlib" in words or "__import__" in text:  # It may import any.
            return set(sources())
        if "" in words:
            words.update(*(parts for parts, own in files if own == text))
        pending += (new := {other for parts, other in files if parts & words} - found)
        found |= new
    return found


def _involved(starts: list[tuple[str, str]], texts: list[str]) -> dict[str, list[ast.AST]]:
    """By file, the code that defines or changes these names, and that of the names in it, and so on."""
    pending, seen, found = list(starts), set[tuple[str, str]](), dict[str, list[ast.AST]]()
    importing = cache(partial(_importing, texts=texts))
    imported = cache(_imported)

    def brought(name: str, source: str, is_global: bool = True) -> list[tuple[str, str]]:
        """A namesake in a file that is not imported counts only if there is no other."""
        every = _defining(name, texts, is_global)
        near = [each for each in every if len(every) > 1 and each[0] in imported(source)]
        return near if any(text != source and read(text).involved(name) for text, _ in near) else every

    while pending:
        if (start := pending.pop()) in seen:
            continue
        seen.add(start)
        text, name = start
        file = read(text)
        found.setdefault(text, []).extend(nodes := file.involved(name))
        pending += brought(file.imported[name], text) if name in file.imported else []
        pending += brought(name, text, False) if "*" in file.imported and not nodes else []
        if nodes and name.isidentifier():
            others = [other for other in importing(text) if name in other]
            pending += [(other, IMPORTED + name) for other in others]
            pending += [(each, CALLED + name) for each in (text, *others) if file.takes_a_seed(name)]
        for node in nodes:
            if isinstance(node, ast.Name | ast.FunctionDef):
                pending.append((text, node.id if isinstance(node, ast.Name) else node.name))
            elif isinstance(node, ast.Attribute) and _module_behind(node) in file.imported:
                pending += brought(node.attr, text)
    return found


def _module_behind(node: ast.expr) -> str:
    """The first name of a dotted one, as that of a module."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _may_be_computed(parts: list[tuple[File, list[ast.AST]]], lost: tuple[type, ...]) -> bool:
    """Whether a computed seed may have gone into a generator that this code makes, by any route."""
    ways = {way for file, nodes in parts for way in file.ways(nodes)}
    if Seeding.COMPUTED in ways or ways <= {Seeding.NONE, Seeding.SECRET}:
        return Seeding.COMPUTED in ways
    code = [node for _, nodes in parts for node in nodes if lost]
    is_wide = any(file.widens(nodes) or file.is_given_a_seed(code, lost) for file, nodes in parts)
    return is_wide or not has_known_steps(parts)


@lru_cache(maxsize=256)
def _copied(source: str, copiers: frozenset[str]) -> set[str]:
    return read(source).copied(copiers)


def may_be_copied(name: Name, source: str) -> bool:
    """Whether this file or its own may copy or rewind the object, also by a helper that it imports."""
    forms = name.word, *(f"{scope}.{name.word}" for scope in name.scopes.split("."))
    return any(
        _copied(text, frozenset().union(*(read(each).copiers for each in _imported(text)))) & {*forms}
        for text in {source, name.home}
        if name.word in text
    )


def _binds(source: str, name: str) -> bool:
    return bool(read(source).involved(name)) or name in read(source).imported


def seedings(names: list[Name], source: str, standard: bool, lost: tuple[type, ...]) -> set[Seeding]:
    """How the source may have seeded a generator of `random`'s or of NumPy's, which one of `names` leads to.

    If none is a global that is made with one, the generator may be any that is made without becoming one.
    A written seed of the kinds in `lost` may not show in the state, so it counts as computed.
    """
    own, texts = list[Site](), list(sources())
    for name, home, _ in names:
        files = [home] if _binds(home, name) else texts  # It may be imported.
        own += [site for site in _sites(source) if site.target == name] or [
            site for text in files if name in text for site in _sites(text) if site.target == name
        ]
    own = [site for site in own if site.maker == "seed"] or own
    sites = own or [site for site in _sites(source) if site.target is None]
    found = {
        site.seeding for site in sites if site.maker in ("", "seed") or (site.maker == "Random") == standard
    }
    starts = [] if own else _running()
    for name, home, _ in names:
        starts += [(text, name) for text in (source, home) if _binds(text, name)] or _defining(name, texts)
    parts = [(read(text), nodes) for text, nodes in _involved(starts, texts).items()]
    found |= {Seeding.COMPUTED} if _may_be_computed(parts, lost) else set()
    return found | {Seeding.RESTORED for file, nodes in parts if standard and file.restores(nodes)}


def seeds_globally(source: str) -> bool:
    """Whether running this file seeds a global generator."""
    return any(site.target == GLOBAL for site in _sites(source))


def global_seed_names(source: str) -> set[str]:
    """The variables from which this file seeds a global generator."""
    return read(source).global_seed_names if "seed" in source else set()


def _around(homes: Iterable[str]) -> list[File]:
    """Those of these files, and of the ones that are running, that may seed a global generator."""
    return [read(text) for text in {*homes, *(text for text, _ in _running())} if "seed" in text]


def seed_aliases(homes: Iterable[str]) -> list[set[str]]:
    return [each.seed_aliases for each in _around(homes) if each.seed_aliases is not None]


def seeds_by_variable(homes: Iterable[str]) -> bool:
    """Whether a global generator may get a seed that is not written out."""
    return any(not isinstance(seed, ast.Constant) for each in _around(homes) for seed in each.global_seeds)


@lru_cache(maxsize=1024)
def seed_names(source: str, function: str) -> set[str]:
    """The variables from which the functions of this name make seeds."""
    return read(source).seed_names(function)
