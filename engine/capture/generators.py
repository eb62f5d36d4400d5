"""Taking over the generators: the global ones, those made during a call, and those made before it."""

from __future__ import annotations

import os
import random
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np
from numpy.random import PCG64, BitGenerator, Generator, RandomState, SeedSequence

from exactdp.engine.capture import models, numpy_random, stdlib_random
from exactdp.engine.capture.models import analysing
from exactdp.engine.capture.numpy_random import StandInGenerator, StandInState, require_plain_seed
from exactdp.engine.capture.patches import Patches
from exactdp.engine.capture.shared import Routed, bound_to
from exactdp.engine.errors import KeepsState
from exactdp.engine.state import global_seeds
from exactdp.engine.state.places import Place
from exactdp.engine.state.reach import Held, Reach
from exactdp.engine.state.released import released_in
from exactdp.engine.state.seeds import (
    Secrecy,
    Seed,
    seed_of,
    shows,
    source_of,
    spellings,
    state_of,
    yet_to_spawn,
)
from exactdp.engine.support.signals import Refusal
from exactdp.engine.symbolic.run import BaseRun, active, here, refuse

SECRET_SEED = "the global generators, and any whose seed the engine could not find, have a secret seed"

_REAL_SETSTATE = random.Random.setstate
# What a seed or a bit generator has, besides the members that only lead to another.
_GIVE_BITS = {name for name in (*dir(SeedSequence), *dir(PCG64)) if name[0] != "_"} - {
    *("spawn", "spawn_key", "n_children_spawned", "pool_size", "seed_seq", "lock")
}
_UNSEEN_ENTROPY = (
    "fresh entropy seeds a generator that the engine cannot replace; use `np.random.default_rng()`"
)
_OUT_OF_SIGHT = "the engine could not take it over; draw from `rng` instead"
_UNSURE = "its seed may not be secret; make it with no seed, or draw from `rng`"
_SEEDED_FOR_LATER = (
    "the code draws from a generator and also leaves it seeded, so a later call's noise is known; "
    "give the step that needs a fixed seed a generator of its own"
)
_SHOWN = "the code can get at its seed too; keep the seed nowhere"
_TWIN = "another has the same seed, so they repeat each other's noise; make them with `spawn`"


def _is_fresh(seed: Any) -> bool:
    """Whether a generator made from `seed` has a secret stream of its own."""
    if seed is None or models.spend_as_seed(seed):
        return True
    require_plain_seed(seed)
    run, sequence = active(), seed.seed_seq if isinstance(seed, BitGenerator) else seed
    if not isinstance(sequence, SeedSequence) or not isinstance(sequence.entropy, int):
        return False
    if sequence.entropy not in run.entropy:
        return False
    if sequence.spawn_key in run.entropy[sequence.entropy]:
        refuse("two generators are made from one seed, so they repeat each other's noise; use `rng.spawn`")
    run.entropy[sequence.entropy].add(sequence.spawn_key)
    if isinstance(seed, BitGenerator):
        # Its state may have been set or jumped, or may be before the run ends.
        run.fresh_bits = (*run.fresh_bits, seed)
    return True


def _is_as_seeded(bits: Any) -> bool:
    return bool(state_of(bits)[0] == state_of(type(bits)(bits.seed_seq))[0])


def _class_proxy(real: type, stand_in: Callable[[], Any]) -> type:
    class Proxy(type):
        def __call__(cls, *args: Any, **named: Any) -> Any:
            seed = next(iter([*args, *named.values()]), None)
            usable = seed is not None or real is RandomState
            if not (analysing() and usable):
                return real(*args, **named)
            if real is RandomState and seed is not None and models.spend_as_seed(seed):
                refuse("`RandomState` takes no seed this wide; use `np.random.default_rng`")
            return stand_in() if _is_fresh(seed) else models.untouched(real, *args, **named)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real)

        def __subclasscheck__(cls, other: type) -> bool:
            return issubclass(other, real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

    return Proxy(real.__name__, (), {})


def _saved(generator: Any) -> Callable[[], None]:
    """What puts a real generator back as it is now."""
    if isinstance(generator, random.Random):
        spare = vars(generator).get("gauss_next")
        return partial(_REAL_SETSTATE, generator, (random.Random.VERSION, state_of(generator), spare))
    if isinstance(generator, RandomState):
        return partial(generator.set_state, generator.get_state(legacy=False))
    return partial(setattr, source_of(generator), "state", source_of(generator).state)


class Generators:
    """One that was made before the call is a constant of the mechanism, unless its seed is secret.

    So one with a secret seed gets a stand-in, and one with a known seed gives its next numbers in every run.
    Any other is left alone, and must not be drawn from.
    """

    def __init__(self, patches: Patches) -> None:
        self._patches, self._bits = patches, PCG64()
        state = self.new_state()
        self.shared = Routed(self._bits, lambda: None if here.run is None else state)
        self._globals = {id(each) for each in (np.random.mtrand._rand, random._inst)}
        # By id: those that outlive a call, that a call left seeded, and that were drawn from as found.
        self._lasting = {id(state), id(random._inst)}
        self._global_names = {id(state): global_seeds.NUMPY, id(random._inst): global_seeds.STANDARD}
        self.other_globals: set[str] = set()  # those of other libraries that were drawn from as found
        self._left_seeded: set[int] = set()
        self._standard = state_of(random._inst) if threading.active_count() == 1 else None
        self.drawn_as_found: set[int] = set()
        self._adopted, self._imported = 0, False
        self.secrets: set[str | bytes | int] = set()  # the spellings of the secret seeds
        self._streams: dict[Hashable, dict[int, Held]] = defaultdict(dict)
        self._real: list[random.Random] = []  # which keep their own streams
        self._rewinds: list[Callable[[], None]] = []
        # Native code that reaches round a stand-in draws from its bits.
        self._idle = [(Held(self._bits, None), state_of(self._bits), _OUT_OF_SIGHT)]

    def new(self) -> Generator:
        return StandInGenerator(self._bits)

    def new_state(self) -> RandomState:
        return StandInState(self._bits)

    def install(self) -> None:
        patches = self._patches
        for owner, name, method in stdlib_random.replacements():
            patches.replace(owner, name, method)
        for module in (random, secrets):
            for name, value in bound_to(module, random.Random):
                patches.replace(module, name, getattr(value.__self__, value.__name__))
        self.shared.install(patches)
        self._install_makers()
        patches.rules.append(self._bound_early)

    def _install_makers(self) -> None:
        patches, default_rng, urandom = self._patches, np.random.default_rng, os.urandom

        def make(seed: Any = None) -> Any:
            if analysing() and isinstance(seed, StandInState | Routed):
                refuse("a generator is made from a legacy generator's bits; use `np.random.default_rng()`")
            return self.new() if analysing() and _is_fresh(seed) else default_rng(seed)

        def entropy(bits: int) -> int:
            value = int.from_bytes(urandom(bits // 8), "big")
            if analysing():
                for code in active().session.reach.codes:
                    for name in sorted(_GIVE_BITS.intersection(code.co_names)):
                        refuse(f"the code may use `{name}` of a fresh seed; use `np.random.default_rng()`")
                active().note_entropy(value)
            return value

        def fresh_bytes(length: int) -> bytes:
            return numpy_random.random_bytes(length) if analysing() else urandom(length)

        patches.replace(np.random, "default_rng", make)
        patches.replace(np.random, "Generator", _class_proxy(Generator, self.new))
        patches.replace(np.random, "RandomState", _class_proxy(RandomState, self.new_state))
        patches.put(Place(vars(np.random.bit_generator), "randbits"), entropy)
        patches.replace(os, "urandom", fresh_bytes)
        patches.replace(random, "_urandom", fresh_bytes)

    def _bound_early(self, value: Any) -> Any:
        """What replaces a generator's method that was looked up before the analysis."""
        if type(value) not in (MethodType, BuiltinFunctionType):
            return None
        source, name = value.__self__, value.__name__
        if isinstance(source, random.Random):
            now = getattr(source, name) if type(getattr(type(source), name, None)) is FunctionType else value
            return None if now == value else now
        stand_in = self._patches.stand_in(source) if type(source) in (Generator, RandomState) else source
        return None if stand_in is source else getattr(stand_in, name)

    def _leave_idle(self, held: Held, why: str) -> None:
        self._idle.insert(0, (held, state_of(held.value), why))
        if isinstance(held.value, random.Random):
            self._real.append(held.value)

    def _secret(self, held: Held, seed: Seed) -> set[str | bytes | int]:
        forms = spellings(source_of(held.value), seed)
        self.secrets |= forms
        return forms

    def adopt(self, reach: Reach) -> None:
        """Take in the generators within reach. Call it before `Patches.rebind`."""
        found, self._adopted = reach.generators[self._adopted :], len(reach.generators)
        seeds = {
            id(source_of(held.value)): seed_of(source_of(held.value), held.use, reach)
            for held in found
            if id(held.value) not in self._globals
            and not isinstance(held.value, random.SystemRandom | SeedSequence)
        }
        for base, shared in ((random.Random, random._inst), (RandomState, self.shared.real)):
            if any(isinstance(held.value, base) and id(source_of(held.value)) in seeds for held in found):
                self._streams[seed_of(source_of(shared)).stream][0] = Held(shared, None)
        for held in found:
            if (key := id(source_of(held.value))) in seeds:
                self._streams[seeds[key].stream][key] = held
        for child, parent in yet_to_spawn(reach.generators) if found else ():
            if (key := id(source_of(child.value))) in seeds:
                self._streams[seeds[key].stream][id(source_of(parent.value))] = parent
        for held in found:
            value, seed = held.value, seeds.get(id(source_of(held.value)))
            if seed is None:
                if isinstance(value, SeedSequence):
                    self._leave_idle(held, _OUT_OF_SIGHT)
            elif seed.secrecy is Secrecy.KNOWN:
                self._rewinds.append(_saved(value))
                self._real += [value] * isinstance(value, random.Random)
            elif seed.secrecy is Secrecy.UNSURE or len(self._streams[seed.stream]) > 1:
                self._leave_idle(held, _UNSURE if seed.secrecy is Secrecy.UNSURE else _TWIN)
            elif shows(reach.scalars, self._secret(held, seed)):
                self._leave_idle(held, _SHOWN)
            elif not isinstance(value, random.Random):
                self._leave_idle(held, _OUT_OF_SIGHT)
                if type(value) in (Generator, RandomState):
                    # On the same bits, so that another thread's stream goes on as it would have.
                    kind = StandInGenerator if type(value) is Generator else StandInState
                    self._patches.swap(value, stand_in := kind(source_of(value)))
                    self._lasting.add(id(stand_in))
            else:
                self._lasting.add(id(value))

    @contextmanager
    def importing(self) -> Iterator[None]:
        """The global generators are the caller's only as long as the call neither seeds nor bypasses them."""
        before = random._inst.getstate(), state_of(self.shared.real)
        yield
        self._imported |= before != (random._inst.getstate(), state_of(self.shared.real))

    def keep_constant(self, rewind: Callable[[], None]) -> None:
        """Take in another library's generator with a known seed."""
        self._rewinds.append(rewind)

    def rewind(self) -> None:
        for rewind in self._rewinds:
            rewind()

    def before(self, run: BaseRun) -> None:
        if self._rewinds:
            self.rewind()
            run.seeded = True
        for generator in self._real:
            run.note_seed(generator, generator)

    def note_seeds(self, run: BaseRun) -> None:
        self._left_seeded.update(key for key, stream in run.seeded_generators.items() if stream is not None)

    @staticmethod
    def after(run: BaseRun) -> None:
        if not all(run.entropy.values()):
            raise Refusal(_UNSEEN_ENTROPY)
        if not all(map(_is_as_seeded, run.fresh_bits)):
            raise Refusal("a bit generator's state is set, jumped or drawn from directly; use `rng.spawn`")

    def check_global_seeds(self, reach: Reach, files: Callable[[], Iterable[tuple[str, bytes]]]) -> None:
        """A global generator's seed is the caller's secret only while the code cannot get at it."""
        if why := global_seeds.doubt(self._drawn_globals(), reach, lambda: (x for _, x in files())):
            raise Refusal(why)

    def _drawn_globals(self) -> set[str]:
        own = {name for key, name in self._global_names.items() if key in self.drawn_as_found}
        return own | self.other_globals

    def check_outputs(self, reach: Reach, outputs: Iterable[Any]) -> None:
        """Refuse plain outputs that hold a secret seed. The global generators must be as they were found."""
        if not (self.secrets or self._drawn_globals()):
            return
        released = released_in(outputs)
        if shows(released.scalars, self.secrets):
            raise Refusal("the output holds a generator's seed or state; keep the seed nowhere")
        if why := global_seeds.doubt_of_outputs(self._drawn_globals(), reach, released):
            raise Refusal(why)

    def check(self) -> None:
        """Refuse if a real generator was drawn from."""
        for held, state, why in self._idle:
            if state_of(held.value) != state:
                name = f"the generator `{held.use.name}`" if held.use else "a generator"
                raise Refusal(f"the code draws from {name}, but {why}{held.use or ''}")
        if self._lasting & self._left_seeded & self.drawn_as_found:
            raise Refusal(_SEEDED_FOR_LATER, KeepsState)
        if self._imported:
            raise Refusal("a module that the call imports uses a global generator; import it before the call")
        if self._standard not in (None, state_of(random._inst)):  # Other threads may draw from it.
            raise Refusal(f"the code draws from the global generator of `random`, but {_OUT_OF_SIGHT}")
        if not self.shared.settled():
            raise Refusal(f"the code draws from NumPy's global generator, but {_OUT_OF_SIGHT}")
