"""The Python functions of NumPy, SciPy and pandas that may be handed noise as it is.

They see an array of objects, and many then skip a test for NaN or take another route. That need not show on
typical values, so only those that are known to treat objects as they treat numbers may get any.
"""

from __future__ import annotations

from types import FrameType, FunctionType

import numpy as np

from exactdp.engine.arrays.functions import ALIKE_ON_OBJECTS
from exactdp.engine.checks import tables
from exactdp.engine.state.reach import Reach
from exactdp.engine.support.origins import package_of
from exactdp.engine.support.signals import at_line, is_plumbing

_COMPARING = ("all", "any", "amax", "amin", "argmax", "argmin", "clip", "max", "min", "sort")
_PLAIN = frozenset((*ALIKE_ON_OBJECTS, *_COMPARING, "full", "isscalar", "iterable", "ndim", "shape", "size"))
_TAKE_SIZES = frozenset(("ones", "eye", "identity"))
_PACKAGES = ("ma", "polynomial", "testing", "emath", "matlib")  # of NumPy's, in plain Python
_METHODS = ("AxisConcatenator.__getitem__", "vectorize.__call__", "rv_generic.rvs", "rv_frozen.rvs")


def _is_known(module: str, name: str) -> bool:
    if package_of(module) == "pandas":
        return tables.is_known(name)
    if name.endswith("_dispatcher") or module == "numpy._core.multiarray":
        return True  # These only list the arguments that may have a model.
    return name in _METHODS or (
        module.startswith(("numpy._core", "numpy.lib")) and name.lstrip("_") in _PLAIN
    )


def may_enter(reach: Reach) -> bool:
    """Whether the code can get at any other function of these libraries that has no model."""
    plain = (name for name, value in vars(np).items() if type(value) is FunctionType)
    homes = (str(each.__module__) for each in reach.objects if type(each) is FunctionType)
    return (
        not reach.libraries.isdisjoint(("scipy", "pandas"))
        or any(map(reach.uses, {*plain, *_PACKAGES} - _PLAIN - _TAKE_SIZES))
        or any(home.startswith("numpy.") and home.split(".")[1] in _PACKAGES for home in homes)
    )


def unknown_entry(frame: FrameType) -> str | None:
    """For a frame that has just begun: what to say if the mechanism has handed noise to another function."""
    module, caller = str(frame.f_globals.get("__name__")), frame.f_back
    if package_of(module) not in ("numpy", "scipy", "pandas") or caller is None or is_plumbing(caller):
        return None
    name = tables.name_of(frame) if package_of(module) == "pandas" else frame.f_code.co_qualname
    if _is_known(module, name):
        return None
    if not tables.holds_noise(dict(frame.f_locals)):
        return None
    return (
        f"noise is passed to `{name}` of {module}, which the engine does not follow; do that step after the "
        f"check, or with NumPy's basic functions{at_line(caller.f_code.co_filename, caller.f_lineno)}"
    )
