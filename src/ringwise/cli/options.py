"""Arguments and options that several commands share, as annotations for their parameters."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from ringwise.io.options import FileOptions, ReadOptions

_READING = Parameter(
    name="*", group=Group("Reading files", sort_key=1), negative_bool="no-", show_default=False
)

#: The options of a command that decides what the columns hold, and their defaults.
Reading = Annotated[ReadOptions, _READING]
READING = ReadOptions()

#: The options of a command that reads columns as a model says, and their defaults.
Opening = Annotated[FileOptions, _READING]
OPENING = FileOptions()

Flag = Annotated[bool, Parameter(show_default=False)]
ModelPath = Annotated[Path, Parameter(help="The model's folder.")]
Settings = Annotated[
    tuple[str, ...],
    Parameter(
        name="--set",
        help="Change a setting, as in max_batches=24 or estimator__C=10. May be repeated.",
        metavar="NAME=VALUE",
        show_default=False,
    ),
]
Files = Annotated[
    str, Parameter(help="CSV, TSV, Excel, Parquet, ARFF or LIBSVM files; - is standard input.")
]
Target = Annotated[
    str | None,
    Parameter(
        help="The column of labels: its name, or its position from 1 (-1 is the last).",
        metavar="COLUMN",
    ),
]
Task = Annotated[
    Literal["classification", "regression"] | None,
    Parameter(help="Whether the target holds classes, which is the default, or amounts."),
]
Weight = Annotated[
    str | None,
    Parameter(help="The column that says how many rows each row stands for.", metavar="COLUMN"),
]
By = Annotated[
    str | None, Parameter(help="Make a batch of each value of this column.", metavar="COLUMN")
]
Columns = Annotated[tuple[str, ...], Parameter(metavar="COLUMN", show_default=False)]
Renames = Annotated[
    tuple[str, ...],
    Parameter(
        help="Rename a column. Files may then use either name. May be repeated.",
        metavar="OLD=NEW",
        show_default=False,
    ),
]
RowsPerBatch = Annotated[int | None, Parameter(help="Cut each file into batches of this size.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.", show_default=False)]
Scheduler = Annotated[
    str | None, Parameter(help="Run on the Dask cluster at this address.", metavar="ADDRESS")
]
Trust = Annotated[
    bool,
    Parameter(
        help="Load a model that holds your own estimator. Only for folders that you trust.",
        show_default=False,
    ),
]
