import pytest


@pytest.fixture(scope="package")
def client(tmp_path_factory):
    """A real cluster of two worker processes, whose working folder is not the tests'."""
    import distributed

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("workers"))
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        )
    with cluster, distributed.Client(cluster, set_as_default=False) as connected:
        yield connected
