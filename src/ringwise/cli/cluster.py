"""Running a command on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ringwise.exceptions import InputError

#: Seconds to wait for the scheduler to answer, and then for its first worker.
PATIENCE = 10


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send `map_jobs` work to the scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        with parallel_config(backend="dask", client=client):
            yield


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'ringwise[dask]'.") from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786.")
    try:
        return Client(address, timeout=PATIENCE)
    except OSError:
        raise InputError(f"No Dask scheduler answers at {address}.") from None
    except ValueError:
        raise InputError(f"{address!r} is not a scheduler's address, tcp://HOST:PORT.") from None
