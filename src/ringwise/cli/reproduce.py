"""ringwise reproduce"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import Json, Scheduler
from ringwise.cli.outputs import own_folder
from ringwise.cli.printing import counted, note, print_json, progress, say
from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.experiments.runs import Findings, Run


def reproduce(
    paper: Literal["incremental", "diversity"],
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    data: Path | None = None,
    quick: Annotated[bool, Parameter(show_default=False)] = False,
    jobs: int = -1,
    as_json: Json = False,
    scheduler: Scheduler = None,
) -> None:
    """Run a paper's experiments, and test its claims against the results.

    An interrupted run continues where it stopped when the command is run again.

    Parameters
    ----------
    paper
        incremental is Wen, Yang and Lu's modular learning; diversity is Li and Huang's DBNNE.
    output
        The folder for the report, its figures and the raw results.
    data
        A folder of public data sets, as paper/NAME.csv.gz and uci/NAME.csv.gz. Without it,
        scikit-learn downloads them.
    quick
        Run a small version, in a few minutes.
    jobs
        The number of worker processes. -1 means one for each core.
    """
    from ringwise.experiments.runs import Run
    from ringwise.tables.estimator import check_n_jobs

    check_n_jobs(jobs)
    if data is not None and not data.is_dir():
        raise InputError(f"There is no folder {data} to read data from.")
    own_folder(output, f"reproduce {paper}")
    study = import_module(f"ringwise.experiments.{paper}.study")
    with cluster(scheduler), progress("Running experiments") as advance:
        run = Run(output, data, quick, jobs, lambda done, total: advance(total=total))
        findings = study.run(run)
    if run.n_resumed:
        note(f"Took {counted(run.n_resumed, 'finished part')} from an earlier run.")
    for name, reason in findings.skipped.items():
        note(f"Skipped {name}. {reason}")
    _write(paper, findings, run)
    if as_json:
        claims = [claim._asdict() for claim in findings.claims]
        print_json({"claims": claims, "skipped": findings.skipped, "cpu_seconds": run.seconds})
    else:
        for claim in findings.claims:
            say(f"{claim.verdict:<13}  {claim.statement}")
    note(f"Wrote {run.folder / 'report.html'}, with its figures and raw results beside it.")


def _write(paper: str, findings: "Findings", run: "Run") -> None:
    import polars as pl

    for name, table in {**findings.tables, "claims": pl.DataFrame(findings.claims)}.items():
        table.write_csv(run.folder / f"{name}.csv")
    page = import_module(f"ringwise.report.paper_{paper}").page(findings, run)
    page.write(run.folder / "report.html")
    page.write_figures(run.folder)
