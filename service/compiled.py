"""How the few hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(
    signature: str, reorder: bool = False, allocates: bool = True
) -> Callable[[Function], Function]:
    """Compile at import, so that no request waits for it, and keep the result on disk.

    `reorder` lets sums be vectorised; their order is still fixed, whatever the batch. A function
    that makes no array is spared counting references to those that it is given.
    """
    decorate = numba.njit(
        signature,
        cache=True,
        nogil=True,
        fastmath={"contract", "reassoc"} if reorder else {"contract"},
        error_model="numpy",
        _nrt=allocates,
    )
    return cast(Callable[[Function], Function], decorate)
