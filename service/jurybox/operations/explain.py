"""What led to each prediction."""

from typing import Any

from jurybox.features.schema import Encoded
from jurybox.model import Model
from jurybox.scoring.scores import Scores


def explanations(model: Model, encoded: Encoded, scores: Scores) -> list[dict[str, Any]]:
    """For each row: a vote's members' answers, or what each feature adds to the log-odds."""
    classes = model.classes
    if model.voters:
        answers = [
            [
                {"vote": classes[winner], "probabilities": row}
                for winner, row in zip(
                    each.winners.tolist(), each.probabilities.tolist(), strict=True
                )
            ]
            for each in scores.members
        ]
        return [
            {"members": dict(zip(model.voters, row, strict=True))}
            for row in zip(*answers, strict=True)
        ]
    own, rival, baseline, parts = model.explain(encoded.matrix, encoded.texts)
    names = [feature.name for feature in model.inputs.features]
    return [
        {
            "class": classes[first],
            "against": classes[second],
            "log_odds": start + sum(row),
            "baseline": start,
            "contributions": dict(zip(names, row, strict=True)),
        }
        for first, second, start, row in zip(
            own.tolist(), rival.tolist(), baseline.tolist(), parts.tolist(), strict=True
        )
    ]
