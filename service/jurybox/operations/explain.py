"""What led to each prediction."""

from typing import Any

import numpy as np

from jurybox.arrays import Floats, Ints
from jurybox.operations.predict import Predicted
from jurybox.scoring.linear import Linear


def can_explain(predicted: Predicted) -> bool:
    return bool(predicted.model.members) or isinstance(predicted.model.scorer, Linear)


def log_odds_parts(predicted: Predicted) -> tuple[Ints, Ints, Floats, dict[str, Floats]]:
    """For each row: a class, its rival, the baseline, and each feature's contribution.

    log p(class)/p(rival) = baseline + Σ contributions. A number contributes w·(x − median), and a
    category its level's weight. With two classes the class is the second; with more it is the
    predicted one, against the runner-up.
    """
    model, matrix = predicted.model, predicted.encoded.matrix
    schema, scorer, numbers = model.inputs, model.scorer, model.inputs.numbers
    assert isinstance(scorer, Linear)
    # The extra column of zeros is the weight of an unseen level, whose term is −1.
    weights, intercepts = np.pad(scorer.weights, ((0, 0), (0, 1))), scorer.intercepts
    if len(intercepts) == 1:
        weights, intercepts = np.pad(weights, ((1, 0), (0, 0))), np.pad(intercepts, (1, 0))
        own, rival = np.ones(len(matrix), np.int64), np.zeros(len(matrix), np.int64)
    else:
        own, rival = np.argsort(-scorer.logits(matrix, numbers), axis=1, kind="stable")[:, :2].T
    typical = np.nan_to_num(schema.fill[:numbers])
    slopes = weights[own, :numbers] - weights[rival, :numbers]
    terms = matrix[:, numbers:].astype(np.int64)
    levels = weights[own[:, None], terms] - weights[rival[:, None], terms]
    parts = np.hstack([slopes * (matrix[:, :numbers] - typical), levels])
    by_name = {feature.name: parts[:, at] for at, feature in enumerate(schema.ordered)}
    baseline = intercepts[own] - intercepts[rival] + slopes @ typical
    return own, rival, baseline, {each.name: by_name[each.name] for each in schema.features}


def explanations(predicted: Predicted) -> list[dict[str, Any]]:
    model, classes = predicted.model, predicted.model.classes
    if model.members:
        ballots = [
            [
                {"vote": classes[winner], "probabilities": row}
                for winner, row in zip(
                    each.winners.tolist(), each.probabilities.tolist(), strict=True
                )
            ]
            for each in predicted.scores.members
        ]
        return [
            {"members": dict(zip(model.members, row, strict=True))}
            for row in zip(*ballots, strict=True)
        ]
    own, rival, baseline, parts = log_odds_parts(predicted)
    rows = np.column_stack(list(parts.values())).tolist()
    return [
        {
            "class": classes[first],
            "against": classes[second],
            "log_odds": start + sum(row),
            "baseline": start,
            "contributions": dict(zip(parts, row, strict=True)),
        }
        for first, second, start, row in zip(
            own.tolist(), rival.tolist(), baseline.tolist(), rows, strict=True
        )
    ]
