"""One run of the user's code: down a recorded path and on into new ground, or again on plain numbers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache, wraps
from itertools import count, cycle, islice
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, ParamSpec, TypeVar

from flint import fmpq

from exactdp.engine.errors import TimedOut, TooManyPaths, Unsupported
from exactdp.engine.measure import linear, spans
from exactdp.engine.measure.density import Density, window
from exactdp.engine.measure.ordering import Constraint
from exactdp.engine.measure.race import Race
from exactdp.engine.numbers.field import ONE, to_rational
from exactdp.engine.numbers.number import UNIT, Number
from exactdp.engine.support import progress
from exactdp.engine.support.signals import Abandoned, Refusal, Restart, Signal, user_line
from exactdp.engine.symbolic.options import Options
from exactdp.engine.symbolic.region import UNIT_INTERVAL, Point, Region, Retired, Variable, scattered

if TYPE_CHECKING:
    from exactdp.engine.symbolic.rules import Rules

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
AnyReplay = TypeVar("AnyReplay", bound="Replay")

_UNREPEATABLE = (
    "the same draws led to different behaviour on two runs, so the code uses randomness or state that the "
    "engine does not control (native code, the clock, a cache); draw from `rng` and keep no state"
)
_FRESH_STEPS = 64
# Where in its range each draw is put on a rerun. The lists look unrelated to each other.
_SHARES = [[scattered(97 * row + index) for index in range(97)] for row in range(61)]
RAGGED_WIDTH = fmpq(1, 2**90)
_serials, _new_tuple = count(), tuple.__new__

# A choice, its rough and its exact probability (a weight times a factor), and a new point if it needs one.
Side = tuple[int, float, fmpq, Number, Point | None]


class Unrepeatable(Refusal):
    """The code did not ask for the same draws as on an earlier run down the same path."""

    def __init__(self, message: str = _UNREPEATABLE) -> None:
        super().__init__(message)


class Branch(NamedTuple):
    """A path not yet taken: the first `depth` decisions of an earlier run, and then `choice`."""

    rank: float  # minus its rough probability
    serial: int
    choices: list[int]
    sites: list[Any]
    depth: int
    choice: int
    weight: fmpq
    factor: Number
    point: Point


class _Fork(tuple[Any, ...]):
    """What a branch depends on, with the constraints of each way for later runs to reuse."""

    ways: dict[int, list[Constraint] | None]


class _Current:
    """The run in progress, if any, and the thread that it belongs to."""

    run: Any = None
    rules: Rules  # of the latest session
    thread = 0


class _Here(threading.local):
    """The same run, but only in its own thread: one lookup for the commonest draws."""

    run: Any = None


current, here = _Current(), _Here()


def stop(signal: Signal) -> NoReturn:
    """Raise `signal`, and remember it in case the user's code swallows it."""
    run = current.run
    if run is not None and run.signal is None:
        run.signal = signal
    raise signal


def refuse(cause: str) -> NoReturn:
    stop(Refusal(cause + user_line()))


def refuse_unrepeatable() -> NoReturn:
    stop(Unrepeatable(_UNREPEATABLE + user_line()))


def refuse_step() -> NoReturn:
    refuse("this step is not followed on unknown numbers; keep to sums, multiples and comparisons")


def aside(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Mark work that a library does for a method, whose draws and native calls are not the mechanism's."""

    @wraps(function)
    def wrapper(*args: Parameters.args, **named: Parameters.kwargs) -> Result:
        if (run := here.run) is None:
            return function(*args, **named)
        try:
            current.run = here.run = None
            return function(*args, **named)
        except (Signal, Unsupported) as trouble:
            # The mechanism may swallow it.
            if run.signal is None and not isinstance(trouble, TimedOut):
                run.signal = trouble if isinstance(trouble, Signal) else Refusal(str(trouble))
            raise
        finally:
            current.run = here.run = run

    return wrapper


def active() -> Any:
    """The run that a draw belongs to."""
    if (run := here.run) is not None and run.signal is None:
        return run
    run = current.run
    if run is None:
        raise RuntimeError("a generator or noisy value from an exactdp analysis was used after it ended")
    if threading.get_ident() != current.thread:
        refuse("randomness is drawn in another thread, in no fixed order; draw in the calling thread")
    if run.signal is not None:
        raise run.signal
    return run


_satisfy = aside(Region.satisfy)


@lru_cache(maxsize=4096)
def _sides(lo: float, cut: float, hi: float) -> list[Side]:
    below = (to_rational(cut) - to_rational(lo)) / (to_rational(hi) - to_rational(lo))
    sides: list[Side] = [(0, float(1 - below), 1 - below, UNIT, None), (1, float(below), below, UNIT, None)]
    return sorted(sides, key=lambda side: -side[1])


class BaseRun:
    """What any call of the user's code leaves behind. Few runs set these, so the defaults are the class's.

    Attributes:
        session: The analysis that this run is part of.
        signal: What stopped the run, in case the code swallows it.
        seeded: Whether the code has seeded a generator that other code may draw from.
        seeded_generators: By a generator's id, what keeps its known stream; None once it is secret again.
        entropy: For each fresh seed that was handed out, the spawn keys of the generators made from it.
        fresh_bits: The bit generators with fresh seeds that stand-ins took the place of.
        undo: What to call when the run ends, in this order.
        raised_at: The user's line that raised, if the output is an exception.
        single: Whether it went on computing with noise that was cast to single precision.
        stands_for_jax: Whether an array of noise stands for JAX's, which never changes and narrows a double.
        too_deep: Whether the code ran out of stack or memory.
        products: The loops whose rounds are each one draw, if any.
    """

    session: Any
    signal: Signal | None = None
    symbolic = exact = lazy = seeded = single = stands_for_jax = too_deep = False
    seeded_generators: Mapping[int, Any] = MappingProxyType({})
    entropy: Mapping[int, set[tuple[int, ...]]] = MappingProxyType({})
    fresh_bits: tuple[Any, ...] = ()
    undo: tuple[Callable[[], None], ...] = ()
    raised_at = ""
    products: Any = None

    def note_seed(self, generator: object, stream: Any) -> None:
        self.seeded_generators = {**self.seeded_generators, id(generator): stream}

    def note_draw(self, generator: object) -> None:
        """Of a generator that code can seed."""
        if id(generator) not in self.seeded_generators:
            self.session.guards.generators.drawn_as_found.add(id(generator))

    def note_entropy(self, seed: int) -> None:
        self.entropy = {**self.entropy, seed: set()}

    def at_end(self, undo: Callable[[], None]) -> None:
        self.undo = (undo, *self.undo)


class Replay(BaseRun):
    """Follows `branch`, then takes one side of each new decision and notes the others in `found`.

    Each method's run adds the kinds of branching that it can follow. The others are refused.
    """

    symbolic = True

    def __init__(self, branch: Branch | None, lazy: bool = False, enumerating: bool = False) -> None:
        self.lazy, self.enumerating = lazy, enumerating
        self.forcing = 0
        self.signal = None
        self.draws: list[Any] = []  # how to repeat each draw on plain numbers
        self.found: list[Branch] = []
        self.position = 0
        self.endless = self.paused = False
        self.region = Region()
        if branch is None:
            self.choices: list[int] = []
            self.sites: list[Any] = []
            self.size, self.weight, self.factor, known = 1.0, ONE, UNIT, 0
        else:
            rank, _, choices, sites, depth, choice, self.weight, self.factor, self.region.point = branch
            known = depth + 1
            self.choices, self.sites, self.size = choices[:depth], sites[:known], -rank
            self.choices.append(choice)
        self.known, self.budget = known, 2 * known + _FRESH_STEPS

    def recall(self, site: Any) -> int:
        """The recorded decision here, or -1 on new ground."""
        position = self.position
        if position >= self.known:
            return -1
        if self.sites[position] != site:
            refuse_unrepeatable()
        self.position = position + 1
        return self.choices[position]

    def decide(self, site: Any, sides: list[Side]) -> int:
        """Take the first of `sides`, and note the others."""
        if self.signal is not None:
            raise self.signal
        depth = self.position
        self.sites.append(site)
        # A loop's likelier side may never end, so a run goes only so far before the others get their turn.
        go_on = depth < self.budget
        choices, sites, region = self.choices, self.sites, self.region
        for choice, size, weight, factor, point in sides[go_on:]:
            rank, weight = -size * self.size, weight * self.weight
            factor = self.factor if factor is UNIT else self.factor * factor
            fields = (
                rank,
                next(_serials),
                choices,
                sites,
                depth,
                choice,
                weight,
                factor,
                point or region.point,
            )
            self.found.append(_new_tuple(Branch, fields))
        if not go_on:
            self.paused = True
            stop(Abandoned())
        choice, size, weight, factor, point = sides[0]
        region.point = point or region.point
        self.size *= size
        self.weight *= weight
        if factor is not UNIT:
            self.factor *= factor
        self.choices.append(choice)
        self.position = depth + 1
        return choice

    def take(self, site: Any, possible: Callable[[], Sequence[int]]) -> int:
        """Branch with no regard to probability. On new ground, `possible()` lists the sides."""
        if (choice := self.recall(site)) >= 0:
            return choice
        if self.position >= self.budget:
            refuse(f"a path makes more than {self.budget} decisions; this method needs loops that end")
        first, *rest = possible()
        return self.decide(site, [(side, 1.0, ONE, UNIT, None) for side in (first, *rest[::-1])])

    def pick(self, options: Options) -> int:
        """Make a finite draw now."""
        choice = self.choose(options)
        self.draws.append((options.key, choice))
        return choice

    def noise(self, law: Density, weight: Number = UNIT) -> Variable:
        """Draw from a law with infinitely many outcomes."""
        self.draws.append(variable := self.region.new(law, weight))
        return variable

    def choose(self, options: Options) -> int:
        """Branch on a finite draw."""
        refuse_step()

    def split(self, lo: float, cut: float, hi: float) -> int:
        """Branch on whether a uniform on (lo, hi) is below `cut`, which lies inside."""
        refuse_step()

    def below(self, variable: Variable, cut: fmpq) -> bool:
        """Branch on whether the variable is below `cut`."""
        refuse_step()

    def require_plain(self, form: linear.Form) -> None:
        """Check that these variables may be tied to others, or released."""
        refuse_step()


def every_path(
    start: Callable[[Branch | None], AnyReplay], follow: Callable[[AnyReplay], Result], most: int
) -> list[Result]:
    """What `follow` makes of one run down each path of a finite tree, depth first."""
    pending: list[Branch | None] = [None]
    results: list[Result] = []
    while pending:
        if len(results) + len(pending) > most:
            raise TooManyPaths(
                f"the code has more than {most:,} paths; raise `max_paths` or use smaller inputs"
            )
        run = start(pending.pop())
        try:
            results.append(follow(run))
        except Restart:
            pending, results = [None], []
            continue
        if run.position < run.known:
            raise Unrepeatable
        pending += run.found
        progress.report("paths", len(results))
    return results


class Run(Replay):
    """A run of the exact method, which takes the likelier side first and ignores what has probability 0.

    The path's probability is `weight · factor`, times that of the region.

    Attributes:
        derived: The variable that stands for a floor or a logarithm, or a tally, by what it was taken of.
        classes: For each variable that seeded a hash, the remainders that it gives.
        exposed: What counts as released, beside the output.
        summed: The finite draws that were added up as coins.
        reused: Why a variable was retired, if the run was refused for using it again.
        far: Whether a logarithm's point lies where floats cannot follow it.
        worth_deferring: Whether putting off the branching may save paths.
        sorts: Whether noisy values were sorted.
    """

    exact = True  # short routes that pass by the rules must check this
    derived: Mapping[Hashable, Any] = MappingProxyType({})
    classes: Mapping[int, Any] = MappingProxyType({})
    exposed: tuple[Any, ...] = ()
    summed: frozenset[int] = frozenset()
    reused: Retired | None = None
    far = worth_deferring = sorts = False

    def again(self) -> Run:
        """A run down the same path, and no further."""
        twin = Run(None, lazy=self.lazy, enumerating=self.enumerating)
        twin.choices, twin.sites, twin.known = list(self.choices), list(self.sites), len(self.choices)
        twin.region.point, twin.budget = self.region.point, 0
        return twin

    @property
    def is_plain(self) -> bool:
        """Whether every draw so far was a plain value."""
        return all(type(draw) is tuple for draw in self.draws)

    def noises(self) -> list[Density]:
        """The law of each draw that has infinitely many outcomes."""
        return [draw.law for draw in self.draws if hasattr(type(draw), "law")]

    def choose(self, options: Options) -> int:
        if len(options.live) == 1:
            return options.live[0]
        choice = self.recall(options.key)
        if choice >= 0:
            return choice
        sides: list[Side] = []
        for index in options.live:
            chance = options.chances[index]
            weight, factor = (ONE, chance) if chance.rational is None else (chance.rational, UNIT)
            sides.append((index, options.sizes[index], weight, factor, None))
        return self.decide(options.key, sides)

    def split(self, lo: float, cut: float, hi: float) -> int:
        return self.recall(cut) if self.position < self.known else self.decide(cut, _sides(lo, cut, hi))

    def below(self, variable: Variable, cut: fmpq) -> bool:
        if variable.law.discrete:
            cut = spans.ceil(cut)
        if not variable.lo < cut < variable.hi:
            return bool(cut >= variable.hi)
        self.require_live(variable)
        if variable.shared:
            under = Constraint({variable.index: -ONE}, cut - int(variable.law.discrete))
            return bool(
                self.branch(
                    (variable.index, cut),
                    2,
                    lambda side: [under if side else Constraint({variable.index: ONE}, -cut)],
                )
            )
        if variable.ragged is not None and cut <= variable.lo + RAGGED_WIDTH:
            refuse("a logarithm is compared with a number too close to its least value; move that number")
        choice = self.recall(site := (cut,))
        if choice < 0:
            sizes = variable.chance_below(cut)[::-1]
            sides: list[Side] = [(side, sizes[side], ONE, UNIT, None) for side in (0, 1)]
            choice = self.decide(site, sides[::-1] if sizes[1] > sizes[0] else sides)
        variable.cuts += 1
        if choice:
            variable.hi = cut
        else:
            variable.lo, variable.ragged = cut, None
        return bool(choice)

    def branch(
        self,
        site: tuple[Any, ...],
        ways: int,
        side: Callable[[int], list[Constraint] | None],
        race: Race | None = None,
    ) -> int:
        """Branch several ways. `side(i)` gives the constraints of way i, or None if it cannot happen.

        The ways may be those of a `race`, which gives a point for each with no search.
        """
        position, choice = self.position, self.recall(site)
        if choice < 0:
            fork = _Fork(site)
            fork.ways = {} if race else {index: side(index) for index in range(ways)}
            points = list(enumerate(self.region.winning(race, position))) if race else []
            for index, wanted in fork.ways.items():
                if wanted is not None and (point := _satisfy(self.region, wanted, position)) is not None:
                    points.append((index, point))
            choice = self.decide(
                fork, [(index, 1 / len(points), ONE, UNIT, point) for index, point in points]
            )
        if choice not in (known := self.sites[position].ways):
            known[choice] = side(choice)
        for constraint in known[choice]:
            self.region.add(constraint)
        return choice

    @property
    def may_race(self) -> bool:
        """A recorded decision is made as it was. The runs that merge states need to see each constraint."""
        if self.position < self.known:
            return type(self.sites[self.position]) is Race
        is_plain = type(self) in (Run, Probe) and not self.lazy  # A lazy one may have released a value.
        return is_plain and self.session.shortcuts.get(Retired.RACED, True)

    def race(self, race: Race) -> int:
        """Branch on the winner. If the code goes on to use the values, the exploration starts again."""
        position, winner, size = self.position, self.recall(race), len(race.indices)
        if winner < 0:
            winner = self.decide(race, [(index, 1 / size, ONE, UNIT, None) for index in range(size)])
        self.region.races.append((self.sites[position], winner))
        variables, raced = self.region.variables, Retired.RACED
        for index in race.indices:
            variables[index].retired = raced
        return winner

    def require_live(self, variable: Variable) -> None:
        if variable.retired in (Retired.DIVIDED, Retired.RACED):
            self.session.shortcuts[variable.retired] = False
            stop(Restart())
        if variable.retired is not None:
            self.reused = variable.retired
            refuse(f"a noisy value is used again after {self.reused.value}; use only the result from then on")

    def require_plain(self, form: linear.Form) -> None:
        for index in form:
            variable = self.region.variables[index]
            self.require_live(variable)
            if variable.ragged is not None:
                refuse("log is taken of a uniform whose range is not (0, 1); scale after the log instead")

    def concrete(self, salt: int, side: int = 0, opposed: int = 0) -> tuple[list[Any], Point]:
        """Plain values of the draws that lead down this path, and the point that they come from."""
        point = self.region.complete(salt, side, opposed) if self.region.variables else {}
        shares, all_bare = _SHARES[salt % 61], not (self.region.variables or self.lazy)
        values = [
            draw
            if type(draw) is tuple
            # A uniform that has needed no variable is the commonest draw, so it is worked out in place.
            else draw._lo + (draw._hi - draw._lo) * share
            if all_bare or getattr(draw, "_value", draw) is None
            else draw._concrete(point, share)
            for draw, share in zip(self.draws, shares if len(self.draws) <= 97 else cycle(shares))  # noqa: B905
        ]
        return values, point


class Probe(Run):
    """Goes on repeating a branch's last `period` decisions, to see whether the path ever ends."""

    def __init__(self, branch: Branch, period: int, depth: int, *, lazy: bool, enumerating: bool) -> None:
        super().__init__(branch, lazy=lazy, enumerating=enumerating)
        self.period, self.budget, self.most_ties = period, self.known + depth, depth

    def decide(self, site: Any, sides: list[Side]) -> int:
        last = self.region.constraints[-1].form if self.region.constraints else ()
        knotted = min([len(self.region.uses[index]) for index in last], default=0) > self.most_ties
        if self.position >= self.budget or knotted:
            self.endless = True
            stop(Abandoned())
        wish = self.choices[-self.period]
        choice, _, _, _, point = next((side for side in sides if side[0] == wish), sides[0])
        self.region.point = point or self.region.point
        self.sites.append(site)
        self.choices.append(choice)
        self.position += 1
        return choice


class Rerun(BaseRun):
    """The same path on plain numbers, with no stand-in in sight. `laws` are those of the noise drawn.

    `unset` is the sign of what `np.empty` is filled with.
    """

    unset = -1

    def __init__(self, values: list[Any]) -> None:
        self.laws: list[Density] = []
        self.planned = values
        self.values: Iterator[Any] = iter(values)
        self.signal = None

    def pick(self, options: Options) -> int:
        value = next(self.values, None)
        if type(value) is not tuple or value[0] != options.key:
            refuse_unrepeatable()
        return value[1]  # type: ignore[no-any-return]

    def number(self, law: Density | None = None) -> Any:
        if law is not None:
            self.laws.append(law)
        value = next(self.values, None)
        if value is None or type(value) is tuple:
            refuse_unrepeatable()
        return value

    def numbers(self, law: Density, size: int) -> list[Any]:
        self.laws += [law] * size
        values = list(islice(self.values, size))
        if len(values) < size or tuple in map(type, values):
            refuse_unrepeatable()
        return values


def uniform_variable(run: Replay, lo: float, hi: float) -> Variable:
    """A variable for a uniform that float comparisons have already confined to (lo, hi)."""
    if (lo, hi) == (0.0, 1.0):
        return run.region.new(UNIT_INTERVAL)
    start, end = to_rational(lo), to_rational(hi)
    return run.region.new(window(start, end, False), Number.of(1 / (end - start)))


def exact_run() -> Run:
    """The run in progress, for a step that is right only up to events of probability 0."""
    run: Run = here.run
    if (run is None or not run.exact or run.signal is not None) and not active().exact:
        refuse_step()
    return run
