"""What a pipeline does to each column before its classifier sees it."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from jurybox.arrays import Floats, Ints
from jurybox.errors import Problem, quoted
from jurybox.tables.encoding import LARGEST

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_BLOCK_CELLS = 1 << 18


def refuse(name: str, step: Any, reason: str) -> NoReturn:
    kind = type(step).__name__
    subject = f"Step {quoted(name)} ({kind})" if name else f"The {kind}"
    raise Problem("not_applicable", f"{subject} cannot be imported: {reason}.")


@dataclass(frozen=True)
class Preparation:
    """Together the steps give (x − center) / scale, with `fill` for a missing x."""

    center: Floats
    scale: Floats
    fill: Floats | None = None
    steps: tuple[Any, ...] = ()

    def then(self, name: str, step: Any) -> Preparation:
        if step is None or step == "passthrough":
            return self
        longer = replace(self, steps=(*self.steps, step))
        if type(step) is SimpleImputer:
            fill = self.center + self.scale * _fill(name, step)
            return replace(longer, fill=fill if self.fill is None else self.fill)
        center, scale = _scaling(name, step)
        return replace(longer, center=self.center + self.scale * center, scale=self.scale * scale)

    def transform(self, rows: Floats) -> Floats:
        """By the real steps, with their own rounding."""
        for step in self.steps:
            rows = np.asarray(step.transform(rows.copy()))
        return rows

    def last_sent_left(self, columns: Ints, thresholds: Floats) -> Floats:
        """For each split of a tree, the largest input that scikit-learn sends left."""
        # The steps take whole rows, so the splits are stacked up, each in its own column.
        order = np.argsort(columns, kind="stable")
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order)) - np.searchsorted(columns[order], columns[order])
        found, height = np.empty(len(order)), max(1, _BLOCK_CELLS // len(self.center))
        for start in range(0, rows.max(initial=-1) + 1, height):
            block = (start <= rows) & (rows < start + height)
            found[block] = self._bisect(rows[block] - start, columns[block], thresholds[block])
        return found

    def _bisect(self, rows: Ints, columns: Ints, thresholds: Floats) -> Floats:
        """A tree rounds to float32 what the steps give it. All of that keeps values in order."""
        matrix = np.zeros((rows.max() + 1, len(self.center)))
        high = np.full(len(rows), 2 * LARGEST).view(np.int64)
        low = -high
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            matrix[rows, columns] = _nth_float(middle)
            with np.errstate(over="ignore"):
                left = self.transform(matrix)[rows, columns].astype(np.float32) <= thresholds
            low, high = np.where(left, middle, low), np.where(left, high, middle)
        return _nth_float(low)


def _nth_float(ranks: Ints) -> Floats:
    """Read as an integer, a float's bits count its steps from zero."""
    floats: Floats = np.copysign(np.abs(ranks).view(np.float64), ranks)
    return floats


def _scaling(name: str, step: Any) -> tuple[Any, Any]:
    if type(step) not in _SCALERS:
        names = ", ".join(kind.__name__ for kind in _SCALERS)
        refuse(name, step, f"the steps before a classifier can be {names} or SimpleImputer")
    if getattr(step, "clip", False):
        refuse(name, step, "it clips values")
    scale = 1.0 if step.scale_ is None else step.scale_.astype(np.float64)
    if type(step) is MinMaxScaler:
        return -step.min_ / scale, 1 / scale
    center = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return 0.0 if center is None else center, scale


def _fill(name: str, step: Any) -> Floats:
    if step.add_indicator:
        refuse(name, step, "it adds indicator columns")
    if str(step.missing_values) not in ("nan", "<NA>"):
        refuse(name, step, f"it takes {quoted(step.missing_values)} for a missing value")
    fill = np.asarray(step.transform(np.full((1, step.n_features_in_), np.nan)), np.float64)
    if fill.size != step.n_features_in_:
        refuse(name, step, "it drops a column that was empty in training")
    return fill.ravel()
