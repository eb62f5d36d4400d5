"""One analysis of one mechanism: the patches in place, and each run of the user's code under them."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from exactdp.engine.arrays.shadows import Shadows
from exactdp.engine.capture.guards import Guards
from exactdp.engine.capture.patches import Patches
from exactdp.engine.capture.sinks import Sinks
from exactdp.engine.checks.entries import may_enter
from exactdp.engine.checks.samplers import Samplers
from exactdp.engine.checks.traits import SCALARS, Traits
from exactdp.engine.errors import Nested, Unsupported
from exactdp.engine.exact_rules import ExactRules
from exactdp.engine.outputs import drained, raised
from exactdp.engine.state.bytecode import compares_identity
from exactdp.engine.state.reach import Reach
from exactdp.engine.support import deadline
from exactdp.engine.support.deadline import clock
from exactdp.engine.support.signals import Expired, Refusal, Signal, is_plumbing
from exactdp.engine.symbolic.rules import Rules
from exactdp.engine.symbolic.run import BaseRun, current, here, refuse

Body = Callable[[], Any]

_TRACED_PATHS, _REPEATED_PATHS = 128, 32


def _raised_at(error: BaseException) -> str:
    place, trace = "", error.__traceback__
    while trace is not None:
        if not is_plumbing(trace.tb_frame):
            path = trace.tb_frame.f_code.co_filename
            place = f" (at {path}:{trace.tb_lineno}: {linecache.getline(path, trace.tb_lineno).strip()})"
        trace = trace.tb_next
    return place


def _call_user_code(body: Callable[[], Any], run: BaseRun) -> Any:
    """What `body` returns or raises, as an output. The time limit may interrupt it."""
    outer = clock.in_user_code
    try:
        try:
            clock.in_user_code = True
            return drained(body())
        except (Signal, KeyboardInterrupt, Unsupported, Nested):
            raise
        except (RecursionError, MemoryError) as error:
            run.too_deep = True
            raise Refusal(
                f"the code runs out of stack or memory; use smaller inputs{_raised_at(error)}"
            ) from None
        except BaseException as error:
            run.raised_at = _raised_at(error)
            return raised(error)
        finally:
            clock.in_user_code = False
    except Expired:
        clock.in_user_code = False
        deadline.check()
        raise
    finally:
        clock.in_user_code = outer


def call_plainly(body: Callable[[], Any]) -> Any:
    """Run the untouched code once."""
    output = _call_user_code(body, BaseRun())
    deadline.check()
    return output


@dataclass(frozen=True)
class Effort:
    """When to stop exploring one input.

    A tree with an end is followed to it, within `max_paths`. One with none is left when the probability
    still open is below `negligible`; or below `tolerable`, once this many `decisions` have been replayed.
    """

    max_paths: int
    negligible: float = 1e-15
    tolerable: float = 0.5
    decisions: float = 1e6


class Session:
    """What the runs of one analysis share.

    Attributes:
        rules: What the steps of the user's code mean to the method in use.
        enumerating: Whether integer noise is listed value by value, since its algebra was not enough.
        lazy: Whether branching is being put off.
        probed: Whether some input's tree has been tested early on for having no end.
        endless: Whether one was found to have none.
        traces_left: How many more paths have their control flow compared with a plain run's.
        flows: The ways through the code for which that comparison has been made.
        repeats_left: How many more paths are run on several sets of plain numbers.
        revision: How often something was learnt that the laws of earlier inputs must take in too.
        seeds_shared: Whether a run seeded a generator that later code could draw from.
        samplers: The calls for which a declared law stood in, which are tested once the session is over.
        single: Whether noise was held in single precision, which a run on plain numbers rounds more.
        on_tensors: What calls a function of PyTorch's that is given a stand-in for a number or an array.
        written_laws: Each gives the `ideal.Written` law of a call, from the function and its first argument.
        adapted: The libraries whose adapters are in place.
        closing: What an adapter leaves to be undone when the session ends.
    """

    def __init__(self, reach: Reach, effort: Effort, enumerating: bool) -> None:
        self.reach, self.effort, self.enumerating = reach, effort, enumerating
        self.rules: Rules = ExactRules()
        self.patches, self.traits, self.sinks = Patches(), Traits(), Sinks(reach)
        self.guards = Guards(reach, self.patches)
        self.generator = self.guards.generators.new
        self.shadows = Shadows(reach.namespaces.values())
        self.lazy = self.probed = self.endless = self.seeds_shared = self._shadowed = False
        self.traces_left, self.repeats_left = _TRACED_PATHS, _REPEATED_PATHS
        self.samplers, self.adapted, self.closing = Samplers(), set[str](), ExitStack()
        self.revision = 0
        self.single = False
        self.on_tensors: Callable[..., Any] | None = None
        self.written_laws: list[Callable[[Any, Any], Any]] = []
        self.flows: set[Hashable] = set()
        self.shortcuts: dict[Any, bool] = {}
        self.summaries: dict[Hashable, Any] = {}
        self.assumptions: dict[str, None] = {}

    @cached_property
    def may_mistake_noise(self) -> bool:
        """Whether a library's function or an `is` in reach might, so that every path must be watched."""
        return may_enter(self.reach) or any(map(compares_identity, self.reach.codes))

    def assume(self, assumption: str) -> None:
        self.assumptions[assumption] = None

    def note_single(self, single: bool) -> None:
        """Noise has gone into an array, which may be of single precision."""
        if single:
            self.single = True
            self.assume("noise in single precision is ideal too, and arithmetic on it is over the reals")

    def _shadow(self, run: Any) -> None:
        wanted = run is not None and run.symbolic
        if wanted or self._shadowed:
            (self.shadows.on if wanted else self.shadows.off)()
        self._shadowed = wanted

    def end(self) -> None:
        current.run = here.run = None
        self.shadows.off()

    @contextmanager
    def importing(self, adapt: Callable[[Session], object]) -> Iterator[None]:
        """The run in progress is set aside while a module loads. `adapt` may then patch that module."""
        run, shadowed, calls = current.run, self._shadowed, self.guards.calls
        watched, known = calls.needed, len(self.reach.codes)
        current.run = here.run = None
        self._shadow(None)
        try:
            with calls.paused(), self.guards.importing(partial(adapt, self)):
                yield
        finally:
            current.run = here.run = run
            if shadowed:
                self.shadows.on()
                self._shadowed = True
            if run is not None and calls.needed:
                calls.resume() if watched else calls.start()
        if run is not None and run.lazy and len(self.reach.codes) > known:
            refuse("a module is imported while branching is put off")

    def execute(self, run: BaseRun, body: Body, then: Callable[[Any], Any] | None = None) -> Any:
        """`then(output)`, with every draw of `body` going to `run`."""
        outer, run.session, current.rules = current.run, self, self.rules
        guards = self.guards
        if outer is None:
            if guards.state.resetting:
                guards.state.first.reset()
            guards.generators.before(run)
        try:
            current.run = here.run = run
            if self.shadows.level:
                self._shadow(run)
            try:
                if guards.calls.needed and outer is None:
                    guards.calls.start()
                output = _call_user_code(guards.watched(body) if outer is None else body, run)
            finally:
                if guards.calls.needed and outer is None:
                    guards.calls.end(run)
            if run.signal is not None:
                raise run.signal
            if run.raised_at:
                output = self.sinks.messages.filled(run, output)
            if run.entropy:
                guards.generators.after(run)
            if run.seeded:
                self.seeds_shared = True
                guards.generators.note_seeds(run)
            if outer is None and type(output) not in SCALARS:
                self.traits.check(output, run)
            return output if then is None else then(output)
        except Refusal as refusal:
            if self.shadows.level > 1 and self.shadows.needed_at and not getattr(run, "draws", True):
                # Nothing is drawn yet, so this line is not where noise goes astray.
                line = self.shadows.needed_at
                refusal.args = (
                    f"noise is needed as a plain number, or is put into a plain array{line}. "
                    f"With every array made a stand-in instead, {refusal.args[0]}",
                )
            # Whatever went wrong after a swallowed signal, the signal is the cause.
            if run.signal is not None:
                raise run.signal from None
            raise
        finally:
            current.run = here.run = outer
            if self.shadows.level:
                self._shadow(outer)
            for undo in run.undo:
                undo()
            if outer is None and guards.state.changed is None:
                guards.state.after_run()
            deadline.check()
