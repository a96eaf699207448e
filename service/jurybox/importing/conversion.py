"""A whole scikit-learn model as a version: its columns, classes, members and record."""

from typing import Any

import numpy as np

from jurybox import __version__
from jurybox.description import Coefficient
from jurybox.features.levels import Label
from jurybox.features.schema import Feature, Schema
from jurybox.importing.checking import check
from jurybox.importing.classifiers import Converted, Step, convert, saved_by
from jurybox.importing.preparation import Preparation, refuse
from jurybox.importing.stand_ins import StandIn, sklearn_name
from jurybox.model import Model
from jurybox.registry.format import Record, Stored
from jurybox.scoring.linear import Linear
from jurybox.scoring.scores import Rule


def from_scikit_learn(original: Any) -> tuple[Stored, list[str]]:
    """The version for a stand-in of a fitted classifier, and what the user should know of it."""
    names = _names(original)
    last = Step("", original, Preparation(np.zeros(len(names)), np.ones(len(names)))).last()
    rule: Rule | None = None
    if sklearn_name(last.estimator) == "VotingClassifier":
        rule, parts = (
            "classlabel" if last.estimator.voting == "hard" else "probability",
            _vote(last),
        )
    elif not hasattr(last.estimator, "classes_") and sklearn_name(last.estimator):
        refuse(last.name, last.estimator, "it is not a scikit-learn classifier")
    elif isinstance(getattr(last.estimator, "classes_", None), list):
        refuse(last.name, last.estimator, "it predicts several targets")
    else:
        parts = [convert(last)]
    model = Model(
        inputs=_schema(names, parts),
        classes=_classes(last.estimator),
        members=[part.member for part in parts],
        rule=rule,
    )

    notes = check(original, model, parts)
    if not model.takes_gaps and all(
        part.step.before.fill is not None or part.type in ("tree", "forest") for part in parts
    ):
        notes.append(
            "The original accepts missing values, and this version refuses them. To keep them, "
            "fit it with a SimpleImputer at the start of its pipeline."
        )
    made_with = {"jurybox": __version__, "scikit-learn": saved_by(last.estimator)}
    return Stored(made_with=made_with, model=model, record=_record(model, parts)), notes


def _names(original: Any) -> list[str]:
    if not isinstance(original, StandIn):
        refuse("", original, "it is not a scikit-learn classifier")
    first = getattr(original, "best_estimator_", original)
    # A pipeline or a vote knows its columns only through its first step that is not left out.
    while inner := getattr(first, "steps", None) or _members(first).items():
        first = next(step for _, step in inner if step not in (None, "passthrough"))
        first = getattr(first, "best_estimator_", first)
    if sklearn_name(first) and not hasattr(first, "n_features_in_"):
        refuse("", original, "it has not been fitted")
    unnamed = [f"x{at}" for at in range(getattr(first, "n_features_in_", 0))]
    return list(map(str, getattr(first, "feature_names_in_", unnamed)))


def _members(vote: Any) -> dict[str, Any]:
    """A fitted vote's members by name, without those that were dropped. Others have none."""
    named = getattr(vote, "named_estimators_", None)
    return {name: each for name, each in named.entries.items() if each != "drop"} if named else {}


def _vote(step: Step) -> list[Converted]:
    vote, names = step.estimator, [name for name, _ in step.estimator.estimators]
    given = np.ones(len(names)) if vote.weights is None else vote.weights
    weights = dict(zip(names, map(float, given), strict=True))
    return [
        convert(step.inner(name, member).last(), name, weights[name])
        for name, member in _members(vote).items()
    ]


def _schema(names: list[str], parts: list[Converted]) -> Schema:
    """A typical value is known only where the members agree on one for a gap."""
    fills: list[Any] = [part.step.before.fill for part in parts]
    agree = all(each is not None and np.allclose(each, fills[0], 1e-12, 0) for each in fills)
    features = [
        Feature(name=name, kind="number", median=fills[0][at] if agree else None)
        for at, name in enumerate(names)
    ]
    return Schema(columns=names, features=features)


def _classes(classifier: Any) -> list[Label]:
    labels = [each.item() if isinstance(each, np.generic) else each for each in classifier.classes_]
    return [int(each) if isinstance(each, float) else each for each in labels]


def _record(model: Model, parts: list[Converted]) -> Record:
    """With no count of rows, which few estimators remember."""
    kinds = [{"type": part.type, "imported": type(part.step.estimator).__name__} for part in parts]
    if model.rule is None:
        return Record(rows=0, estimator=kinds[0], results=_coefficients(model, parts[0]))
    estimator = {
        "type": "majority_vote",
        "imported": "VotingClassifier",
        "members": [kind | {"name": name} for kind, name in zip(kinds, model.voters, strict=True)],
        "vote": model.rule,
        "weights": model.weights,
    }
    return Record(rows=0, estimator=estimator)


def _coefficients(model: Model, part: Converted) -> dict[str, list[Coefficient]]:
    """In the user's units: b + w·(x − center)/scale = (b − v·center) + v·x, where v = w/scale."""
    if not isinstance(scorer := part.member.scorer, Linear):
        return {}
    slopes = scorer.weights / part.step.before.scale
    theta = np.column_stack([scorer.intercepts - slopes @ part.step.before.center, slopes])
    table: list[Coefficient] = [
        {"class": label, "term": term, "estimate": estimate}
        for label, row in zip(model.classes[-len(theta) :], theta.tolist(), strict=True)
        for term, estimate in zip(["(intercept)", *model.inputs.columns], row, strict=True)
    ]
    return {"coefficients": table}
