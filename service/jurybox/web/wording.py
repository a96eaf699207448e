"""Values as the pages and the plots write them."""

import json
from typing import Any

from jurybox.members import MEMBER_TYPES

METRICS = {
    "roc_auc": "ROC AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier": "Brier score",
}
ESTIMATORS = {name: row.title for name, row in MEMBER_TYPES.items()}
ESTIMATORS["majority_vote"] = "Majority vote"


def as_typed(value: Any) -> str:
    """Text as it is, and anything else as JSON spells it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def figure(value: float | None, digits: int = 3) -> str:
    """To so many significant digits, with an exponent only for the very large and small."""
    if value is None:
        return "–"
    text = f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e9 else f"{value:.{digits}g}"
    return text.replace("-", "−")


def score(value: float | None) -> str:
    """A score to three places, or a dash where it is undefined."""
    return "–" if value is None else f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in 1 row or 2 rows."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def candidate(params: dict[str, Any]) -> str:
    """A search's point in a few words: `C=0.1`, or `vote of logistic C=1, forest`."""

    def brief(estimator: dict[str, Any]) -> str:
        if "members" in estimator:
            given = estimator.get("weights")
            weights = ":".join(f"{each:g}" for each in given) if isinstance(given, list) else ""
            return f"vote {weights}".strip() + f" of {', '.join(map(brief, estimator['members']))}"
        strength = f" C={estimator['C']:g}" if "C" in estimator else ""
        return estimator.get("name") or f"{estimator.get('type')}{strength}"

    if isinstance(params.get("estimator"), dict):
        return brief(params["estimator"])
    return ", ".join(f"{name}={as_typed(value)}" for name, value in params.items())
