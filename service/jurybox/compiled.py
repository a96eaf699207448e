"""How the few hot loops are compiled."""

import importlib
import sys
from collections.abc import Callable
from contextlib import suppress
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
    calls none from another file. A damaged file is replaced, and a full disk costs only time.
    """
    liberties = {"contract", "reassoc"} if reorder else {"contract"}
    options = {"nogil": True, "fastmath": liberties, "error_model": "numpy", "forceinline": inline}

    def decorate(function: Function) -> Function:
        kept = _kept_on_disk(function, signature, options)
        return cast(Function, kept or numba.njit(signature, **options)(function))

    return decorate


def _kept_on_disk(function: Callable[..., Any], signature: str, options: dict[str, Any]) -> Any:
    """The function, read from numba's cache or compiled into it. None if the cache is no use."""
    with_cache = numba.njit(cache=True, **options)
    try:
        dispatcher = with_cache(function)
    except RuntimeError, OSError:  # there is no folder to keep it in
        return None
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set
        return None
    for _ in range(2):
        try:
            # After a failure to write, the code is already in memory, and this returns at once.
            dispatcher.compile(signature)
        except Exception:  # a damaged file can raise anything as it is unpickled
            # With nothing compiled, `recompile` only empties the function's index. A failure to
            # write needs that too, since the index may now name a file of older code.
            with suppress(OSError):
                with_cache(function).recompile()
        else:
            dispatcher.disable_compile()
            return dispatcher
    return None
