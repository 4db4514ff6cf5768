"""ringwise report"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.options import ModelPath, Trust
from ringwise.cli.outputs import check_report
from ringwise.cli.printing import progress, say
from ringwise.exceptions import InputError


def report(
    model: ModelPath,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    trust: Trust = False,
) -> None:
    """Draw a model's history as one HTML page.

    It shows scores per batch with warnings marked, recent answers against their outcomes, the
    columns that the model leans on, and which experts and batches serve it now.

    Parameters
    ----------
    output
        The HTML file to write. By default MODEL-report.html, in the current folder.
    """
    name = model.resolve().name
    output = output or Path(f"{name}-report.html")
    check_report(output)

    from ringwise.report.model import page
    from ringwise.store.models import load

    estimator = load(model, trust=trust)
    if not hasattr(estimator, "batches_"):
        raise InputError(f"{model} holds no batches, so it has no history to draw.")
    with progress("Drawing"):
        page(estimator, name).write(output)
    say(f"Wrote {output}.")
