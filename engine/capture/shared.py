"""The global generators of NumPy and `random`, made private to one thread while others keep theirs."""

from __future__ import annotations

import multiprocessing
import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
from numpy.random import MT19937, BitGenerator, RandomState, SeedSequence

from exactdp.engine.capture.imports import wrap_imports
from exactdp.engine.capture.numpy_random import unasked_class
from exactdp.engine.capture.patches import Patches
from exactdp.engine.state.global_seeds import NumbaStream, numba_streams
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.seeds import source_of, state_of
from exactdp.engine.support.classes import named_as
from exactdp.engine.support.origins import package_of

_ALIASES = {"seed": "seed", "ranf": "random_sample", "sample": "random_sample"}


class Routed(RandomState):
    """Stands for NumPy's global generator. A call goes to `own()`, or to the real one if that is None."""

    __class__ = unasked_class

    def __init__(self, bits: BitGenerator, own: Callable[[], RandomState | None]) -> None:
        super().__init__(bits)
        self._own, self.real, self._lock = own, np.random.mtrand._rand, threading.Lock()
        self._expected = state_of(self.real)

    def _call(self, name: str, args: Any, named: Any) -> Any:
        if (own := self._own()) is not None:
            return getattr(own, name)(*args, **named)
        with self._lock:
            untouched = not self.bypassed()
            try:
                return getattr(self.real, name)(*args, **named)
            finally:
                self._expected = state_of(self.real) if untouched else None

    def bypassed(self) -> bool:
        """Whether the real generator was drawn from under a name that was not replaced."""
        return bool(state_of(self.real) != self._expected)

    def settled(self) -> bool:
        """Whether it was not bypassed, asked while no other thread is in the middle of a draw."""
        with self._lock:
            return not self.bypassed()

    def install(self, patches: Patches) -> None:
        real = self.real
        patches.replace(np.random.mtrand, "_rand", self)
        names = {n: v.__name__ for n, v in vars(np.random).items() if getattr(v, "__self__", None) is real}
        for name, method in (names | _ALIASES).items():
            patches.replace(np.random, name, getattr(self, method))
        with self._lock:  # Until now, other threads drew directly.
            self._expected = state_of(real)


def _routing(name: str) -> Callable[..., Any]:
    def method(self: Routed, *args: Any, **named: Any) -> Any:
        return self._call(name, args, named)

    return named_as(getattr(RandomState, name), method)


for _name in ("__reduce__", "__getstate__", *(name for name in dir(RandomState) if name[0] != "_")):
    setattr(Routed, _name, _routing(_name))


def bound_to(module: ModuleType, kind: type) -> list[tuple[str, Any]]:
    """The module's functions that are methods of one of its generators."""
    return [(name, v) for name, v in vars(module).items() if isinstance(getattr(v, "__self__", None), kind)]


def _is_compiled(reach: Reach) -> bool:
    """Numba tells NumPy's functions by their identity, so it must not see a stand-in."""
    modules = [space.get("__name__") for space in reach.namespaces.values()]
    return "numba" in map(package_of, modules + [type(each.value).__module__ for each in reach.strangers])


@contextmanager
def _routed(reach: Reach, legacy: RandomState, standard: random.Random) -> Iterator[None]:
    patches, thread = Patches(), [threading.get_ident()]

    def routing(real: Any) -> Callable[..., Any]:
        own = getattr(standard, real.__name__)
        return lambda *args, **named: (own if threading.get_ident() in thread else real)(*args, **named)

    @contextmanager
    def importing() -> Iterator[None]:
        with patches.lifted():
            yield
        reach.settle()
        patches.remove() if _is_compiled(reach) else patches.rebind(reach.places)

    try:
        if not _is_compiled(reach):
            Routed(MT19937(0), lambda: legacy if threading.get_ident() in thread else None).install(patches)
            for name, real in bound_to(random, random.Random):
                patches.replace(random, name, routing(real))
            patches.rebind(reach.places)
            wrap_imports(patches, importing)
        yield
    finally:
        thread.clear()
        patches.remove()


@contextmanager
def _borrowed() -> Iterator[None]:
    bits = source_of(np.random.mtrand._rand)
    saved = random.getstate(), np.random.get_state(legacy=False), bits.__getstate__()
    try:
        yield
    finally:
        random.setstate(saved[0])
        bits.__setstate__(saved[2])  # Seeding drops its `seed_seq`.
        np.random.set_state(saved[1])


@contextmanager
def _borrowed_from_torch(alone: bool) -> Iterator[None]:
    """Its generator cannot be routed, so it is left to run on where the caller has other threads."""
    generator, outer = getattr(sys.modules.get("torch"), "default_generator", None), _private.torch
    if generator is None or not (alone or multiprocessing.parent_process()):
        yield
        return
    saved = generator.get_state()
    try:
        _private.torch = generator.manual_seed(0)
        yield
    finally:
        _private.torch = outer
        generator.set_state(saved)


@contextmanager
def _borrowed_from_numba() -> Iterator[None]:
    outer, saved = _private.numba, {stream: stream.get_state() for stream in numba_streams().values()}
    try:
        _private.numba = list(saved)
        for seed, stream in enumerate(saved, 1):  # With one seed they would be twins, and NumPy's too.
            stream.seed(seed)
        yield
    finally:
        _private.numba = outer
        for stream, state in saved.items():
            stream.set_state(state)


class _Private(threading.local):
    torch: Any = None
    numba: Sequence[NumbaStream] = ()
    legacy: Any = np.random.mtrand  # A slip such as `random.seed = 0` replaces the public names.
    standard: Any = random._inst


_private = _Private()


@contextmanager
def private_globals(reach: Callable[[], Reach]) -> Iterator[None]:
    """In the block, what the code draws from the global generators is no part of the caller's streams.

    A process with one thread simply gets its states back afterwards. Any other asks for the code's `reach`.
    """
    outer = _private.legacy, _private.standard
    if alone := threading.active_count() == 1:
        legacy, standard = outer
    else:
        legacy, standard = RandomState(0), random.Random(0)
    with (
        _borrowed() if alone else _routed(reach(), legacy, standard),
        _borrowed_from_torch(alone),
        _borrowed_from_numba(),
    ):
        try:
            _private.legacy, _private.standard = legacy, standard
            standard.seed(0)
            legacy.seed(0)
            yield
        finally:
            _private.legacy, _private.standard = outer


def seed_globals(seeds: SeedSequence) -> None:
    """Call it under `private_globals`."""
    state = seeds.generate_state(11)
    _private.standard.seed(state[:4].tobytes())
    _private.legacy.seed(state[4:8])
    if _private.torch is not None:
        _private.torch.manual_seed(int(state[8]))
    for stream, seed in zip(_private.numba, state[9:], strict=False):
        stream.seed(int(seed))
