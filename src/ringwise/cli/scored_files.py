"""Making a `Validation` from labelled files, for `score` and `report`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ringwise.cli.deciding import DecisionFlags
from ringwise.cli.printing import note, progress
from ringwise.cli.stored import open_fitted
from ringwise.cli.validating import ValidationFlags
from ringwise.exceptions import InputError, warn
from ringwise.inspection.scoring import Scorer
from ringwise.inspection.validation import champion
from ringwise.inspection.validation.result import Validation
from ringwise.inspection.validation.segments import Bins, Segment, segments_of
from ringwise.io.opening import check_files
from ringwise.io.options import FileOptions
from ringwise.model.model import Model
from ringwise.reading.batches import BatchReader
from ringwise.reading.cells import category_text
from ringwise.reading.files import FileReader
from ringwise.reading.roles import FileUse
from ringwise.tables.targets import Target

_MANY_SEGMENTS = 50


class ScoredFiles(NamedTuple):
    """A `result`, and each row's place in the `files`."""

    result: Validation
    files: list[Segment]
    places: pl.DataFrame

    def disagreements(self) -> pl.DataFrame | None:
        """Return the rows on which decisions differ, each with its file, row number and id."""
        if self.result.champion is None:
            return None
        rows = self.result.disagreements()
        places = self.places[rows["row"]]
        return places.hstack(rows.drop("row"))


@dataclass
class _File:
    """What is kept of one labelled file, a part at a time."""

    name: str
    scorer: Scorer
    targets: list[Target] = field(default_factory=list)
    places: list[pl.DataFrame] = field(default_factory=list)
    segments: list[list[pl.Series]] = field(default_factory=list)
    scores: list[pl.Series] = field(default_factory=list)


def score_files(
    model: Model,
    names: Sequence[str],
    flags: ValidationFlags,
    deciding: DecisionFlags,
    positive: str | None,
    target: str | None,
    opening: FileOptions,
    trust: bool,
    default_bins: Bins | None = None,
) -> ScoredFiles:
    """Predict the labelled rows of some files, and have any champion predict them too."""
    _check(model, names, flags, deciding)
    goal, bins, other = deciding.goal(), Bins.of(flags.bins, default_bins), None
    model.class_of_interest(positive)  # refuse an unknown class before the work
    if flags.against is not None:
        other = open_fitted(flags.against, trust, bool(goal and goal.needs_answers))
        champion.check_comparable(model, other)
    by, column = list(dict.fromkeys(flags.by)), flags.against_column
    use = FileUse(task=model.task.name, target=target, keep=[*by, *filter(None, [column])])
    reader = BatchReader(opening, use, model.schema, classes=model.classes)
    with progress("Scoring rows") as advance:
        files = []
        for name in names:
            files.append(file := _File(name, Scorer(model, ahead=flags.ahead)))
            for own, part, outcomes in reader.labelled(name):
                file.scorer.add(part.table, outcomes)
                file.targets.append(outcomes)
                file.places.append(_places(name, part.kept.rows, own.ids_of(part)))
                file.segments.append([own.kept_column(part, each, bool(bins)) for each in by])
                file.scores += [own.kept_column(part, column, True)] if column else []
                advance(len(part))
    parts = zip(*(part for file in files for part in file.segments), strict=True)
    segments = segments_of(dict(zip(by, map(_joined, parts), strict=True)), bins)
    _advise_bins(segments, bins)
    scorers = [(file.name, file.scorer) for file in files]
    result = Validation.of(model, scorers, segments, goal, positive)
    if other is not None:
        theirs = other.task.joined(
            [_predicted_by(other, file, opening, flags.ahead) for file in files]
        )
        name = f"the model {flags.against}"
        result = result.against(champion.of_model(result.scored, other, theirs, goal, name))
    elif column:
        cells = _joined([part for file in files for part in file.scores])
        name = f"the column {column!r}"
        result = result.against(champion.of_column(result.scored, cells, goal, name))
    return _located(result, files)


def _check(
    model: Model, names: Sequence[str], flags: ValidationFlags, deciding: DecisionFlags
) -> None:
    check_files(names)
    if model.task.has_intervals and deciding.goal():
        flag = next(name for name, value in vars(deciding).items() if value is not None)
        raise InputError(f"--{flag} is for classes, but the model predicts amounts.")
    if flags.bins is not None and not flags.by:
        raise InputError("--bins cuts a column into ranges. Name that column with --by.")
    if flags.against is not None and flags.against_column is not None:
        raise InputError("Pass either --against or --against-column, not both.")
    if flags.against is not None and "-" in names:
        raise InputError("With --against each file is read twice, so it cannot be standard input.")


def _places(file: str, rows: np.ndarray, ids: pl.Series | None) -> pl.DataFrame:
    places = pl.DataFrame({"row": rows}).select(pl.lit(file).alias("file"), "row")
    return places if ids is None else places.with_columns(id=ids)


def _joined(parts: Sequence[pl.Series]) -> pl.Series:
    """Concatenate the parts of a column. If they were read as different kinds, it is text."""
    if len({part.dtype for part in parts} - {pl.Null()}) > 1:
        parts = list(map(category_text, parts))
    frames = [part.to_frame("cells") for part in parts]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def _advise_bins(segments: list[Segment], bins: Bins | None) -> None:
    values = pl.DataFrame([each[:2] for each in segments], {"by": str, "value": str}, orient="row")
    for (column,), own in values.drop_nulls().group_by("by", maintain_order=True):
        are_numbers = not own["value"].cast(pl.Float64, strict=False).null_count()
        if len(own) > _MANY_SEGMENTS and are_numbers and not bins:
            note(f"Column {column!r} has {len(own):,} values. --bins 5 cuts numbers into 5 ranges.")


def _predicted_by(model: Model, file: _File, opening: FileOptions, ahead: int | None) -> object:
    """Read a file again by the champion's own columns, and predict the rows that have a label."""
    scorer = Scorer(model, name="The champion", ahead=ahead)
    target = type(file.targets[0]).concat(file.targets)
    numbers = np.concatenate([places["row"] for places in file.places])
    reader = FileReader(file.name, opening, model.schema, FileUse(purpose="predict"))
    try:
        for part in reader:
            _, rows, labelled = np.intersect1d(part.kept.rows, numbers, return_indices=True)
            if len(rows):
                scorer.add(part.table.take(rows), target.take(labelled))
    except InputError as error:
        raise InputError(f"For the champion: {error}") from None
    for remark in reader.remarks:
        warn(remark)
    return scorer.predictions(file.name)


def _located(result: Validation, files: list[_File]) -> ScoredFiles:
    ends = np.cumsum([sum(map(len, file.targets)) for file in files])
    rows = np.split(np.arange(ends[-1]), ends[:-1])
    segments = [Segment("file", file.name, own) for file, own in zip(files, rows, strict=True)]
    places = pl.concat([part for file in files for part in file.places], how="diagonal_relaxed")
    return ScoredFiles(result, segments, places)
