"""Trials of a bound: the code is run on both inputs, and each step releases the same value on both.

The follower only says where the steps are. Whether the runs then agree, and what each step costs, is seen
in the runs themselves. So a wrong rule of the follower's shows here on any path that a trial takes. Where the
follower took both ways of a fork and the noise takes only one, a further trial is made to take the other.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from exactdp.engine.calling import Mechanism, caller
from exactdp.engine.outputs import Raised
from exactdp.engine.session import Session
from exactdp.engine.state import bytecode
from exactdp.engine.state.places import Place
from exactdp.properties.composition.bounds.near import SCALES
from exactdp.properties.composition.confirming.hooks import Hook, hooked, plan_of
from exactdp.properties.composition.confirming.runs import (
    Coupled,
    CoupledRules,
    Parted,
    Rejected,
    Trial,
    fingerprint,
)
from exactdp.properties.composition.confirming.spending import require_within, spending
from exactdp.properties.composition.cost import Cost
from exactdp.properties.composition.following.noise import Notes
from exactdp.properties.composition.spots import Mark

_FAR = (0, 0, 30, 2000)  # for each trial, in scales of the noise
_TIMES = 16  # that the second set of trials takes each way in a row, which shows a step that is undercounted
_NO_NAN = ("finite", "choice")  # steps in whose record a NaN is no failure
_MOST_SETS, _WORK = 8, 8000  # Short code gets the trials several times over, up to this much work.


def _has_nan(value: Any) -> bool:
    if type(value) is tuple:
        return any(map(_has_nan, value))
    return isinstance(value, float | np.ndarray | np.floating) and bool(np.any(value != value))


def _is_finite(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_finite, value))
    real = isinstance(value, float | np.ndarray | np.floating) and np.asarray(value).dtype.kind == "f"
    return not real or bool(np.isfinite(value).all())


class Trials:
    """Those of one pair.

    Attributes:
        outputs: Those of the first run of each trial.
        out_of_range: Whether a float has overflowed or underflowed in this trial.
        broken: Whether a step's value was then not finite, or a draw or the overflow raised.
        failed: Whether the last run had a step whose value was NaN, or ended in an error of arithmetic.
        may_diverge: Whether a trial was set aside, since floats could not follow it, or drew a setting.
    """

    def __init__(
        self, session: Session, mechanism: Mechanism, cost: Cost, marks: Iterable[Mark], thresholds: float
    ) -> None:
        self.session, self.call, self.cost, self.thresholds = session, caller(mechanism), cost, thresholds
        self.plan = plan_of(marks)
        codes = hooked(self.plan)
        session.guards.calls.examine(inner for code in codes.values() for inner in bytecode.with_inner(code))
        self.changes = [(Place(function, "__code__"), code) for function, code in codes.items()]
        self.outputs: list[Any] = []
        self.out_of_range = self.broken = self.failed = self.may_diverge = False

    def _run(self, run: Coupled, fresh: Callable[[], Any]) -> Any:
        def notice(*_: Any) -> None:
            self.out_of_range = True

        def body() -> Any:
            with (
                self.session.patches.during([] if run.given else self.changes),
                np.errstate(all="ignore", over="call", under="call", call=notice),
            ):
                try:
                    return self.call(fresh(), self.session.generator())
                except OverflowError:
                    self.out_of_range = self.broken = self.failed = True
                    raise
                except ZeroDivisionError:
                    self.failed = True
                    raise

        self.failed = False
        try:
            return self.session.execute(run, body, fingerprint)
        except Rejected as error:
            self.broken = self.failed = True
            return Raised, repr(error.args[0])
        finally:
            self.failed |= any(_has_nan(each.own) for each in run.events if each.kind not in _NO_NAN)
            self.broken |= not all(
                map(_is_finite, (event.own for event in run.events if event.kind != "finite"))
            )

    def _trial(self, first: Coupled, copiers: Sequence[Callable[[], Any]]) -> None:
        trial = first.trial
        one, other = copiers[:: 1 if trial.number % 4 in (0, 3) else -1]
        self.outputs.append(output := self._run(first, one))
        unhooked = Coupled(self.plan, trial, given=[*first.seeds, (0, 0, 0)])
        if not (trial.number or trial.turns) and self._run(unhooked, one) != output:
            raise Parted("the code gives two outputs for the same draws")
        runs = [first]
        for nudge in (0, 1, 2) if self.plan.secret else (0,):
            runs.append(Coupled(self.plan, trial, first, nudge))
            if self._run(runs[-1], other) != output or len(runs[-1].events) != len(first.events):
                cause = "noise that must stay secret" if nudge else "the data"
                raise Parted(f"the output depends on {cause}, though each step released the same")
        with np.errstate(all="ignore"):
            spent = spending((runs + runs[-1:] * 2)[:4])
        require_within(spent, self.cost, self.thresholds, first.coins_in)

    def _overflows(self, copiers: Sequence[Callable[[], Any]], rate: float, notes: Notes, sets: int) -> bool:
        """Whether an overflow that could tell the inputs apart is within reach of the noise."""
        pushes = [(0, -SCALES), *((number, SCALES) for number in range(1 + 2 * sets))]
        for number, push in pushes if notes.may_overflow else ():
            failures = []
            for fresh in copiers:
                far = number > 1  # so that unlikely candidates are chosen too
                self._run(Coupled(self.plan, Trial(number, far, rate, push)), fresh)
                failures.append(self.failed)
            # An exponent that the data move overflows on one input alone somewhere short of here.
            if any(failures) and (notes.overflows_with_data or not all(failures)):
                return True
        return False

    def _gives_nan_on_one(self, copiers: Sequence[Callable[[], Any]], rate: float) -> bool:
        """Whether noise within reach makes a release so large that a step is NaN on one input alone."""
        for push in (-SCALES, SCALES) if self.may_diverge else ():
            for number, (one, other) in enumerate((copiers, copiers[::-1], copiers)):
                self._run(first := Coupled(self.plan, Trial(number, 0, rate, push)), one)
                with suppress(Parted):
                    self._run(second := Coupled(self.plan, first.trial, first), other)
                steps = zip(first.events, second.events, strict=False)
                if any(_has_nan(a.own) != _has_nan(b.own) for a, b in steps if a.kind not in _NO_NAN):
                    return True
        return False

    def _parting(self, copiers: Sequence[Callable[[], Any]], rate: float, done: int) -> str:
        """Why the runs part, in the first trial of a set in which they do. `done` sets came before."""
        start, times = done * len(_FAR), _TIMES if done == 1 else 1
        pending = deque(Trial(number, far, rate, times=times) for number, far in enumerate(_FAR, start))
        taken = set[tuple[Hook, bool]]()
        while pending:
            trial = pending.popleft()
            if trial.turns and trial.turns[-1] in taken:
                continue
            self.out_of_range = self.broken = False
            first = Coupled(self.plan, trial)
            try:
                self._trial(first, copiers)
            except Parted as error:
                # The bound is for the reals, which floats cannot follow so far out. And a turn may lead
                # past the test that kept a value finite.
                if not (self.broken and (trial.turns or (trial.far and self.out_of_range))):
                    where = first.ways.get(trial.turns[-1]) if trial.turns else None
                    return f"{error}, if a test goes the rare way{where}" if where else str(error)
                self.may_diverge = True
            self.may_diverge |= first.picks
            taken.update(*((first.ways, trial.turns) if times == 1 else (trial.turns[-1:],)))
            pending += (trial._replace(turns=(*trial.turns, (hook, not way))) for hook, way in first.ways)
        return ""

    def doubt(self, copiers: Sequence[Callable[[], Any]], notes: Notes) -> str:
        """What speaks against the bound, if anything does."""
        rate = max((family.rate for _, family in self.cost.lines if family.rate < 1), default=1.0)
        outer, self.session.rules = self.session.rules, CoupledRules()
        try:
            sets = max(1, min(_MOST_SETS, _WORK // (notes.work + notes.unfollowed + notes.bulk // 100)))
            for done in range(sets):
                if parting := self._parting(copiers, rate, done):
                    return f"a run on plain numbers does not confirm the bound: {parting}"
            if self._overflows(copiers, rate, notes, sets):
                return (
                    f"with the noise {SCALES} scales out, `exp` overflows or underflows in a way that "
                    "the data can change; bound the exponent, or take the largest off"
                )
            if self._gives_nan_on_one(copiers, rate):
                return (
                    f"with the noise {SCALES} scales out, a released value overflows, and a row then gives "
                    "NaN on one input alone; clip what is released"
                )
        finally:
            self.session.rules = outer
        return ""
