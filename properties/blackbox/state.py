"""What a mechanism keeps between calls. Sampling needs independent calls, and each worker has only a copy."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from inspect import getattr_static
from typing import Any, TypeVar

import numpy as np

from exactdp.engine.calling import Mechanism, caller
from exactdp.engine.state.reach import Clock, Reach
from exactdp.engine.state.snapshot import Snapshot
from exactdp.engine.state.tensors import is_torch_generator
from exactdp.engine.state.watch import Watch
from exactdp.properties.blackbox.batches import Batched, batched
from exactdp.properties.support.workers import Workers

_Result = TypeVar("_Result")

_GENERATORS = np.random.RandomState, np.random.Generator, np.random.BitGenerator, random.Random
_RAN_HERE = "the code keeps state, which workers cannot share, so it was sampled in this process"


class NotShared(Exception):
    """Copies of the mechanism in workers do not behave as the one mechanism would."""


class State:
    """A mechanism's state, as it is when this is made."""

    def __init__(self, mechanism: Mechanism) -> None:
        self._mechanism, self.reach = mechanism, Reach(mechanism)
        self.watch = Watch(self.reach)
        self._first = self.watch.first

    def changed(self) -> bool:
        return self._first.changed()

    @property
    def too_large(self) -> bool:
        """Whether some of it is not watched."""
        return self.reach.too_large

    @property
    def opaque(self) -> list[Any]:
        """The native objects within reach whose contents cannot be read. Functions and types have names."""
        held = (each.value for each in self.reach.strangers)
        return [x for x in held if type(x) is not Clock and getattr_static(x, "__name__", None) is None]

    @contextmanager
    def as_it_was(self) -> Iterator[None]:
        """Put this state back while the block runs. Afterwards it is left as it was found."""
        last = Snapshot(self.reach)
        try:
            self._first.restore()
            yield
        finally:
            last.restore()

    @contextmanager
    def forgotten(self) -> Iterator[Mechanism]:
        """The mechanism with this state put back before each call."""
        mechanism = self._mechanism
        call = caller(mechanism)

        def once(data: Any, rng: Any) -> Any:
            self._first.restore()
            return call(data, rng)

        def many(data: Any, size: int, rng: Any) -> Any:
            assert isinstance(mechanism, Batched)
            self._first.restore()
            return mechanism.many(data, size, rng)

        with self.as_it_was():
            yield batched(many) if isinstance(mechanism, Batched) else once


def _seed(generator: Any, seed: np.random.SeedSequence) -> None:
    if isinstance(generator, np.random.RandomState):
        generator.seed(seed.generate_state(4))
    elif isinstance(generator, random.Random):
        generator.seed(seed.generate_state(4).tobytes())
    elif is_torch_generator(generator):
        generator.manual_seed(int(seed.generate_state(1)[0]))
    else:
        bits = getattr(generator, "bit_generator", generator)
        bits.state = type(bits)(seed).state


class CopiedState(State):
    """That of a worker's copy. Its generators are seeded anew, or all copies would give the same noise."""

    def __init__(self, mechanism: Mechanism, seeds: np.random.SeedSequence) -> None:
        super().__init__(mechanism)
        self._held = self.reach.objects
        shared = np.random.mtrand._rand, random._inst
        own = [x for x in self._held if issubclass(type(x), _GENERATORS) or is_torch_generator(x)]
        own = [x for x in own if not any(x is each for each in shared)]
        for held in own:
            _seed(held, seeds.spawn(1)[0])
        self.reseeded = any(type(held) is not random.SystemRandom for held in own)
        self._spawned = self._children()

    def _children(self) -> list[int]:
        parents = (
            held.bit_generator.seed_seq if issubclass(type(held), np.random.Generator) else held
            for held in self._held
        )
        return [each.n_children_spawned for each in parents if type(each) is np.random.SeedSequence]

    def changed(self) -> bool:
        """An iterator's place cannot be read, so any iterator counts."""
        kinds = {type(held) for held in self._held}
        iterates = any(issubclass(k, Iterator) and k.__module__ in ("builtins", "itertools") for k in kinds)
        return iterates or self._children() != self._spawned or super().changed()


def wherever_valid(
    sample: Callable[[Workers], _Result], workers: Workers, state: State | None = None
) -> tuple[_Result, tuple[str, ...]]:
    """The result on the workers or, with a warning, in this process, as where `state` has changed."""
    if not (workers.remote and state is not None and state.changed()):
        with suppress(NotShared):
            return sample(workers), ()
    return sample(workers.local()), (_RAN_HERE,)
