"""What a pipeline does to each column before its classifier sees it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.errors import Problem, quoted
from jurybox.features.schema import LARGEST
from jurybox.features.transforms import Fill, Scale, Transform
from jurybox.importing.stand_ins import sklearn_name

_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def refuse(name: str, step: Any, reason: str) -> NoReturn:
    """Say which step cannot be imported, and why."""
    kind = type(step).__name__
    subject = f"Step {quoted(name)} ({kind})" if name else f"The {kind}"
    raise Problem("not_applicable", f"{subject} cannot be imported: {reason}.")


class _Scaler(NamedTuple):
    """(x − subtract) / divide · multiply + add, which rounds as each of scikit-learn's does."""

    subtract: Floats
    divide: Floats
    multiply: Floats
    add: Floats


@dataclass(frozen=True)
class Preparation:
    """Together the steps give (x − center) / scale, with `fill` for a missing x."""

    center: Floats
    scale: Floats
    fill: Floats | None = None
    scalers: tuple[_Scaler, ...] = ()

    def then(self, name: str, step: Any) -> Preparation:
        """With one more step."""
        if step is None or step == "passthrough":
            return self
        if sklearn_name(step) == "SimpleImputer":
            fill = self.center + self.scale * _fill(name, step)
            return replace(self, fill=fill if self.fill is None else self.fill)
        scaler = _scaler(name, step, len(self.center))
        scale = scaler.divide / scaler.multiply
        center = self.center + self.scale * (scaler.subtract - scaler.add * scale)
        return Preparation(center, self.scale * scale, self.fill, (*self.scalers, scaler))

    def transforms(self, scaled: bool) -> list[Transform]:
        """The steps as a member's transforms, with or without the scaling."""
        found: list[Transform] = [] if self.fill is None else [Fill(values=self.fill)]
        if scaled and self.scalers:
            found.append(Scale(center=self.center, scale=self.scale))
        return found

    def last_sent_left(self, columns: Ints, thresholds: Floats) -> Floats:
        """For each split of a tree, the largest input that scikit-learn sends left.

        A tree rounds to float32 what the steps give it. All of that keeps values in order, so the
        input can be found by bisection.
        """
        scalers = [[part[columns] for part in scaler] for scaler in self.scalers]
        high = np.full(len(columns), 2 * LARGEST).view(np.int64)
        low = -high
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            values = _nth_float(middle)
            with np.errstate(over="ignore"):
                for subtract, divide, multiply, add in scalers:
                    values = (values - subtract) / divide * multiply + add
                left = values.astype(np.float32) <= thresholds
            low, high = np.where(left, middle, low), np.where(left, high, middle)
        return _nth_float(low)


def _nth_float(ranks: Ints) -> Floats:
    """Read as an integer, a float's bits count its steps from zero."""
    floats: Floats = np.copysign(np.abs(ranks).view(np.float64), ranks)
    return floats


def _scaler(name: str, step: Any, width: int) -> _Scaler:
    if (kind := sklearn_name(step)) not in _SCALERS:
        names = ", ".join(_SCALERS)
        refuse(name, step, f"the steps before a classifier can be {names} or SimpleImputer")
    if getattr(step, "clip", False):
        refuse(name, step, "it clips values")
    zeros, ones = np.zeros(width), np.ones(width)
    scale = ones if step.scale_ is None else ones * step.scale_
    if kind == "MinMaxScaler":
        return _Scaler(zeros, ones, scale, zeros + step.min_)
    center = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return _Scaler(zeros if center is None else zeros + center, scale, ones, zeros)


def _fill(name: str, step: Any) -> Floats:
    if step.add_indicator:
        refuse(name, step, "it adds indicator columns")
    if str(step.missing_values) != "nan":
        refuse(name, step, f"it takes {quoted(step.missing_values)} for a missing value")
    if np.isnan(fill := np.asarray(step.statistics_, np.float64)).any():
        refuse(name, step, "it drops a column that was empty in training")
    # Later releases round these to the type of the training rows.
    return fill.astype(getattr(step, "_fill_dtype", np.float64)).astype(np.float64)
