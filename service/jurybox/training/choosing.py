"""Which folds and candidates a training has, and which candidate wins."""

from jurybox.description import Search
from jurybox.errors import Notice, Problem, notice, quoted
from jurybox.members import Logistic
from jurybox.metrics.scorecard import Truth
from jurybox.options import Auto, TrainOptions
from jurybox.settings import Settings
from jurybox.training.automatic import Shape
from jurybox.training.candidates import Candidate, candidates_for, count_folds
from jurybox.training.dataset import Dataset, Prepared
from jurybox.training.fitting import Report, Runner
from jurybox.training.selection import Selection
from jurybox.training.splits import Split, make_folds
from jurybox.training.summary import SEARCH_NOTE, what_was_cut


def plan(
    prepared: Prepared,
    options: TrainOptions,
    settings: Settings,
    runner: Runner,
    report: Report,
    notices: list[Notice],
) -> Selection:
    """Make the candidates and the folds. What falls short of the request is added to `notices`."""
    dataset, structure = prepared.dataset, prepared.structure
    shape = Shape(len(dataset.labels), len(dataset.schema.features), len(dataset.classes))
    candidates = candidates_for(options, settings, shape)
    folds, reason = list[Split](), ""
    if count := count_folds(options, candidates):
        wanted = options.model_copy(update={"cv": count})
        folds, reason = make_folds(
            dataset.labels, dataset.classes, structure.kept_whole, structure.times, wanted
        )
    is_tuned = isinstance(options.threshold, str) or any(each.is_tuned for each in candidates)
    if len(folds) == 1 and is_tuned:
        folds = []
    if reason and folds:
        there = "is one fold" if len(folds) == 1 else f"are {len(folds)} folds"
        notices.append(notice("folds_reduced", f"There {there}, and {reason}."))
    elif reason:
        if isinstance(options.estimator, Auto):
            fallback = options.model_copy(update={"estimator": Logistic()})
            candidates = candidates_for(fallback, settings, shape)
        _skip_evaluation(reason, options, candidates[0], notices)
    elif not folds and isinstance(options.threshold, str):
        raise Problem("invalid_option", "A threshold is tuned out of fold, so it needs cv.")
    if folds and structure.kept_whole is not None and options.group is None:
        column = structure.group_names[0] if structure.group_names else None
        notices.append(notice("grouped_folds", structure.why_grouped, column))
    distinct = len({voter.key for candidate in candidates for voter in candidate.voters})
    needed = 16 * len(dataset.labels) * (len(dataset.classes) + 1) * distinct * bool(folds)
    settings.check("max_memory", needed, "bytes of memory for the folds' predictions")
    truth = structure.truth(dataset.labels, dataset.weights)
    truths = [truth.take(fold.test) for fold in folds]
    deadline = None if options.time_limit is None else prepared.started + options.time_limit
    return Selection(
        dataset,
        prepared.texts,
        folds,
        truths,
        candidates,
        options.threshold,
        runner,
        report,
        deadline,
    )


def _skip_evaluation(
    reason: str, options: TrainOptions, candidate: Candidate, notices: list[Notice]
) -> None:
    if candidate.is_tuned:
        raise Problem("too_few_rows", f"Learned weights and calibrate need folds, but {reason}.")
    if options.grid or isinstance(options.threshold, str):
        raise Problem("too_few_rows", f"A grid or a tuned threshold needs folds, but {reason}.")
    instead = " auto fell back on logistic." if isinstance(options.estimator, Auto) else ""
    message = f"The model was not cross-validated, because {reason}.{instead}"
    notices.append(notice("evaluation_skipped", message))


def choose(
    selection: Selection, options: TrainOptions, notices: list[Notice]
) -> tuple[Candidate, Search | None, list[Truth] | None]:
    """Fit the winner. A search also gives its table, and the folds with its luck taken out."""
    planned, search, without_luck = selection.candidates, None, None
    try:
        selection.cross_validate()
    except Problem as problem:
        if problem.code != "too_few_rows" or len(planned) > 1:
            raise
        selection.folds, reason = [], f"inside a fold {problem.detail.rstrip('.')}"
        selection.fit(planned[0].voters)  # If all the rows are too few as well, that is the error.
        _skip_evaluation(reason, options, planned[0], notices)
    winner = selection.candidates[0]
    notices += what_was_cut(planned, selection.candidates)
    if selection.folds and winner.params:
        metric = scoring_of(options, selection.dataset)
        winner, table, without_luck = selection.compare(metric, options.seed)
        search = Search(scoring=metric, best=winner.params, candidates=table, note=SEARCH_NOTE)
    for voter, fitted in zip(winner.voters, selection.fit(winner.voters), strict=True):
        whose = f"Member {quoted(voter.name)}: " if winner.rule else ""
        notices += [each | {"message": whose + each["message"]} for each in fitted.notices]
    if selection.unconverged and all(each["code"] != "not_converged" for each in notices):
        message = (
            f"{selection.unconverged} of the fits to folds did not converge, and may score low."
        )
        notices.append(notice("not_converged", message))
    return winner, search, without_luck


def scoring_of(options: TrainOptions, dataset: Dataset) -> str:
    """The metric by which candidates are compared."""
    return options.scoring or ("roc_auc" if len(dataset.classes) == 2 else "log_loss")
