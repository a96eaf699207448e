"""From prepared rows to a stored version: fit, evaluate and describe."""

from typing import Literal

import numpy as np
import sklearn

from jurybox import __version__
from jurybox.description import Description, Evaluation, Results, describe
from jurybox.errors import Problem
from jurybox.features.fingerprints import Seen, fingerprints
from jurybox.features.levels import class_named
from jurybox.metrics.assessment import Fold, assess, assess_folds
from jurybox.metrics.scorecard import Truth
from jurybox.model import Member, Model
from jurybox.options import Auto, TrainOptions
from jurybox.readers.cells import folded
from jurybox.registry.format import Record, Sample, Stored
from jurybox.settings import Settings
from jurybox.training.cautions import changes, leaks, missed_classes
from jurybox.training.choosing import choose, plan, scoring_of
from jurybox.training.dataset import Dataset, Prepared
from jurybox.training.fitting import Report, Runner
from jurybox.training.selection import Selection
from jurybox.training.summary import search_of_auto, with_defaults
from jurybox.training.tuning import Tuning

_YES_NO = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
_RARE_SHARE = 0.4
_SAMPLE_ROWS = 300


def train(
    prepared: Prepared,
    options: TrainOptions,
    settings: Settings,
    runner: Runner,
    report: Report,
    served: Description | None = None,
) -> Stored:
    """Choose among the candidates, fit the winner, and say how good it is."""
    dataset, notices = prepared.dataset, [*prepared.notices, *leaks(prepared.dataset)]
    dataset.positive = _positive(dataset, options, served)
    selection = plan(prepared, options, settings, runner, report, notices)
    winner, search, without_luck = choose(selection, options, notices)
    fits, tuning = selection.fit(winner.voters), selection.tuning(winner)
    combination, threshold = tuning.combination(), tuning.threshold_for()
    side: Literal[0, 1] = 1 if dataset.positive else 0
    model = Model(
        inputs=dataset.schema,
        evidence=selection.evidence,
        classes=dataset.classes,
        members=[
            Member(
                name=voter.name,
                weight=weight,
                transforms=fit.transforms,
                scorer=fit.scorer,
                calibration=calibration,
            )
            for voter, fit, weight, calibration in zip(
                winner.voters, fits, combination.weights, combination.of_members, strict=True
            )
        ],
        floors=combination.floors,
        calibration=combination.of_vote,
        rule=winner.rule,
        positive=side,
        explained=side,
        threshold=threshold,
    )

    used = np.arange(len(dataset.labels))
    if all(voter.options.gaps == "drop" for voter in winner.voters):
        used = dataset.complete(used)
    counts = np.bincount(dataset.labels[used]).tolist()
    results = Results() if winner.rule else fits[0].results.copy()
    if evaluation := _evaluation(model, prepared, selection, tuning, without_luck):
        results["evaluation"] = evaluation
    if isinstance(options.estimator, Auto) and selection.folds and evaluation:
        search = search_of_auto(winner, model, evaluation, scoring_of(options, dataset))
    if search is not None:
        results["search"] = search
    record = Record(
        rows=sum(counts),
        class_counts=counts,
        estimator=with_defaults(winner, fits, model),
        results=dict(results),
    )
    description = describe(model, record)
    notices += missed_classes(description)
    notices += changes(description, served) if served else []
    # A threshold that is reused must speak of the same class, even if that is no longer rarer.
    positive = {} if threshold is None else {"positive": model.classes[model.positive]}
    return Stored(
        made_with={
            "jurybox": __version__,
            "scikit-learn": sklearn.__version__,
            "numpy": np.__version__,
        },
        model=model,
        record=record.model_copy(update={"warnings": notices}),
        options=options.reusable() | positive,
        sample=_sample(dataset),
        seen=Seen.of(
            fingerprints(dataset.matrix)[used],
            dataset.labels[used],
            prepared.structure.copies is not None,
        ),
    )


def _evaluation(
    model: Model,
    prepared: Prepared,
    selection: Selection,
    tuning: Tuning,
    without_luck: list[Truth] | None,
) -> Evaluation | None:
    if not selection.folds and prepared.test is None:
        return None
    dataset, structure, evaluation = prepared.dataset, prepared.structure, Evaluation(folds=0)
    truth = structure.truth(dataset.labels, dataset.weights)
    if selection.folds:
        trained = [
            np.bincount(truth.labels[train], truth.weights[train]) for train, _ in selection.folds
        ]
        folds = list(map(Fold, selection.truths, tuning.out_of_fold, trained, strict=True))
        evaluation = assess_folds(model, folds, without_luck, structure.times is not None)
    if prepared.test is not None:
        matrix, held = prepared.test
        trained_on = np.bincount(truth.labels, truth.weights)
        evaluation["test"] = assess(model, held, model.score(matrix, prepared.texts), trained_on)
    evaluation["split"] = structure.summary
    if structure.group_names:
        evaluation["group"] = structure.group_names[0]
    return evaluation


def _positive(dataset: Dataset, options: TrainOptions, served: Description | None) -> int:
    if len(dataset.classes) > 2:
        if options.positive is not None or options.threshold is not None:
            raise Problem(
                "invalid_option",
                f"positive and threshold are for two classes, not {len(dataset.classes)}.",
            )
        return 1
    if options.positive is not None:
        return class_named(options.positive, dataset.classes, "positive")
    names = [folded(label) for label in dataset.classes]
    if served and list(map(folded, served["classes"])) in (names, names[::-1]):
        earlier = served["classes"].index(served["positive"])
        return earlier if folded(served["classes"][0]) == names[0] else 1 - earlier
    for no, yes in _YES_NO:
        if {no, yes} == set(names):
            return names.index(yes)
    return int((dataset.labels == 0).mean() >= _RARE_SHARE)


def _sample(dataset: Dataset) -> Sample:
    """Some rows for the plots, with at least a few of every class."""
    generator, labels = np.random.default_rng(0), dataset.labels
    size = min(_SAMPLE_ROWS, max(20, 100_000 // dataset.matrix.shape[1]))
    chance = np.maximum(size / len(labels), size / 20 / np.bincount(labels))[labels]
    rows = np.flatnonzero(generator.random(len(labels)) < chance)
    return Sample(matrix=dataset.matrix[rows], labels=labels[rows])
