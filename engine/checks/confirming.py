"""Running a path again on plain numbers, to see that the stand-ins changed nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from exactdp.engine.checks.control_flow import Footprint
from exactdp.engine.checks.origins import require_own_exceptions
from exactdp.engine.integrate import path
from exactdp.engine.measure.density import Density
from exactdp.engine.measure.noises import Noise
from exactdp.engine.numbers.field import to_float
from exactdp.engine.outputs import Raised, canonical, flatten
from exactdp.engine.session import Body, Session
from exactdp.engine.support.signals import Refusal, Restart, Signal
from exactdp.engine.symbolic.run import Rerun, Run, Unrepeatable
from exactdp.engine.symbolic.values import Opaque, Symbol

_EARLY_PATHS = 8
# As `Region.complete` takes them. Far in a tail, a stand-in's fault would hide from typical values.
_TYPICAL, _FAR = [(0, 0)], [(1, 0), (-1, 0)]
_OPPOSED = [(side, bit) for bit in (1, 2, 4) for side in (1, -1)]
_TRACED_PATHS = 32  # of one input
_RARE = 1e-9  # no likelier path of bare uniforms is too thin for floats


class Output(NamedTuple):
    value: Any
    shape: str
    leaves: list[Any]


class Mismatch(Refusal):
    """With its branching put off, the code does not do what it does on plain numbers."""


def _same_law(wanted: Density, drawn: Density) -> bool:
    if wanted is drawn or not (isinstance(wanted, Noise) and isinstance(drawn, Noise)):
        return wanted is drawn
    close = math.isclose(to_float(wanted.parameter), to_float(drawn.parameter), rel_tol=1e-12)
    return close and type(wanted) is type(drawn)


def rerun(session: Session, body: Body, values: list[Any], laws: Sequence[Density] = ()) -> Output | None:
    """The output on these plain draws; None if the code asks for other draws, or noise of other `laws`."""
    seen = _rerun(session, body, Rerun(values), laws)
    if seen and session.guards.has_unset:
        (zeroed := Rerun(values)).unset = 0
        return seen if _key(seen) == _key(_rerun(session, body, zeroed, laws)) else None
    return seen


def _rerun(session: Session, body: Body, run: Rerun, laws: Sequence[Density]) -> Output | None:
    try:
        value = session.execute(run, body)
    except Unrepeatable:
        return None
    if next(run.values, None) is not None or len(laws) != len(run.laws):
        return None
    if laws and laws != run.laws and not all(map(_same_law, laws, run.laws)):
        return None
    return tuple.__new__(Output, (value, *flatten(value)))


def _mismatch(session: Session, run: Run, value: Any) -> Signal:
    # From level 2 on, an array is a stand-in before any noise is drawn.
    if run.is_plain and not (session.shadows.level > 1 and type(value) is Raised):
        return Unrepeatable()
    if run.lazy:
        return Mismatch()
    mendable = run.region.variables or type(value) is Raised
    if mendable and (session.shadows.raise_to(1) or session.shadows.raise_to(2)):
        return Restart()
    if type(value) is Raised:
        return Refusal(
            f"the code raises {value.kind} ({value.message}) on the engine's stand-in for noise but not on a "
            f"real number{run.raised_at}; keep noisy values to arithmetic, comparisons "
            "and NumPy's basic functions"
        )
    return Unrepeatable(
        "the code gives a different result on plain numbers than on the engine's stand-ins: it tests a noisy "
        "value's type, keeps state between calls, or uses randomness that the engine does not control; "
        "make it depend only on the data and on draws from `rng`"
    )


def _watched(session: Session, run: Run, symbolic: Footprint) -> Footprint:
    """Take the path again on symbols, and refuse it if they meet anything that may mistake them."""
    session.execute(run.again(), symbolic)
    if symbolic.unknown:
        # NumPy's shadows look for noise in lists.
        raise Restart() if session.shadows.raise_to(1) else Refusal(symbolic.unknown)
    return symbolic


def _compare_control_flow(session: Session, body: Body, run: Run, plain: Footprint, salt: int) -> None:
    """Plain numbers must reach no code that the symbols do not."""
    flow = plain.key(), tuple(run.choices), len(run.draws), run.lazy, session.shadows.level
    if flow in session.flows:
        return
    symbolic = _watched(session, run, Footprint(body))
    if plain.beyond(symbolic):
        # A signal handler may have run in the meantime, but will not do so twice.
        again = Footprint(body)
        session.execute(Rerun(run.concrete(salt)[0]), again)
        if line := plain.beyond(symbolic, again):
            raise Refusal(
                "the code goes another way on a real number than on the engine's stand-in for it "
                f"(at {line}); test its type with `isinstance`, or not at all"
            )
    session.flows.add(flow)


def _key(output: Output | None) -> Any:
    return output and (output.shape, canonical(output.leaves))


def _despite_mismatch(
    session: Session, body: Body, run: Run, output: Output, values: list[Any], seen: Output | None
) -> Output:
    """`output`, if floats are too coarse to follow its path. Nothing else excuses even one mismatch."""
    if "noisy" not in output.shape and path.too_thin(run):
        return output
    # More shadows can mend only a mismatch that comes every time.
    steady = _key(seen) == _key(rerun(session, body, values, run.noises()))
    raise _mismatch(session, run, output.value) if steady else Unrepeatable()


def confirm(session: Session, body: Body, run: Run, output: Output, number: int) -> Output:
    """The output of the `number`th path with its true types, which only a run on plain numbers shows."""
    if (run.region.variables or run.size < _RARE) and path.too_thin(run):
        require_own_exceptions(session, body, run)
    if number >= _TRACED_PATHS and not (run.region.variables or run.lazy):
        # Most paths of a large finite tree, by a short route.
        seen = rerun(session, body, values := run.concrete(number)[0])
        if seen and canonical(seen.leaves) == canonical(output.leaves):
            return seen
        return _despite_mismatch(session, body, run, output, values, seen)
    shape, traced, corners = None, None, _TYPICAL
    if number < _TRACED_PATHS:
        if session.traces_left and not run.is_plain and not path.too_thin(run):
            session.traces_left -= 1
            traced = Footprint(body)
        if (not number and not run.lazy) or (number < _EARLY_PATHS and session.repeats_left > 0):
            session.repeats_left -= 1
            corners = _TYPICAL + _FAR
            if Opaque in map(type, output.leaves):
                corners += [corner for corner in _OPPOSED if corner[1] < len(run.region.variables)]
    for attempt, corner in enumerate(corners):
        values, point = run.concrete(number + 37 * attempt, *corner)
        seen = rerun(session, body if attempt or not traced else traced, values, run.noises())
        if not (seen and shape in (None, seen.shape) and path.agrees(run, output.leaves, seen.leaves, point)):
            return _despite_mismatch(session, body, run, output, values, seen)
        shape, true = seen.shape, seen
    if traced:
        _compare_control_flow(session, body, run, traced, number)
        if session.guards.has_guarded:  # A footprint keeps the guards from watching for errors.
            session.execute(run.again(), body)
    elif run.region.variables and not isinstance(body, Footprint) and session.may_mistake_noise:
        # A caller that passes a footprint compares it with its own trace of the symbols.
        _watched(session, run, Footprint(body, 0))
    if not run.region.variables and not run.lazy:
        return true
    pairs = zip(output.leaves, true.leaves, strict=True)
    return Output(
        true.value, true.shape, [b if not isinstance(a, Symbol) and a == b else a for a, b in pairs]
    )
