"""Leaks that no sample shows: a seed that is known or released, and what lies behind an output."""

from __future__ import annotations

import itertools
import random
import re
import sys
import time
from collections.abc import Callable, Hashable, Iterator, Set
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from exactdp.engine.calling import Mechanism, caller
from exactdp.engine.checks.traits import Traits, behind
from exactdp.engine.outputs import UnknownOutput, flatten
from exactdp.engine.state import global_seeds
from exactdp.engine.state.reach import SAVED_TWISTER, Reach
from exactdp.engine.state.released import released_in
from exactdp.engine.state.seeds import (
    Secrecy,
    is_known,
    seed_of,
    shows,
    source_of,
    spellings,
    state_of,
)
from exactdp.engine.state.tensors import is_torch_generator
from exactdp.engine.support.signals import Refusal
from exactdp.properties.blackbox.memory import Opening
from exactdp.properties.blackbox.state import State

_TELLING = 5  # characters
_TAKEN_OFF = "the noise comes from a generator whose seed {}, so anyone can take it off; {}"
_KNOWN = _TAKEN_OFF.format("is known", "leave out the seed, or draw from `rng`")
_UNSURE = (
    "the noise comes from a generator whose seed may not be secret; leave out the seed, or draw from `rng`"
)
_SHOWN = _TAKEN_OFF.format("or state the code can release", "keep it nowhere")
_TWINS = "two generators have the same seed, so they repeat each other's noise; make them with `spawn`"
_STORED = (
    "the code holds an iterator and makes no fresh draw, so its noise may be stored or computed there; "
    "draw from `rng` in each call"
)


def _doubt(source: Any, use: Any, reach: Reach, streams: set[Hashable], held: Set[Any]) -> str:
    """`streams` are those of the other generators that were drawn from. This one's is added.

    `held` is what the code can reach or has released.
    """
    if isinstance(source, np.random.SeedSequence):
        return _KNOWN * all(map(is_known, np.ravel(np.array(source.entropy, object)).tolist()))
    seed = seed_of(source, use, reach)
    if seed.secrecy is Secrecy.SECRET:
        is_twin = seed.stream in streams
        streams.add(seed.stream)
        return _SHOWN * shows(held, spellings(source, seed)) or _TWINS * is_twin
    return _KNOWN if seed.secrecy is Secrecy.KNOWN else _UNSURE


def _has_open_seed(held: Any) -> bool:
    """Whether it is a generator of PyTorch's whose seed is narrow, written, the time, or the global's."""
    if not is_torch_generator(held) or held is sys.modules["torch"].default_generator:
        return False
    seed, now = held.initial_seed(), time.time()
    is_time = any(abs(seed / unit - now) < now / 100 for unit in (1e3, 1e6, 1e9))
    others = type(held)().initial_seed(), sys.modules["torch"].initial_seed()
    return seed < 2**32 or seed in others or is_time or is_known(seed)


def _may_be_stored(reach: Reach) -> list[str]:
    """A doubt if an iterator, whose place cannot be read, is in reach and the system's randomness is not."""
    if any(map(reach.uses, ("urandom", "SystemRandom"))) or id(sys.modules.get("secrets")) in reach.by_id:
        return []
    if any(isinstance(held.value, random.SystemRandom) for held in reach.generators):
        return []
    return [
        _STORED + str(each.use or "")
        for each in reach.strangers
        if issubclass(kind := type(each.value), Iterator)
        and kind.__module__ in ("builtins", "itertools")
        and kind is not itertools.count
    ][:1]


def watch_seeds(reach: Reach) -> Callable[[Opening], list[str]]:
    """A function that says what is wrong with the seed of a held generator that was drawn from since now.

    It is told what the first calls showed. If they made no draw at all, any generator may have filled an
    iterator before.
    """
    shared: tuple[Any, ...] = np.random.mtrand._rand._bit_generator, random._inst
    before = [
        (held, deepcopy(source))
        for held in reach.generators
        if isinstance(
            source := source_of(held.value), np.random.BitGenerator | np.random.SeedSequence | random.Random
        )
        and not isinstance(source, random.SystemRandom)
        and not any(source is each for each in shared)
    ]
    others = [(each, each.get_state()) for each in reach.objects if _has_open_seed(each)]

    def doubts(opening: Opening) -> list[str]:
        moved = [(held, was) for held, was in before if state_of(held.value) != state_of(was)]
        if not (opening.fresh or moved) and (stored := _may_be_stored(reach)):
            if not before:
                return stored
            moved = before
        # Generators that share one source of bits take turns, and repeat nothing.
        drawn = {id(source_of(held.value)): (held, was) for held, was in moved[::-1]}
        names = global_seeds.NUMPY, global_seeds.STANDARD
        used = (
            each for each, name in zip(shared, names, strict=True) if drawn and name in opening.globals_used
        )
        streams = {seed_of(each).stream for each in used}
        known = reach.scalars | released_in(opening.outputs if drawn else ()).scalars
        found = [
            doubt + str(held.use or "")
            for held, was in reversed(drawn.values())
            if (doubt := _doubt(was, held.use, reach, streams, known))
        ]
        return [*found, *(_UNSURE for each, was in others if not was.equal(each.get_state()))][:1]

    return doubts


def _shows_a_seed(output: Any, seeds: set[str]) -> bool:
    """Whether it holds a generator's state, or a seed that is too long to be there by chance."""
    shown, long = Reach([output]), [seed for seed in seeds if len(seed) >= _TELLING]
    states = (each for each in shown.objects if type(each) is dict and "bit_generator" in each)
    with suppress(UnknownOutput):
        whole = re.compile("|".join(rf"(?<![\d.]){re.escape(seed)}(?!\d)" for seed in long))
        leaves = (
            leaf.hex() if type(leaf) is bytes else str(leaf) for leaf in (flatten(output)[1] if long else ())
        )
        if any(map(whole.search, leaves)):
            return True
    return any(states) or SAVED_TWISTER in shown.scalars


def gaps_in(opening: Opening, state: State) -> Iterator[str]:
    """What the first calls show that sampling would miss."""
    if any(_shows_a_seed(output, opening.seeds) for output in opening.outputs):
        yield _SHOWN
    elif doubt := global_seeds.doubt(drawn := opening.globals_used, state.reach) or (
        global_seeds.doubt_of_outputs(drawn, state.reach, released_in(opening.outputs))
    ):
        yield doubt
    if opening.by_clock:
        yield _UNSURE
    traits = Traits()
    try:
        state.watch.look()
        for output in opening.outputs:
            traits.check_plain(output, state.watch)
    except Refusal as refusal:
        yield str(refusal)


def with_bases(mechanism: Mechanism) -> Mechanism:
    """The mechanism that also returns the whole of each array of which its output is a view."""
    call = caller(mechanism)

    def whole(data: Any, rng: Any) -> Any:
        output = call(data, rng)
        return output, behind(output)

    return whole
