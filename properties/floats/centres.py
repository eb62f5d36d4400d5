"""Guesses at the number to which noise is added. A wrong guess costs power, but makes no witness false."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from exactdp.engine.analysis import working
from exactdp.engine.calling import Mechanism, caller, copier
from exactdp.engine.capture.shared import private_globals
from exactdp.engine.outputs import UnknownOutput, flatten
from exactdp.engine.session import call_plainly
from exactdp.engine.state.reach import Reach
from exactdp.engine.support import deadline
from exactdp.properties.blackbox.sample import Floats

_MOST = 3


class _Silent(np.random.Generator):
    """Its Laplace and normal noise is 0. It notes the Laplace scales that it is asked for."""

    def __init__(self) -> None:
        super().__init__(np.random.PCG64(0))
        self.scales: list[float] = []
        self.used = False

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        self.used = True
        self.scales += np.ravel(scale)[:_MOST].astype(float).tolist()
        return super().laplace(loc, np.multiply(scale, 0.0), size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        self.used = True
        return super().normal(loc, np.multiply(scale, 0.0), size)

    def standard_normal(self, *args: Any, **named: Any) -> Any:
        self.used = True
        return super().standard_normal(*args, **named) * 0


class Hints(NamedTuple):
    """Of one input: its output with no noise, the Laplace scales used, and the numbers in the input."""

    shape: str
    leaves: list[Any]
    scales: list[float]
    numbers: list[float]

    @staticmethod
    def of(mechanism: Mechanism, data: Any) -> Hints:
        rng, fresh = _Silent(), copier(data, mechanism)
        with working(), private_globals(partial(Reach, mechanism)), deadline.interrupting():
            shape, leaves = flatten(call_plainly(lambda: caller(mechanism)(fresh(), rng)))
        scales = [scale for scale in dict.fromkeys(rng.scales) if 0 < scale < math.inf]
        return Hints(shape if rng.used else "", leaves, scales[:_MOST], _numbers(data))

    def centres(self, shape: str, slot: int, values: Floats) -> list[float]:
        """For a leaf of the output, of which these are samples. The likeliest comes first."""
        low, middle, high = np.quantile(values, [0.3, 0.5, 0.7], method="lower").tolist()
        if not math.isfinite(high - low):
            return []
        silent = [self.leaves[slot]] if shape == self.shape else []
        total, count = sum(self.numbers), len(self.numbers)
        guesses = [
            *silent,
            total,
            total / max(count, 1),
            float(count),
            *self.numbers[:64],
            float(round(middle)),
        ]
        return [guess for guess in dict.fromkeys(guesses) if low <= guess <= high][:_MOST]

    def laplace_scales(self, centre: float, values: Floats) -> list[float]:
        """Those that were used, and the round numbers and their inverses that suit the values' spread."""
        spread = float(np.median(np.abs(values - centre))) / math.log(2)
        if not 1e-9 < spread < 1e9:
            return self.scales
        power = math.floor(math.log10(spread))
        plain = [float(f"{n}e{e}") for n in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9) for e in (power, power + 1)]
        inverse = [1 / float(f"{n}e{e}") for n in range(1, 10) for e in (-power - 1, -power)]
        near = (scale for scale in plain + inverse if 0.5 < scale / spread < 2)
        return list(dict.fromkeys([*self.scales, *near]))


def _numbers(data: Any) -> list[float]:
    with suppress(UnknownOutput, OverflowError, RecursionError):
        return [float(leaf) for leaf in flatten(data)[1] if type(leaf) in (bool, int, float)]
    return []
