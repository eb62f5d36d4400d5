"""A lower bound on the privacy loss of a black box, and what it is worth."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from exactdp.engine.calling import Mechanism, caller, name_of
from exactdp.engine.checks.traits import behind
from exactdp.engine.errors import KeepsState
from exactdp.engine.real import Real
from exactdp.properties.blackbox.bounds import Measure, can_refute, percent, reach, target
from exactdp.properties.blackbox.counting import Counted
from exactdp.properties.blackbox.memory import Opening, open_with
from exactdp.properties.blackbox.rounds import Rounds, Sampling
from exactdp.properties.blackbox.state import State, wherever_valid
from exactdp.properties.blackbox.unseen import gaps_in, watch_seeds
from exactdp.properties.confidence import rate_lower, rate_upper
from exactdp.properties.pairs.edge_cases import aimed
from exactdp.properties.report.script import write_script
from exactdp.properties.report.witness import Witness
from exactdp.properties.support.inputs import Listed, listed
from exactdp.properties.support.settings import Claim, check_sampling, exact, timed
from exactdp.properties.support.workers import Workers, workers_of

INDEPENDENT = "calls are independent: the code keeps no state that changes its later outputs"

_CHANGED = "the code changed its own state; the bound is valid only if later outputs do not depend on that"
_SPENT = (
    "the code answered at first and then always alike, and it {}; "
    "if it spends a budget, give each call its own"
)
_LENT = (
    "the noise changes only when the generators are seeded anew, so calls in a row get the same noise; "
    "do not copy a generator or put its state back"
)
_ORDERED = (
    "an event that seemed to leak was left out, because its hits came in runs or cycles, so the calls are "
    "not independent; draw fresh noise in each call, and keep no state between calls"
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit:
    """What `audit` returns.

    Attributes:
        epsilon_lower: Above the true ε at this δ with probability at most 1 - `confidence`.
        rho_lower: The same for the ρ of zCDP. Both bounds hold together.
        witness: The event behind the bound, or None if the bound is 0.
        samples: The calls made on each input. The most suspect pairs may have had more.
        detectable: In words, what this many calls could have shown.
    """

    name: str
    epsilon_lower: float
    rho_lower: float
    delta: float
    confidence: float
    witness: Witness | None
    samples: int
    detectable: str
    warnings: tuple[str, ...] = ()
    _most: int = field(default=0)  # calls on any one input
    _gaps: tuple[str, ...] = field(default=())  # why finding nothing would mean little
    _constant: bool = field(default=False)  # whether the last calls gave one output alone on each input
    _views: bool = field(default=False)  # whether an output is part of a larger array

    @property
    def _calls(self) -> str:
        more = f" ({self._most:,} on the most suspect)" * (self._most > self.samples)
        return f"{self.samples:,} calls on each input{more}"

    def __str__(self) -> str:
        lines = [
            f"{self.name} has epsilon >= {math.floor(self.epsilon_lower * 1e4) / 1e4:g} "
            f"at delta = {self.delta:g}, with {percent(self.confidence)} confidence, "
            f"from {self._calls}",
            *([] if self.witness is None else [str(self.witness)]),
            f"Beyond that, {self.detectable}.",
            *self.warnings,
        ]
        return "\n".join(lines)

    __repr__ = __str__


def _witness(mechanism: Mechanism, pairs: Listed, best: Counted, measure: Measure) -> Witness:
    p, q = (
        Real.between(rate_lower(n, best.size, error=best.error), rate_upper(n, best.size, error=best.error))
        for n in best.hits
    )
    event = best.candidate.test.event()
    return Witness(
        pair=(pairs.inputs[best.pair[0]], pairs.inputs[best.pair[1]]),
        event=event,
        probabilities=(p, q),
        broken=f"seen {best.hits[0]:,} and {best.hits[1]:,} times in {best.size:,} new calls on each, "
        f"so {measure.name} is at least {math.floor(best.bound(measure) * 1e4) / 1e4:g}",
        note="The leak is only an exception, or shows in one." if event.raises else "",
        _write_script=partial(write_script, mechanism),
    )


def _strongest(counted: list[Counted], measure: Measure) -> tuple[Counted | None, float]:
    """The best count whose hits seem independent, and its bound."""
    ranked = sorted(counted, key=lambda test: -test.bound(measure))
    return next(((test, test.bound(measure)) for test in ranked if test.independent), (None, 0.0))


def run_audit(
    mechanism: Mechanism,
    pairs: Listed,
    measure: Measure,
    claimed: float | None,
    how: Sampling,
    workers: Workers,
) -> Audit:
    """Stop as soon as the bound passes `claimed`, if that is given.

    Raises:
        Unsupported: If the calls depend on each other, or the time limit passes before anything is counted.
    """
    state = State(mechanism)
    doubts, opening = watch_seeds(state.reach), open_with(mechanism, pairs.inputs, state)
    unseen, views = [*gaps_in(opening, state), *doubts(opening)], any(map(behind, opening.outputs))
    sampling = partial(_audit, mechanism, pairs, measure, claimed, how, opening)
    found, warnings = wherever_valid(sampling, workers, state)
    if (store := opening.store) and found._constant and found.witness is not None:
        raise KeepsState(
            f"each input gives one output alone, and the code {store}. So it adds no noise, or it repeats "
            "answers that are stored there; give each call a new, empty store"
        )
    gaps = tuple(dict.fromkeys([*unseen, *doubts(opening)]))
    warnings = (*gaps, *found.warnings, *[_CHANGED] * state.changed(), *warnings)
    return replace(found, warnings=warnings, _gaps=found._gaps + gaps, _views=views)


def _audit(
    mechanism: Mechanism,
    pairs: Listed,
    measure: Measure,
    claimed: float | None,
    how: Sampling,
    opening: Opening,
    workers: Workers,
) -> Audit:
    rounds = Rounds(mechanism, pairs, measure, claimed, how, workers)
    rounds.run()
    best, bound = _strongest(rounds.counted, measure)
    level = bound if claimed is None else claimed
    ordered = any(test.bound(measure) > max(level, bound) for test in rounds.counted)
    gaps = [*rounds.gaps, *[_ORDERED] * ordered, *[_LENT] * rounds.source.lent]
    if opening.store and rounds.source.gave_up(opening.outputs):
        gaps.append(_SPENT.format(opening.store))
    size, error = rounds.power
    weak = not can_refute(measure, level, size, error)
    return Audit(
        name=name_of(mechanism),
        epsilon_lower=_strongest(rounds.counted, Measure(measure.delta))[1],
        rho_lower=_strongest(rounds.counted, Measure(concentrated=True))[1],
        delta=measure.delta,
        confidence=1 - how.error,
        witness=_witness(mechanism, pairs, best, measure) if best and bound > 0 else None,
        samples=min(rounds.made),
        detectable=reach(measure, level, size, error, rounds.rarest),
        warnings=(*gaps, *rounds.warnings),
        _most=max(rounds.made),
        _gaps=(*gaps, *["raise `samples`"] * weak),
        _constant=rounds.source.constant,
    )


@timed
def audit(
    mechanism: Mechanism,
    pairs: Iterable[Any],
    *,
    delta: Any = 0,
    samples: int | None = None,
    confidence: float = 0.99,
    seed: int = 0,
    epsilon: Any = None,
    rho: Any = None,
    bits: bool = False,
    timeout: float | None = None,
    executor: Any = None,
) -> Audit:
    """Bound the privacy loss from below, by calling the mechanism and nothing else.

    Args:
        delta: The δ at which ε is bounded.
        samples: The calls on each input. By default 20,000, or fewer for many inputs; and then, given
            `epsilon` or `rho`, more for as long as they promise to refute it.
        confidence: That of the bound, over all the pairs and events that are tried.
        seed: For `rng`, `random` and `np.random`. Code that draws elsewhere varies from run to run.
        epsilon: Stop early once ε is shown to be above this.
        rho: Aim at the ρ of zCDP, and stop early once it is shown to be above this.
        bits: Also look at the last bits of floats.
        timeout: Seconds, after which the bound so far is returned.
        executor: A number of local processes, a `concurrent.futures` executor or a Dask client.

    Raises:
        Unsupported: If an output cannot be read, the calls depend on each other, or the time limit passes
            before anything is counted.

    >>> import exactdp as dp
    >>> found = dp.audit(lambda count, rng: count + rng.laplace(), [(0, 1)], samples=20_000)
    >>> 0.9 < found.epsilon_lower <= 1
    True
    """
    measure, claimed = Measure(float(exact(delta, "delta", below=1))), None
    if epsilon is not None or rho is not None:
        measure, claimed = target(Claim.of(epsilon, delta, rho, 0))
    check_sampling(samples, confidence, seed, bits)
    caller(mechanism)
    how = Sampling(samples=samples, error=1 - float(confidence), seed=seed, bits=bits)
    chosen = listed(aimed(pairs, mechanism))
    with workers_of(executor) as workers:
        return run_audit(mechanism, chosen, measure, claimed, how, workers)
