"""The weights that rows may have."""

from collections.abc import Callable

import numpy as np

from jurybox.checked import Floats
from jurybox.errors import Problem


def checked_weights(weights: Floats, where: Callable[[int], str]) -> Floats:
    """The range keeps their products and squares finite. `where` names a row."""
    if len(bad := np.flatnonzero(~((weights == 0) | ((weights >= 1e-30) & (weights <= 1e30))))):
        raise Problem(
            "unreadable_cell",
            f"The weight of {where(int(bad[0]))} must be 0, or from 1e-30 to 1e30.",
        )
    return weights
