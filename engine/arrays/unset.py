"""`np.empty` hands out memory that may still hold anything, the data included.

In a run it is filled, and with other values when the path is run again on plain numbers. So code that reads
an entry which it never set does not give the same output twice. A ufunc with `where=` and no `out=` leaves
entries unset too, and is refused.
"""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from exactdp.engine.state import bytecode
from exactdp.engine.state.reach import Reach
from exactdp.engine.support.signals import Refusal, at_line
from exactdp.engine.symbolic.run import Rerun, here


def _filling(real: Callable[..., Any]) -> Callable[..., Any]:
    def make(*args: Any, **options: Any) -> Any:
        made = real(*args, **options)
        if here.run is not None and type(made) is np.ndarray and made.dtype.kind in "biufc":
            here.run.session.guards.has_unset = True
            sign = here.run.unset if isinstance(here.run, Rerun) else 1
            large = 10**9 if made.dtype.itemsize > 2 else 100
            made.fill(large * (max(sign, 0) if made.dtype.kind in "bu" else sign))
        return made

    return make


MAKERS = {name: _filling(getattr(np, name)) for name in ("empty", "empty_like")}


def require_filled(reach: Reach) -> None:
    if not reach.uses("where"):
        return
    modules = (sys.modules.get(name) for name in ("numpy", "scipy.special"))
    spaces = [*(vars(each) for each in modules if each), *reach.namespaces.values()]
    for code in reach.codes:
        for call in bytecode.calls_with(code, "where"):
            inputs = [own.nin for space in spaces if type(own := space.get(call.name)) is np.ufunc]
            inputs += [3] if call.name in ("clip", "outer") else []
            text = "".join(linecache.getline(code.co_filename, line) for line in call.lines).replace(" ", "")
            if ("out" not in call.keywords or "out=None" in text) and call.leading <= max(inputs, default=-1):
                raise Refusal(
                    f"`{call.name}` with `where=` leaves the other entries unset, and they may hold what is "
                    f"left of the data; pass `out=np.zeros(...)`{at_line(code.co_filename, call.lines.start)}"
                )
