"""A new version, for people to read."""

import json

from jurybox.cli.display import figure, show, show_table
from jurybox.description import Evaluation, Spread
from jurybox.errors import listed, quoted
from jurybox.operations.catalogue import ModelDescription


def show_summary(version: ModelDescription) -> None:
    """Print what the version is, its scores and its warnings."""
    rows = f", fitted to {version['rows']:,} rows" if version["rows"] else ""
    show(f"{version['model']}, version {version['version']}: {version['estimator']['type']}{rows}")
    show(f"Classes: {listed(version['classes'])}")
    show(f"Features: {listed(feature['name'] for feature in version['features'])}")
    if version["aliases"]:
        show(f"Aliases: {listed(version['aliases'])}")
    candidates = version["search"]["candidates"] if "search" in version else []
    members = [each for each in candidates if "weight" in each]
    if candidates and not members:
        show(f"Best of {len(candidates)}: {json.dumps(version['search']['best'])}")
    if "threshold" in version:
        show(f"Threshold: {version['threshold']:.4g} for {quoted(version.get('positive'))}")
    if split := version.get("evaluation", {}).get("split"):
        show(f"Split: {split['reason']}")
    if columns := _scores(version.get("evaluation", {})):
        metrics = next(iter(columns.values()))
        scores = [[name, *(each.get(name, "") for each in columns.values())] for name in metrics]
        show("")
        show_table(["Score", *columns], scores)
    if members:
        show("")
        show_table(
            ["Member", version["search"]["scoring"], "Weight"],
            [
                (each["params"]["estimator"]["name"], figure(each["mean"]), f"{each['weight']:.0%}")
                for each in members
            ],
        )
    if warnings := version["warnings"]:
        show("")
        show_table(["Warning", ""], [(each["code"], each["message"]) for each in warnings])


def _scores(evaluation: Evaluation) -> dict[str, dict[str, str]]:
    """By heading and metric."""

    def means(spreads: dict[str, Spread]) -> dict[str, str]:
        return {name: figure(each["mean"]) for name, each in spreads.items()}

    columns = {}
    if spreads := evaluation.get("metrics"):
        columns[f"{evaluation['folds']} folds"] = means(spreads)
        if "split" in evaluation:
            columns["95% interval"] = {
                name: f"{figure(each['low'])} to {figure(each['high'])}"
                for name, each in spreads.items()
            }
        columns["Guessing"] = means(evaluation.get("baseline", {}))
    if test := evaluation.get("test"):
        columns["Test"] = {name: figure(value) for name, value in test["metrics"].items()}
    return columns
