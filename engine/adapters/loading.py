"""Applying each adapter once its library is loaded, and never before."""

from __future__ import annotations

import sys
from importlib import import_module

from exactdp.engine.session import Session

# By a library's module, the module beside this one whose `adapt(session)` declares what is known of it.
_ADAPTERS = {
    "diffprivlib.mechanisms": "diffprivlib",
    "jax.numpy": "jax",
    "joblib.parallel": "joblib",
    "mpmath.libmp.libmpf": "mpmath",
    "numba.core.registry": "numba.dispatch",
    "opendp.mod": "opendp.library",
    "pandas.api.types": "pandas",
    "pydp._pydp": "pydp",
    "scipy.optimize": "optimize",
    "sklearn.tree._tree": "sklearn_tree",
    "sklearn.utils.validation": "sklearn",
    "torch": "pytorch.install",
    "xxhash": "xxhash",
}


def adapt(session: Session) -> None:
    """Call it as a session starts, and again after each import."""
    for library, adapter in _ADAPTERS.items():
        if sys.modules.get(library) is not None and library not in session.adapted:
            session.adapted.add(library)
            if (name := f"{__package__}.{adapter}") not in sys.modules:
                with session.patches.lifted():  # What it imports, it keeps for good.
                    import_module(name)
            sys.modules[name].adapt(session)
    session.guards.admitted.watch(session.reach)
