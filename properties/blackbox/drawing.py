"""Calling untouched code many times. Each chunk of calls has its own seed, so it can run anywhere."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from exactdp.engine.analysis import working
from exactdp.engine.calling import Mechanism, caller, copier, name_of
from exactdp.engine.capture.shared import private_globals, seed_globals
from exactdp.engine.errors import ChildFailed, NoOutput, Unsupported, UsageError
from exactdp.engine.outputs import Raised, Yielded, is_jax_array, is_tensor, type_name
from exactdp.engine.session import call_plainly
from exactdp.engine.state.reach import Reach
from exactdp.engine.support import deadline, progress
from exactdp.properties.blackbox.batches import Batched
from exactdp.properties.blackbox.sample import SCALARS, Reader, Sample
from exactdp.properties.blackbox.state import CopiedState, NotShared
from exactdp.properties.support.showing import show
from exactdp.properties.support.workers import Workers

_CHUNK, _LEAST_CHUNK = 4_000, 100  # calls in a chunk, and the fewest on each of its inputs
_BATCH, _LEAST_BATCH = 10_000, 100  # the most and the fewest outputs in a batch
_BATCHES = 10  # on each input in a request, so that the inputs take turns
_PILOT, _MOST_HELD = 20, 2**22  # the first calls on each input; values and characters in a chunk
_MARKED = 256  # the outputs by which a chunk is recognised
_END = object()
_RAISED = "Raised{kind, message}(str, str)"


def _batch(mechanism: Batched, data: Any, size: int, rng: np.random.Generator) -> Sample:
    outputs = call_plainly(lambda: mechanism.many(data, size, rng))
    if type(outputs) is Yielded:
        outputs = outputs.end or outputs.items
    if type(outputs) is Raised:
        if outputs.kind in (type_name(UsageError), type_name(ChildFailed)):
            raise UsageError(outputs.message)
        raise UsageError(f"the batched `{name_of(mechanism)}` raises {outputs.kind}: {outputs.message}")
    if is_tensor(outputs) or is_jax_array(outputs):
        outputs = np.asarray(outputs.detach().cpu() if is_tensor(outputs) else outputs)
    listed = isinstance(outputs, list | tuple) or (isinstance(outputs, np.ndarray) and outputs.ndim > 0)
    if not listed or len(outputs) != size:
        raise UsageError(
            f"`{name_of(mechanism)}` must return a list or an array of {size} outputs, not {show(outputs)}"
        )
    return deadline.bounded(Sample.of_batch, outputs)


def _calls(mechanism: Mechanism, fresh: list[Callable[[], Any]], order: list[int], rng: Any) -> list[Sample]:
    """One call for each entry of `order`, on the input that it names."""
    call, readers, waiting = caller(mechanism), [Reader() for _ in fresh], iter(order)
    scalars, index = [reader.scalars for reader in readers], 0

    def until_compound() -> Any:
        nonlocal index
        for index in waiting:
            if type(output := call(fresh[index](), rng)) not in SCALARS:
                return output
            scalars[index].append(output)
        return _END

    while (output := call_plainly(until_compound)) is not _END:
        if type(output) is Raised and output.kind == type_name(ChildFailed):  # That is no output.
            raise ChildFailed(output.message)
        readers[index].add(output)
    return [reader.sample() for reader in readers]


def _order(inputs: int, size: int, seed: int, shuffle: np.random.Generator) -> list[int]:
    """The input of each call. Every chunk starts alike, so that noise that repeats gives equal outputs."""
    head = min(size, _MARKED)
    parts = (np.random.default_rng(seed), head), (shuffle, size - head)
    return [i for rng, calls in parts for i in rng.permutation(np.repeat(np.arange(inputs), calls)).tolist()]


def _chunk(
    mechanism: Mechanism,
    inputs: list[Any],
    size: int,
    key: tuple[int, ...],
    remote: bool,
    reach: Callable[[], Reach] | None,
) -> list[Sample]:
    """`size` outputs on each input. The calls are shuffled, so that a clock or a counter favours no input."""
    own, shared, copies, turns = np.random.SeedSequence(key[0], spawn_key=key[1:]).spawn(4)
    rng, fresh = np.random.default_rng(own), [copier(data, mechanism) for data in inputs]
    shuffle = np.random.default_rng(turns)
    with working(), private_globals(reach or partial(Reach, mechanism)):
        state = CopiedState(mechanism, copies) if remote else None
        seed_globals(shared)
        with deadline.interrupting():
            if isinstance(mechanism, Batched):
                made = {i: _batch(mechanism, fresh[i](), size, rng) for i in shuffle.permutation(len(inputs))}
                samples = [made[i] for i in sorted(made)]
            else:
                order = _order(len(inputs), size, key[0], shuffle)
                samples = deadline.bounded(_calls, mechanism, fresh, order, rng)
        # Code that copies its generator for each call has no noise, and new seeds would lend it some.
        if state is not None and (state.changed() or (state.reseeded and any(x.only() for x in samples))):
            raise NotShared
        return samples


def _fingerprint(sample: Sample) -> bytes | None:
    """The first values of a chunk, if they vary so much that independent calls would never repeat them."""
    for block in sample.between(0, _MARKED).blocks.values():
        for column in (column for column in block.columns[:8] if column.dtype != object):
            if np.count_nonzero(column[1:] > column[:-1]) >= 32:
                return hashlib.sha256(column.tobytes()).digest()
    return None


def _fixed_floats(chunk: Sample) -> dict[Any, Any]:
    """The leaves that are the same in all its outputs. A whole number may be the time."""
    (shape, block), *others = chunk.blocks.items()
    if others or not block.numbers.size:
        return {}
    first = block.numbers[0]
    slots = np.flatnonzero((block.numbers == first).all(axis=0) & (first != np.floor(first)))
    return {(shape, slot): first[slot] for slot in slots.tolist()}


class Source:
    """Fresh outputs of one mechanism on some inputs. The same seed and requests give the same chunks."""

    def __init__(
        self, mechanism: Mechanism, inputs: Sequence[Any], seed: int, workers: Workers, stream: int = 0
    ) -> None:
        self._mechanism, self._inputs, self._workers = mechanism, inputs, workers
        self._key, self._requests = (seed, stream), 0
        self._reach = None if workers.remote else cache(partial(Reach, mechanism))
        self._width = 1  # values and characters in an output
        self._seen: set[tuple[int, bytes]] = set()
        self._shapes: set[str] = set()  # the first few
        self._error: tuple[str, ...] = ()  # the first
        self._latest: dict[int, Any] = {}  # for each input, the one output of the last request, or None
        self._answers = False  # whether any call of the last request returned
        self._fixed: dict[int, dict[Any, Any]] = {}  # for each input, what did not vary in the last chunk
        self.lent = False  # whether some noise has changed only from chunk to chunk, with their seeds

    def _sizes(self, size: int, inputs: int) -> list[int]:
        """The calls on each input in each chunk."""
        if isinstance(self._mechanism, Batched):
            most = min(_BATCH, max(_LEAST_BATCH, -(-size // _BATCHES)))
        else:
            most = max(_LEAST_CHUNK, _CHUNK // inputs)
        most = max(1, min(most, _MOST_HELD // (self._width * inputs)))
        return [min(most, size - start) for start in range(0, size, most)]

    def _request(self, size: int, among: Sequence[int]) -> Iterator[dict[int, Sample]]:
        self._requests += 1
        inputs = [self._inputs[index] for index in among]
        tasks = [
            (inputs, own, (*self._key, self._requests, number), self._workers.remote, self._reach)
            for number, own in enumerate(self._sizes(size, len(among)))
        ]
        for done, samples in enumerate(self._workers.map(_chunk, self._mechanism, tasks)):
            progress.report("sampling", done + 1, len(tasks))
            for index, sample in zip(among, samples, strict=True):
                self._require_fresh(index, sample)
                self._note(index, sample)
            yield dict(zip(among, samples, strict=True))

    def chunks(self, size: int, among: Sequence[int] | None = None) -> Iterator[dict[int, Sample]]:
        """`size` new outputs on each input, or on those `among` them, a few at a time."""
        among = range(len(self._inputs)) if among is None else among
        self._latest, self._answers = {}, False
        if not self._requests and size > 2 * _PILOT:  # to learn how large the outputs are
            yield from self._request(_PILOT, among)
            size -= _PILOT
        yield from self._request(size, among)

    def draw(self, size: int) -> list[Sample]:
        """`size` new outputs on each input."""
        chunks = list(self.chunks(size))
        return [Sample.joined(chunk[index] for chunk in chunks) for index in range(len(self._inputs))]

    def _note(self, index: int, chunk: Sample) -> None:
        self._width = max(self._width, chunk.weight // chunk.size)
        if len(self._shapes) < 2:
            self._shapes.update(chunk.blocks)
        if not self._error and _RAISED in chunk.blocks:
            self._error = chunk.blocks[_RAISED].keys((0, 1))[0]
        self._answers |= chunk.blocks.keys() != {_RAISED}
        only = chunk.only()
        if chunk.size >= _PILOT:
            fixed, before = _fixed_floats(chunk) | ({"all": only} if only else {}), self._fixed.get(index, {})
            self.lent |= any(before.get(part, value) != value for part, value in fixed.items())
            self._fixed[index] = fixed
        self._latest[index] = only if self._latest.get(index, only) == only else None

    @property
    def constant(self) -> bool:
        """Whether the last request gave one output alone on each input."""
        return None not in self._latest.values()

    def gave_up(self, firsts: Sequence[Any]) -> bool:
        """Whether it now gives one output alone on each input, which on some input is not the first one."""
        readers = {index: Reader() for index in self._latest if self.constant and firsts}
        for index, reader in readers.items():
            reader.add(firsts[index])
        return any(reader.sample().only() != self._latest[index] for index, reader in readers.items())

    def _require_fresh(self, index: int, chunk: Sample) -> None:
        if (mark := _fingerprint(chunk)) is None:
            return
        if (index, mark) in self._seen:
            if self._workers.remote:
                raise NotShared
            raise Unsupported(
                "two runs of calls gave the very same outputs, so the calls are not independent; "
                "a generator is seeded alike for each batch"
            )
        self._seen.add((index, mark))

    def require_output(self) -> None:
        """Code that only ever fails, or returns nothing, must not pass as private."""
        name, error = name_of(self._mechanism), ": ".join(self._error)
        if self._shapes == {"NoneType"}:
            raise NoOutput(f"`{name}` returns None on every call on every input; return what it releases")
        if self._shapes == {_RAISED}:
            raise NoOutput(f"`{name}` raises on every call on every input, first {error}")
        if not self._answers:
            raise Unsupported(
                f"`{name}` answered at first, and then raised on every call, first {error}; "
                "if it spends a budget, give each call its own"
            )
