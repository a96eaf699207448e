"""What a version's report says, beyond its description."""

import json
import shlex
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jurybox.description import Described, Evaluation, Interval, Number, Spread
from jurybox.metrics.scorecard import LOWER_IS_BETTER
from jurybox.model import Model
from jurybox.operations import catalogue
from jurybox.registry.registry import Registry, Version
from jurybox.web.axes import choose_axes
from jurybox.web.plots import ON_A_PLANE, PLOTS, is_wide, why_not
from jurybox.web.wording import METRICS, score

_CAPTIONS = {
    "boundary": "The dark line is where the prediction changes.",
    "roc": "The nearer a curve comes to the top left corner, the better. The diagonal is chance.",
    "confusion": "Right answers lie on the diagonal; every other cell is a kind of mistake.",
    "calibration": "On the diagonal, a probability of 0.8 comes true eight times in ten.",
    "coefficients": "A term on the right of zero makes the class likelier, other things equal.",
    "search": "Where bars overlap widely, the choice between candidates matters little.",
    "training": "The loss should fall, and each parameter settle.",
    "steps": "The same rows in each panel, under the parameters of that step.",
    "ensemble error": "The ring is what the members would achieve if their mistakes were "
    "independent. The more they are wrong on the same rows, the higher the diamond lies above it.",
}


class Picture(NamedTuple):
    """One plot of the report."""

    name: str
    url: str
    caption: str
    is_wide: bool
    has_axes: bool


class Score(NamedTuple):
    """One metric: over folds and on held-out rows, each beside the baseline's."""

    metric: str
    is_loss: bool
    mean: Number
    interval: str
    baseline: Number
    test: Number
    test_interval: str
    test_baseline: Number


def report_of(
    registry: Registry, name: str, version: int | str | None, origin: str, has_key: bool
) -> dict[str, Any]:
    """The values that the report's template takes."""
    found = registry.load(name, version)
    reply, described = (
        catalogue.describe_version(registry, name, found.number),
        Described.of(found.stored),
    )
    return {
        "reply": reply,
        "history": catalogue.list_versions(registry, name),
        # Columns left out are routine, and must not bury the rest.
        "warnings": sorted(reply["warnings"], key=lambda each: each["code"] == "column_ignored"),
        "scores": _scores(reply.get("evaluation", {})),
        "weights": _shares(described.model),
        "pictures": _pictures(found, described),
        "axes": None if why_not(described, "boundary") else choose_axes(described, None, None),
        "curl": _curl(reply["example"], origin, has_key),
        "origin": origin,
        "options": json.dumps(reply["estimator"], ensure_ascii=False, indent=2),
    }


def _shares(model: Model) -> dict[str, float]:
    """Each voter's share of the weight."""
    total = sum(model.weights)
    return {member.name: member.weight / total for member in model.members}


def _scores(evaluation: Evaluation) -> dict[str, Score]:
    scores, test = {}, evaluation.get("test")
    folds, guesses = evaluation.get("metrics", {}), evaluation.get("baseline", {})
    for metric, title in METRICS.items():
        own, guess = folds.get(metric), guesses.get(metric)
        if own or (test and metric in test["metrics"]):
            scores[metric] = Score(
                title,
                metric in LOWER_IS_BETTER,
                own["mean"] if own else None,
                _interval(own) if own else "",
                guess["mean"] if guess else None,
                test["metrics"].get(metric) if test else None,
                _interval(test.get("intervals", {}).get(metric)) if test else "",
                test["baseline"].get(metric) if test else None,
            )
    return scores


def _interval(found: Spread | Interval | None) -> str:
    """A version of format 1 has none."""
    if found is None or found.get("low") is None:
        return ""
    return f"{score(found['low'])} to {score(found['high'])}"


def _pictures(version: Version, described: Described) -> list[Picture]:
    urls = {
        str(plot): f"/models/{version.name}/plots/{plot}.svg?version={version.number}"
        for plot in PLOTS
    }
    # A trained vote breaks its ties, and so is right in some of them.
    named = urlencode({"model": version.name, "version": version.number, "ties": "coin"})
    urls["ensemble error"] = f"/ensemble-error.svg?{named}"
    return [
        Picture(plot, url, _CAPTIONS[plot], is_wide(described, plot), plot in ON_A_PLANE)
        for plot, url in urls.items()
        if not why_not(described, plot)
    ]


def _curl(example: dict[str, Any], origin: str, has_key: bool) -> str:
    lines = [f"curl {shlex.quote(f'{origin}/predict_proba')}"]
    lines += ['-H "Authorization: Bearer $JURYBOX_API_KEY"'] if has_key else []
    lines += [f"-d {shlex.quote(json.dumps(example, ensure_ascii=False))}"]
    return " \\\n  ".join(lines)
