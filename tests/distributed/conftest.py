import dask
import pytest

from tests.distributed.clusters import local_cluster


@pytest.fixture(scope="module")
def client():
    with local_cluster() as started:
        # Every two seconds, Dask would drop copies that no task needs yet, which then travel again.
        started.amm.stop()
        yield started


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield
