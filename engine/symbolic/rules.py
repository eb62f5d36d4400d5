"""What the steps of the user's code mean. Each method of deciding a claim has its own answers.

The stand-ins ask `current.rules`, which the session sets. Whatever a method does not define is refused, so
a rule that is added for one method never applies to another by accident.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

from flint import fmpq

from exactdp.engine.measure.linear import Form
from exactdp.engine.symbolic.run import refuse_step


class Rules:
    summarizes = False  # whether a sub-mechanism may be replaced by one draw with its law
    written_laws = False  # whether a declared sampler runs its law as written for composition to read
    exact_laws: Any  # what the exact primitives draw from, in place of `engine.sampling`

    def operate(self, name: str, *args: Any) -> Any:
        """Python's operator `name`, where at least one argument is a symbol."""
        refuse_step()

    def array_operator(self, name: str, *args: Any) -> Any:
        """Python's operator between a symbol and an array."""
        refuse_step()

    def ufunc(self, ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        refuse_step()

    def function(self, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """A NumPy function other than a ufunc."""
        refuse_step()

    def attribute(self, value: Any, name: str, by_user: bool) -> Any:
        refuse_step()

    def cast(self, value: Any, kind: type) -> Any:
        """A plain `kind`, for native code."""
        refuse_step()

    def convert(self, value: Any, kind: type) -> Any:
        """`kind(value)` for a forced symbol. The result may be a symbol."""
        refuse_step()

    def index(self, value: Any) -> int:
        refuse_step()

    def settle(self, value: Any, what: str) -> Any:
        """A symbol as a plain value; or a refusal that says it was `what`."""
        refuse_step()

    def rational(self, value: Any) -> Any:
        """A symbol as the references' exact reading of a number, or None if it has none."""
        return None

    def need_storable(self, cause: str) -> None:
        """Start again with arrays that can hold noise, or refuse for this cause."""
        refuse_step()

    def boxed(self, value: Any, frame: FrameType) -> None:
        """NumPy, called by this frame, is putting a symbol into an array of objects."""

    def opaque(self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kind: type) -> Any:
        """A function that is not linear and never raises."""
        refuse_step()

    def comparable(self, values: Sequence[Any]) -> list[Any]:
        """Plain numbers and Affines of one family, in the same order as the values."""
        refuse_step()

    def exceeds(self, form: Form, shift: fmpq, strict: bool) -> bool:
        """Branch on form + shift >= 0, or > 0 if `strict`."""
        refuse_step()

    def compare(self, name: str, left: Any, right: Any) -> bool:
        """Branch on `operator.<name>(left, right)`."""
        refuse_step()

    def best(self, values: Sequence[Any], sign: int) -> int:
        """The first index of the largest value, or of the smallest if `sign` is -1."""
        refuse_step()

    def may_tie(self, line: list[Any]) -> bool:
        """Whether a tie between two of the values has to be reckoned with."""
        refuse_step()

    def floor(self, value: Any, kind: type) -> Any:
        refuse_step()

    def to_integer(self, how: str, value: Any, kind: type) -> Any:
        """The value under floor, ceil, trunc or round, as a `kind`."""
        refuse_step()

    def log(self, value: Any, kind: type) -> Any:
        """The logarithm of a positive, continuous Affine; None leaves it opaque."""
        refuse_step()

    def scaled(self, family: Any, centre: Any, scale: Any, power: int) -> Any:
        """centre + a draw of `family` whose scale is a symbol."""
        refuse_step()

    def draw(self, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """What a generator's method returns. NotImplemented leaves that to the engine's model."""
        return NotImplemented
