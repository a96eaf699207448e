"""A whole scikit-learn model as a version: its columns, classes, scorer and description."""

from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble import VotingClassifier
from sklearn.utils.validation import check_is_fitted

from jurybox import __version__
from jurybox.arrays import Floats
from jurybox.description import Coefficient, Description
from jurybox.importing.checking import check
from jurybox.importing.classifiers import Converted, Step, convert
from jurybox.importing.preparation import Preparation, refuse
from jurybox.options import Label
from jurybox.registry.format import Stored
from jurybox.scoring.linear import Linear
from jurybox.scoring.model import Model, Scorer
from jurybox.scoring.trees import Trees
from jurybox.scoring.vote import Vote
from jurybox.tables.schema import Feature, Schema


def from_scikit_learn(original: Any) -> tuple[Stored, list[str]]:
    """The version, checked against the original, and what the user should know of it."""
    if not hasattr(original, "fit") or not hasattr(original, "predict"):
        refuse("", original, "it is not a scikit-learn classifier")
    check_is_fitted(original)
    names = _names(original)
    last = Step("", original, Preparation(np.zeros(len(names)), np.ones(len(names)))).last()
    if isinstance(getattr(last.estimator, "classes_", None), list):
        refuse(last.name, last.estimator, "it predicts several targets")
    members = _members(last)
    steps = [step for step, _ in members.values()] or [last]
    schema = _schema(names, steps)
    parts = [convert(step, schema) for step in steps]
    scorer: Scorer = parts[0].scorer
    if members:
        scorer = Vote(
            rule="classlabel" if last.estimator.voting == "hard" else "probability",
            names=list(members),
            weights=np.array([weight for _, weight in members.values()], np.float64),
            members=[part.scorer for part in parts],
        )
    model = Model(inputs=schema, classes=_classes(original), scorer=scorer)

    notes = check(original, model, parts)
    if schema.features[0].median is None and all(
        part.step.before.fill is not None or isinstance(part.scorer, Trees) for part in parts
    ):
        notes.append(
            "The original accepts missing values, and this version refuses them. To keep them, "
            "fit it with one SimpleImputer at the start of its pipeline."
        )
    made_with = {"jurybox": __version__, "scikit-learn": sklearn.__version__}
    description = _description(model, parts)
    return Stored(made_with=made_with, model=model, description=description), notes


def _names(original: Any) -> list[str]:
    first = getattr(original, "best_estimator_", original)
    while hasattr(first, "steps"):  # a pipeline asks its first step, which may be "passthrough"
        first = next(step for _, step in first.steps if step not in (None, "passthrough"))
    unnamed = [f"x{at}" for at in range(getattr(first, "n_features_in_", 0))]
    return list(map(str, getattr(first, "feature_names_in_", unnamed)))


def _members(step: Step) -> dict[str, tuple[Step, float]]:
    """A vote's members with their weights, by name. Any other classifier has none."""
    if type(vote := step.estimator) is not VotingClassifier:
        return {}
    weights = np.ones(len(vote.estimators)) if vote.weights is None else vote.weights
    return {
        name: (step.inner(name, member).last(), weight)
        for (name, member), weight in zip(vote.named_estimators_.items(), weights, strict=True)
        if member != "drop"
    }


def _schema(names: list[str], steps: list[Step]) -> Schema:
    """A missing value is filled once for all members, so only where they agree on how."""
    fills: list[Any] = [step.before.fill for step in steps]
    agree = all(each is not None and np.allclose(each, fills[0], 1e-12, 0) for each in fills)
    features = [
        Feature(name=name, kind="number", median=fills[0][at] if agree else None)
        for at, name in enumerate(names)
    ]
    return Schema(columns=names, features=features)


def _classes(original: Any) -> list[Label]:
    labels = [each.item() if isinstance(each, np.generic) else each for each in original.classes_]
    return [int(each) if isinstance(each, float) else each for each in labels]


def _description(model: Model, parts: list[Converted]) -> Description:
    kinds = [{"type": part.type, "imported": type(part.step.estimator).__name__} for part in parts]
    description = Description(
        classes=model.classes,
        rows=0,  # few estimators remember
        features=[feature.summary() for feature in model.inputs.features],
        estimator=kinds[0],
        warnings=[],
    )
    if len(model.classes) == 2:
        description["positive"] = model.classes[model.positive]
    if isinstance(scorer := model.scorer, Vote):
        description["estimator"] = {
            "type": "majority_vote",
            "imported": "VotingClassifier",
            "members": [
                kind | {"name": name} for kind, name in zip(kinds, scorer.names, strict=True)
            ],
            "vote": scorer.rule,
            "weights": scorer.weights.tolist(),
        }
    elif isinstance(scorer, Linear):
        description["coefficients"] = _coefficients(model, np.c_[scorer.intercepts, scorer.weights])
    return description


def _coefficients(model: Model, theta: Floats) -> list[Coefficient]:
    return [
        {"class": label, "term": term, "estimate": estimate}
        for label, row in zip(model.classes[-len(theta) :], theta.tolist(), strict=True)
        for term, estimate in zip(["(intercept)", *model.inputs.columns], row, strict=True)
    ]
