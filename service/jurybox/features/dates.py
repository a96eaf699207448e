"""Dates, as people write them, to days since 1970."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from math import inf, nan
from typing import Any

from jurybox.errors import Problem, quoted
from jurybox.readers.cells import MISSING_MARKS, PADDING
from jurybox.readers.table import DateOrder, Table

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_TIME = (
    r"(?:,?\s+|t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?:z|utc|[a-z]{1,3}t)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?"
)
_FORMS = [
    re.compile(f"{date}(?:{_TIME})?", re.ASCII)
    for date in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/]|\.(?=\d\d\.|\d\.\d{4}))(?P<next>\d\d?)(?P=mark)"
        r"(?P<year>\d{4}|\d\d)",
        r"(?:[a-z]+, )?(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})[.,]?[-/ ]?"
        r"(?P<year>\d{4}|\d\d)",
        r"(?P<first>\d\d?)\. (?P<next>\d\d?)\. (?P<year>\d{4})",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>0[1-9]|1[0-2])",
        r"(?P<month>[a-z]{3,9})[- ](?P<year>\d{4})",
        r"(?:[a-z]+, )?(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]


def _parts(cell: Any) -> dict[str, str] | None:
    if isinstance(cell, str):
        text = cell.strip(PADDING).lower()
        for form in _FORMS:
            if match := form.fullmatch(text):
                return match.groupdict()
    return None


def days(cell: Any, order: DateOrder | None) -> float:
    """Days since 1970 in UTC: NaN for a missing cell and -inf for one that is no date."""
    if cell is None or cell != cell or str(cell).strip(PADDING).lower() in MISSING_MARKS:
        return nan
    if (parts := _parts(cell)) is None:
        return -inf
    if "first" in parts:
        first, following = parts["first"], parts["next"]
        parts["day"], parts["month"] = (following, first) if order == "mdy" else (first, following)
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 40 else 2000
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        month = _MONTHS.get(parts["month"]) or int(parts["month"])
        moment = datetime(
            year, month, int(parts.get("day", 1)), hour, int(parts["minute"] or 0), 0, 0, UTC
        )
    except ValueError:
        return -inf
    zone = parts["zone"] or "+0"
    offset = int(zone) * 3600 + int(zone[0] + (parts["zone_minute"] or "0")) * 60
    return (moment - _EPOCH) / _DAY + (float(parts["second"] or 0) - offset) / 86400


def looks_like_date(cell: Any) -> bool:
    """Whether the cell is a date in either order of day and month."""
    return days(cell, "dmy") > -inf or days(cell, "mdy") > -inf


def settle_order(cells: Iterable[Any], column: str) -> DateOrder | None:
    """The order of day and month that these cells prove; None if no cell depends on it."""
    examples: dict[str, str] = {}
    for cell in cells:
        if isinstance(cell, str) and not cell[:4].isdigit():
            parts = _parts(cell) or {}
            first, following = int(parts.get("first", 0)), int(parts.get("next", 0))
            if first != following and min(first, following) <= 12:
                examples.setdefault("dmy" if first > 12 else "mdy" if following > 12 else "", cell)
    if "dmy" in examples and "mdy" in examples:
        raise Problem(
            "ambiguous_value",
            f"Column {quoted(column)} has the day first in {quoted(examples['dmy'])} and the "
            f"month first in {quoted(examples['mdy'])}. Write its dates in one order.",
        )
    if list(examples) == [""]:
        raise Problem(
            "ambiguous_value",
            f"In column {quoted(column)}, {quoted(examples[''])} could have the day or the month "
            "first. Set date_order=dmy or date_order=mdy.",
        )
    return "dmy" if "dmy" in examples else "mdy" if examples else None


def read_dates(
    table: Table, position: int, trained: DateOrder | None, cells: Sequence[Any]
) -> list[float]:
    """The days of these cells of a column, in the order that an option or training gave.

    Failing those, a file keeps to the first order that the column proves, and each row of a
    request must prove its own.
    """
    distinct, order = dict.fromkeys(cells), table.reading.date_order or trained
    if order is None and table.file:
        orders = table.file.date_orders
        if order := orders.get(position) or settle_order(distinct, table.name(position)):
            orders[position] = order
    if order or table.file:
        return list(map({cell: days(cell, order) for cell in distinct}.__getitem__, cells))
    found, unclear = {}, {}
    for cell in distinct:
        try:
            found[cell] = days(cell, settle_order([cell], table.name(position)))
        except Problem as problem:
            found[cell], unclear[cell] = -inf, problem.detail
    for row, cell in enumerate(cells if unclear else ()):
        if cell in unclear:
            table.ambiguous[row, position] = unclear[cell]
    return list(map(found.__getitem__, cells))


def iso_date(day: float) -> str:
    """The date that is so many days after 1970, as 2024-12-31."""
    return (_EPOCH + _DAY * min(max(day, -719_162), 2_932_896)).date().isoformat()
