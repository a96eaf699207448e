"""`jurybox check`."""

from typing import Annotated

import typer

from jurybox.cli import options
from jurybox.cli.display import show


def check(
    name: Annotated[str | None, typer.Argument(help="Check only this model.")] = None,
    mend: Annotated[bool, typer.Option("--mend", help="Also mend what can be mended.")] = False,
    registry: options.RegistryOption = None,
) -> None:
    """Check every log and file of a registry. It fails if anything is left wrong."""
    from jurybox.description import new_version
    from jurybox.errors import Problem, quoted
    from jurybox.registry.check import ModelCheck
    from jurybox.registry.registry import Registry
    from jurybox.settings import Settings

    settings = Settings.from_environment(registry=registry)
    models = Registry.open(settings)
    names = [each for each in models.names() if name in (None, each)]
    if not names:  # A mistyped folder must not pass for a sound registry.
        called = f" called {quoted(name)}" if name else ""
        raise Problem("model_not_found", f"There is no model{called} in {settings.registry}.")
    if mend:
        models.require_fit_for_writing()
    mendable = left = 0
    for model in names:
        for finding in (checking := ModelCheck(models, model, new_version)).findings():
            if finding.mend and mend:
                finding.mend()
            label = "For you to do" if not finding.mend else "Done" if mend else "With --mend"
            show(f"{model}: {finding.fault}\n  {label}: {finding.remedy}")
            mendable, left = mendable + bool(finding.mend), left + (not finding.mend)
        if mend:
            checking.add_copies()
    tally = f"{mendable} {'mended' if mend else 'that --mend can mend'}, {left} left for you"
    show(f"Models checked: {len(names)}. Faults: {tally if mendable or left else 'none'}.")
    raise typer.Exit(1 if left or (mendable and not mend) else 0)
