"""How a table is split, and how an answer for its test rows is judged."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import train_test_split

_LEAST_ROWS = 10  # of a class
_OFFSET = 0.01  # keeps an error near 0 from deciding the mean of the ratios


def split(file: Path, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two thirds to train on, and a third to test on."""
    table = pd.read_csv(file)
    table = table[table.groupby("target")["target"].transform("size") >= _LEAST_ROWS]
    table["target"] = "c_" + table["target"].astype(str)
    return train_test_split(table, test_size=1 / 3, random_state=seed, stratify=table["target"])


def error(labels: pd.Series, classes: list[str], probabilities: np.ndarray) -> float:
    """1 − ROC AUC for two classes, and the log loss for more."""
    indices = labels.map({label: at for at, label in enumerate(classes)}).to_numpy()
    if len(classes) == 2:
        return 1 - metrics.roc_auc_score(indices, probabilities[:, 1])
    return metrics.log_loss(indices, probabilities / probabilities.sum(axis=1, keepdims=True))


def error_ratio(own: float, other: float) -> float:
    return (own + _OFFSET) / (other + _OFFSET)
