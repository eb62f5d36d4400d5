"""The cost of a mechanism on a pair. Every "holds" that composition gives rests on a cost found here."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from exactdp.engine.analysis import reach_of, require_outermost, taken_over
from exactdp.engine.calling import Mechanism, caller, copier
from exactdp.engine.capture.generators import SECRET_SEED
from exactdp.engine.checks.namesakes import Namesakes
from exactdp.engine.session import Effort, Session
from exactdp.engine.state import bytecode
from exactdp.engine.support import progress
from exactdp.engine.symbolic.rules import Rules
from exactdp.engine.symbolic.run import BaseRun, refuse
from exactdp.properties.composition.accounting import Accountant
from exactdp.properties.composition.bounds import precision
from exactdp.properties.composition.bounds.tracked import NoRule, Unfollowed
from exactdp.properties.composition.confirming.trials import Trials
from exactdp.properties.composition.cost import Cost, Noise, Place
from exactdp.properties.composition.following.noise import Notes, Tactics
from exactdp.properties.composition.following.objects import Final, Fork, NeedsCases, Pair, Reused, pair
from exactdp.properties.composition.following.statements import Follower
from exactdp.properties.composition.following.store import Divided, NotPlain
from exactdp.properties.composition.spots import Mark

ASSUMPTIONS = (
    SECRET_SEED,
    "arithmetic on released values is over the reals, so it neither rounds nor overflows",
)
_MOST_PASSES = 5
_MORE_WORK = 20, 100_000  # times that of a pass that found a bound, and then this much
_UNSEEN = "a draw is made by code that cannot be followed; draw in plain Python functions"


@dataclass(frozen=True)
class Outcome:
    """The cost on one pair; or if there is none, the `trouble` and its place."""

    account: Accountant | None
    trouble: str = ""
    place: Place | None = None
    notes: Notes = field(default_factory=Notes)
    marks: frozenset[Mark] = frozenset()
    assumptions: tuple[str, ...] = ()


class _Rules(Rules):
    """The follower makes every draw itself, so any other is refused."""

    @property
    def exact_laws(self) -> Any:
        refuse(_UNSEEN)

    def draw(self, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        refuse(_UNSEEN)


class _Run(BaseRun):
    values = ()

    def number(self, law: Any = None) -> Any:
        refuse(_UNSEEN)

    pick = number


def _follow(
    follower: Follower, mechanism: Mechanism, inputs: Sequence[Any], generator: Callable[[], Any]
) -> Cost:
    call, data = caller(mechanism), pair(*inputs)
    follower.generator, follower.depth = generator, 0 if call is mechanism else -1
    follower.from_outside(call)
    if type(data) is Pair:
        # The rows of the inputs themselves show best which one was added.
        shapes = [
            each.shape[:1] if type(each) is np.ndarray else (len(each),) if type(each) is list else ()
            for each in inputs
        ]
        if all(shapes) and shapes[0] != shapes[1]:
            follower.alignment((*shapes[0], *shapes[1]), *inputs)
    ways = follower.run(lambda: follower.invoke(call, [data, generator()], {}), follower.state)
    if not ways:
        raise Unfollowed("the code raises on every path")
    for follower.state, output in ways:
        follower.place = follower.returned or follower.place
        follower.end(output, "the output")
    if all(output is None for _, output in ways):
        raise Unfollowed("the code returns None on every path; return what it releases")
    return follower.ended.closed(follower.notes.thresholds)


class _Bounder:
    def __init__(
        self, session: Session, mechanism: Mechanism, work: float, seen: Outcome | None = None
    ) -> None:
        self.session, self.mechanism, self.work, self.seen = session, mechanism, work, seen
        self.most = math.inf
        self.single = False  # whether some pass has met `float32`

    def attempt(
        self, copiers: Sequence[Callable[[], Any]], tactics: Tactics
    ) -> tuple[Outcome, Notes, type | None]:
        notes, seen, self.seen = Notes(), self.seen, None
        if seen is not None and seen.account is not None:
            return seen, seen.notes, None
        for done in range(_MOST_PASSES):
            notes = Notes(shifts=notes.shifts, hasty=done < 2)
            follower, found = Follower(tactics, notes), list[Any]()
            was_single = self.single
            follower.patience, follower.most = self.work, self.most

            def body(follower: Follower = follower, found: list[Any] = found) -> None:
                try:
                    with np.errstate(all="ignore"), precision.starting(self.single):
                        found.append(
                            _follow(
                                follower,
                                self.mechanism,
                                [fresh() for fresh in copiers],
                                self.session.generator,
                            )
                        )
                        self.single = precision.is_single()
                except Unfollowed as error:
                    found.append(error)
                except (NotPlain, Divided, Fork, Exception):
                    found.append(Unfollowed("there is no rule for this line; split it into simpler ones"))

            self.session.execute(_Run(), body)
            notes.work = follower.work
            if notes.hasty and not notes.settled:
                continue
            if not found or isinstance(found[0], Unfollowed):
                trouble = found[0] if found else Unfollowed("the code stops the interpreter")
                return (
                    Outcome(None, str(trouble), trouble.place or follower.place, notes),
                    notes,
                    type(trouble),
                )
            # A value from earlier in the code may be cast to `float32` later, or meet one in the next round.
            if notes.settled and self.single == was_single:
                return Outcome(Accountant(found[0]), "", None, notes, frozenset(follower.marks)), notes, None
        return Outcome(None, "how far the answers of a sparse vector can move did not settle"), notes, None

    def outcomes(
        self, copiers: Sequence[Callable[[], Any]], first: Tactics
    ) -> Iterator[tuple[Tactics, Outcome]]:
        """One for each set of tactics that could do better than those before."""
        pending, tried, self.most = [first, Tactics()], set(), math.inf
        while pending:
            if (tactics := pending.pop(0)) in tried:
                continue
            tried.add(tactics)
            outcome, notes, trouble = self.attempt(copiers, tactics)
            if trouble is not NeedsCases:
                yield tactics, outcome
            if trouble is Final:
                return
            if outcome.account is not None:  # A tighter bound is not worth any amount of work.
                self.most = min(self.most, _MORE_WORK[0] * notes.work + _MORE_WORK[1])
            lines = outcome.account.cost.lines if outcome.account else {}
            pending += [replace(tactics, cases=True)] if notes.has_cases else []
            pending += [replace(tactics, apart=True)] if notes.merged_cases and not outcome.account else []
            pending += [replace(tactics, lists=True)] if notes.merged_lists and not outcome.account else []
            pending += [replace(tactics, prompt=True)] if notes.added_to else []
            pending += [replace(tactics, patient=True)] if notes.skipped and trouble is NoRule else []
            pending += (
                [replace(tactics, below=True)]
                if any(family.noise is Noise.HIT for _, family in lines)
                else []
            )
            pending += [replace(tactics, eager=True)] if trouble is Reused and notes.kept_secret else []


def _prepare(session: Session) -> None:
    session.rules = _Rules()


def look(mechanism: Mechanism, pair: Sequence[Any], work: float) -> Outcome:
    """A first try with little work, for its notes. Code with no loop is not followed at all."""
    require_outermost()
    reach = reach_of(mechanism, pair)
    if not any(bytecode.has_loop(inner) for code in reach.codes for inner in bytecode.with_inner(code)):
        return Outcome(None)
    copiers = [copier(data, mechanism) for data in pair]
    with taken_over(reach, Effort(1), False, _prepare) as session:
        bounder = _Bounder(session, mechanism, work)
        outcome, notes, trouble = bounder.attempt(copiers, Tactics())
        if trouble in (NoRule, NeedsCases) and notes.has_cases:
            outcome = replace(bounder.attempt(copiers, Tactics(cases=True))[0], account=None)
        return replace(outcome, account=None) if session.guards.state.look() else outcome


def bounds(
    mechanism: Mechanism,
    inputs: Sequence[Any],
    indices: Sequence[tuple[int, int]],
    measure: Callable[[Accountant], float],
    enough: float,
    work: float = float("inf"),
    seen: Outcome | None = None,
) -> list[Outcome]:
    """For each pair, the outcome of least `measure`, or the first that is at most `enough`.

    It stops after a pair that has no cost, or none within a positive `enough`. Call it under `working`.
    If every pair has one, each is put to trials on plain numbers.
    `seen` is what `look` found on the first pair.
    """
    require_outermost()
    copiers, found, tactics = [copier(data, mechanism) for data in inputs], list[Outcome](), Tactics()
    if "raise" in np.geterr().values() or "call" in np.geterr().values():
        return [Outcome(None, "NumPy is set to raise on floating-point errors, which the data could cause")]
    namesakes = Namesakes(mechanism, copiers, reach := reach_of(mechanism, inputs))
    with taken_over(reach, Effort(1), False, _prepare) as session:
        bounder, outputs = _Bounder(session, mechanism, work, seen), list[Any]()

        def explore() -> None:
            nonlocal tactics
            found.clear()
            for first, second in indices:
                progress.report("pairs", len(found), len(indices))
                tried: list[tuple[float, bool, int, Tactics, Outcome]] = []
                for own, outcome in bounder.outcomes((copiers[first], copiers[second]), tactics):
                    size = measure(outcome.account) if outcome.account else float("inf")
                    tried.append((size, outcome.account is None, len(tried), own, outcome))
                    if size <= enough:
                        break
                size, failed, _, tactics, outcome = min(tried)
                found.append(outcome)
                if failed or 0 <= enough < size:
                    return

        def confirm() -> list[Any]:
            tried = []
            for (first, second), outcome in zip(indices, found, strict=True):
                assert outcome.account is not None
                most = max(outcome.notes.thresholds.values(), default=0.0)
                trials = Trials(session, mechanism, outcome.account.cost, outcome.marks, most)
                pair = namesakes.copiers[first], namesakes.copiers[second]
                tried.append((trials.doubt(pair, outcome.notes), trials.outputs))
                if tried[-1][0]:
                    break
            return tried

        session.guards.steady(explore, lambda first, second: True)
        last = found[-1].account
        if last and len(found) == len(indices) and not 0 <= enough < measure(last):
            *clear, (doubt, _) = tried = session.guards.steady(confirm, operator.eq)
            outputs = [output for _, own in tried for output in own]
            if doubt:
                found[len(clear) :] = [Outcome(None, doubt, None, found[len(clear)].notes)]
            elif untested := session.samplers.untested():
                found[-1] = Outcome(None, f"no trial calls {untested[0]}, so its declared law is not tested")
    if found[-1].account:
        namesakes.require_none()
        session.guards.generators.check_outputs(session.reach, outputs)
    return [replace(outcome, assumptions=tuple(session.assumptions)) for outcome in found]
