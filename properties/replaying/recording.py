"""Running a pipeline with its primitives wrapped, so that their answers are kept or replaced."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, NoReturn

import numpy as np

from exactdp.engine.analysis import working
from exactdp.engine.calling import Mechanism, caller, copier
from exactdp.engine.capture.shared import private_globals, seed_globals
from exactdp.engine.errors import UsageError
from exactdp.engine.session import call_plainly
from exactdp.engine.state.places import MISSING, Place
from exactdp.engine.state.reach import Reach
from exactdp.engine.support import deadline
from exactdp.properties.replaying.primitives import Call, Primitive, copied
from exactdp.properties.support.settings import check_sampling, timed
from exactdp.properties.support.showing import show


@dataclass(frozen=True)
class Recording:
    """One run of a pipeline: its `calls` to primitives, in order, and its `output`."""

    calls: list[Call]
    output: Any

    @property
    def answers(self) -> list[Any]:
        return [call.error or call.answer for call in self.calls]


class Recorder:
    """Runs one pipeline, any number of times, while `installed`."""

    def __init__(self, pipeline: Mechanism, primitives: Iterable[Primitive]) -> None:
        self._pipeline, self._call = pipeline, caller(pipeline)
        given = list(primitives) if isinstance(primitives, Iterable) else [primitives]
        if not given or not all(isinstance(each, Primitive) for each in given):
            raise UsageError(f"primitives must be a list of one or more dp.Primitive, not {show(primitives)}")
        self._primitives = given
        self._listening = False
        self._calls: list[Call] = []
        self._answers: Sequence[Any] = ()
        self._seed: tuple[int, ...] = ()
        self._rng = np.random.default_rng(0)
        self._mistake: UsageError | None = None

    def _reseed(self) -> None:
        """Whatever the primitives drew, the code after them draws the same in every run with this seed."""
        own, shared = np.random.SeedSequence([*self._seed, len(self._calls)]).spawn(2)
        self._rng.bit_generator.state = np.random.PCG64(own).state
        seed_globals(shared)

    def _refuse(self, mistake: UsageError) -> NoReturn:
        self._mistake = self._mistake or mistake  # The pipeline may swallow it.
        raise mistake

    def _wrapped(self, primitive: Primitive, real: Callable[..., Any]) -> Callable[..., Any]:
        try:
            signature: inspect.Signature | None = inspect.signature(real)
        except ValueError:
            signature = None

        @wraps(real)
        def wrapper(*args: Any, **named: Any) -> Any:
            if not self._listening:  # A primitive that another one calls is a part of that one.
                return real(*args, **named)
            given = {f"arg{index}": value for index, value in enumerate(args)} | named
            if signature is not None:
                bound = signature.bind(*args, **named)
                bound.apply_defaults()
                given = bound.arguments
            frame, self._listening = sys._getframe(1), False
            try:
                call = primitive._called(given, f" (at {frame.f_code.co_filename}:{frame.f_lineno})")
                try:
                    call.answer = real(*args, **named)  # Even in a replay, for its effects on any budget log.
                except Exception as error:
                    call.error = error
            except UsageError as mistake:
                self._refuse(mistake)
            finally:
                self._listening = True
            return self._answer(call)

        return wrapper

    def _answer(self, call: Call) -> Any:
        if len(self._calls) < len(self._answers):
            kept = self._answers[len(self._calls)]
            call.error, call.answer = (kept, None) if isinstance(kept, Exception) else (None, copied(kept))
        self._calls.append(call)
        self._reseed()
        if call.error is not None:
            raise call.error
        answer, call.answer = call.answer, copied(call.answer)
        return answer

    def _install(self, primitive: Primitive, reach: Reach, undo: ExitStack) -> None:
        owner, name = primitive.owner, primitive.name
        found = inspect.getattr_static(owner, name) if inspect.isclass(owner) else getattr(owner, name)
        kind = type(found) if isinstance(found, staticmethod | classmethod) else None
        wrapper = self._wrapped(primitive, found.__func__ if kind else found)
        before = getattr(owner, "__dict__", {}).get(name, MISSING)
        try:
            setattr(owner, name, kind(wrapper) if kind else wrapper)
        except (AttributeError, TypeError):
            raise UsageError(
                f"`{primitive.label}` cannot be replaced; name a Python function that calls it"
            ) from None
        undo.callback(delattr, owner, name) if before is MISSING else undo.callback(
            setattr, owner, name, before
        )
        # `from module import name` has bound the function elsewhere too.
        spaces = [vars(module) for module in list(sys.modules.values()) if type(module) is type(sys)]
        for place in [*reach.places, *(Place(space, name) for space in spaces)]:
            if place.get() is found and not kind:
                place.set(wrapper)
                undo.callback(place.set, found)

    @contextmanager
    def installed(self) -> Iterator[None]:
        with working(), private_globals(partial(Reach, self._pipeline)), ExitStack() as undo:
            reach = Reach(self._pipeline)
            for primitive in self._primitives:
                self._install(primitive, reach, undo)
            with deadline.interrupting():
                yield

    def run(self, data: Any, seed: tuple[int, ...], answers: Sequence[Any] = ()) -> Recording:
        self._calls, self._answers, self._seed = [], answers, seed
        self._reseed()
        own, self._listening = copier(data, self._pipeline)(), True
        try:
            output = call_plainly(lambda: self._call(own, self._rng))
        finally:
            self._listening = False
        if self._mistake is not None:
            raise self._mistake
        return Recording(self._calls, copied(output))


@timed
def record(
    pipeline: Mechanism,
    data: Any,
    primitives: Iterable[Primitive],
    *,
    answers: Iterable[Any] = (),
    seed: int = 0,
    timeout: float | None = None,
) -> Recording:
    """Run the pipeline once, and keep each call to a primitive.

    With `answers`, the calls return those, in order, for as long as they last. So one implementation
    can be run on the noise of another.
    """
    check_sampling(seed=seed)
    recorder = Recorder(pipeline, primitives)
    with recorder.installed():
        return recorder.run(data, (seed,), list(answers))
