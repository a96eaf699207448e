"""How the few hot loops are compiled."""

import importlib
import sys
from collections.abc import Callable
from typing import Any, cast

import numba

# numba loads scipy's linear algebra only to see that it can, which costs a worker 15 MB and a tenth
# of its start-up. A test fails if hiding it from this module of numba's no longer spares that.
if (_BLAS := "scipy.linalg.cython_blas") not in sys.modules:
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    importlib.import_module("numba.np.arraymath")
    del sys.modules[_BLAS]


def compiled[Function: Callable[..., Any]](
    signature: str, reorder: bool = False, inline: bool = False
) -> Callable[[Function], Function]:
    """Compile at import, so that no request waits for it, and keep the result on disk.

    `reorder` lets sums be vectorised; their order is still fixed, whatever the batch. `inline`
    is for a small function that is called from inside a loop.

    What is on disk is renewed only when the function's own file changes, so a compiled function
    calls none from another file.
    """
    liberties = {"contract", "reassoc"} if reorder else {"contract"}
    options = {"nogil": True, "fastmath": liberties, "error_model": "numpy", "forceinline": inline}

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(signature, cache=True, **options)(function))
        except RuntimeError:  # there is no folder to keep it in
            return cast(Function, numba.njit(signature, **options)(function))

    return decorate
