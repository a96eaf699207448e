"""Finding the date in whose order the rows come."""

import re
from contextlib import suppress

import numpy as np

from jurybox.checked import Floats
from jurybox.errors import Problem
from jurybox.features.dates import looks_like_date
from jurybox.training.columns import Columns

_LEAST_ROWS = 50
_NEARLY_ALL = 0.95
_TRIED_ROWS = 2000
# A list of people may well be sorted by their age.
_BIRTHDAY = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)


def find_time(columns: Columns) -> tuple[int, Floats] | None:
    """The position and the values of the date that the rows follow best, if they follow any."""
    if len(columns.labels) < _LEAST_ROWS:
        return None
    dates = [at for at in columns.features if columns.kind(at) == "date"]
    found = {at: columns.values(at) for at in dates} | _unused_dates(columns)
    orders = {at: _order(found[at]) for at in found if not _BIRTHDAY.search(columns.name(at))}
    best = max(orders, key=orders.__getitem__, default=None)
    return None if best is None or orders[best] < _NEARLY_ALL else (best, found[best])


def _unused_dates(columns: Columns) -> dict[int, Floats]:
    """Leaving a date out does not stop the other features from drifting with it.

    Such a column is read whole only if some of its rows are in order, and it need not be readable.
    """
    found, rows, notices = {}, len(columns.labels), columns.table.notices
    spread = np.arange(0, rows, 1 + rows // _TRIED_ROWS)
    noted = len(notices)
    for at in columns.others:
        cells = columns.table.column(at).head(100).drop_nulls()
        if columns.kind(at) != "category" or 2 * sum(map(looks_like_date, cells)) <= len(cells):
            continue
        with suppress(Problem):
            tried = (columns.times(at, part) for part in (spread, slice(_TRIED_ROWS)))
            is_ordered = any(part is not None and _order(part) >= _NEARLY_ALL for part in tried)
            if is_ordered and (times := columns.times(at)) is not None:
                found[at] = times
    del notices[noted:]
    return found


def _order(times: Floats) -> float:
    """The share of steps that go one way, or else the rank correlation with the rows' order.

    The first finds several series one after another, and the second one that is roughly sorted.
    """
    known = times[~np.isnan(times)]
    steps = np.diff(known)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if len(known) < len(times) / 2 or rises + falls < 3:
        return 0.0
    spread = known[:: 1 + len(known) // _TRIED_ROWS]
    ranks = np.sort(spread).searchsorted(spread)
    correlation = np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] if ranks.any() else 0.0
    return float(max(max(rises, falls) / (rises + falls), abs(correlation)))
