"""Running long experiments in parts. Finished parts are saved, so a run can be resumed."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import joblib
import polars as pl

from ringwise import __version__
from ringwise._parallel import map_jobs, single_threaded
from ringwise.experiments.claims import Claim

Records = list[dict[str, Any]]


class Job(Protocol):
    """One part of an experiment. It holds all its inputs, as arrays and plain values."""

    @property
    def name(self) -> str:
        """A name that can be used in a file name."""


P = TypeVar("P", bound=Job)


@dataclass(frozen=True, eq=False)
class Findings:
    """An experiment's tables of results, its claims, and why any data sets were skipped."""

    tables: dict[str, pl.DataFrame]
    claims: list[Claim]
    skipped: dict[str, str] = field(default_factory=dict)


@dataclass
class Run:
    """Where and how an experiment runs.

    Attributes
    ----------
    progress : callable, optional
        Called after each part with the number of finished parts and their total number.
    n_resumed : int
        How many parts an earlier run had finished.
    seconds : float
        Processor time of all parts so far, those of earlier runs included.
    """

    folder: Path
    data: Path | None = None
    quick: bool = False
    n_jobs: int | None = -1
    progress: Callable[[int, int], object] | None = None
    n_resumed: int = field(default=0, init=False)
    seconds: float = field(default=0.0, init=False)

    def records(self, function: Callable[[P], Records], parts: Iterable[P]) -> Records:
        """Return the records of all parts, in order, running only those not yet on disk."""
        (self.folder / "parts").mkdir(parents=True, exist_ok=True)
        work = [(part, self._path(part)) for part in parts]
        results = {path: kept for _, path in work if (kept := _read(path)) is not None}
        self.n_resumed += len(results)
        missing = [(part, path) for part, path in work if path not in results]
        jobs = (part for part, _ in missing)
        done = map_jobs(partial(_timed, function), jobs, self.n_jobs, processes=len(missing) > 1)
        for (_, path), text in zip(missing, done, strict=True):
            path.write_text(text, encoding="utf-8")
            results[path] = json.loads(text)
            if self.progress:
                self.progress(len(results), len(work))
        self.seconds += sum(result["seconds"] for result in results.values())
        return [record for _, path in work for record in results[path]["records"]]

    def _path(self, part: Job) -> Path:
        """Return the file of a part's result. Its name depends on the inputs and the version."""
        return self.folder / "parts" / f"{part.name}-{joblib.hash((__version__, part))[:12]}.json"


def _timed(function: Callable[[P], Records], part: P) -> str:
    start = time.thread_time()
    with single_threaded():
        records = function(part)
    result = {"seconds": time.thread_time() - start, "records": records}
    return json.dumps(result, default=lambda number: number.item())


def _read(path: Path) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # not started, or interrupted while being written
        return None
