"""The libraries' global generators. Their seeds are the caller's secret, unless the code can undo that."""

from __future__ import annotations

import linecache
import random
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SeedSequence

from exactdp.engine.state import bytecode
from exactdp.engine.state.own_seeding import OwnSeeding, own_seeding
from exactdp.engine.state.provenance import (
    global_seed_names,
    seed_aliases,
    seeds_by_variable,
    seeds_globally,
)
from exactdp.engine.state.reach import SAVED_TWISTER, Reach
from exactdp.engine.state.released import Released
from exactdp.engine.state.seed_syntax import REPLACED, REWOUND
from exactdp.engine.state.seeds import Secrecy, is_known, seed_of, source_of, twister_seed
from exactdp.engine.support.origins import is_installed

NUMPY, STANDARD, TORCH = "np.random", "random", "torch"
NUMBA_NUMPY, NUMBA_STANDARD = "np.random in Numba", "random in Numba"

_NUMPYS = np.random.mtrand._rand
_FARTHEST = 2**15  # blocks of a stream that are searched, if the program may well have seeded it
_CHOSEN = 2**40  # PyTorch's own seeds are almost never smaller.
_OF_SEEDS = re.compile("(?i:seed|random_state)|RandomState|'Random'")
_IN_A_TEXT = re.compile(r"([1-9]\d{5,200})|seed\W?\W?\W?(\d{1,200})", re.IGNORECASE)
_SHOWN = "the code draws from a global generator, but the code can get at its seed too; keep the seed nowhere"
_ITS_OWN = (
    "the code draws from a global generator that has a seed, which its own module, class or factory may have "
    "set, so that every process adds the same noise; leave that generator unseeded, or draw from `rng`"
)


class NumbaStream(NamedTuple):
    """One of the two that Numba keeps for each thread."""

    helper: Any
    address: int

    def get_state(self) -> Any:
        return self.helper.rnd_get_state(self.address)

    def set_state(self, state: Any) -> None:
        self.helper.rnd_set_state(self.address, state)

    def seed(self, seed: int) -> None:
        self.helper.rnd_seed(self.address, seed)


def numba_streams() -> dict[str, NumbaStream]:
    if (helper := sys.modules.get("numba._helperlib")) is None:
        return {}
    return {
        NUMBA_NUMPY: NumbaStream(helper, helper.rnd_get_np_state_ptr()),
        NUMBA_STANDARD: NumbaStream(helper, helper.rnd_get_py_state_ptr()),
    }


def _seed(name: str) -> Sequence[int]:
    """The numbers with which it was seeded, if they can be told."""
    if name == TORCH:
        return [sys.modules["torch"].initial_seed()]
    if name in (NUMPY, STANDARD):
        return seed_of(source_of(_NUMPYS) if name == NUMPY else random._inst).numbers
    found = twister_seed(np.array(numba_streams()[name].get_state()[1], np.uint32), False)
    return [] if found is None else [found]


def _is_its_own(name: str, own: OwnSeeding) -> bool:
    """Whether the mechanism's own program may have seeded it. If the state cannot tell, the source does."""
    if own.on_import == {REWOUND}:  # That state is stored, or what was drawn since may have been kept.
        return True
    if name == NUMPY and REPLACED in own.likely:
        return True
    if not own.possible:
        return False
    if name == TORCH:
        return any(seed < _CHOSEN or is_known(seed) for seed in _seed(name))
    if name == NUMPY and seed_of(source_of(_NUMPYS)).secrecy is Secrecy.SECRET:
        return False
    if _seed(name):
        return True
    # It has no seed, or has gone too far from it. A line of plain Python seeds neither of Numba's.
    package = {NUMPY: "numpy", STANDARD: "random"}.get(name, name)
    if REWOUND in own.on_import or not {(package, True), (package, False)} & own.likely:
        return False
    if name != STANDARD or {(package, True), ("", True)} & own.likely:
        return True
    return twister_seed(np.array(random.getstate()[1][:-1], np.uint32), False, _FARTHEST) is not None


def _held_seeds(reach: Reach) -> set[int]:
    """Those of the other generators in reach."""
    held = (
        each.value
        for each in reach.generators
        if each.value is not _NUMPYS and each.value is not random._inst
    )
    own = (source_of(each) for each in held if not isinstance(each, random.SystemRandom | SeedSequence))
    return {number for each in own if each is not source_of(_NUMPYS) for number in seed_of(each).numbers}


def _speaks_of_its_seeding(code: CodeType) -> bool:
    """Whether it reads a variable from which its file seeds a generator, or has a word for that seed."""
    source = "".join(linecache.getlines(code.co_filename))
    if not global_seed_names(source).isdisjoint((*bytecode.names_in(code).globals, *code.co_freevars)):
        return True
    texts = (text for text in code.co_consts if type(text) in (str, tuple) and " " not in text)
    return bool(_OF_SEEDS.search(repr((code.co_names, code.co_varnames, *texts)))) and seeds_globally(source)


def _own_files(reach: Reach) -> dict[str, str]:
    """The source of each of the user's files that the code lies in."""
    spaces = (space for space in reach.namespaces.values() if not is_installed(space.get("__name__")))
    return {path: "".join(linecache.getlines(path)) for space in spaces if (path := space.get("__file__"))}


def _shows(seed: Callable[[], Sequence[int]], reach: Reach, files: Iterable[bytes]) -> bool:
    """A small seed is like any other number, so it counts only where the source treats it as a seed."""
    if SAVED_TWISTER in reach.scalars:
        return True
    texts = (*(text for text in reach.scalars if type(text) is str), *(x.decode("latin-1") for x in files))
    numbers = {int(wide or named) for text in texts for wide, named in _IN_A_TEXT.findall(text)}
    numbers |= reach.called_seeds | _held_seeds(reach) | {each for each in reach.scalars if type(each) is int}
    own = _own_files(reach)
    codes = [code for code in reach.codes if code.co_filename in own]
    speaks = any(map(_speaks_of_its_seeding, codes))
    for aliases in seed_aliases(own.values()):
        numbers |= reach.integers
        speaks |= any(aliases.intersection((*code.co_names, *code.co_varnames)) for code in codes)
    found = seed() if numbers or speaks else ()
    return bool(found) and (speaks or not numbers.isdisjoint(found))


def _words(name: str) -> Sequence[int]:
    """Two that any record of its present state holds."""
    if name == TORCH:
        return []
    if name == NUMPY:
        return [int(word) for word in source_of(_NUMPYS).state["state"].get("key", ())[1:3]]
    return list((random.getstate() if name == STANDARD else numba_streams()[name].get_state())[1][1:3])


def doubt_of_outputs(drawn: Collection[str], reach: Reach, released: Released) -> str:
    """The like of `doubt`, from what the code has released.

    A small number counts if the output speaks of a seed; or in a text, if a seed is not written out.
    """
    if not drawn or not (released.scalars or released.constants):
        return ""
    texts = [each for each in released.scalars if not isinstance(each, int)]
    numbers = {each for each in released.scalars if isinstance(each, int)}
    if any(_OF_SEEDS.search(each) for each in texts if isinstance(each, str)):
        numbers |= released.constants
    elif released.labels and seeds_by_variable(_own_files(reach).values()):
        numbers |= released.labels
    for name in drawn:
        words = _words(name)
        packed = b"".join(word.to_bytes(4, "little") for word in words)
        in_bytes = any(packed in each for each in texts if isinstance(each, bytes))
        if (words and (in_bytes or numbers.issuperset(words))) or (numbers and numbers & {*_seed(name)}):
            return _SHOWN
    return ""


def doubt(drawn: Collection[str], reach: Reach, files: Callable[[], Iterable[bytes]] = tuple) -> str:
    """Why these generators, as they are now, may hide nothing from code that reads these files; or ""."""
    if any(_shows(partial(_seed, name), reach, files()) for name in drawn):
        return _SHOWN
    own = own_seeding(reach) if drawn else None
    if own and any(_is_its_own(name, own) for name in drawn):
        return _ITS_OWN
    # These are all one generator, which Python's own seeds in another way.
    alike, names = sorted(set(drawn) - {STANDARD}), dict[int, str]()
    for name in alike if len(alike) > 1 else ():
        for number in _seed(name)[:1]:
            if (twin := names.setdefault(number % 2**32, name)) != name:
                return (
                    f"the global generators of {twin} and of {name} have the same seed, so they repeat each "
                    "other's noise; seed them differently, or not at all"
                )
    return ""
