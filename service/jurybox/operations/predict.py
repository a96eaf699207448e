"""Scoring tables with a stored version."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from jurybox.arrays import Floats, Ints, Mask
from jurybox.compiled import compiled
from jurybox.description import Notice, notice
from jurybox.errors import Problem, listed, quoted
from jurybox.operations.operation import Tally
from jurybox.scoring.model import Model
from jurybox.scoring.scores import Scores
from jurybox.tables.encoding import Encoded, encode
from jurybox.tables.table import Table
from jurybox.tables.text import Names

_BATCH_TO_JUDGE = 20  # rows


@dataclass(slots=True)
class Predicted:
    """One piece of a request's rows, scored."""

    model: Model
    table: Table
    encoded: Encoded
    scores: Scores

    def labels(self) -> Any:
        return self.nulled(self.model.labels[self.scores.winners].tolist())

    def nulled(self, values: Any) -> Any:
        """The values, a row each, with None for the rows that could not be read."""
        if self.encoded.bad_rows:
            values = values.tolist() if isinstance(values, np.ndarray) else values
            for row in self.encoded.bad_rows:
                values[row] = None
        return values

    def column(self, name: str, option: str) -> list[Any]:
        """The cells of the input column that an option names."""
        table = self.table
        names = [table.name(at) for at in range(table.width)]
        columns = Names(names if table.names else self.model.inputs.layout(table.width))
        return table.cells(columns.position(name, option))

    def kept(self, names: list[str]) -> dict[str, list[Any]]:
        if not names:
            return {}
        kept = {name: self.column(name, "keep") for name in names}
        for name, cells in kept.items():
            if not set(map(type, cells)) <= {str, type(None)} and any(map(_is_unfit, cells)):
                raise Problem(
                    "invalid_rows",
                    f"keep cannot copy column {quoted(name)} exactly: it holds a list, an object "
                    "or a number of over 63 bits. Send it as text.",
                )
        return {name: list(map(_whole_as_int, cells)) for name, cells in kept.items()}

    def by_class(self, values: Floats, prefix: str) -> dict[str, Floats]:
        return {f"{prefix}_{label}": values[:, at] for at, label in enumerate(self.model.classes)}


def _whole_as_int(cell: Any) -> Any:
    return int(cell) if type(cell) is float and cell.is_integer() else cell


def _is_unfit(cell: Any) -> bool:
    return type(cell) in (list, dict) or (type(cell) in (int, float) and abs(cell) >= 2**63)


def predict(
    model: Model, tables: Iterable[Table], tally: Tally, keep_going: bool = False
) -> Iterator[Predicted]:
    for table in tables:
        encoded = encode(model.inputs, table, keep_going)
        scores = model.score(encoded.matrix)
        winners, counted = scores.winners, tally.classes
        if encoded.bad_rows:
            winners = np.delete(winners, list(encoded.bad_rows))
            tally.bad_rows += len(encoded.bad_rows)
        tally.rows += table.height
        for index, count in enumerate(np.bincount(winners).tolist()):
            if count:
                counted[model.classes[index]] = counted.get(model.classes[index], 0) + count
        if encoded.missing is not None:
            _count_by_column(model, encoded.missing, tally.missing)
        if encoded.unseen is not None:
            _count_by_column(model, encoded.unseen, tally.unseen)
        yield Predicted(model, table, encoded, scores)
    if tally.unseen and tally.rows >= _BATCH_TO_JUDGE:
        _check_coding(model, tally)


def _check_coding(model: Model, tally: Tally) -> None:
    """Refuse a batch that plainly codes a category in another way, such as M for male."""
    for feature in model.inputs.features:
        present = max(tally.rows - tally.missing.get(feature.name, 0), _BATCH_TO_JUDGE - 1)
        if 2 * tally.unseen.get(feature.name, 0) > present and not feature.open_ended:
            raise Problem(
                "unseen_categories",
                f"Most values of column {quoted(feature.name)} were not seen in training, which "
                f"had {listed(feature.levels)}. Code it in the same way.",
            )


def _count_by_column(model: Model, cells: Mask, totals: dict[str, int]) -> None:
    _column_sums(cells, counts := np.zeros(cells.shape[1], np.int64))
    for column, count in enumerate(counts.tolist()):
        if count:
            name = model.inputs.ordered[column].name
            totals[name] = totals.get(name, 0) + count


@compiled("void(b1[:, ::1], i8[::1])", allocates=False)
def _column_sums(cells: Mask, sums: Ints) -> None:
    for row in range(len(cells)):
        for column in range(len(sums)):
            sums[column] += cells[row, column]


@lru_cache(1024)  # single records repeat these, and wording one costs more than scoring
def _missing_values(column: str, count: int, rows: int) -> Notice:
    message = f"Column {quoted(column)} is missing in {count:,} of {rows:,} rows."
    return notice("missing_values", message, column, count)


def warnings_of(tally: Tally, table: Table) -> list[Notice]:
    """`table` is any of the request's pieces, which share their notices."""
    found = (
        list({each["message"]: each for each in table.notices}.values()) if table.notices else []
    )
    for column, count in tally.missing.items():
        found.append(_missing_values(column, count, tally.rows))
    for column, count in tally.unseen.items():
        message = (
            f"Column {quoted(column)} has a value that training did not see in {count:,} of "
            f"{tally.rows:,} rows, which were scored without it."
        )
        found.append(notice("unseen_categories", message, column, count))
    if count := tally.bad_rows:
        message = f"{count:,} of {tally.rows:,} rows could not be read, and have no prediction."
        found.append(notice("bad_rows", message, count=count))
    return found
