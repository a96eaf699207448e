"""scikit-learn's classifiers as scorers, in the units of the user's columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from jurybox.arrays import Floats
from jurybox.errors import quoted
from jurybox.importing.preparation import Preparation, refuse
from jurybox.learners.trees import plain_trees
from jurybox.scoring.linear import Linear
from jurybox.scoring.neighbours import Neighbours
from jurybox.scoring.trees import Trees
from jurybox.scoring.vote import MemberScorer
from jurybox.tables.schema import Schema

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}


@dataclass(frozen=True)
class Step:
    """An estimator, its name as in `get_params`, and what is done to the rows before it."""

    name: str
    estimator: Any
    before: Preparation

    def inner(self, name: str, estimator: Any) -> Step:
        return Step(f"{self.name}__{name}" if self.name else name, estimator, self.before)

    def last(self) -> Step:
        """The classifier at the end of any pipelines and searches."""
        if type(self.estimator) in (GridSearchCV, RandomizedSearchCV):
            return replace(self, estimator=self.estimator.best_estimator_).last()
        if type(self.estimator) is not Pipeline:
            return self
        outer, (*earlier, final) = self, self.estimator.steps
        for name, estimator in earlier:
            step = outer.inner(name, estimator).last()
            outer = replace(outer, before=step.before.then(step.name, step.estimator))
        return outer.inner(*final).last()


@dataclass(frozen=True)
class Converted:
    step: Step
    type: str  # as in the options of /train
    scorer: MemberScorer


def convert(step: Step, schema: Schema) -> Converted:
    # By exact type, since a subclass may predict in any way.
    if type(step.estimator) not in _KINDS:
        refuse(
            step.name,
            step.estimator,
            "the classifier can be a logistic regression, a decision tree, a forest, "
            "k nearest neighbours, or one VotingClassifier of these",
        )
    kind, scorer_of = _KINDS[type(step.estimator)]
    return Converted(step, kind, scorer_of(step, schema))


def _dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if issparse(values) else values, np.float64)


def _linear(step: Step, schema: Schema) -> Linear:
    """b + w·(x − center)/scale = (b − v·center) + v·x, where v = w/scale."""
    model = step.estimator
    # Earlier releases had other ways to probabilities, which this one would not show on checking.
    manner, is_binary = vars(model).get("multi_class"), len(model.classes_) == 2
    if manner == "multinomial" if is_binary else manner == "ovr" or model.solver == "liblinear":
        refuse(step.name, model, "it was fitted with a multi_class that scikit-learn has dropped")
    weights = _dense(model.coef_) / step.before.scale
    return Linear(intercepts=model.intercept_ - weights @ step.before.center, weights=weights)


def _trees(step: Step, schema: Schema) -> Trees:
    trees = getattr(step.estimator, "estimators_", [step.estimator])
    return plain_trees(trees, schema, step.before.last_sent_left)


def _neighbours(step: Step, schema: Schema) -> Neighbours:
    model, center, scale = step.estimator, step.before.center, step.before.scale
    if model.weights not in ("uniform", None):
        refuse(step.name, model, "it weighs neighbours by their distance")
    metric, details = model.effective_metric_, model.effective_metric_params_
    power = details.get("p", model.p) if metric == "minkowski" else _POWERS.get(metric, 0)
    if not 1 <= power < np.inf or details.get("w") is not None:
        refuse(step.name, model, f"its metric {quoted(metric)} is no plain Minkowski distance")
    return Neighbours(
        k=model.n_neighbors,
        p=power,
        classes=len(model.classes_),
        center=center,
        scale=scale,
        rows=center + scale * _dense(model._fit_X),
        labels=model._y,
        weights=np.ones(len(model._y)),
    )


_KINDS: dict[type, tuple[str, Callable[[Step, Schema], MemberScorer]]] = {
    LogisticRegression: ("logistic", _linear),
    LogisticRegressionCV: ("logistic", _linear),
    DecisionTreeClassifier: ("tree", _trees),
    ExtraTreeClassifier: ("tree", _trees),
    RandomForestClassifier: ("forest", _trees),
    ExtraTreesClassifier: ("forest", _trees),
    KNeighborsClassifier: ("knn", _neighbours),
}
