"""PyTorch's generators: which of them have a secret seed, and so are as good as `rng`.

The global one has, until the call seeds it. A new one has not, for all start from the same seed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from exactdp.engine.arrays.arrays import has_symbols
from exactdp.engine.capture.guarded import Guarded
from exactdp.engine.capture.models import analysing, spend_as_seed, untouched
from exactdp.engine.errors import KeepsState
from exactdp.engine.session import Session
from exactdp.engine.state.global_seeds import TORCH
from exactdp.engine.state.seeds import is_known
from exactdp.engine.state.tensors import is_torch_generator
from exactdp.engine.support.signals import Refusal
from exactdp.engine.symbolic.run import active, refuse

Real = torch._C.Generator

_FIRST_SEED = Real().initial_seed()
_SEED_IS_READ = (
    "the code uses a generator's secret seed, from which its noise can be told; keep the seed nowhere"
)

# An operator is handed another object for the same generator, with the same `_cdata`.
_made: dict[int, Any] = {}


def _is_secret(seed: Any) -> bool:
    if spend_as_seed(seed):
        return True
    if has_symbols(seed):
        refuse("a generator is seeded with a draw that could be guessed; call its `seed()` instead")
    return False


class _LikeReal(type(Real)):  # type: ignore[misc]
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Real)


class Generator(Real, metaclass=_LikeReal):  # type: ignore[misc, valid-type]
    """Stands for the class, so that the seeding of those made in a call is seen."""

    def __init__(self, *args: Any, **named: Any) -> None:
        self._note(False)

    def _note(self, secret: bool) -> None:
        if analysing():
            active().note_seed(self, None if secret else self)
            _made[self._cdata] = self

    def manual_seed(self, seed: Any) -> Any:
        self._note(secret := analysing() and _is_secret(seed))
        return self if secret else Real.manual_seed(self, seed)

    def __reduce__(self) -> Any:
        if analysing():
            refuse("a generator is copied, which could repeat its noise; only draw from it")
        return Real.__reduce__(self)

    def seed(self) -> Any:
        self._note(True)
        return Guarded(0, _SEED_IS_READ) if analysing() else Real.seed(self)


def _unseed_global(real: Callable[[], Any]) -> Any:
    if not analysing():
        return real()
    active().note_seed(torch.default_generator, None)
    return Guarded(0, _SEED_IS_READ)


class Streams:
    """The generators of one analysis."""

    def __init__(self, session: Session) -> None:
        self._session, self._first = session, torch.default_generator.get_state()
        self._known: set[int] = set()
        self._seeded = False  # whether any run has seeded the global generator
        self._globals = session.guards.generators.other_globals
        for home in (torch, torch.random):
            session.patches.replace(home, "manual_seed", partial(self._seed_global, home.manual_seed))
            session.patches.replace(home, "seed", partial(_unseed_global, home.seed))
        session.patches.replace(torch, "Generator", Generator)
        session.closing.callback(_made.clear)
        # It seeds a generator of its own with `int` of a draw.
        session.shadows.include(vars(torch.utils.data.sampler))

    def _seed_global(self, real: Callable[[Any], Any], seed: Any) -> Any:
        if not analysing():
            return real(seed)
        own = None if _is_secret(seed) else Real().manual_seed(int(seed))
        active().note_seed(torch.default_generator, own)
        if own is not None:
            active().seeded = self._seeded = True
        return torch.default_generator

    def known(self, generator: Any) -> Any:
        """The real generator that a draw is to be made from, or None if its numbers are secret."""
        run = active()
        if generator is None or generator._cdata == torch.default_generator._cdata:
            if id(torch.default_generator) not in run.seeded_generators:
                self._globals.add(TORCH)
            return run.seeded_generators.get(id(torch.default_generator))
        if id(own := _made.get(generator._cdata)) in run.seeded_generators:
            if run.seeded_generators[id(own)] is None:
                return None
        elif generator._cdata not in self._known:
            self._adopt(generator)
        run.seeded = True
        return generator

    def _adopt(self, generator: Any) -> None:
        """One that was made before the call gives the same numbers in every run."""
        within_reach = filter(is_torch_generator, self._session.reach.by_id.values())
        if generator._cdata in _made or all(each._cdata != generator._cdata for each in within_reach):
            refuse("the code draws from a generator that the engine could not take over; make it in the call")
        seed = generator.initial_seed()
        if seed != _FIRST_SEED and not untouched(is_known, seed):
            refuse(
                "the code draws from a generator whose seed may not be secret; seed it inside the function"
            )
        self._known.add(generator._cdata)
        self._session.guards.generators.keep_constant(partial(generator.set_state, generator.get_state()))

    def check(self) -> None:
        if self._seeded and TORCH in self._globals:
            raise Refusal(
                "the code seeds PyTorch's global generator, from which a later call draws; "
                "seed a `torch.Generator` of your own",
                KeepsState,
            )
        used = "torch" in self._session.reach.libraries
        if used and not torch.equal(torch.default_generator.get_state(), self._first):
            raise Refusal(
                "PyTorch's global generator was used unseen, by an import or another thread; "
                "do that before the call"
            )
