"""Numbers, as people write them: 1,234.5 and 1.234,5 and (€12) and 40%."""

from dataclasses import dataclass
from math import inf

import polars as pl

from jurybox.tables.text import MISSING_MARKS, NARROW, PADDING

# As separators, for tables whose numbers have points whatever mark their text has. A number from
# JSON is never spelt like 1.234, but one from a workbook may be.
WORKBOOK, JSON = "workbook", "json"
_SPACERS = "[ '’\u00a0\u202f\u2009]"
_WIDE = {chr(wide): chr(narrow) for wide, narrow in NARROW.items()}
_CURRENCY = r"(?:(?:R|US)?\p{Sc}|USD|EUR|GBP|CHF)"


def _form(decimal: str, group: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:[{group}][0-9]{{2,3}})*[{group}]|(?:{_SPACERS}[0-9]{{3}})*"
    whole = rf"(?:[0-9]+|{grouped}{_SPACERS})[0-9]{{3}})"
    return rf"^[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


_PROVES_POINT = r"^\s*-?(0\.|[0-9]*\.([0-9]{1,2}|[0-9]{4,})\s*$)"
_WITH_POINT, _WITH_COMMA = _form(".", ","), _form(",", ".")


@dataclass(frozen=True)
class Notation:
    """What a table says about its decimal mark, for a column that does not settle its own."""

    given: str | None = None  # by the option
    seen: str | None = None  # in the other columns
    separator: str = ","  # or WORKBOOK, or JSON
    trained: str | None = None  # this column's in training

    @property
    def holds_numbers(self) -> bool:
        return self.separator in (WORKBOOK, JSON)

    def meaning(self, mark: str) -> str | None:
        """The decimal mark to read 1.234, or 1,234, with; None if nothing says."""
        if self.given:
            return self.given
        if self.trained and (self.seen in (None, self.trained) or self.trained == mark == "."):
            return self.trained
        if self.separator == WORKBOOK and mark == "." and self.seen == ",":
            return None  # a number, or text with a thousands mark
        if self.separator == "," or self.holds_numbers:
            return "." if mark == "." else self.seen or "."
        return self.seen or ("." if mark == "." and self.separator != ";" else None)


@dataclass(frozen=True)
class Numbers:
    values: pl.Series  # null where missing, infinite where unreadable
    mark: str | None = None  # the decimal mark that it was read with, if anything says
    doubtful_row: int | None = None  # a cell like 1,234, if the column did not settle the mark


def cast_plainly(text: pl.DataFrame, mark: str, tidy: bool) -> list[pl.Series | None]:
    """Each column as floats, in one quick step for all; None where that does not read it in full.

    To `tidy` is to allow spaces and marks for missing values, which costs more.
    """
    if tidy:
        cell = pl.all().str.strip_chars(PADDING)
        text = text.select(pl.when(~cell.str.to_lowercase().is_in(list(MISSING_MARKS))).then(cell))
    plain = pl.all() if mark == "." else pl.all().str.replace_many([".", ","], ["!", "."])
    pairs = zip(text, text.select(plain.cast(float, strict=False)), strict=True)
    return [cast if cast.null_count() == cells.null_count() else None for cells, cast in pairs]


def _classify(text: pl.Series) -> pl.DataFrame:
    cell, bare = pl.col("cell"), pl.col("bare")
    return (
        text.str.strip_chars(PADDING)
        .str.replace_many(_WIDE)
        .to_frame("cell")
        .with_columns(
            missing=cell.str.to_lowercase().is_in(list(MISSING_MARKS)).fill_null(True),
            percent=cell.str.ends_with("%"),
            bare=cell.str.replace("^[−–]", "-")
            .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
            .str.replace(rf"^(-?){_CURRENCY}\s*|\s*(?:{_CURRENCY}|%)$", "${1}"),
        )
        .with_columns(point=bare.str.contains(_WITH_POINT), comma=bare.str.contains(_WITH_COMMA))
    )


def _marks_proven(cells: pl.DataFrame) -> list[str]:
    point, comma = cells["point"], cells["comma"]
    return [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]


def mark_seen(frame: pl.DataFrame) -> str | None:
    """The decimal mark of a table's first rows: a comma if any column of numbers proves one."""
    head = frame.head(max(20, 20_000 // max(frame.width, 1))).select(pl.col(pl.String))
    if not head.width:
        return None
    flat = pl.concat(head.get_columns())
    if not flat.str.contains("[0-9],[0-9]").any():
        return "." if flat.str.contains(_PROVES_POINT).any() else None
    column = pl.int_range(pl.len()) // head.height
    readable = (pl.col("missing") | pl.col("point") | pl.col("comma")).mean().over(column)
    proven = _marks_proven(_classify(flat).filter(readable > 0.9))
    return proven[-1] if proven else None


def _settle(cells: pl.DataFrame, notation: Notation) -> tuple[str | None, int | None]:
    """The column's decimal mark; and a row to point at, unless the column proves it."""
    bare, proven = cells["bare"], _marks_proven(cells)
    if notation.given and not (notation.separator == WORKBOOK and "." in proven):
        return notation.given, None
    doubtful = (cells["point"] & cells["comma"] & bare.str.contains("[.,]")).arg_true()
    if not len(doubtful):
        return (proven[0] if len(proven) == 1 else None), None
    if notation.holds_numbers and proven == ["."]:
        # A cell like 0.5 may have been a number, which says nothing of text like 1,500.
        has_comma = bare.str.contains(",", literal=True)
        if has_comma.any() and cells["comma"].filter(has_comma).all():
            mark, has_both = notation.meaning(","), not has_comma[doubtful].all()
            return None if mark == "," and has_both else mark, has_comma.arg_true()[0]
    if not proven:
        return notation.meaning("," if "," in bare[doubtful[0]] else "."), doubtful[0]
    if len(proven) > 1:
        return None, doubtful[0]
    # Nothing writes both 12,500 and 45,0 as decimals, so one cell like the second is a slip.
    proofs = (cells["point"] ^ cells["comma"]).arg_true()
    is_short = bare[proofs].str.contains(rf"^[^.,]*[{proven[0]}][0-9]{{1,2}}$").all()
    if is_short and len(doubtful) >= 4 * len(proofs) and bare[doubtful].str.ends_with("0").any():
        return None, proofs[0]
    return proven[0], None if notation.trained in (None, proven[0]) else doubtful[0]


def read_numbers(text: pl.Series, notation: Notation) -> Numbers:
    cells = _classify(text)
    bare, point, comma = pl.col("bare"), pl.col("point"), pl.col("comma")
    mark, doubtful_row = _settle(cells, notation)
    digits = bare.str.replace_all(_SPACERS, "")
    readings = [
        (point, digits.str.replace_all(",", "", literal=True)),
        (comma, digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)),
    ][:: -1 if mark == "," else 1]
    if mark and mark == notation.given and not (notation.holds_numbers and mark == ","):
        del readings[1]
    plain = pl.coalesce(pl.when(fits).then(reading) for fits, reading in readings)
    # The exponent keeps 12.3% equal to 0.123, which a division would not.
    scaled = pl.when(pl.col("percent")).then(plain + "e-2").otherwise(plain)
    value = pl.when(~pl.col("missing")).then(scaled.cast(pl.Float64, strict=False).fill_null(inf))
    values = cells.select(value.alias(text.name)).to_series()
    return Numbers(values, mark, doubtful_row)
