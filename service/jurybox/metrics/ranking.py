"""What follows from ordering rows by their probability of one class."""

from math import nan

import numpy as np

from jurybox.arrays import Floats, Mask

_ROC_POINTS = 120


class Ranking:
    """True and false positives when predicting from each distinct probability, highest first."""

    def __init__(self, is_positive: Mask, probabilities: Floats) -> None:
        # Sorting values is several times faster than sorting indices, so the label rides in the
        # lowest bit. The bits of a float between 0 and 1 sort as the float does.
        bits = (probabilities + 0.0).view(np.uint64) << np.uint64(1) | is_positive
        bits = np.sort(bits)[::-1]
        ordered = (bits >> np.uint64(1)).view(np.float64)
        ends = np.append(np.flatnonzero(np.diff(ordered)), len(ordered) - 1)
        self.thresholds = ordered[ends]
        self.true = np.cumsum(bits & np.uint64(1))[ends].astype(float)
        self.false = ends + 1 - self.true
        self.positives, self.negatives = float(self.true[-1]), float(self.false[-1])
        self.defined = self.positives > 0 and self.negatives > 0

    def roc_auc(self) -> float:
        if not self.defined:
            return nan
        area = np.trapezoid(np.append(0, self.true), np.append(0, self.false))
        return float(area) / (self.positives * self.negatives)

    def average_precision(self) -> float:
        """Σ (recall_i − recall_{i−1}) · precision_i."""
        if not self.defined:
            return nan
        precision = self.true / (self.true + self.false)
        return float(np.diff(self.true, prepend=0) @ precision) / self.positives

    def roc_points(self) -> tuple[list[float], list[float]]:
        """False and true positive rates, thinned evenly along the curve."""
        fpr, tpr = (
            np.append(0, self.false / self.negatives),
            np.append(0, self.true / self.positives),
        )
        if len(fpr) > _ROC_POINTS:
            kept = np.searchsorted(fpr + tpr, np.linspace(0, 2, _ROC_POINTS))
            fpr, tpr = fpr[np.unique(kept)], tpr[np.unique(kept)]
        return fpr.round(6).tolist(), tpr.round(6).tolist()

    def best_threshold(self, metric: str) -> float:
        """Midway between the two probabilities where the cut gives the best F1, or balance."""
        if metric == "f1":
            scores = 2 * self.true / (self.true + self.false + self.positives)
        else:
            scores = self.true / self.positives - self.false / self.negatives
        best = int(scores.argmax())
        below = self.thresholds[best + 1] if best + 1 < len(scores) else 0.0
        middle = (self.thresholds[best] + below) / 2
        return float(middle if middle > below else self.thresholds[best])
