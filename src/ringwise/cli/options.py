"""Arguments and options that several commands share, as annotations for their parameters."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from ringwise.io.options import FileOptions, ReadOptions

_READING = Parameter(
    name="*", group=Group("Reading files", sort_key=1), negative_bool="no-", show_default=False
)

#: The reading options of a command that infers the kinds of columns, and their defaults.
Reading = Annotated[ReadOptions, _READING]
READING = ReadOptions()

#: The reading options of a command that uses a model's schema, and their defaults.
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
        help="The column to predict: its name, or its position from 1 (-1 is the last).",
        metavar="COLUMN",
    ),
]
Task = Annotated[
    Literal["classification", "regression"] | None,
    Parameter(help="Predict classes, which is the default, or numbers."),
]
Weight = Annotated[
    str | None,
    Parameter(help="The column of sample weights.", metavar="COLUMN"),
]
By = Annotated[
    str | None, Parameter(help="Make one batch for each value of this column.", metavar="COLUMN")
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
Ahead = Annotated[
    int | None,
    Parameter(
        help="How many batches after the model's newest the rows lie: 1 is the next batch, and 0 "
        "the newest itself. By default it is read from a date column, or else it is 1.",
        metavar="N",
    ),
]
RowsPerBatch = Annotated[int | None, Parameter(help="Split each file into batches of this size.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.", show_default=False)]
Scheduler = Annotated[
    str | None, Parameter(help="Run on the Dask cluster at this address.", metavar="ADDRESS")
]
Trust = Annotated[
    bool,
    Parameter(
        help="Load a model that holds a custom estimator. This can run code from the folder.",
        show_default=False,
    ),
]
