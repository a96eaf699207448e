"""A training request, as it travels to the process that carries it out."""

from dataclasses import dataclass, field
from typing import Any

from jurybox.description import Description
from jurybox.errors import Problem
from jurybox.options import Reading, TrainOptions, validated
from jurybox.settings import Settings
from jurybox.tables.payload import Payload
from jurybox.tables.schema import Schema

# Giving an option of the left sets aside the earlier version's option on the right.
_REPLACES = {"y": "target", "estimator": "grid", "ignore": "features", "header": "columns"}
# These speak of one request, or of one file; what the columns are is in the version's schema.
_NOT_REUSED = {"y", "model", "like", "wait", "ignore", "categorical"} | (
    set(Reading.model_fields) - {"header", "columns"}
)


@dataclass(frozen=True)
class TrainRequest:
    payload: Payload
    defaults: dict[str, Any] = field(default_factory=dict)  # the options of the `like` version
    like: Schema | None = None
    served: Description | None = None

    def read(self, settings: Settings) -> tuple[TrainOptions, Any]:
        """The options, and the rows for `tables.payload.tables`."""
        given, rows = self.payload.split(settings)
        replaced = {old for new, old in _REPLACES.items() if new in given}
        if not self._is_unnamed(rows):
            replaced.add("columns")
        defaults = {name: value for name, value in self.defaults.items() if name not in replaced}
        options = validated(TrainOptions, defaults | given)
        if options.y is None and options.target is None and (options.like is None or self.like):
            raise Problem(
                "invalid_option",
                "Give the labels as y, or name the column that holds them as target.",
            )
        return options, rows

    def _is_unnamed(self, rows: Any) -> bool:
        if isinstance(rows, Payload):
            return self.defaults.get("header") is False
        return not isinstance(rows[0] if isinstance(rows, list) and rows else rows, dict)


def reusable(options: TrainOptions) -> dict[str, Any]:
    """The options that a later training can take as its defaults."""
    own = _NOT_REUSED | ({"sample_weight"} if isinstance(options.sample_weight, list) else set())
    return options.model_dump(include=options.model_fields_set - own, exclude_none=True)
