"""What Windows, macOS and a full disk do to files."""

import errno
import fcntl
import json
import os
import resource
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

from ringwise import load
from ringwise.io.writing import write_table
from ringwise.store import folder


@pytest.fixture
def months(shell):
    Path("months").mkdir()
    for month in "b", "a":
        rows = (f"{row % 7},{'yes' if row % 7 > 3 else 'no'}\n" for row in range(30 + ord(month)))
        Path(f"months/{month}.csv").write_text("x,y\n" + "".join(rows))


def test_a_pattern_is_expanded_without_system_files(shell, months):
    for name in "._a.csv", "~$a.csv", "Thumbs.db":
        Path("months", name).touch()
    shell("learn m months/* --target y")
    assert load("m").batches_ == ["a", "b"]
    assert "matches the pattern months/*.tsv" in shell.refused("learn m months/*.tsv")
    Path("months/a.csv").rename("[a].csv")
    assert shell("predict m [a].csv").frame.height == 127


def test_a_folder_with_only_system_files_is_empty(shell, months):
    Path("m").mkdir()
    Path("m/.DS_Store").touch()
    shell("learn m months/a.csv --target y")
    assert "it holds a.csv" in shell.refused("learn months months/a.csv --target y")


def test_an_output_that_is_open_in_excel_is_refused_before_the_work(shell, months, monkeypatch):
    def open_unless_locked(path, mode="r", *arguments, **keywords):
        if path.name == "out.xlsx" and mode != "rb":
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(path, mode, *arguments, **keywords)

    Path("out.xlsx").touch()
    open_file = Path.open
    monkeypatch.setattr(Path, "open", open_unless_locked)
    assert "open in Excel" in shell.refused("predict no-model months/a.csv -o out.xlsx")


def test_a_full_disk_names_the_folder_and_the_state_of_the_model(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(
        OSError, match=r"No space left on device\. The change was not saved"
    ) as error:
        folder.Folder(tmp_path).write(b"part")
    assert (error.value.errno, error.value.filename) == (errno.ENOSPC, str(tmp_path))


def test_macos_flushes_the_drives_cache(tmp_path, monkeypatch):
    requests = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, request: requests.append(request))
    folder.Folder(tmp_path).write(b"part")
    assert set(requests) == {51}


def test_a_writer_says_that_it_is_waiting(shell, months, monkeypatch):
    shell("learn m months/a.csv --target y")
    locked, waiting = threading.Event(), threading.Event()

    def hold_lock():
        with folder.Folder("m").locked():
            locked.set()
            waiting.wait(30)

    monkeypatch.setattr(folder, "_QUIET_WAIT", 0.01)
    monkeypatch.setattr(folder._logger, "filters", [lambda record: waiting.set() or True])
    (other := threading.Thread(target=hold_lock)).start()
    locked.wait()
    said = json.loads(shell("learn m months/b.csv --json").err.splitlines()[0])
    other.join()
    assert said["message"] == "Waiting for another program to finish changing m."


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_full_disk_names_the_output(tmp_path, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    frame = pl.DataFrame({"x": range(1_000)})
    with pytest.raises(OSError, match="The output was not written") as error:  # noqa: PT012
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        try:
            write_table([frame], tmp_path / name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (error.value.filename, list(tmp_path.iterdir())) == (str(tmp_path / name), [])
