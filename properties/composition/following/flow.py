"""Control: following several states, one input at a time, exceptions, and loops of unknown length."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

from exactdp.engine.support import deadline
from exactdp.engine.support.signals import Signal
from exactdp.properties.composition.bounds.tracked import Unfollowed
from exactdp.properties.composition.cost import Cost
from exactdp.properties.composition.following.merging import Merging, Widening
from exactdp.properties.composition.following.noise import Notes, Tactics
from exactdp.properties.composition.following.objects import Diverged, Entry, Final, Fork, State, Ways, pair
from exactdp.properties.composition.spots import Mark

_MOST_ROUNDS = 16
UNBOUNDED = (
    "the number of noisy steps in this loop has no bound; count the rounds, and stop at a fixed number"
)


class Spent(Signal):
    """A part of the code has used up the work allowed for following it."""


class Thrown(NamedTuple):
    """`error` is None if it is not known. A `native` one may be the follower's doing, so it ends no path."""

    state: State
    error: Any
    native: bool = False


class Flow(Merging):
    """
    Attributes:
        done: The parts of the present statement that have been worked out. After a fork it is run again.
        catching: For each enclosing `try`, what was raised in it. None where the inputs are followed apart.
        ended: The cost of the paths that have ended.
        marks: Where those took their steps, and where any path forked.
    """

    def __init__(self, tactics: Tactics, notes: Notes) -> None:
        super().__init__(tactics, notes)
        self.done: dict[Any, Any] = {}
        self.catching: list[list[Thrown] | None] = []
        self.arguments: list[Any] = []  # those of the function that is being called
        self.ended = Cost()
        self.marks: set[Mark] = set()
        self.allowed, self._checked = float("inf"), 0
        self.patience = float("inf")  # the work allowed before the first step; each step adds more
        self.most = float("inf")  # and in all

    def tick(self) -> None:
        self.work += 1
        if self.work - self._checked > 200:
            self._checked = self.work
            deadline.check()
            # Where no step depends on an earlier one, more steps are no reason to go on for ever.
            steps = self.state.cost.steps
            if self.work > min(
                self.most, self.patience * (1 + (4 * steps if self.notes.adaptive else min(steps, 1)))
            ):
                self.notes.cut_short = True
                raise Final("there is too much to follow between the noisy steps")
            if self.work > self.allowed:
                raise Spent

    @contextmanager
    def allowing(self, work: float) -> Iterator[None]:
        outer, self.allowed = self.allowed, min(self.allowed, self.work + work)
        try:
            yield
        finally:
            self.allowed = outer

    def run(
        self, work: Callable[[], Any], state: State, done: dict[Any, Any] | None = None
    ) -> list[tuple[State, Any]]:
        """Each state in which the work ends, with its result."""
        outer, pending, found = self.done, [(state, done or {})], []
        try:
            while pending:
                self.state, self.done = pending.pop()
                self.tick()
                try:
                    result = work()
                    found += result.ways if type(result) is Ways else [(self.state, result)]
                except Fork as fork:
                    pending += [(each, self.done | more) for each, more in reversed(fork.ways)]
        finally:
            self.done = outer
        return found

    def settle(self, ways: list[tuple[State, Any]], wholly: bool = False) -> Any:
        """The result with its states merged: a value if one state is left, which is then the present one."""
        if len(ways) > 1:
            key = object()
            for state, value in ways:
                state.cells[key] = Entry(value)
            ways = [
                (state, state.cells.pop(key).value)
                for state in self.gather([state for state, _ in ways], wholly)
            ]
        if not ways:
            raise Fork([])
        if len(ways) > 1:
            return Ways(ways)
        self.state, value = ways[0]
        return value

    def single(self, result: Any) -> Any:
        return self.settle(result.ways, True) if type(result) is Ways else result

    def apart(self, work: Callable[[], Any]) -> Any:
        """The work on each input in turn."""
        if self.side is not None:
            raise Unfollowed("the data take a way that cannot be followed")

        def alone() -> Any:
            self.catching.append(None)
            try:
                return self.settle(self.run(work, self.state, dict(self.done)), True)
            finally:
                self.catching.pop()

        return pair(*self.each_side(alone))

    def throw(self, error: Any, native: bool = False) -> NoReturn:
        caught = self.catching[-1] if self.catching else None
        if caught is not None:
            caught.append(Thrown(self.state, error, native))
        elif native:
            raise Unfollowed(f"the code raises {error!r}")
        elif self.catching:
            raise Diverged("the data decide whether an exception is raised")
        else:
            self.end(error, "the exception")
        raise Fork([])

    def may_raise(self) -> None:
        """What is done now could raise for some released values, though on both inputs alike."""
        if self.side is not None:
            raise Unfollowed(
                "this step is taken on one input only, and could raise there; use plain arithmetic"
            )
        if self.catching and self.catching[-1] is not None:
            self.catching[-1].append(Thrown(self.state.copy(), None))

    def end(self, output: Any, what: str) -> None:
        reached = self.reach([output])
        for lost in reached.lost:
            if lost.refusal is not Unfollowed:
                raise lost.refusal(lost.reason)
        if reached.secret:
            raise Unfollowed(f"the data reach {what} without noise")
        if reached.closures or reached.generators:
            raise Unfollowed(
                f"{what} holds a function or a generator, through which the data or the noise could be read"
            )
        self.release_unused()
        self.ended = self.ended.either(self.state.cost)
        self.marks |= self.state.marks

    def alive(self) -> dict[int, Any]:
        """The objects that the variables and the arguments lead to."""
        cells = self.state.cells
        with self.on(None):
            variables = [entry.value for entry in cells.values() if entry.owner is None]
            reached = self.reach([*variables, *self.arguments], releasing=False)
        return (
            reached.objects
            | self.given
            | {key: entry.owner for key, entry in cells.items() if entry.owner is not None}
        )

    def repeatedly(self, one_round: Callable[[State], list[State]]) -> State:
        """A state that stands for the present one after any number of rounds."""
        if self.side is not None:
            raise Unfollowed("a loop of unknown length runs on one input only")
        head, widening = self.state, Widening()
        for _ in range(_MOST_ROUNDS):
            widening.changed, written, steps, facts = (
                False,
                set(widening.written),
                head.cost.steps,
                len(head.facts),
            )
            widening.before = self._in(head, self.alive) | {id(widening.token): widening.token}
            for state in one_round(head.copy()):
                head = self.merge(head, state, widening)
            spent = head.cost.steps > steps
            if not (widening.changed or spent) and widening.written <= written and len(head.facts) == facts:
                return head
        raise Unfollowed(UNBOUNDED if spent else "what this loop does to its variables could not be bounded")
