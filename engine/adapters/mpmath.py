"""mpmath keeps `random.getrandbits` under a name of its own, from its first draw on."""

from __future__ import annotations

import random
import sys

from exactdp.engine.session import Session
from exactdp.engine.state.places import Place


def adapt(session: Session) -> None:
    names = vars(sys.modules["mpmath.libmp.libmpf"])
    if "getrandbits" in names:
        session.patches.put(Place(names, "getrandbits"), random.getrandbits)
