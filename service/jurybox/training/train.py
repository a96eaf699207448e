"""From prepared rows to a stored version: fit, evaluate and describe."""

from typing import Any

import numpy as np
import sklearn

from jurybox import __version__
from jurybox.description import Description, Evaluation, Notice, Search, notice
from jurybox.errors import Problem, quoted
from jurybox.estimators import Auto, MajorityVote
from jurybox.learners.rows import Fitted
from jurybox.metrics.assessment import assess, assess_folds
from jurybox.options import TrainOptions
from jurybox.registry.format import Sample, Stored
from jurybox.scoring.model import Model, Scorer
from jurybox.scoring.vote import Vote
from jurybox.settings import Settings
from jurybox.tables.encoding import encode
from jurybox.tables.labels import class_named
from jurybox.tables.text import folded
from jurybox.training.candidates import Candidate, candidates_for
from jurybox.training.cautions import changes, leaks, missed_classes
from jurybox.training.dataset import Prepared
from jurybox.training.folds import Dataset, make_folds
from jurybox.training.plan import Runner
from jurybox.training.request import reusable
from jurybox.training.selection import Report, Selection

_YES_NO = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
_SAMPLE_ROWS = 300
_SEARCH_NOTE = (
    "The winner's score was also used to choose it, so it is a little optimistic. "
    "For a score that is not, set test_size or use /evaluate on new rows."
)


def train(
    prepared: Prepared,
    options: TrainOptions,
    settings: Settings,
    runner: Runner,
    report: Report,
    served: Description | None = None,
) -> Stored:
    dataset, notices = prepared.dataset, [*prepared.notices, *leaks(prepared.dataset)]
    selection = _selection(prepared, options, settings, runner, report, notices)
    winner, search = _choose(selection, options, notices)
    fits = selection.fit(winner)
    threshold = options.threshold if isinstance(options.threshold, float) else None
    if selection.folds:
        out_of_fold, threshold = selection.out_of_fold(winner)
    model = Model(
        inputs=dataset.schema,
        classes=dataset.classes,
        scorer=_scorer(winner, fits),
        positive=1 if selection.positive else 0,
        threshold=threshold,
    )

    counts, evaluation = np.bincount(dataset.labels), Evaluation(folds=0)
    if selection.folds:
        evaluation = assess_folds(model, selection.labels, out_of_fold, counts)
    if prepared.test is not None:
        table, labels = prepared.test
        scores = model.score(encode(model.inputs, table).matrix)
        evaluation["test"] = assess(model, labels, scores, counts.tolist())
    description = _description(model, winner, fits, counts.tolist(), notices)
    if len(evaluation) > 1:
        description["evaluation"] = evaluation
        if prepared.group_name is not None:
            evaluation["group"] = prepared.group_name
    if search is not None:
        description["search"] = search
    notices += missed_classes(description)
    notices += changes(description, served) if served else []
    return Stored(
        made_with={
            "jurybox": __version__,
            "scikit-learn": sklearn.__version__,
            "numpy": np.__version__,
        },
        model=model,
        description=description,
        options=reusable(options) | _meaning_of_threshold(description),
        sample=_sample(dataset),
    )


def _selection(
    prepared: Prepared,
    options: TrainOptions,
    settings: Settings,
    runner: Runner,
    report: Report,
    notices: list[Notice],
) -> Selection:
    dataset = prepared.dataset
    positive = _positive(dataset, options)
    candidates = candidates_for(options, settings, len(dataset.labels))
    folds, reason = make_folds(dataset, prepared.groups, options) if options.cv else ([], "")
    if reason and folds:
        notices.append(notice("folds_reduced", f"There are {len(folds)} folds, and {reason}."))
    elif reason:
        _skip_evaluation(reason, options, notices)
        candidates = candidates[:1]
    elif not folds and isinstance(options.threshold, str):
        raise Problem("invalid_option", "A threshold is tuned out of fold, so it needs cv.")
    if folds and prepared.group_name is not None and options.group is None:
        name = prepared.group_name
        message = f"Rows that share a value of {quoted(name)} were kept in one fold."
        notices.append(notice("grouped_folds", message, name))
    distinct = len({voter.key for candidate in candidates for voter in candidate.voters})
    needed = 16 * len(dataset.labels) * (len(dataset.classes) + 1) * distinct * bool(folds)
    settings.check("max_memory", needed, "bytes of memory for the folds' predictions")
    return Selection(dataset, folds, candidates, positive, options.threshold, runner, report)


def _skip_evaluation(reason: str, options: TrainOptions, notices: list[Notice]) -> None:
    if options.grid or isinstance(options.threshold, str):
        raise Problem("too_few_rows", f"A grid or a tuned threshold needs folds, but {reason}.")
    instead = " auto fell back on logistic." if isinstance(options.estimator, Auto) else ""
    message = f"The model was not cross-validated, because {reason}.{instead}"
    notices.append(notice("evaluation_skipped", message))


def _choose(
    selection: Selection, options: TrainOptions, notices: list[Notice]
) -> tuple[Candidate, Search | None]:
    winner, search = selection.candidates[0], None
    if len(selection.candidates) == 1:
        selection.fit(winner)  # first, so that the folds can start from its solution
    try:
        selection.cross_validate()
    except Problem as problem:
        if problem.code != "too_few_rows" or len(selection.candidates) > 1:
            raise
        _skip_evaluation(f"inside a fold {problem.detail.rstrip('.')}", options, notices)
        selection.folds = []
    if selection.folds and winner.params:
        metric = options.scoring or (
            "roc_auc" if len(selection.dataset.classes) == 2 else "log_loss"
        )
        winner, table = selection.compare(metric)
        search = Search(scoring=metric, best=winner.params, candidates=table, note=_SEARCH_NOTE)
    if isinstance(options.threshold, str):
        message = (
            "The threshold was tuned on the predictions that are scored, so accuracy, precision, "
            "recall and F1 are a little optimistic."
        )
        notices.append(notice("optimistic_score", message))
    for voter, fitted in zip(winner.voters, selection.fit(winner), strict=True):
        whose = (
            f"Member {quoted(voter.name)}: " if isinstance(winner.estimator, MajorityVote) else ""
        )
        notices += [notice(each["code"], whose + each["message"]) for each in fitted.notices]
    if selection.unconverged and all(each["code"] != "not_converged" for each in notices):
        message = f"{selection.unconverged} fits to folds did not converge, and may score low."
        notices.append(notice("not_converged", message))
    return winner, search


def _meaning_of_threshold(description: Description) -> dict[str, Any]:
    """A threshold that is reused must speak of the same class, even if that is no longer rarer."""
    return {"positive": description["positive"]} if "threshold" in description else {}


def _positive(dataset: Dataset, options: TrainOptions) -> int:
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
    for no, yes in _YES_NO:
        if {no, yes} == set(names):
            return names.index(yes)
    return int(dataset.labels.mean() <= 0.5)


def _scorer(candidate: Candidate, fits: list[Fitted]) -> Scorer:
    if not isinstance(candidate.estimator, MajorityVote):
        return fits[0].scorer
    return Vote(
        rule=candidate.estimator.vote,
        names=[voter.name for voter in candidate.voters],
        weights=np.array([voter.weight for voter in candidate.voters]),
        members=[fitted.scorer for fitted in fits],
    )


def _description(
    model: Model, winner: Candidate, fits: list[Fitted], counts: list[int], notices: list[Notice]
) -> Description:
    description = Description(
        classes=model.classes,
        class_counts=counts,
        rows=sum(counts),
        features=[feature.summary() for feature in model.inputs.features],
        estimator=_with_defaults(winner, fits),
        warnings=notices,
    )
    if model.inputs.target is not None:
        description["target"] = model.inputs.target
    if len(model.classes) == 2:
        description["positive"] = model.classes[model.positive]
    if model.threshold is not None:
        description["threshold"] = model.threshold
    if not model.members and (alone := fits[0]).fit and alone.coefficients:
        description["fit"], description["coefficients"] = alone.fit, alone.coefficients
        if alone.coefficients_note:
            description["coefficients_note"] = alone.coefficients_note
    return description


def _with_defaults(winner: Candidate, fits: list[Fitted]) -> dict[str, Any]:
    if not isinstance(vote := winner.estimator, MajorityVote):
        return vote.model_dump(exclude={"name", "copies"}) | fits[0].filled
    filled = {
        voter.options.name: fit.filled for voter, fit in zip(winner.voters, fits, strict=True)
    }
    return vote.model_dump() | {
        "members": [member.model_dump() | filled[member.name] for member in vote.members],
        "weights": vote.weights or [1.0] * len(vote.members),
    }


def _sample(dataset: Dataset) -> Sample:
    """Some rows for the plots, with at least a few of every class."""
    generator, labels = np.random.default_rng(0), dataset.labels
    size = min(_SAMPLE_ROWS, max(20, 100_000 // dataset.matrix.shape[1]))
    chance = np.maximum(size / len(labels), size / 20 / np.bincount(labels))[labels]
    rows = np.flatnonzero(generator.random(len(labels)) < chance)
    return Sample(matrix=dataset.matrix[rows], labels=labels[rows])
