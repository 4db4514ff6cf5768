from typing import NamedTuple

import numpy as np
import pytest

from ringwise.experiments.runs import Run


class Job(NamedTuple):
    name: str
    values: np.ndarray


PARTS = [Job(name, np.arange(size)) for name, size in zip("abc", (2, 3, 4), strict=True)]
RECORDS = [{"sum": 1}, {"sum": 3}, {"sum": 6}]


def attempt(folder, parts=PARTS, stop_at=None):
    """Return the records, the names of the parts that had to be run, and the run."""
    ran, run = [], Run(folder, n_jobs=1)

    def work(part):
        if part.name == stop_at:
            raise KeyboardInterrupt
        ran.append(part.name)
        return [{"sum": part.values.sum()}]

    return run.records(work, parts), "".join(ran), run


def test_an_interrupted_run_goes_on_where_it_stopped(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        attempt(tmp_path, stop_at="c")
    records, ran, run = attempt(tmp_path)
    assert (records, ran, run.n_resumed) == (RECORDS, "c", 2)
    assert attempt(tmp_path)[:2] == (RECORDS, "")


def test_a_part_cut_off_while_being_written_is_run_again(tmp_path):
    attempt(tmp_path)
    (path,) = tmp_path.glob("parts/b-*")
    path.write_bytes(path.read_bytes()[:-3])
    assert attempt(tmp_path)[:2] == (RECORDS, "b")


def test_a_part_with_other_data_is_run_again(tmp_path):
    attempt(tmp_path)
    changed = [Job("a", np.array([5, 5])), *PARTS[1:]]
    assert attempt(tmp_path, changed)[:2] == ([{"sum": 10}, *RECORDS[1:]], "a")
