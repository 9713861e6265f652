import dask
import pytest

from tests.distributed.clusters import local_cluster


@pytest.fixture(scope="module")
def client():
    with local_cluster() as started:
        yield started


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield
