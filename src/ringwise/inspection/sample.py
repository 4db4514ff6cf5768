"""A sample of rows that arrive in parts, for checks and for effect curves."""

from collections.abc import Iterable
from typing import NamedTuple

from ringwise.model.model import Model
from ringwise.monitoring.profiles import spread_rows
from ringwise.tables.spellings import respelled
from ringwise.tables.table import Table


class Sample(NamedTuple):
    """A sample of `n_rows` rows."""

    table: Table
    n_rows: int

    @classmethod
    def of(cls, model: Model, table: Table, size: int) -> "Sample":
        sample = table.take(spread_rows(len(table), size))
        return cls(respelled(sample, model.vocabularies), len(table))

    @classmethod
    def join(cls, samples: Iterable["Sample"], size: int) -> "Sample":
        """Merge samples in proportion to their `n_rows`. Only two are in memory at a time."""
        rest = iter(samples)
        whole = next(rest)
        for sample in rest:
            total = whole.n_rows + sample.n_rows
            tables = [
                table.take(spread_rows(len(table), -(-size * n_rows // total)))
                for table, n_rows in (whole, sample)
            ]
            whole = cls(Table.concat(tables), total)
        return whole
