"""ringwise report"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.deciding import NO_DECISION, Deciding
from ringwise.cli.figures import Positive
from ringwise.cli.options import OPENING, ModelPath, Opening, Target, Trust
from ringwise.cli.outputs import check_report
from ringwise.cli.printing import progress, say
from ringwise.cli.validating import NO_VALIDATION, Validating
from ringwise.exceptions import InputError


def report(
    model: ModelPath,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    on: Annotated[
        tuple[str, ...], Parameter(metavar="FILE", show_default=False, consume_multiple=True)
    ] = (),
    target: Target = None,
    positive: Positive = None,
    trust: Trust = False,
    validating: Validating = NO_VALIDATION,
    deciding: Deciding = NO_DECISION,
    opening: Opening = OPENING,
) -> None:
    """Write a report on a model, or the model document for a validator, as one HTML file.

    The report shows what the model achieves on recent batches, its most important columns, and its
    scores over time. With --on, the page is the model document. That adds the settings, the scores
    and calibration on those files, effect curves, segments, stability, the comparison with a
    champion, the journal, and the method with its limits.

    Parameters
    ----------
    output
        The HTML file to write. By default MODEL-report.html or MODEL-document.html, in the current
        folder.
    on
        Labelled files that the model has not learned, on which to validate it.
    """
    name = model.resolve().name
    output = output or Path(f"{name}-{'document' if on else 'report'}.html")
    check_report(output)
    given = [
        flag
        for flag, value in (vars(validating) | vars(deciding)).items()
        if value not in (None, ())
    ]
    if given and not on:
        flag = given[0].replace("_", "-")
        raise InputError(f"--{flag} needs labelled rows to score. Name a file with --on FILE.")

    from ringwise.cli.scored_files import score_files
    from ringwise.estimators.base import model_of
    from ringwise.inspection.validation.segments import DOCUMENT_BINS
    from ringwise.report.document.sections import Evidence, document
    from ringwise.report.model import page
    from ringwise.store.models import load

    estimator = load(model, trust=trust)
    if not hasattr(estimator, "batches_"):
        raise InputError(f"{model} holds no batches, so it has no history to draw.")
    if on:
        fitted = model_of(estimator, summarised=True)
        fitted.recent()  # refuse a model that cannot be described before the files are read
        how = validating, deciding, positive, target, opening, trust
        scored = score_files(fitted, on, *how, DOCUMENT_BINS)
        evidence = Evidence(estimator, scored.result, name, on, fitted.schema.target)
    with progress("Drawing"):
        (document(evidence) if on else page(estimator, name, positive)).write(output)
    say(f"Wrote {output}.")
