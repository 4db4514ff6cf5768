"""Edits of the log: erasing rows, filling in labels, and changing columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, option, warn
from ringwise.experts.rows import digest
from ringwise.log.batch import Batch
from ringwise.log.cache import ArtifactCache
from ringwise.log.ids import IdSearch, id_cells
from ringwise.log.kinds import remaining_kinds
from ringwise.log.labelling import Match, intended
from ringwise.log.log import DISCARDED, BatchInfo, Log
from ringwise.log.projection import Projection
from ringwise.tables.cells import Kind, listed, quoted
from ringwise.tables.schema import Schema
from ringwise.tables.targets import Target

#: After labels are corrected, the scores in the history are updated for only this many of the
#: changed batches, the newest. Scoring a batch may have to train the model that came before it.
_RESCORED_BATCHES = 3


class LabelOptions(NamedTuple):
    """The options of `LogEditor.fill_in`, which say where to look for the ids.

    Attributes
    ----------
    batch : str or None
        The name of the batch to label. If None, `labelling.intended` chooses.
    strict : bool
        Whether one unknown id is an error. Otherwise it is an error only if all are unknown.
    new_batches : sequence of str or None
        For `learn --labels`, the names of the batches that the same command has added. The labels
        are for older batches, so these are not searched. They stay excluded if the command is run
        again. It is then not an error if all ids are unknown.
    """

    batch: str | None = None
    strict: bool = False
    new_batches: Sequence[str] | None = None


class Tally(NamedTuple):
    """What an edit by ids did.

    Attributes
    ----------
    rows : dict
        For each batch that changed, the number of rows that have one of the ids.
    unknown : int
        The number of ids that were not found.
    filled, changed : int
        How many pending labels were filled in, and how many known labels were overwritten.
    """

    rows: dict[str, int]
    unknown: int
    filled: int = 0
    changed: int = 0


class LogEditor:
    """A copy of a model's log, schema and cache, which its methods change in place.

    Attributes
    ----------
    is_edited : bool
        Whether anything has changed that experts may depend on.
    to_score : dict
        The names of the batches to score by the model of the batches before them. The value says
        whether a warning about the batch is to be an error.
    """

    def __init__(
        self, log: Log, schema: Schema, cache: ArtifactCache, seed: int, orderless: bool
    ) -> None:
        self.log, self.schema, self.cache = log, schema, cache.copy()
        self.seed, self.orderless = seed, orderless
        self.is_edited = False
        self.to_score: dict[str, bool] = {}

    def set_log(self, log: Log) -> None:
        self.log, self.is_edited = log, True

    def projection(self) -> Projection:
        """Return the `Projection` from batches to training rows, for the log as it is now."""
        columns = dict.fromkeys((info.columns, info.inferred_kinds) for info in self.log.filled)
        return Projection(self.schema.for_batches(list(columns)), self.seed, self.orderless)

    def describe_batches(self) -> Projection:
        """Update the schema and each `BatchInfo` after edits, and return the new `Projection`."""
        projection = self.projection()
        entries = tuple(
            projection.describe(info, self.cache)
            if info and info.held and info.rows_key != projection.key(info)
            else info
            for info in self.log.batches
        )
        self.schema, self.log = projection.schema, replace(self.log, batches=entries)
        return projection

    def store(self, info: BatchInfo, batch: Batch) -> BatchInfo:
        """Put a batch's rows into the cache, and return `info` as the entry for those rows."""
        self.cache[key := f"batch-{batch.digest()}"] = batch
        is_filled = ~np.isnan(batch.table.values).all(axis=0)
        pairs = zip(info.inferred_kinds, is_filled, strict=True)
        kinds: tuple[Kind, ...] = tuple(kind if filled else "blank" for kind, filled in pairs)
        return replace(
            info, batch_key=key, inferred_kinds=kinds, n_rows=len(batch), n_pending=batch.n_pending
        )

    def forget(self, *names: str) -> None:
        """Take batches out."""
        self.set_log(self.log.without(*names))

    def cut_after(self, name: str) -> None:
        """Take out all batches after one."""
        position, _ = self.log.find_held(name, "the model cannot be taken back to it")
        if position + 1 < len(self.log.batches):
            self.set_log(self.log.spliced(position + 1, len(self.log.batches)))

    def erase(self, ids: Any, strict: bool = False) -> Tally:
        """Take out every row that has one of `ids`. A batch left empty is forgotten.

        An unknown id gives a warning, or an error if `strict`.
        """
        search = IdSearch(id_cells(ids))
        tally, is_found = {}, np.zeros(len(search.names), bool)
        for position, info, batch, found in self._search(list(self.log.places()), search):
            is_found[found[found >= 0]] = True
            tally[info.name] = len(rows := np.flatnonzero(found >= 0))
            if len(rows) == len(batch):
                self.forget(info.name)
            else:
                self._erase_rows(position, info, batch, rows)
        return Tally(tally, search.report(is_found, "the model", strict))

    def _erase_rows(self, position: int, info: BatchInfo, batch: Batch, rows: np.ndarray) -> None:
        rest = batch.table.take(np.delete(np.arange(len(batch)), rows))
        kinds = remaining_kinds(info.inferred_kinds, info.columns, batch.table, rest, self.schema)
        n_erased = info.n_erased + len(rows)
        edited = replace(_with_original(info, batch), inferred_kinds=kinds, n_erased=n_erased)
        self._rewrite(position, edited, batch, methodcaller("without", rows))

    def fill_in(self, ids: np.ndarray, target: Target, options: LabelOptions) -> Tally:
        """Give each row that has one of `ids` the outcome that `target` has for that id."""
        search = IdSearch(ids)
        outcomes = _one_outcome_each(search, target)
        places = list(self.log.places())
        if options.batch is not None:
            places = [self.log.find_held(options.batch, "they cannot be labelled")]
        elif options.new_batches is not None:
            labels = digest(search.names, outcomes.outcomes().tolist())
            places = self._held_before(labels, options.new_batches)
        matches = [Match.of(*found, outcomes) for found in self._search(places, search)]
        chosen, is_found = intended(matches, search.names), np.zeros(len(search.names), bool)
        for match in chosen:
            is_found[match.given] = True
        only = chosen[0].info.name if len(chosen) < len(matches) else options.batch
        where = "the model" if only is None else f"batch {only!r}"
        is_refused = options.strict or (not matches and options.new_batches is None)
        unknown = search.report(is_found, where, is_refused)
        chosen = [match for match in chosen if not match.changes_nothing]
        for match in chosen:
            self._label(match, outcomes, is_recent=match in chosen[-_RESCORED_BATCHES:])
        tally = {match.info.name: len(match.rows) for match in chosen}
        filled, changed = sum(m.n_filled for m in chosen), sum(m.n_changed for m in chosen)
        return Tally(tally, unknown, filled, changed)

    def _held_before(self, labels: str, new: Sequence[str]) -> list[tuple[int, BatchInfo]]:
        """Return the batches that `learn --labels` may label: those that it did not add itself.

        The `new` batches are marked with `labels`, a digest of the labels. If the same command runs
        again, they are no longer new, and the mark excludes them.
        """
        for position, info in list(self.log.places()):
            if info.name in new:
                self.log = self.log.put(position, replace(info, came_with_labels=labels))
        return [(at, info) for at, info in self.log.places() if info.came_with_labels != labels]

    def _label(self, match: Match, outcomes: Target, is_recent: bool) -> None:
        info, batch = match.info, match.info.read(self.cache)
        edited = replace(
            _with_original(info, batch), n_corrected=info.n_corrected + match.n_changed
        )
        change = methodcaller("with_outcomes", match.rows, outcomes.take(match.given))
        self._rewrite(match.position, edited, batch, change)
        if is_recent or not info.n_learned:
            self.to_score.setdefault(info.name, False)

    def rename_column(self, old: str, new: str) -> None:
        """Rename a column. Later tables may use either name, and nothing is derived again."""
        before = self.schema.names
        self.schema = self.schema.renamed(old, new)
        names = dict(zip(before, self.schema.names, strict=True))
        entries = (
            info and replace(info, columns=tuple(names.get(each, each) for each in info.columns))
            for info in self.log.batches
        )
        self.log = replace(self.log, batches=tuple(entries))

    def change_columns(
        self,
        drop: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        kinds: Mapping[str, Any] | None = None,
    ) -> None:
        """Rename columns, declare the kinds of columns, and take columns out of every batch."""
        for old, new in (rename or {}).items():
            self.rename_column(old, new)
        before = self.schema
        self.schema = before.with_kinds(kinds or {}).without(drop)
        self.is_edited |= bool(kinds)
        gone = set(before.names) - set(self.schema.names)
        for position, info in enumerate(self.log.batches):
            if info and not gone.isdisjoint(info.columns):
                self._drop_columns(position, info, gone)

    def _drop_columns(self, position: int, info: BatchInfo, gone: set[str]) -> None:
        if not (kept := [at for at, name in enumerate(info.columns) if name not in gone]):
            raise InputError(f"That would leave batch {info.name!r} with no column to learn from.")
        narrower = replace(
            info,
            columns=tuple(info.columns[at] for at in kept),
            inferred_kinds=tuple(info.inferred_kinds[at] for at in kept),
            original_digest=info.original_digest and DISCARDED,
        )
        if info.held:
            batch = info.read(self.cache)
            self._rewrite(position, narrower, batch, methodcaller("with_columns", kept))
        else:
            self.set_log(self.log.put(position, narrower))

    def _rewrite(
        self, position: int, info: BatchInfo, batch: Batch, change: Callable[[Batch], Batch]
    ) -> None:
        """Replace the batch at `position` by `change(batch)`.

        A batch that was on disk is not kept in memory. It is read and changed again whenever it is
        needed, until it is stored. An edit of every batch therefore holds only one at a time.
        """
        source = self.cache.artifacts[info.batch_key]
        changed = self.store(info, change(batch))
        if not source.is_in_memory:
            self.cache.artifacts[changed.batch_key] = source.changed_on_reading(change)
        self.set_log(self.log.put(position, changed))

    def _search(
        self, places: list[tuple[int, BatchInfo]], search: IdSearch
    ) -> Iterator[tuple[int, BatchInfo, Batch, np.ndarray]]:
        """Yield the batches that hold any of the ids, each with the result of `search.rows`."""
        without = []
        for position, info in places:
            if (batch := info.read(self.cache)).ids is None:
                without.append(info.name)
            elif (found := search.rows(batch.ids, info.name)).max() >= 0:
                yield position, info, batch, found
        advice = (
            f"To give a batch ids, learn it again with {option('id_column')} and "
            f"{option('replace=True')}."
        )
        if without and len(without) == len(places):
            raise InputError(f"No batch has ids, so no row can be found. {advice}")
        if without:
            warn(f"Batch {listed(without)} has no ids, so it was not searched. {advice}")


def _with_original(info: BatchInfo, batch: Batch) -> BatchInfo:
    """Before a batch's first edit, record the digest by which its original table is recognised."""
    return info if info.original_digest else replace(info, original_digest=batch.digest())


def _one_outcome_each(search: IdSearch, target: Target) -> Target:
    """Return the outcome of each distinct id. `target` has one for each id that was given."""
    if (search.positions < 0).any():
        raise InputError("A label has a blank id, so it belongs to no row.")
    firsts = np.unique(search.positions, return_index=True)[1]
    if (differs := target.y != target.y[firsts][search.positions]).any():
        name = quoted(search.names[search.positions[differs.argmax()]])
        raise InputError(f"The id {name} is given two different labels.")
    return target.take(firsts)
