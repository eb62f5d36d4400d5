"""The engine's front: the output laws of a mechanism on some inputs, with what they take on trust."""

from __future__ import annotations

import gc
import operator
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from types import CellType
from typing import Any

import numpy as np

from exactdp.engine import ideal, law
from exactdp.engine.adapters.loading import adapt
from exactdp.engine.arrays.arrays import storable
from exactdp.engine.calling import Mechanism, caller, copier
from exactdp.engine.capture.calls import UnknownNative
from exactdp.engine.capture.generators import SECRET_SEED
from exactdp.engine.capture.imports import follow_computed_imports, wrap_imports
from exactdp.engine.capture.shared import private_globals
from exactdp.engine.checks.namesakes import Namesakes
from exactdp.engine.checks.spot_check import spot_check
from exactdp.engine.compose import Composition
from exactdp.engine.errors import Nested, Unsupported
from exactdp.engine.explore.strategy import explore
from exactdp.engine.law import Composed, Law
from exactdp.engine.measure.density import Intractable
from exactdp.engine.numbers.field import BASE
from exactdp.engine.outputs import Raised, UnknownOutput, Yielded, canonical, flatten
from exactdp.engine.session import Effort, Session
from exactdp.engine.state.kinds import beyond_data
from exactdp.engine.state.reach import Reach
from exactdp.engine.state.snapshot import Snapshot
from exactdp.engine.support import deadline, interrupts, progress
from exactdp.engine.support.signals import Expired, Refusal, Restart
from exactdp.engine.symbolic.run import Run, Unrepeatable, current

_SAMPLES = (6, 200, 1000)  # the fewest and the most for one input, and the aim over all inputs
_READ_FOR_SEEDS = 32  # plain outputs
_COLLECT_AFTER = 50_000  # new objects

_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Analysis:
    laws: list[Law]
    assumptions: tuple[str, ...]


def require_outermost() -> None:
    if current.run is not None and current.thread == threading.get_ident():
        raise Nested("an analysis cannot start inside a mechanism that is being analysed")


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Laws are many small objects that live on, which the collector would walk again and again."""
    saved, collecting, tracer = gc.get_threshold(), gc.isenabled(), sys.gettrace()
    gc.set_threshold(saved[0] and max(saved[0], _COLLECT_AFTER), *saved[1:])
    try:
        yield
    finally:
        gc.set_threshold(*saved)
        # An interrupt can land just as a run's tracing starts or ends.
        if collecting:
            gc.enable()
        if sys.gettrace() is not tracer:
            sys.settrace(tracer)


@contextmanager
def working(timeout: float | None = None) -> Iterator[None]:
    """The setting for any computation with laws: one at a time, in time, and failing only as Unsupported."""
    with (
        deadline.limit(timeout),
        interrupts.put_off(),
        deadline.holding(_one_at_a_time),
        BASE.active(),
        _seldom_collecting(),
    ):
        try:
            yield
        except Refusal as signal:
            raise signal.error() from None
        except Expired:
            raise deadline.timed_out() from None
        except Intractable as signal:
            raise Unsupported(signal.args[0]) from None
        except (ArithmeticError, RecursionError) as error:
            raise Unsupported(
                f"the engine could not compute this law ({error!r}); simplify the noise"
            ) from error
        except UnknownOutput as error:
            raise Unsupported(
                f"the output holds a `{error}`, whose contents the engine cannot read; "
                "return numbers, text, lists, dicts, arrays or dataclasses"
            ) from None


def _law(session: Session, mechanism: Mechanism, fresh: Callable[[], Any], apart: bool, factor: bool) -> Law:
    if apart and isinstance(mechanism, Composition):
        drawn = set(session.guards.generators.drawn_as_found)
        known = {
            id(part): _law(session, part, fresh, apart, factor)
            for part in {id(m): m for m in mechanism.mechanisms}.values()
        }
        laws = [known[id(part)] for part in mechanism.mechanisms]
        odd = (
            isinstance(x, Raised | Yielded)
            for each in laws
            for part in each.parts
            for x in part.examples.values()
        )
        if not (session.seeds_shared or any(odd)):
            return Composed(laws)
        session.guards.generators.drawn_as_found = drawn  # One part may have seeded it for the next.
    call, rng = caller(mechanism), session.generator()

    def body() -> Any:
        return call(storable(fresh()) if session.shadows.level > 1 else fresh(), rng)

    return explore(session, body, factor)


def _laws(
    session: Session, mechanism: Mechanism, copiers: list[Callable[[], Any]], apart: bool, factor: bool
) -> list[Law]:
    # Parts that share state are not independent.
    apart = apart and not session.guards.state.changed
    laws: dict[int, tuple[Law, int]] = {}
    while stale := [at for at in range(len(copiers)) if at not in laws or laws[at][1] != session.revision]:
        for at in stale:
            progress.report("inputs", at, len(copiers))
            laws[at] = _law(session, mechanism, copiers[at], apart, factor), session.revision
            session.guards.state.after_input()
    return [found for found, _ in laws.values()]


def reach_of(mechanism: Mechanism | CellType, inputs: Sequence[Any] = ()) -> Reach:
    """All that a run can get to: the mechanism, the declared laws, and the objects in the inputs."""
    return Reach(mechanism, *(declaration.law for declaration in ideal.declared), *beyond_data(inputs))


@contextmanager
def plain_calls(reach: Reach) -> Iterator[None]:
    """The setting for plain calls, which leave no trace in the state or the global generators."""
    with deadline.interrupting(), private_globals(lambda: reach), Snapshot(reach).restoring():
        yield


@contextmanager
def taken_over(
    reach: Reach, effort: Effort, enumerating: bool, prepare: Callable[[Session], None] | None = None
) -> Iterator[Session]:
    """A session in which every generator is a stand-in. `prepare` may add patches of its own.

    Enter it under `working`, and explore under `session.guards.steady`. What the runs found may be used only
    once the block has ended, since the last checks are made then. The state is left as it was found.
    """
    session = Session(reach, effort, enumerating)
    guards = session.guards
    with deadline.interrupting(), ExitStack() as undo:
        undo.callback(session.patches.remove)
        undo.push(session.closing)
        current.thread = threading.get_ident()
        samplers = [declaration.sampler()[0] for declaration in ideal.declared]
        guards.install()
        if prepare:
            prepare(session)
        adapt(session)
        ideal.install_declared(session, samplers)
        importing = partial(session.importing, adapt)
        follow_computed_imports(session.patches, reach, importing)
        guards.begin()
        undo.callback(guards.put_back)
        undo.callback(session.end)
        wrap_imports(session.patches, importing)
        try:
            yield session
        except UnknownNative:
            raise
        except Refusal as refusal:
            guards.check()  # It may know the cause of what went wrong.
            if isinstance(refusal, Unrepeatable) and guards.state.look():
                raise guards.state.refusal() from None
            raise
        guards.check()
    if session.samplers:
        with plain_calls(reach):
            session.samplers.test()


def require_pure(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> None:
    """Raise Unsupported unless the function, on each of these arguments, depends on nothing else."""
    slot, copiers = CellType(function), [copier(arguments, function) for arguments in calls]

    def result(session: Session, fresh: Callable[[], Any]) -> Any:
        run = Run(None, False, False)
        with suppress(Restart):  # Only noise asks for one.
            output = session.execute(run, lambda: slot.cell_contents(*fresh()))
            if not run.draws:
                shape, leaves = flatten(output)
                return shape, canonical(leaves)
        raise Unsupported("the function draws random numbers; pass it without its noise")

    with working(), taken_over(reach_of(slot, calls), Effort(1), False) as session:
        session.guards.steady(lambda: [result(session, fresh) for fresh in copiers], operator.eq)


def analyse(
    mechanism: Mechanism,
    inputs: Sequence[Any],
    effort: Effort,
    *,
    enumerating: bool = False,
    apart: bool = True,
    factor: bool = True,
) -> Analysis:
    """The law on each input. Call it under `working`."""
    require_outermost()
    call, copiers = caller(mechanism), [copier(data, mechanism) for data in inputs]
    slot = CellType(mechanism)  # The mechanism itself may get a stand-in.
    namesakes = Namesakes(mechanism, copiers, reach := reach_of(slot, inputs))
    copiers = namesakes.copiers
    with taken_over(reach, effort, enumerating) as session:
        if id(type) in reach.named_builtins:  # It would tell noise from a number.
            session.shadows.raise_to(1)
        laws = session.guards.steady(
            partial(_laws, session, slot.cell_contents, copiers, apart, factor),
            lambda first, second: all(map(law.same, first, second)),
        )
    rng, rewind, outputs = np.random.default_rng(0), session.guards.generators.rewind, list[Any]()

    def plainly(fresh: Callable[[], Any]) -> Any:
        rewind()
        output = call(fresh(), rng)
        if len(outputs) < _READ_FOR_SEEDS and not isinstance(output, Iterator):
            outputs.append(output)
        return output

    fewest, most, aim = _SAMPLES
    samples = max(fewest, min(most, aim // len(laws)))
    with plain_calls(session.reach), ExitStack() as undo:
        undo.callback(rewind)
        for found, fresh in zip(laws, copiers, strict=True):
            spot_check(found, partial(plainly, fresh), samples, loose=bool(session.samplers))
    namesakes.require_none()
    session.guards.generators.check_outputs(session.reach, outputs)
    return Analysis(laws, (SECRET_SEED, *session.assumptions))
