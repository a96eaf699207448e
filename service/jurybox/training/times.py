"""Finding the date in whose order the rows come."""

import re
from contextlib import suppress

import numpy as np

from jurybox.checked import Floats
from jurybox.errors import Problem
from jurybox.features.dates import looks_like_date
from jurybox.features.kinds import may_identify, words_of
from jurybox.training.columns import Columns

_LEAST_ROWS = 50
_IN_ORDER = 0.85
_TRIED_ROWS = 2000
# A list of people may well be sorted by their age.
_BIRTHDAY = re.compile(r"birth|\b(born|dob|bday)\b|geburt|geboorte|naissance|nacimiento|nasci")
# Dates that were saved as whole numbers lie in one of these ranges.
_NUMERIC_DATES = (
    (19700101, 20991231),  # 20240131
    (197001, 209912),  # 202401
    (32874, 54789),  # a spreadsheet's days, from 1990 to 2049
    (6e8, 2.6e9),  # seconds since 1970, for about the same years
    (6e11, 2.6e12),  # milliseconds
)


def find_time(columns: Columns) -> tuple[int, Floats] | None:
    """The position and the values of the date that the rows follow best, if they follow any."""
    if len(columns.labels) < _LEAST_ROWS:
        return None
    dates = [at for at in (*columns.features, *columns.others) if _holds_dates(columns, at)]
    found = {at: columns.values(at) for at in dates} | _unused_text_dates(columns)
    orders = {
        at: _order(found[at]) for at in found if not _BIRTHDAY.search(words_of(columns.name(at)))
    }
    best = max(orders, key=orders.__getitem__, default=None)
    return None if best is None or orders[best] < _IN_ORDER else (best, found[best])


def _holds_dates(columns: Columns, at: int) -> bool:
    """A column that counts the rows off is none, whatever its range."""
    if columns.kind(at) != "number":
        return columns.kind(at) == "date"
    values = columns.values(at, slice(None, None, 1 + len(columns.labels) // _TRIED_ROWS))
    if not len(values := values[~np.isnan(values)]) or may_identify(columns.name(at)):
        return False
    is_in_range = any(low <= values.min() and values.max() <= high for low, high in _NUMERIC_DATES)
    return is_in_range and not (np.diff(columns.values(at, slice(_TRIED_ROWS))) == 1).all()


def _unused_text_dates(columns: Columns) -> dict[int, Floats]:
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
            is_ordered = any(part is not None and _order(part) >= _IN_ORDER for part in tried)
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
    if len(known) < len(times) / 2 or rises + falls < 2:
        return 0.0
    spread = known[:: 1 + len(known) // _TRIED_ROWS]
    ranks = np.sort(spread).searchsorted(spread)
    correlation = np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] if ranks.any() else 0.0
    # A few steps may all go one way by chance, unless they are all the steps there are.
    one_way = max(rises, falls) / (rises + falls) if rises + falls >= 20 else 0.0
    return 1.0 if not rises or not falls else float(max(one_way, abs(correlation)))
