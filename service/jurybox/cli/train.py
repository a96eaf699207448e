"""`jurybox train`."""

from typing import Annotated

from jurybox.cli import options
from jurybox.cli.options import option

_COLUMNS, _FOLDS, _MODEL = "Columns", "Evaluation", "The model"
Names = list[str] | None


def train(
    file: options.RowsArgument,
    target: Annotated[str | None, option("The column that holds the labels.")] = None,
    model: options.ModelOption = None,
    like: Annotated[str | None, option("A version whose options become the defaults.")] = None,
    n_jobs: Annotated[int | None, option("The most cores to use.", default="all")] = None,
    registry: options.RegistryOption = None,
    as_json: options.JsonOption = False,
    estimator: Annotated[
        str | None,
        option(
            "auto, logistic, boosting, network, forest, extra_trees, tree, knn or majority_vote; "
            'or JSON with options, such as {"type": "tree", "max_depth": 3}.',
            _MODEL,
            "logistic",
        ),
    ] = None,
    grid: Annotated[str | None, option('Values to try, as JSON: {"C": [0.1, 1]}.', _MODEL)] = None,
    scoring: Annotated[
        str | None, option("What a search optimises.", _MODEL, "roc_auc, or log_loss")
    ] = None,
    positive: Annotated[
        str | None, option("The class that scores and coefficients speak of.", _MODEL)
    ] = None,
    threshold: Annotated[
        str | None, option("A probability; or f1 or balanced_accuracy, to tune it.", _MODEL)
    ] = None,
    time_limit: Annotated[
        float | None, option("Seconds, after which auto or a grid keeps its best so far.", _MODEL)
    ] = None,
    features: Annotated[Names, option("Use only this column; may be repeated.", _COLUMNS)] = None,
    ignore: Annotated[Names, option("Leave this column out; may be repeated.", _COLUMNS)] = None,
    categorical: Annotated[Names, option("Treat as categories; may be repeated.", _COLUMNS)] = None,
    text: Annotated[Names, option("Use as free text; may be repeated.", _COLUMNS)] = None,
    sample_weight: Annotated[str | None, option("The column of row weights.", _COLUMNS)] = None,
    cv: Annotated[int | None, option("The number of folds; 0 for none.", _FOLDS, "5")] = None,
    group: Annotated[
        Names,
        option("Keep its equal values in one fold; may be repeated. '' for none.", _FOLDS, "found"),
    ] = None,
    time: Annotated[
        str | None, option("Test on rows that are later by it. '' for none.", _FOLDS, "found")
    ] = None,
    test_size: Annotated[float | None, option("A share of rows to hold out.", _FOLDS)] = None,
    shuffle: Annotated[bool | None, option("Shuffle the folds.", _FOLDS, "shuffle")] = None,
    seed: Annotated[int | None, option("Seeds all that is random.", _FOLDS, "0")] = None,
    columns: options.Columns = None,
    header: options.Header = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    charset: options.Charset = None,
    sheet: options.Sheet = None,
) -> None:
    """Fit a model to a table, evaluate it, and publish it as the next version of its name."""
    arguments = dict(locals())
    from jurybox.cli.display import show_json
    from jurybox.cli.files import payload_of
    from jurybox.cli.progress import progress_bar
    from jurybox.cli.summary import show_summary
    from jurybox.operations.catalogue import describe_version
    from jurybox.operations.training import check_training, request_for
    from jurybox.options import TrainOptions
    from jurybox.processes.job_records import Job
    from jurybox.registry.registry import Registry
    from jurybox.settings import Settings
    from jurybox.training.request import load_learners, run

    settings = Settings.from_environment(registry=registry)
    models = Registry.open(settings)
    models.require_fit_for_writing()
    with payload_of(file, options.as_fields(arguments, TrainOptions.model_fields)) as payload:
        wanted = check_training(payload, settings)
        request = request_for(payload, wanted, models)
        load_learners()  # This is slow, so mistakes are told first. It must precede the bar.
        with progress_bar() as report:
            version = run(request, settings, report)
    entry = models.publish(wanted.model, version, Job.new(wanted.model).id)
    (show_json if as_json else show_summary)(describe_version(models, wanted.model, entry.version))
