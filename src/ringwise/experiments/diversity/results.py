"""From the scores of every fold to the paper's tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from ringwise.evaluation.significance import PairedTest, paired_test
from ringwise.experiments.claims import Interval
from ringwise.experiments.diversity import printed
from ringwise.experiments.diversity.protocol import (
    ARTIFICIAL_SIZE,
    ARTIFICIAL_SIZES,
    FOLDS,
    MEMBERS,
    SHARE_SETS,
    SHARES,
    SIZE_SETS,
    SIZES,
    SWEEP_REPEATS,
)

#: The ensembles that the paper sets against DBNNE.
RIVALS = ("bagging", "adaboost")
#: The paper's methods, then our control.
METHODS = (*printed.TABLE_1_METHODS, "seeds")


def swept_runs(folds: pl.DataFrame) -> pl.DataFrame:
    """Keep the runs that the sweep over R_size has too, so that all its settings share folds."""
    return folds.filter(pl.col("repeat") < SWEEP_REPEATS)


@dataclass(frozen=True, eq=False)
class Results:
    """The records of `protocol.run_part`, and a line describing each data set that was run."""

    folds: pl.DataFrame
    data_sets: pl.DataFrame

    def present(self, names: Iterable[str] = printed.TABLE_1) -> list[str]:
        """Return those of `names` that were not skipped."""
        return [name for name in names if name in self.data_sets["data"]]

    @cached_property
    def _groups(self) -> dict[tuple[Any, ...], pl.DataFrame]:
        keys = ("data", "method", "share", "size", "artificial_size")
        return self.folds.sort("repeat", "fold").partition_by(*keys, as_dict=True)

    def scores(
        self,
        data: str,
        method: str = "dbnne",
        measure: str = "error",
        *,
        share: float = 1.0,
        size: int = MEMBERS,
        artificial_size: float = ARTIFICIAL_SIZE,
    ) -> np.ndarray:
        """Return one value per fold. All results on one data set are paired by fold."""
        key = (data, method, share, size, artificial_size if method == "dbnne" else None)
        return self._groups[key][measure].to_numpy()

    def test(self, data: str, rival: str, measure: str = "error", **setting: Any) -> PairedTest:
        """Test DBNNE against `rival`. A "win" is a lower error, or a higher diversity."""
        ours, theirs = (self.scores(data, each, measure, **setting) for each in ("dbnne", rival))
        a, b = (ours, theirs) if measure == "error" else (theirs, ours)
        return paired_test(a, b, folds=FOLDS)

    def tally(
        self, rival: str, measure: str = "error", *, corrected: bool = False, **setting: Any
    ) -> tuple[int, int, int]:
        """Count DBNNE's wins, draws and losses over the data sets."""
        tests = [self.test(data, rival, measure, **setting) for data in self.present()]
        outcomes = [test.outcome(corrected=corrected) for test in tests]
        return outcomes.count("win"), outcomes.count("draw"), outcomes.count("loss")

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the raw scores and the tables made of them. Errors are shares of 1."""
        swept = Results(swept_runs(self.folds), self.data_sets)
        lines = {
            "table-1": [self._line_1(*cell) for cell in product(self.present(), METHODS)],
            "table-2": [
                self._line_2(*cell) for cell in product(self.present(SHARE_SETS), METHODS, SHARES)
            ],
            "table-3": [swept._line_3(*cell) for cell in product(RIVALS, ARTIFICIAL_SIZES)],
            "sizes": [self._size(*cell) for cell in product(self.present(SIZE_SETS), SIZES)],
        }
        made = {name: pl.DataFrame(each, infer_schema_length=None) for name, each in lines.items()}
        made = {name: table for name, table in made.items() if table.height}
        return {"folds": self.folds, "data-sets": self.data_sets, **made}

    def _means(self, data: str, method: str, **setting: Any) -> dict[str, float]:
        measures = ("error", "diversity", "members")
        return {each: self.scores(data, method, each, **setting).mean() for each in measures}

    def _line_1(self, data: str, method: str) -> dict[str, Any]:
        paper = dict(zip(printed.TABLE_1_METHODS, printed.TABLE_1[data], strict=True))
        line = {"data": data, "method": method, "printed_error": _share(paper.get(method))}
        line |= self._means(data, method)
        if method != "dbnne":
            test = self.test(data, method)
            line |= {"p_plain": test.p_plain, "p_corrected": test.p_corrected}
            line["dbnne_outcome"] = test.outcome(corrected=False)
        return line

    def _line_2(self, data: str, method: str, share: float) -> dict[str, Any]:
        paper = printed.TABLE_2.get((data, method))
        error = _share(paper[SHARES.index(share)]) if paper else None
        line = {"data": data, "method": method, "share": share, "printed_error": error}
        return line | self._means(data, method, share=share)

    def _line_3(self, rival: str, artificial_size: float) -> dict[str, Any]:
        more, _, less = self.tally(rival, "diversity", artificial_size=artificial_size)
        paper = printed.TABLE_3[rival][ARTIFICIAL_SIZES.index(artificial_size)]
        line = {"against": rival, "artificial_size": artificial_size, "more": more, "less": less}
        return line | {"printed_more": paper[0], "printed_less": paper[1]}

    def _size(self, data: str, size: int) -> dict[str, Any]:
        """Summarise one ensemble size. The margin is for its paired difference from `MEMBERS`."""
        change = Interval.of(self.scores(data, size=size) - self.scores(data))
        line = {"data": data, "size": size, **self._means(data, "dbnne", size=size)}
        return line | {"margin": change.high - change.mean}


def _share(percent: float | None) -> float | None:
    return None if percent is None else round(percent / 100, 4)
