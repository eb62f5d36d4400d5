"""The exact method's rules, and the arithmetic on affine forms that a proof shares with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from exactdp.engine.arrays import functions, shadows, ufuncs
from exactdp.engine.capture import models
from exactdp.engine.symbolic import arithmetic, comparing, nonlinear, rounding
from exactdp.engine.symbolic.nonlinear import is_continuous
from exactdp.engine.symbolic.rules import Rules
from exactdp.engine.symbolic.values import Affine, Opaque, force


class AffineRules(Rules):
    """What holds for every value of the symbols. It branches only through the rules that it leaves open."""

    exact_laws = models.ExactLaws
    operate = staticmethod(arithmetic.operate)
    array_operator = staticmethod(ufuncs.array_operator)
    ufunc = staticmethod(ufuncs.apply_ufunc)
    function = staticmethod(functions.apply_function)
    attribute = staticmethod(shadows.attribute)
    index = staticmethod(arithmetic.index)
    cast = staticmethod(shadows.cast)
    need_storable = staticmethod(shadows.need_storable)
    boxed = staticmethod(shadows.boxed)
    comparable = staticmethod(nonlinear.comparable)

    def convert(self, value: Any, kind: type) -> Any:
        return arithmetic.convert_symbol(value, kind)

    def opaque(self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> Any:
        return arithmetic.list_or_keep(name, function, args, kind)


class ExactRules(AffineRules):
    """Every symbol is noise, so whatever has probability 0 is ignored."""

    summarizes = True
    exceeds = staticmethod(comparing.exact_exceeds)
    compare = staticmethod(comparing.exact_compare)
    best = staticmethod(comparing.exact_best)
    may_tie = staticmethod(comparing.exact_may_tie)
    settle = staticmethod(rounding.exact_settle)
    floor = staticmethod(rounding.exact_floor)
    to_integer = staticmethod(rounding.exact_to_integer)
    log = staticmethod(rounding.exact_log)

    def scaled(self, family: Any, centre: Any, scale: Any, power: int) -> Any:
        scale = force(scale)
        continuous = (
            not scale._discrete if type(scale) is Affine else type(scale) is Opaque and is_continuous(scale)
        )
        if continuous and nonlinear.is_positive(scale):
            return centre + scale * models.rescalable(family, scale, power)
        return models.scaled(
            family,
            centre,
            self.settle(scale, "used as the scale of other noise; round it, or clip it above 0"),
            power,
        )
