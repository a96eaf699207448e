"""Whether a column only names its rows, or the people and things that its rows are about."""

import re

import polars as pl

_ENTITY = (
    "customer|cust|client|user|member|patient|subject|participant|respondent|person|student|"
    "employee|account|household"
)
_THING = (
    f"{_ENTITY}|passenger|order|transaction|invoice|record|case|sample|session|product|item|row"
)
_ID = re.compile(rf"id .*|(.* )?(id|uuid|guid|key|identifier|({_THING}) ?(id|no|nr|num|number))")
_OF_ENTITY = re.compile(rf"(.* )?({_ENTITY})( ?(id|no|nr|num|number|code|key|name))?")
_COUNTER = re.compile(
    r"unnamed|obs|level|index level|row ?names|(.* )?(index|idx|row|no|nr|num|number|serial|#)"
)


def _words(name: str) -> str:
    """PassengerId, PASSENGER_ID and passenger.id all as "passenger id"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)).lower()


def may_identify(name: str) -> bool:
    return bool(_ID.fullmatch(_words(name)) or _OF_ENTITY.fullmatch(_words(name)))


def is_identifier(name: str, column: pl.Series) -> bool:
    """Only when both its name and its values say so. `name` is empty if the header gives none."""
    words, is_text = _words(name), column.dtype == pl.String
    is_id, of_entity = _ID.fullmatch(words), _OF_ENTITY.fullmatch(words)
    is_unnamed = not name or name.startswith("...")
    if not (is_id or (of_entity and is_text) or is_unnamed or _COUNTER.fullmatch(words)):
        return False
    values = column.drop_nulls()
    if not is_text and not (values == values.floor()).all():
        return False
    rows, distinct = len(values), values.n_unique()
    if is_id or of_entity:
        # A few values that each cover many rows sort them into kinds, as store_id may.
        many = distinct > 100 or distinct >= max(20, rows / 20) or distinct >= max(10, rows / 5)
        if not is_id:  # a column called customer may just say new or returning
            return distinct > 32
        return many or distinct >= 0.9 * rows or bool(of_entity and distinct >= 10)
    if is_text:
        return False
    # "Price index" and "atomic number" are measurements unless they count the rows off.
    counts_off = (values.diff() == 1).sum() >= 0.9 * (rows - 1)
    is_dense = values.max() - values.min() < 2 * rows  # type: ignore[operator]
    is_bare = " " not in words or words.startswith(("row", "index"))
    return bool(counts_off or (distinct == rows and (is_bare or is_dense or values.is_sorted())))
