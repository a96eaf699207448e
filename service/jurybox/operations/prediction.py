"""The operation behind /predict and /predict_proba."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from jurybox.description import notice
from jurybox.operations.explain import can_explain, explanations
from jurybox.operations.operation import Answer, Query, Tally, Write, to_json
from jurybox.operations.predict import Predicted, predict, warnings_of
from jurybox.options import PredictOptions, validated
from jurybox.registry.registry import Version
from jurybox.settings import Settings
from jurybox.tables.payload import Payload, tables

_USUAL, _SIMPLE = {"model", "version"}, {str, int}


@lru_cache(256)
def _usual_options(*given: tuple[str, Any]) -> PredictOptions:
    """Most requests name a model and little else, the same each time, so that is checked once."""
    return validated(PredictOptions, dict(given))


@dataclass(slots=True)
class Prediction:
    probabilities: bool
    as_csv: bool = False

    def read(self, payload: Payload, settings: Settings) -> Query:
        given, rows = payload.split(settings)
        is_usual = _USUAL.issuperset(given) and _SIMPLE.issuperset(map(type, given.values()))
        options = _usual_options(*given.items()) if is_usual else validated(PredictOptions, given)
        model = options.model or settings.default_model
        return Query(model, options.version, tables(rows, options, settings), options)

    def answer(self, version: Version, query: Query, write: Write) -> Answer:
        model, options, tally = version.stored.model, query.options, Tally(version.name)
        pieces = predict(model, query.tables, tally, options.bad_rows != "error")
        if self.as_csv:
            from jurybox.operations.prediction_table import prediction_frame, to_csv  # loads polars

            for index, piece in enumerate(pieces):
                write(to_csv(prediction_frame(piece, options, self.probabilities), index == 0))
            names = {"jurybox-model": version.name, "jurybox-version": str(version.number)}
            return Answer("text/csv; charset=utf-8", tally, names)

        reply: dict[str, Any] = {"model": version.name, "version": version.number}
        if self.probabilities:
            reply["classes"] = model.classes
        parts = []
        for piece in pieces:
            parts.append(self._by_row(piece, options, tally.rows - piece.table.height))
        reply |= parts[0] if len(parts) == 1 else _joined(parts)
        if model.threshold is not None:
            reply |= {"threshold": model.threshold, "positive": model.classes[model.positive]}
        warnings = warnings_of(tally, piece.table)
        if options.explain and not can_explain(piece):
            message = "Only a logistic model or a majority vote can be explained."
            warnings.append(notice("no_explanation", message))
        if warnings:
            reply["warnings"] = warnings
        write(to_json(reply))
        return Answer(tally=tally)

    def _by_row(self, piece: Predicted, options: PredictOptions, start: int) -> dict[str, Any]:
        part: dict[str, Any] = {}
        if self.probabilities:
            part["probabilities"] = piece.nulled(piece.scores.probabilities)
            if piece.scores.shares is not None:
                part["vote_shares"] = piece.nulled(piece.scores.shares)
        part["predictions"] = piece.labels()
        if options.explain and can_explain(piece):
            part["explanations"] = piece.nulled(explanations(piece))
        if options.keep:
            part["kept"] = piece.kept(options.keep)
        if options.bad_rows != "error":
            bad = sorted(piece.encoded.bad_rows.items())
            part["bad_rows"] = [{"row": start + row, "reason": reason} for row, reason in bad]
        return part


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return [row for part in parts for row in part]
