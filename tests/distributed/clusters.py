"""Clusters of separate processes on loopback, and what their tests share."""

import logging
import tempfile
from contextlib import contextmanager
from pathlib import Path

import dask
from distributed import Client, LocalCluster

import treewright as tw


@contextmanager
def local_cluster(n_workers=2, memory_limit="2GB"):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # Without a dashboard the scheduler still serves its health pages, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        # Otherwise a worker that is killed twice within seconds is not started again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=n_workers, threads_per_worker=1, memory_limit=memory_limit, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


_arrivals = []


class Mark:
    """Counts how often it is unpickled in each process."""

    def __reduce__(self):
        return _arrive, ()


def _arrive():
    _arrivals.append(1)
    return Mark()


def take_arrivals():
    count = len(_arrivals)
    _arrivals.clear()
    return count


def saved(model):
    with tempfile.TemporaryDirectory() as folder:
        tw.save(model, Path(folder, "model.tw"))
        return Path(folder, "model.tw").read_bytes()
