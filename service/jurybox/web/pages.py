"""The pages, as HTML."""

from functools import cache
from typing import TYPE_CHECKING, Any

from jurybox import __version__
from jurybox.errors import Problem
from jurybox.operations import catalogue
from jurybox.registry.registry import Registry
from jurybox.web import wording

if TYPE_CHECKING:
    from jinja2 import Environment


def render(page: str, **values: Any) -> str:
    """A page, from the template of that name."""
    return _templates().get_template(f"{page}.html").render(values)


def home_of(registry: Registry, name: str | None) -> dict[str, Any]:
    """The prediction form is for the model of this name, or else for the newest."""
    models = sorted(catalogue.list_models(registry), key=lambda each: each.get("created", ""))[::-1]
    name = name or next((each["model"] for each in models), None)
    values = {"models": models, "chosen": name, "is_read_only": registry.read_only}
    try:
        return values | {"reply": name and catalogue.describe_version(registry, name, None)}
    except Problem as problem:  # one damaged model must not take the page down
        return values | {"reply": None, "trouble": problem.detail}


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader  # which start-up need not wait for

    templates = Environment(
        loader=PackageLoader("jurybox.web"),
        autoescape=True,
        auto_reload=False,
        lstrip_blocks=True,
    )
    filters = (wording.as_typed, wording.figure, wording.score, wording.counted)
    templates.filters |= {each.__name__: each for each in filters}
    templates.globals |= {"release": __version__, "ESTIMATORS": wording.ESTIMATORS}
    return templates
