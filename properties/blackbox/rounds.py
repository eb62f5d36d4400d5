"""The rounds of an audit, and how they share its error.

Events are chosen on the calls made so far and counted on new calls only. So the error is shared among the
few events that are counted, however many pairs and events were looked through to choose them. Every look
at a count has its share fixed beforehand, so the audit may stop at any of them, for any reason.
"""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from scipy import special

from exactdp.engine.calling import Mechanism
from exactdp.engine.errors import TimedOut
from exactdp.engine.support import deadline
from exactdp.properties.blackbox import prospects
from exactdp.properties.blackbox.batches import Batched
from exactdp.properties.blackbox.bounds import Measure
from exactdp.properties.blackbox.choosing import Goal, candidates
from exactdp.properties.blackbox.counting import Counted, Pair, Tracked
from exactdp.properties.blackbox.drawing import Source
from exactdp.properties.blackbox.events import Range
from exactdp.properties.blackbox.memory import OPENING_CALLS
from exactdp.properties.blackbox.sample import Sample
from exactdp.properties.blackbox.survey import Survey, on_own_values, unread
from exactdp.properties.support.inputs import Listed
from exactdp.properties.support.workers import Workers

# How many events are counted, by whether they lie in pieces of the output, and whether they are exclusive.
_QUOTAS = {(False, False): 3, (False, True): 1, (True, False): 2, (True, True): 1}
_LEAST_ALONE = 4  # hits of an exclusive event in pieces
_FIRST_STAGE = 100
_MOST_PER_INPUT, _LEAST_PER_INPUT, _CALLS = 20_000, 1_000, 48_000
_ON_THE_CHOSEN = 4_000  # calls in the last stage, where the inputs are so many that it leaves out the rest
_FURTHER = [1000 * n for n in (10, 20, 40, 80, 160, 320, 560, 850, 1200, 1600, 2200, 3000)]
_LAST_CHOICE = 320_000  # calls after which no new event is taken up
_CARRIED = 4  # events, from one further round to the next
_PATIENCE = 60.0  # seconds for further rounds, where there is no time limit
_MOST_KEPT, _LEAST_KEPT, _MOST_HELD = 2**21, 7_000, 2**24
_HITS_TO_CHOOSE = 15  # of an event that the neighbour never gives
_CUT_SHORT = 0.01  # the share of a look's error that is kept for a round that time ends early
_WIDE = 12  # leaves, beyond which they are screened, and a rare event needs more hits to stand out
_FEW_VALUES = (
    "the noise takes so few values that they can be listed, and each input has outputs of its own; "
    "make no generator from a narrow seed, and round the data to the noise's grid"
)


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """`error` is the chance that the bound is too high. With no `samples`, the audit decides."""

    samples: int | None
    error: float
    seed: int
    bits: bool


class _Kept:
    """The first outputs on each input. Events are chosen on these, so memory does not grow with the calls.

    Each input keeps `_LEAST_KEPT` outputs or its share of `_MOST_KEPT` values, whichever is more, but never
    more than its share of `_MOST_HELD`.
    """

    def __init__(self, inputs: int) -> None:
        self._chunks: list[list[Sample]] = [[] for _ in range(inputs)]
        self._outputs, self._values = [0] * inputs, [0] * inputs

    def add(self, index: int, chunk: Sample) -> None:
        usual, most = (
            math.ceil((values / len(self._chunks) - self._values[index]) * chunk.size / chunk.weight)
            for values in (_MOST_KEPT, _MOST_HELD)
        )
        if (rows := min(most, max(usual, _LEAST_KEPT - self._outputs[index]))) > 0:
            chunk = chunk.between(0, rows) if rows < chunk.size else chunk
            self._chunks[index].append(chunk)
            self._outputs[index] += chunk.size
            self._values[index] += chunk.weight

    def __getitem__(self, index: int) -> Sample:
        if len(self._chunks[index]) > 1:
            self._chunks[index] = [Sample.joined(self._chunks[index])]
        return self._chunks[index][0]


def default_samples(inputs: int) -> int:
    return max(_LEAST_PER_INPUT, min(_MOST_PER_INPUT, _CALLS // inputs))


def stages(samples: int, error: float, early: bool) -> Iterator[tuple[int, float]]:
    """(new calls, error) for each stage. The first only chooses, and the last has two thirds of the calls."""
    ends = [samples // 3, samples]
    while early and ends[0] // 6 >= _FIRST_STAGE:
        ends.insert(0, ends[0] // 6)
    yield ends[0], 0.0
    for before, end in zip(ends[:-2], ends[1:-1], strict=True):
        yield end - before, error / 4 / (len(ends) - 2)
    yield samples - ends[-2], error * (3 / 4 if len(ends) > 2 else 1)


def further_rounds(made: int, error: float) -> list[tuple[int, float]]:
    """(new calls, error of each limit) for the rounds after the stages.

    Counts run on from round to round. Each round's share is split among all the events that could be
    tracked by then: those of the last stage, and those taken up before each further round.
    """
    ends = [made, *(end for end in _FURTHER if end > 1.4 * made)]
    rounds, choices = [], 1
    for before, end in zip(ends[:-1], ends[1:], strict=True):
        choices += before <= _LAST_CHOICE
        rounds.append((end - before, error / (len(ends) - 1) / (2 * choices * sum(_QUOTAS.values()))))
    return rounds


class Rounds:
    """One audit's calls and counts.

    Attributes:
        counted: Every look at an event's counts. All their limits hold together.
        made: The calls on each input.
        gaps: What was left unexamined, each with its remedy.
        power: The calls, and the error of each limit, of the last stage that was counted.
        rarest: The probability below which an event was unlikely to be chosen for that stage.
    """

    def __init__(
        self,
        mechanism: Mechanism,
        pairs: Listed,
        measure: Measure,
        claimed: float | None,
        how: Sampling,
        workers: Workers,
    ) -> None:
        self._pairs, self._measure, self._claimed = pairs, measure, claimed
        self._how = how
        self.source = Source(mechanism, pairs.inputs, how.seed, workers)
        self._kept = _Kept(len(pairs.inputs))
        self._tracked: list[Tracked] = []
        self._seconds = 0.0  # that a call took, with its counting, in the last round
        self.counted: list[Counted] = []
        self.made = [0 if isinstance(mechanism, Batched) else OPENING_CALLS] * len(pairs.inputs)
        self.gaps: dict[str, None] = {}
        self.warnings: list[str] = []
        self.power, self.rarest = (1, 0.5), 1.0

    @property
    def _refuted(self) -> bool:
        claimed = self._claimed
        return claimed is not None and any(
            test.bound(self._measure) > claimed and test.independent for test in self.counted
        )

    def _goal(self, size: int, error: float, inputs: int = 2) -> Goal:
        return Goal(self._measure, size, -special.ndtri(error), self._how.bits, Survey(inputs))

    def _choose(self, pairs: Sequence[Pair], goal: Goal) -> list[Tracked]:
        best: dict[tuple[bool, bool], list[Tracked]] = {kind: [] for kind in _QUOTAS}
        for a, b in pairs:
            deadline.check()
            for each in candidates(self._kept[a], self._kept[b], goal):
                if each.in_pieces and each.score < (_LEAST_ALONE if each.exclusive else 0):
                    continue  # These are slow to count.
                best[each.in_pieces, each.exclusive].append(Tracked((b, a) if each.side else (a, b), each))
            for kind, most in _QUOTAS.items():
                best[kind] = heapq.nlargest(most, best[kind], key=lambda event: event.candidate.score)
        return [event for own in best.values() for event in own]

    def _count(self, size: int, error: float, among: Sequence[int] | None, keep: bool) -> None:
        """Make the calls, and look at each tracked event with this error for each of its limits."""
        start, calls = time.monotonic(), 0
        try:
            for chunk in self.source.chunks(size, among):
                for event in self._tracked:
                    event.add(chunk)
                for index, sample in chunk.items():
                    self.made[index] += sample.size
                    calls += sample.size
                    self.gaps |= dict.fromkeys(f"it did not examine {part}" for part in unread(sample))
                    if keep:
                        self._kept.add(index, sample)
        except TimedOut:  # That could have come after any number of calls.
            self.counted += [e.look(error * _CUT_SHORT / size) for e in self._tracked if e.size]
            raise
        self.counted += [event.look(error * (1 - _CUT_SHORT)) for event in self._tracked]
        self._seconds = (time.monotonic() - start) / max(calls, 1)

    def _rarest(self, survey: Survey) -> float:
        kept = [self._kept[index] for index in range(len(self.made))]
        wide = any(len(block.columns) > _WIDE for sample in kept for block in sample.blocks.values())
        rows = min(min(sample.size for sample in kept) / (3 if wide else 1), survey.fewest)
        if rows < _HITS_TO_CHOOSE < min(self.made) / 20:
            self.gaps["the outputs are too large to compare on so many inputs; audit fewer pairs"] = None
        return min(1.0, _HITS_TO_CHOOSE / rows)

    def _stages(self, error: float) -> None:
        inputs = len(self.made)
        samples = int(self._how.samples or default_samples(inputs))
        early = self._claimed is not None or deadline.remaining() < math.inf
        (size, _), *later = stages(samples, error, early)
        self._count(max(1, size - self.made[0]), 0.0, None, True)
        for number, (size, share) in enumerate(later, 1):
            last = number == len(later)
            narrow = last and self._how.samples is None and samples * inputs > _CALLS
            size = _ON_THE_CHOSEN if narrow else size
            goal = self._goal(size, share / 8, inputs)
            self._tracked = self._choose(self._pairs.indices, goal)
            each, rarest = share / (2 * max(1, len(self._tracked))), self._rarest(goal.survey)
            among = sorted({i for event in self._tracked for i in event.pair}) if narrow else None
            self._count(size, each, among or None, not last or self._how.samples is None)
            self.power, self.rarest = (size, each), rarest
            if self._refuted:
                return

    def _promising(self, size: int, error: float) -> list[Pair]:
        """The pairs on which that many more calls may well refute the claim, the likeliest first."""
        assert self._claimed is not None
        goal, hopes = self._goal(size, error), []
        trends: set[frozenset[int]] = set()
        for event in sorted(self._tracked, key=lambda event: event.size):  # the latest choice first
            test, (a, b) = event.candidate.test, event.pair
            hopes.append((prospects.by_count(event, goal), event.pair))
            if isinstance(test, Range) and not event.candidate.exclusive and frozenset((a, b)) not in trends:
                trends.add(frozenset((a, b)))
                hopes.append((prospects.by_trend(test, (self._kept[a], self._kept[b]), goal), event.pair))
        ranked = [
            (min(pair), max(pair)) for hope, pair in sorted(hopes, reverse=True) if hope > self._claimed
        ]
        return list(dict.fromkeys(ranked))

    def _go_on(self, error: float) -> None:
        """More rounds on the most suspect pair, while they promise a refutation in the time that is left."""
        patience = deadline.after(
            _PATIENCE if deadline.remaining() == math.inf else 0.9 * deadline.remaining()
        )
        rounds = further_rounds(made := max(self.made), error)
        for number, (size, each) in enumerate(rounds):
            left = sum(size for size, _ in rounds[number:])
            affordable = min(left, int(patience.remaining() / (2 * self._seconds + 1e-9)))
            counted = max((event.size for event in self._tracked), default=0)
            if affordable < size or not (pairs := self._promising(counted + affordable, each)[:1]):
                if any(prospects.by_count(e, self._goal(left, each)) > self._claimed for e in self._tracked):  # type: ignore[operator]
                    self.warnings.append(
                        "the counts lean towards a violation, but calls are too slow to confirm it; "
                        "raise `timeout`, or use dp.batched"
                    )
                return
            own = [event for event in self._tracked if {*event.pair} == {*pairs[0]}]
            hope = partial(prospects.by_count, goal=self._goal(counted + affordable, each))
            self._tracked = heapq.nlargest(_CARRIED, own, key=hope)
            if made <= _LAST_CHOICE:
                self._tracked += self._choose(pairs, self._goal(min(affordable, 20 * made), each))
            made += size
            self._count(size, each, pairs[0], made <= _LAST_CHOICE)
            if self._refuted:
                return

    def run(self) -> None:
        """Raises TimedOut only if nothing has been counted by then."""
        open_ended = self._how.samples is None and self._claimed is not None
        error = self._how.error / (2 if open_ended else 1)
        try:
            self._stages(error)
        except TimedOut as stop:
            if not self.counted:
                raise
            self.gaps[f"it stopped early, since {stop}"] = None
            return
        self.source.require_output()
        if not self._refuted and any(
            on_own_values(self._kept[a], self._kept[b]) for a, b in self._pairs.indices
        ):
            self.gaps[_FEW_VALUES] = None
        if open_ended and not self._refuted:
            with suppress(TimedOut):
                self._go_on(error)
