"""Ordered maps over threads or a cluster. Results never depend on the number of workers."""

import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()
_sent: dict[tuple[int, int], Any] = {}


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def n_threads(n_jobs: int | None) -> int:
    """Convert `n_jobs` to a number of threads. Inside a worker it is 1, so pools do not nest."""
    if n_jobs is None or getattr(_local, "is_worker", False):
        return 1
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def _as_worker(function: Callable[[T], R], item: T) -> R:
    before = getattr(_local, "is_worker", False)
    _local.is_worker = True
    try:
        return function(item)
    finally:
        _local.is_worker = before


def map_threads(function: Callable[[T], R], items: Iterable[T], n_jobs: int | None) -> Iterator[R]:
    """Yield `function(item)` for each item, in order, computed on a pool of threads.

    At most four tasks for each thread are queued ahead of the result that the caller is waiting
    for. A slow caller therefore holds back the reading of `items`, which bounds memory.
    """
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2 or (threads := n_threads(n_jobs)) == 1:
        yield from map(function, chain(head, items))
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in chain(head, items):
            pending.append(pool.submit(copy_context().run, _as_worker, function, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _client() -> Any:
    """Return the client of joblib's Dask backend, if the caller has chosen it."""
    if "joblib" not in sys.modules:  # no backend can be active, and importing joblib is slow
        return None
    from joblib.parallel import get_active_backend

    client = getattr(get_active_backend()[0], "client", None)
    if client is None or getattr(_local, "is_worker", False):
        return None
    from distributed.utils import thread_state

    # Code that already runs on a Dask worker stays there. If all workers waited for tasks of their
    # own, none would be free to run those tasks.
    return None if hasattr(thread_state, "execution_state") else client


def on_cluster() -> bool:
    """Tell whether `map_jobs` would use a cluster."""
    return _client() is not None


def map_jobs(
    function: Callable[[T], R], items: Iterable[T], n_jobs: int | None, *, processes: bool = False
) -> Iterator[R]:
    """Like `map_threads`, but on the cluster if there is one, so arguments must pickle.

    `function` is sent once, so large arrays that all items need belong in a `partial` of it.
    Pass `processes=True` for work that holds the interpreter lock, such as fitting
    scikit-learn's forests on small tables.
    """
    if (client := _client()) is not None:
        return _map_cluster(client, function, items)
    if not (processes and n_threads(n_jobs) > 1):
        return map_threads(function, items, n_jobs)
    from joblib import Parallel, delayed

    parallel = Parallel(n_jobs=n_jobs, return_as="generator", batch_size=1)
    return parallel(delayed(_as_worker)(function, item) for item in items)


def _map_cluster(client: Any, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Run `function` on a Dask cluster, and yield the results in order.

    `joblib.Parallel` is not used, for two reasons. It scatters the inputs to workers, so a task
    cannot be run again if its worker dies. It also keeps reading `items` however many results are
    still unused, so memory is unbounded. Here each task carries its own input, and only two tasks
    for each worker thread are submitted ahead.
    """
    pending: deque[Any] = deque()
    ahead = 2 * max(2, sum(client.nthreads().values()))
    with _sent_once(client, function) as remote:
        for item in items:
            pending.append(_submit(client, _run_pickled, item, remote))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _sent_once(client: Any, function: Callable[..., Any]) -> Iterator[Any]:
    """Place a function on the cluster, unless a map that is still running has done so."""
    key = id(client), id(function)
    if key in _sent:
        yield _sent[key]
        return
    remote = _sent[key] = _submit(client, pickle.loads, function)
    try:
        yield remote
    finally:
        _sent.pop(key, None)


def _submit(client: Any, task: Callable[..., Any], value: Any, *others: Any) -> Any:
    import cloudpickle
    from dask import config

    # A task carries its rows on purpose, so Dask's warning about large tasks is turned off.
    with config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        # The value is pickled here, or Dask would search inside a tuple or a dataclass for tasks.
        return client.submit(task, cloudpickle.dumps(value), *others, pure=False)


def _run_pickled(item: bytes, function: Callable[[Any], R]) -> R:
    return _as_worker(function, pickle.loads(item))


class _BlasPin:
    """Limits BLAS to one thread while any caller needs that. The limit is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            # OpenMP's limit belongs to the calling thread, so each caller sets its own.
            with _thread_pools().select(user_api="openmp").limit(limits=1):
                yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.close()


@cache
def _thread_pools() -> Any:
    import sklearn.linear_model  # noqa: F401  (loads the libraries that the controller must find)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


#: A context for calls into other libraries' estimators, whose sums change with the thread count.
single_threaded = _BlasPin()


def block_rows(n_rows: int, width: int) -> int:
    """Choose how many rows to predict at once. The choice must not depend on the threads."""
    most = min(max(2_000_000 // width, 64), 4_096)
    n_blocks = max(-(-n_rows // most), min(n_rows // 256, 2), 1)
    return -(-n_rows // (n_blocks + n_blocks % 2 * (n_blocks > 1)))
