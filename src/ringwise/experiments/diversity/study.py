"""Run the DBNNE paper's experiments and judge its claims."""

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.experiments.diversity import printed, protocol
from ringwise.experiments.diversity.claims import judge
from ringwise.experiments.diversity.results import Results
from ringwise.experiments.runs import Findings, Run
from ringwise.experiments.sources import gather


def run(run: Run) -> Findings:
    """Cross-validate on the available data sets: twenty times, or once in a quick run."""
    found, skipped = gather(printed.TABLE_1, run.data)
    if not found:
        raise InputError(f"None of the paper's data sets was found. {next(iter(skipped.values()))}")
    data_sets = [protocol.DataSet.read(name, *data) for name, data in found.items()]
    parts = protocol.parts(data_sets, 1 if run.quick else protocol.REPEATS)
    folds = pl.DataFrame(run.records(protocol.run_part, parts), infer_schema_length=None)
    results = Results(folds, pl.DataFrame([_describe(data) for data in data_sets]))
    return Findings(results.tables(), judge(results), skipped)


def _describe(data: protocol.DataSet) -> dict[str, str | int]:
    return {
        "data": data.name,
        "rows": len(data.y),
        "columns": len(data.kinds),
        "classes": int(data.y.max()) + 1,
        "blank_cells": int(np.isnan(data.table.values).sum()),
    }
