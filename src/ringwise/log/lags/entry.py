"""What the log records about a batch when the model has lag features."""

from dataclasses import dataclass

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.rows import row_hashes
from ringwise.log.lags.timeline import date_ranges
from ringwise.tables.table import Table


@dataclass(frozen=True, eq=False)
class LagEntry:
    """Part of a `BatchInfo`. The first three attributes depend on this batch alone.

    Attributes
    ----------
    own_digest : str
        A digest of the batch's training rows without their lag features, or "" if it has none.
    checksum : int
        The `checksum` of all its rows, pending ones included.
    dates : ndarray of shape (n_date_columns, 3)
        Its `date_ranges`.
    chain : str
        A digest of this batch and of every held batch before it. Cache keys are built from it.
    time, season : int
        The batch's time on the `Timeline`, and the periods in a year as they were inferred then.
    """

    own_digest: str
    checksum: int
    dates: np.ndarray
    chain: str = ""
    time: int = 0
    season: int = 0

    @classmethod
    def of(cls, own_digest: str, table: Table, date_columns: list[int]) -> "LagEntry":
        return cls(own_digest, checksum([table]), date_ranges(table.values[:, date_columns]))

    @property
    def features_key(self) -> str:
        """The key of the lag features of the batch's training rows."""
        return f"lag-features-{self.chain}"

    @property
    def columns_key(self) -> str:
        """The key of the running means of the columns, up to and including this batch."""
        return f"lag-columns-{self.chain}"

    @property
    def outcomes_key(self) -> str:
        """The key of the running means of the outcomes, up to and including this batch."""
        return f"lag-outcomes-{self.chain}"

    def check(self) -> None:
        """Validate a stored entry."""
        require(self.dates.shape[1:] == (3,), "a batch's dates are malformed")


def checksum(tables: list[Table]) -> int:
    """Hash the rows of some tables. Their order, and how they are divided, play no part."""
    return sum(int(row_hashes(table).sum()) for table in tables) % 2**64
