"""Interrupted writers, rival writers, and damaged folders."""

import errno
import json
import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import both_estimators, customers, learned

from ringwise import AdaptiveClassifier, ModelError, ModularClassifier, load, save
from ringwise.log.cache import Artifact
from ringwise.log.placing import LearnOptions
from ringwise.store import codec, models
from ringwise.store.folder import FORMAT, MANIFEST, Folder

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")

QUERIES = customers(50, 99)[0]
BATCHES = {f"m{n}": customers(40, n) for n in range(3)}


def learn(folder, name="new", seed=7):
    with models.editing(folder) as edit:
        edit.estimator = edit.estimator or AdaptiveClassifier("forest", random_state=0)
        with edit.change() as draft:
            batch = edit.estimator._read(draft, *customers(40, seed), name=name)
            list(draft.learn([batch], LearnOptions()))


def forget(folder):
    with models.editing(folder) as edit, edit.change() as draft:
        if draft.log.get("m1"):
            draft.forget("m1")


def rebuild(folder):
    with models.editing(folder, batches_only=True) as edit, edit.change() as draft:
        draft.rebuild()


def answers(folder):
    return load(folder).predict_proba(QUERIES).tolist() if Folder(folder).has_model() else None


def names(folder):
    return sorted(file.name for file in folder.rglob("*"))


def sabotage(monkeypatch, at, killed):
    """Fail the `at`-th change to the disk; if `killed`, every later one too. Returns the count."""
    calls = []

    def failing(function):
        def call(*arguments, **keywords):
            calls.append(function)
            if len(calls) == at or (killed and len(calls) > at):
                raise OSError(errno.ENOSPC, "No space left on device")
            return function(*arguments, **keywords)

        return call

    for owner, name in [(os, "fsync"), (Path, "replace"), (Path, "unlink"), (Path, "rmdir")]:
        monkeypatch.setattr(owner, name, failing(getattr(owner, name)))
    return calls


@pytest.mark.parametrize("killed", [False, True], ids=["disk full", "killed"])
@pytest.mark.parametrize(("change", "fitted"), [(learn, False), (learn, True), (forget, True)])
def test_a_failure_at_any_write_leaves_the_old_model_or_the_new(change, fitted, killed, tmp_path):
    old, new, trial = tmp_path / "old", tmp_path / "new", tmp_path / "trial"
    old.mkdir()
    if fitted:
        save(learned(AdaptiveClassifier("forest", random_state=0), BATCHES), old)
    change(shutil.copytree(old, new))
    versions, seen = [answers(old), answers(new)], set()
    for at in count(1):
        shutil.copytree(old, trial)
        with pytest.MonkeyPatch.context() as monkeypatch:
            calls = sabotage(monkeypatch, at, killed)
            try:
                change(trial)
            except OSError:
                pass
            else:
                assert names(trial) == names(new)
        seen.add(versions.index(answers(trial)))
        change(trial)
        assert names(trial) == names(new)
        shutil.rmtree(trial)
        if len(calls) < at:
            break
    assert seen == {0, 1}


def test_a_kill_while_a_format_1_folder_is_upgraded_leaves_the_old_model_or_the_new(tmp_path):
    fixture, trial = Path(__file__).with_name("format-1"), tmp_path / "trial"
    rows = pl.read_csv(fixture / "rows.csv")

    def upgrade():
        save(load(trial).forget("late"), trial)

    def version():
        model, manifest = load(trial), json.loads((trial / MANIFEST).read_text())
        return manifest["format"], len(model.batches_), model.predict_proba(rows).tobytes()

    seen = []
    for at in count(0):  # the first round changes nothing
        shutil.copytree(fixture / "modular-svm", trial)
        calls = []
        with pytest.MonkeyPatch.context() as monkeypatch, suppress(OSError):
            if at:
                calls = sabotage(monkeypatch, at, killed=True)
                upgrade()
        seen.append(version())
        shutil.rmtree(trial)
        if len(calls) < at:
            break
    assert (seen[0][:2], seen[-1][:2]) == ((1, 3), (FORMAT, 2))
    assert set(seen) == {seen[0], seen[-1]}


def test_writers_take_turns_while_a_reader_sees_whole_versions(tmp_path):
    learn(tmp_path, "first", 0)
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(learn, tmp_path, f"w{n}", n) for n in range(1, 7)]
        while not all(writer.done() for writer in writers):
            assert load(tmp_path).predict_proba(QUERIES).shape == (50, 2)
    assert [writer.result() for writer in writers] == [None] * 6
    assert sorted(load(tmp_path).batches_) == ["first", *(f"w{n}" for n in range(1, 7))]


def test_a_reader_that_is_overtaken_starts_again(tmp_path, monkeypatch):
    learn(tmp_path, "first", 0)
    read = Folder.read

    def overtaken(folder, checksum):
        monkeypatch.setattr(Folder, "read", read)
        learn(tmp_path)
        return read(folder, checksum)

    monkeypatch.setattr(Folder, "read", overtaken)
    assert load(tmp_path).batches_ == ["first", "new"]


@both_estimators
def test_a_flipped_bit_in_any_file_is_caught(kind, tmp_path):
    save(learned(kind(), BATCHES), tmp_path)
    for file in [tmp_path / MANIFEST, *tmp_path.rglob("*.npz")]:
        whole = file.read_bytes()
        middle = whole.index(b"max_batches") if file.name == MANIFEST else len(whole) // 2
        file.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
        with pytest.raises(ModelError, match="damaged"):
            load(tmp_path).rebuild()
        file.write_bytes(whole)


@both_estimators
def test_rebuild_mends_all_but_the_batches(kind, tmp_path):
    model = learned(kind(), BATCHES)
    save(model, tmp_path)
    batches = {
        e.checksum for key, e in load(tmp_path)._model.cache.artifacts.items() if "batch" in key
    }
    for file in tmp_path.rglob("*.npz"):
        if file.stem not in {*batches, Folder(tmp_path).manifest()["root"]}:
            file.write_bytes(b"lost")
    rebuild(tmp_path)
    assert answers(tmp_path) == model.predict_proba(QUERIES).tolist()


def test_a_newer_format_is_neither_read_nor_overwritten(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format": FORMAT + 1}))
    for use in (load, learn, lambda path: save(ModularClassifier(), path)):
        with pytest.raises(ModelError, match=f"format {FORMAT + 1}.*Upgrade"):
            use(tmp_path)


def round_trip(value):
    parts = {}

    def store(artifact):
        parts[str(id(artifact))] = codec.dumps(artifact.get(), store)
        return str(id(artifact))

    def read(name):
        return Artifact(codec.loads(parts[name], read, False))

    return codec.loads(codec.dumps(value, store), read, False)


def ensemble(model):
    return learned(model, BATCHES)._model.ensemble


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def test_indices_are_checked_even_where_the_checksum_is_right():
    adaptive, modular = ensemble(AdaptiveClassifier()), ensemble(ModularClassifier())
    trees, networks = (member.expert.get() for member in adaptive.members[:2])
    svm, forest, network = modular.experts[0].get(), trees.learner, networks.learner.members[0]
    short = replace(networks.learner, members=(replace(network, inner=network.inner[1:]),))
    for bad in [
        replace(trees, learner=replace(forest, splits=changed(forest.splits, (0, 0), 99))),
        replace(trees, learner=replace(forest, splits=changed(forest.splits, (0, 2), 10**8))),
        replace(trees, learner=replace(forest, splits=changed(forest.splits, (0, 2), 0))),
        replace(trees, learner=replace(forest, roots=changed(forest.roots, 0, -(10**8)))),
        replace(trees, encoder=replace(trees.encoder, columns=trees.encoder.columns + 50)),
        replace(trees, classes=trees.classes[:1]),
        replace(networks, learner=short),
        replace(svm, learner=replace(svm.learner, starts=changed(svm.learner.starts, 1, 10**6))),
        replace(
            adaptive, competence=replace(adaptive.competence, ends=adaptive.competence.ends + 99)
        ),
        replace(
            adaptive,
            competence=replace(adaptive.competence, losses=adaptive.competence.losses[:, 1:]),
        ),
        replace(adaptive, classes=np.array(["other", "stay"])),
        replace(adaptive.members[0], expert=Artifact(modular)),
        replace(modular, n_neighbors=-1),
        replace(modular, encoder="text"),
    ]:
        with pytest.raises(ModelError, match="damaged"):
            round_trip(bad)
    assert round_trip(adaptive).classes.tolist() == round_trip(modular).classes.tolist()


@settings(max_examples=40)
@given(st.binary(max_size=200))
def test_any_bytes_are_a_clear_error(data):
    with pytest.raises(ModelError):
        codec.loads(b"PK\x03\x04" * (len(data) % 2) + data, None, False)


def test_parts_that_lost_their_manifest_are_never_swept(tmp_path):
    learn(tmp_path, "first", 0)
    copy, manifest = load(tmp_path), (tmp_path / MANIFEST).read_bytes()
    (tmp_path / MANIFEST).unlink()
    before = names(tmp_path)
    for change in learn, load, rebuild:
        with pytest.raises(ModelError, match=r"damaged.*no ringwise\.json"):
            change(tmp_path)
    with pytest.raises(ModelError, match="would delete"):
        save(copy, tmp_path, predict_only=True)
    assert names(tmp_path) == before
    (tmp_path / MANIFEST).write_bytes(manifest)
    assert load(tmp_path).rebuild().batches_ == ["first"]


def test_a_writer_goes_on_when_the_first_one_fails(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        with suppress(ZeroDivisionError), models.editing(tmp_path / "m"):
            waiting = pool.submit(learn, tmp_path / "m")
            time.sleep(0.2)
            raise ZeroDivisionError
        waiting.result()
    assert load(tmp_path / "m").batches_ == ["new"]


def test_a_fresh_mount_that_cannot_sync_folders_takes_a_model(tmp_path, monkeypatch):
    def only_files(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            synced.add(os.fstat(descriptor).st_ino)
            raise OSError(errno.EINVAL, "Invalid argument")

    synced = set()
    monkeypatch.setattr(os, "fsync", only_files)
    (tmp_path / "m" / "lost+found").mkdir(parents=True)
    learn(tmp_path / "m")
    assert load(tmp_path / "m").batches_ == ["new"]
    assert tmp_path.stat().st_ino in synced


def test_a_manifest_that_a_reader_holds_open_is_replaced_later(tmp_path, monkeypatch):
    def busy(source, target):
        if target.name == MANIFEST and next(tries) < 2:
            raise PermissionError(errno.EACCES, "in use")
        return rename(source, target)

    learn(tmp_path, "first", 0)
    tries, rename = count(), Path.replace
    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr("ringwise.store.folder._PAUSES", (0, 0))
    learn(tmp_path)
    assert load(tmp_path).batches_ == ["first", "new"]
