"""Whether code remembers its calls somewhere that cannot be put back, such as a file or a database.

It needs no knowledge of the store. Code that remembers does something in its first call on an input that it
never does again, even with the same seeds and with its Python state put back: it runs a line, draws noise,
or changes something that later calls only consult.
"""

from __future__ import annotations

import linecache
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache, partial
from types import FrameType, GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from exactdp.engine.analysis import working
from exactdp.engine.calling import Mechanism, caller, copier
from exactdp.engine.capture import clock
from exactdp.engine.capture.files import HARMLESS, by_mechanism, stamp_of
from exactdp.engine.capture.patches import Patches
from exactdp.engine.capture.shared import private_globals, seed_globals
from exactdp.engine.errors import KeepsState
from exactdp.engine.session import call_plainly
from exactdp.engine.state.global_seeds import NUMPY, STANDARD, TORCH, numba_streams
from exactdp.engine.state.natives import describe
from exactdp.engine.state.places import Place
from exactdp.engine.state.provenance import seed_names
from exactdp.engine.state.reach import Reach
from exactdp.engine.support import deadline
from exactdp.engine.support.origins import is_installed
from exactdp.properties.blackbox.batches import Batched
from exactdp.properties.blackbox.state import State

OPENING_CALLS = 2  # on each input, unless they differ

_MOST_REPEATS = 1000  # A branch that native noise takes at first is then missed at most once in 2,700.
_REMEDY = "so it remembers its calls, and they are not independent; give each call a new, empty store"
_SEED_KINDS = int, float, str, bytes, np.integer, UUID, datetime
_OWN = "rng"
_SEEDS = np.random.SeedSequence(0)


class _Step(NamedTuple):
    """Something that a call does. `path` is the file that it changes, if that is what it does."""

    words: str
    path: str = ""


_DRAWS = _Step("draws noise")


class Opening(NamedTuple):
    """What the first calls showed.

    Attributes:
        store: In words, a place where answers from before these calls could be stored, or "".
        outputs: The first on each input.
        seeds: As texts, the values from which those calls made generators.
        globals_used: The names of the global generators that they drew from.
        by_clock: Whether they took a seed from the time.
        fresh: Whether they drew from `rng`, a global generator, or one that they made with a wide seed.
    """

    store: str
    outputs: list[Any]
    seeds: set[str]
    globals_used: set[str]
    by_clock: bool = False
    fresh: bool = True


class _Tracing(threading.local):
    call: _Call | None = None


_tracing = _Tracing()


def _hear(event: str, args: tuple[Any, ...], tracing: _Tracing = _tracing) -> None:
    """It is still called as Python exits, when the module's names may be gone."""
    if (call := tracing.call) is not None and event not in HARMLESS and by_mechanism(sys._getframe(1)):
        call.hear(event, args)


@cache
def _listen() -> None:
    """Python cannot remove the hook. Outside a traced call it does nothing."""
    sys.addaudithook(_hear)


def _readings(held: Any) -> list[Any]:
    """The plain values that a native object shows of itself."""
    found = []
    for name in dir(type(held)):
        if name[0] != "_" and isinstance(
            getattr(type(held), name), GetSetDescriptorType | MemberDescriptorType
        ):
            with suppress(Exception):
                found += [value] if type(value := getattr(held, name)) in (bool, int, str, bytes) else []
    return found


def _is_the_time(seed: float) -> bool:
    """Whether it is within a minute of now, in seconds or in any finer unit."""
    return abs(seed) < 2**64 and any(abs(seed / 1000**power - time.time()) < 60 for power in range(4))


@contextmanager
def _hearing_seeds(note: Callable[[Any], None]) -> Iterator[None]:
    """Every `SeedSequence` hands its integers to one function of NumPy's."""
    real, thread = vars(np.random.bit_generator)["_int_to_uint32_array"], threading.get_ident()

    def heard(seed: Any) -> Any:
        if threading.get_ident() == thread:
            note(seed)
        return real(seed)

    patches = Patches()
    try:
        patches.put(Place(vars(np.random.bit_generator), "_int_to_uint32_array"), heard)
        yield
    finally:
        patches.remove()


def _positions(rng: np.random.Generator) -> dict[str, Any]:
    torch = sys.modules.get("torch")
    return {
        _OWN: rng.bit_generator.state,
        NUMPY: np.random.get_state(legacy=False)["state"].get("pos"),
        STANDARD: random.getstate()[1][-1],
        TORCH: torch and bytes(torch.get_rng_state().numpy()),
    } | {name: stream.get_state() for name, stream in numba_streams().items()}


class _Call:
    """What one call does, always with the same seeds.

    Attributes:
        stamps: The files that it names, each as it was before.
        rewrites: The files that it reads as it finds them, and leaves changed.
        consults: In words, something outside the process that it may read, or "".
    """

    def __init__(self, call: Callable[[Any, Any], Any], data: Any, opaque: list[Any]) -> None:
        self.stamps: dict[str, Any] = {}
        self.consults, self._importing = "", 0
        self.seeds: set[str] = set()
        self.by_clock = self.fresh = False
        self._reads: set[str] = set()
        self._lines: set[tuple[str, int]] = set()
        seed_globals(_SEEDS)
        rng, tracer = np.random.default_rng(0), sys.gettrace()
        positions, readings = _positions(rng), list(map(_readings, opaque))
        try:
            _tracing.call = self
            sys.settrace(self._enter)
            with _hearing_seeds(self._note_seed):
                self.output = call_plainly(lambda: call(data, rng))
        finally:
            sys.settrace(tracer)
            _tracing.call = None
        self.steps = {_Step(f"runs {p}:{n} ({linecache.getline(p, n).strip()})") for p, n in self._lines}
        self.steps |= {_Step(f"changes `{p}`", p) for p, was in self.stamps.items() if stamp_of(p) != was}
        self.steps |= {
            _Step(f"changes {describe(held)}")
            for held, was in zip(opaque, readings, strict=True)
            if _readings(held) != was
        }
        self.rewrites = sorted(self._reads & {step.path for step in self.steps})
        if torch := sys.modules.get("torch"):
            self.seeds.add(str(torch.initial_seed()))
        self.drew = {name for name, now in _positions(rng).items() if now != positions.get(name)}
        self.steps |= {_DRAWS} if self.drew & {_OWN, NUMPY, STANDARD} else set()  # Those are always seeded.
        self.fresh |= bool(self.drew)

    def _note_seed(self, seed: Any) -> None:
        if isinstance(seed, _SEED_KINDS):
            self.seeds.add(seed.hex() if type(seed) is bytes else str(seed))
            self.seeds |= {f"{seed:x}"} if type(seed) is int and seed >> 24 > 0 else set()
            self.by_clock |= isinstance(seed, int | float) and _is_the_time(seed)
            self.fresh |= type(seed) is int and seed >> 64 > 0

    def _line(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        self._lines.add((code.co_filename, frame.f_lineno))
        if event == "return":
            names = seed_names("".join(linecache.getlines(code.co_filename)), code.co_name)
            self.by_clock |= not names.isdisjoint(clock.NAMES)
            for name in names:
                self._note_seed(frame.f_locals.get(name))
        return self._line

    def _module(self, frame: FrameType, event: str, _: Any) -> Any:
        self._importing -= event == "return"
        return self._module

    def _enter(self, frame: FrameType, event: str, _: Any) -> Any:
        """Libraries and imports do much on first use that changes no result, so their lines do not count."""
        if frame.f_code.co_name in ("<module>", "_find_and_load"):
            self._importing += 1
            return self._module
        module = frame.f_globals.get("__name__")
        if (module, frame.f_code.co_name) == ("random", "seed") and not self._importing:
            self._note_seed(frame.f_locals.get("a"))
        generated = frame.f_code.co_filename.startswith("<") and module != "__main__"
        if self._importing or generated or is_installed(module):
            return None
        return self._line(frame, "call", None)  # A generator goes on from the middle of a line.

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        if self._importing:
            return
        paths = [
            os.fsdecode(x) for x in args[: 1 if event == "open" else 2] if isinstance(x, str | os.PathLike)
        ]
        new = self.stamps.keys().isdisjoint(paths)
        with suppress(ValueError):
            self.stamps = {path: stamp_of(path) for path in paths} | self.stamps
        if event != "open":
            self.consults = f"reaches outside the process (`{event}`)"
        elif paths and not args[2] & os.O_WRONLY and os.path.isfile(paths[0]):
            self.consults = f"reads `{paths[0]}`"
            if not args[2] & os.O_TRUNC and new:
                self._reads.add(paths[0])


def open_with(mechanism: Mechanism, inputs: Sequence[Any], state: State) -> Opening:
    """Make the first calls on the inputs, and refuse code that remembers them."""
    if isinstance(mechanism, Batched) and not mechanism.in_process:
        return Opening("", [], set(), set())
    _listen()
    firsts: list[_Call] = []
    call, opaque, consults = caller(mechanism), state.opaque, ""
    with working(), private_globals(partial(Reach, mechanism)), deadline.interrupting():
        for fresh in (copier(data, mechanism) for data in inputs):
            first, second = (_Call(call, fresh(), opaque) for _ in range(OPENING_CALLS))
            firsts.append(first)
            consults = consults or second.consults
            for path in second.rewrites:
                raise KeepsState(f"the code reads `{path}` and then changes it, {_REMEDY}")
            unique = {x for x in first.steps - second.steps if not x.path or x.path in second.stamps}
            if not unique:
                continue
            with state.forgotten() as forgetful:
                again = caller(forgetful)
                for _ in range(_MOST_REPEATS):
                    if not (unique := unique - _Call(again, fresh(), opaque).steps):
                        break
            if unique:
                raise KeepsState(f"only the first call on an input {max(unique).words}, {_REMEDY}")
    return Opening(
        consults or "".join(f"holds {describe(held)}" for held in opaque[:1]),
        [each.output for each in firsts],
        {seed for each in firsts for seed in each.seeds},
        {name for each in firsts for name in each.drew} - {_OWN},
        any(each.by_clock for each in firsts),
        any(each.fresh for each in firsts),
    )
