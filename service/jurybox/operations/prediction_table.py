"""Predictions as a table, for CSV and Parquet."""

from typing import Any

import numpy as np
import polars as pl

from jurybox.features.schema import NEW_LEVEL
from jurybox.operations.prediction import Predicted
from jurybox.options import PredictOptions
from jurybox.readers.cells import spelling

# A spreadsheet takes a cell that starts so for a formula, unless it is a number or a sign. It may
# also split a line at semicolons or tabs, whatever the quotes.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@＝＋－＠])"
_FOR_ALL_ROWS = ("rows_ignored", "number_format")
_NUMBER = r"^[-+]$|^\s*[-+]?[0-9]+([.,][0-9]+)*([eE][-+]?[0-9]+)?\s*$"


def prediction_frame(
    predicted: Predicted, options: PredictOptions, probabilities: bool
) -> pl.DataFrame:
    """The kept columns, the prediction and what was asked for with it, and each row's warning."""
    model, scores = predicted.model, predicted.scores
    classes = pl.Series(model.classes)
    columns: dict[str, Any] = {"prediction": classes.gather(scores.winners)}
    if probabilities:
        columns |= predicted.by_class(scores.probabilities, "probability")
        if scores.shares is not None:
            columns |= predicted.by_class(scores.shares, "vote_share")
    if options.explain and model.voters:
        for name, member in zip(model.voters, scores.members, strict=True):
            columns[f"vote_{name}"] = classes.gather(member.winners)
    elif options.explain and model.can_explain:
        _, rival, baseline, parts = model.explain(predicted.encoded.matrix, predicted.encoded.texts)
        columns |= {"against": classes.gather(rival)} if len(classes) > 2 else {}
        names = (f"contribution_{feature.name}" for feature in model.inputs.features)
        columns |= {"baseline": baseline} | dict(zip(names, parts.T, strict=True))
    frame = pl.DataFrame(columns)
    if bad := list(predicted.encoded.bad_rows):
        frame = frame.select(pl.when(~pl.int_range(pl.len()).is_in(bad)).then(pl.all()))
    frame = frame.with_columns(warning=_row_warnings(predicted))
    kept = {
        f"input_{name}" if name in frame.columns else name: pl.Series(
            [cell if cell is None or type(cell) is str else spelling(cell) for cell in cells],
            dtype=pl.String,
        )
        for name, cells in predicted.kept(options.keep).items()
    }
    return pl.DataFrame(kept | frame.to_dict())


def _row_warnings(predicted: Predicted) -> pl.Series:
    encoded, schema, phrases = predicted.encoded, predicted.model.inputs, []
    for what, counts in (("missing", encoded.missing), ("unseen", encoded.unseen)):
        for index in schema.by_kind:
            if (name := schema.features[index].name) in counts:
                cells = encoded.matrix[:, index]
                applies = np.isnan(cells) if what == "missing" else cells == NEW_LEVEL
                phrases.append(pl.when(pl.Series(applies)).then(pl.lit(f"{what} {name}")))
    warnings = pl.Series(dtype=pl.String).extend_constant(None, predicted.table.height)
    if phrases:
        joined = pl.concat_str(phrases, separator=", ", ignore_nulls=True)
        warnings = pl.select(joined.replace("", None)).to_series()
    # A file has no other place for what concerns all its rows than beside a piece's first.
    told = [each for each in predicted.table.notices if each["code"] in _FOR_ALL_ROWS]
    if told:
        warnings[0] = " ".join([*(each["message"] for each in told), warnings[0] or ""]).strip()
    if bad := sorted(encoded.bad_rows):
        warnings = warnings.scatter(bad, [encoded.bad_rows[row] for row in bad])
    return warnings


def to_csv(frame: pl.DataFrame, header: bool) -> bytes:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def disarmed(text: pl.Expr) -> pl.Expr:
        safe = text.str.replace_all(_FORMULA, "${1}'${2}")
        return pl.when(text.str.contains(_NUMBER)).then(text).otherwise(safe)

    names = pl.DataFrame({"name": frame.columns}).select(disarmed(pl.first())).transpose()
    rows = frame.with_columns(
        disarmed(pl.nth(at))
        for at, column in enumerate(frame)
        if column.dtype == pl.String and column.str.contains(_FORMULA).any()
    )
    return "".join(
        part.write_csv(include_header=False) for part in ([names, rows] if header else [rows])
    ).encode()
