"""Edits of stored batches: erasing rows, filling in labels, changing columns, joining models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from ringwise.log.cache import ArtifactCache
from ringwise.model.draft import Draft, basis_of
from ringwise.reading.frames import read_outcomes
from ringwise.log.log import Entry, Ledger
from ringwise.log.batch import RawBatch
from ringwise.model.model import Model
from ringwise.model.tasks import Task
from ringwise.exceptions import InputError, option, warn
from ringwise.tables.cells import as_categories, listed, quoted
from ringwise.tables.schema import Schema
from ringwise.tables.targets import Target

#: Of the batches whose labels are corrected, only the newest few are scored again: each may train.
_RESCORED_BATCHES = 3


class Tally(NamedTuple):
    """How many `rows` an edit changed in each batch, and how many of its ids were `unknown`."""

    rows: dict[str, int]
    unknown: int


def erase(draft: Draft, ids: Any) -> Tally:
    """Take out every row that has one of `ids`. A batch that loses all its rows is forgotten."""
    _, wanted = _read_ids(ids)
    tally, seen = {}, np.zeros(len(wanted), bool)
    for position, entry, raw, found in _search(draft, list(draft.ledger.places()), wanted):
        seen[found[found >= 0]] = True
        tally[entry.name] = int(np.sum(found >= 0))
        if tally[entry.name] == len(raw):
            draft.ledger = draft.ledger.without(entry.name)
        else:
            draft.rewrite(position, raw, methodcaller("without", np.flatnonzero(found >= 0)))
    return Tally(tally, int(np.sum(~seen)))


def label(draft: Draft, task: Task, ids: Any, y: Any, batch: str | None) -> Tally:
    """Give the rows that have `ids` the outcomes `y`. A blank one changes nothing."""
    codes, wanted = _read_ids(ids)
    rows, target = read_outcomes(task, y, len(codes), declared=bool(draft.ledger.log.held))
    if target is None:
        return Tally({}, 0)
    wanted, outcomes = _one_outcome_each(codes[rows], wanted, target)
    places = list(draft.ledger.places())
    if batch is not None:
        places = [draft.ledger.find_held(batch, "cannot be labelled")]
    tally, homes = {}, np.full(len(wanted), "", object)
    for position, entry, raw, found in _search(draft, places, wanted):
        rows = np.flatnonzero(found >= 0)
        if len(twice := found[rows][homes[found[rows]] != ""]):
            raise InputError(
                f"The id {quoted(wanted[twice[0]])} is in both batch {homes[twice[0]]!r} and batch "
                f"{entry.name!r}. Say which is meant with {option('batch={!r}', entry.name)}."
            )
        homes[found[rows]] = entry.name
        change = methodcaller("with_labels", rows, target, outcomes[found[rows]])
        if change(raw).content() != raw.content():
            tally[entry.name] = len(rows)
            draft.rewrite(position, raw, change)
            draft.judged.update([] if entry.info else [entry.name])
    draft.judged.update(list(tally)[-_RESCORED_BATCHES:])
    if (unknown := int(np.sum(homes == ""))) == len(wanted):
        where = "The model" if batch is None else f"Batch {batch!r}"
        raise InputError(f"{where} has none of these ids, such as {quoted(wanted[0])}.")
    return Tally(tally, unknown)


def _read_ids(ids: Any) -> tuple[np.ndarray, Sequence[str]]:
    if isinstance(ids, str | bytes) or not hasattr(ids, "__iter__"):
        ids = [ids]
    if len(shape := getattr(ids, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise InputError(f"ids must be one column, but has the shape {shape}.")
        ids = np.asarray(ids)[:, 0]
    cells = ids.to_pylist() if hasattr(ids, "to_pylist") else list(ids)
    return as_categories(np.fromiter(cells, object, len(cells)))


def _one_outcome_each(
    codes: np.ndarray, ids: Sequence[str], target: Target
) -> tuple[list[str], np.ndarray]:
    """Return the distinct ids, and where each one's outcome stands in `target`."""
    if np.isnan(codes).any():
        raise InputError("A label has a blank id, so it belongs to no row.")
    used, firsts, inverse = np.unique(codes.astype(int), return_index=True, return_inverse=True)
    outcomes = target.y if target.amounts is None else target.amounts
    if (differs := outcomes != outcomes[firsts][inverse]).any():
        name = quoted(ids[int(codes[differs.argmax()])])
        raise InputError(f"The id {name} is given two different labels.")
    return [ids[code] for code in used], firsts


def _search(
    draft: Draft, places: list[tuple[int, Entry]], ids: Sequence[str]
) -> Iterator[tuple[int, Entry, RawBatch, np.ndarray]]:
    """Yield the batches that hold any of `ids`, with each row's position in them, or -1."""
    index, without = {name: position for position, name in enumerate(ids)}, []
    for position, entry in places:
        if (raw := draft.raw(entry)).ids is None:
            without.append(entry.name)
            continue
        lookup = np.array([*(index.get(name, -1) for name in raw.ids.levels[0]), -1])
        if lookup.max() >= 0:
            yield position, entry, raw, lookup[np.fmax(raw.ids.values[:, 0], -1).astype(np.intp)]
    advice = (
        f"To give it ids, learn it again with {option('id_column')} and {option('replace=True')}."
    )
    if len(without) == len(places):
        raise InputError(f"No batch has ids, so no row can be found. {advice}")
    if without:
        warn(f"Batch {listed(without)} has no ids, so was not searched. {advice}")


def rename_columns(ledger: Ledger, renamed: Mapping[str, str]) -> Ledger:
    """Give columns new names, under which tables may then hold them as well as under the old."""
    for old, new in renamed.items():
        schema = ledger.schema()
        if new in schema.names and old not in schema.names:  # an older table is still to come
            ledger = replace(ledger, rules=ledger.rules.renaming(old, new))
            continue
        old = ledger.rules.column(old, schema)
        if new in ledger.rules.given:
            raise InputError(
                f"Column {old!r} cannot be renamed: there is a column {new!r} already."
            )
        entries = tuple(entry and _renamed(entry, old, new) for entry in ledger.entries)
        ledger = Ledger(entries, ledger.rules.renaming(old, new), ledger.forgotten)
    return ledger


def _renamed(entry: Entry, old: str, new: str) -> Entry:
    names = tuple(new if name == old else name for name in entry.schema.names)
    return replace(entry, schema=replace(entry.schema, names=names))


def change_columns(draft: Draft, drop: Sequence[str], kinds: Mapping[str, str]) -> None:
    """Take columns out of every batch, and declare the kinds of others."""
    rules, schema = draft.ledger.rules, draft.ledger.schema()
    names = [rules.column(name, schema) for name in drop if name not in rules.dropped]
    rules = rules.declaring({rules.column(name, schema): kind for name, kind in kinds.items()})
    draft.ledger = replace(draft.ledger, rules=rules.dropping(names))
    for position, entry in enumerate(draft.ledger.entries):
        if entry is None or set(names).isdisjoint(entry.schema.names):
            continue
        own = entry.schema
        if not (kept := [at for at, name in enumerate(own.names) if name not in names]):
            raise InputError(f"That would leave batch {entry.name!r} with no column to learn from.")
        own = Schema(
            tuple(own.names[at] for at in kept), tuple(own.kinds[at] for at in kept), own.named
        )
        if entry.held:
            draft.rewrite(position, draft.raw(entry), methodcaller("with_columns", kept), own)
        else:
            draft.ledger = draft.ledger.put(position, replace(entry, schema=own))


def joined(states: Sequence[Model]) -> Draft:
    """Put the batches of several models in a row, with what was derived from them where it fits."""
    first, entries = states[0], [entry for state in states for entry in state.ledger.filled]
    rules, names = first.ledger.rules, set[str]()
    for entry in entries:
        if entry.name in names:
            raise InputError(f"Two models have a batch {entry.name!r}. Names must differ to merge.")
        names.add(entry.name)
    for state in reversed(states):
        _check_same_columns(first.schema, state.schema)
        own = state.ledger.rules
        aliases = tuple(dict((*rules.aliases, *own.aliases)).items())
        rules = replace(rules.declaring(own.kinds).dropping(own.dropped), aliases=aliases)
    draft = Draft(Ledger(tuple(entries), rules), ArtifactCache())
    draft.basis = basis_of(draft.ledger.schema(), first.seed)
    for state in states:
        cache = state.cache
        if basis_of(state.schema, state.seed) != draft.basis:
            cache = cache.only(entry.key for entry in state.ledger.held)
            draft.stale.update(entry.name for entry in state.ledger.held)
        draft.cache.artifacts.update(cache.artifacts)
    return draft


def _check_same_columns(one: Schema, other: Schema) -> None:
    if odd := sorted(set(one.names) ^ set(other.names)):
        raise InputError(
            f"Only some of the models have the column {listed(odd)}. Rename or drop it."
        )
    kinds = dict(zip(one.names, one.kinds, strict=True))
    for name, kind in zip(other.names, other.kinds, strict=True):
        if len({kind, kinds[name]} - {"blank"}) > 1:
            raise InputError(
                f"Column {name!r} is a {kinds[name]} in one model, and a {kind} in another."
            )
