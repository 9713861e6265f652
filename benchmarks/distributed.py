"""Forests on a Dask cluster, beside the same forest fitted in one process."""

import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown

N_ROWS, N_HELD_OUT, N_COLUMNS, N_PARTITIONS, N_TREES = 1_000_000, 100_000, 30, 40, 24


def split(table):
    return table.drop(columns="label"), table["label"]


def timed_fit(client, X, y, **options):
    def processor_time():
        return time.process_time() + (sum(client.run(time.process_time).values()) if client else 0)

    started = processor_time()
    forest = tw.ForestClassifier(n_estimators=N_TREES, **options).fit(X, y)
    return forest, duration(processor_time() - started)


def fit_and_kill(client, X, y):
    """Kills a worker once it has grown part of a tree."""
    killed, done = [], threading.Event()

    def has_grown(dask_worker):
        return any("grow_regions" in str(entry[0]) and "memory" in entry[1:3] for entry in dask_worker.state.log)

    def watch():
        address, process = next(iter(client.run(os.getpid).items()))
        while not done.wait(0.5):
            if client.run(has_grown, workers=[address])[address]:
                os.kill(process, signal.SIGKILL)
                return killed.append(process)

    client.run(lambda dask_worker: dask_worker.state.log.clear())
    threading.Thread(target=watch, daemon=True).start()
    forest = tw.ForestClassifier(n_estimators=N_TREES).fit(X, y)
    done.set()
    assert killed
    return forest, ""


@benchmark("Forests on Dask")
def forests_on_dask():
    """24 full-depth trees on 1,000,000 generated rows of 30 columns and 4 classes, scored on 100,000 others. The
    cluster is two processes of one thread each. For partitions, which are 40 Parquet files, each has 1 GB and so
    takes a third of the rows at a time. Processor time is that of one run, over all processes, reading included.
    """
    import dask.dataframe as dd
    import joblib
    import pandas as pd

    from tests.distributed.clusters import local_cluster, saved

    X, y = continuous_table(N_ROWS + N_HELD_OUT, N_COLUMNS, 4)
    frame = pd.DataFrame(X, columns=[f"c{index}" for index in range(N_COLUMNS)]).assign(label=y)
    frame, held_out, rows = frame[:N_ROWS], frame[N_ROWS:], []

    def record(name, forest, elapsed, expected=None):
        same = "" if expected is None else "yes" if saved(forest) == expected else "no"
        rows.append([name, f"{forest.score(*split(held_out)):.2%}", f"{forest.model_.n_nodes:,}", elapsed, same])
        return forest

    def in_files(table, folder):
        folder.mkdir()
        for index, part in enumerate(np.array_split(np.arange(N_ROWS), N_PARTITIONS)):
            table.iloc[part].to_parquet(folder / f"{index}.parquet", index=False)
        return split(dd.read_parquet(folder))

    timed_fit(None, *split(frame[:1000]))
    local = record("one process", *timed_fit(None, *split(frame)))
    with local_cluster() as client, joblib.parallel_config(backend="dask"):
        timed_fit(client, *split(frame[:1000]))
        record("joblib backend", *timed_fit(client, *split(frame)), saved(local))
    with tempfile.TemporaryDirectory() as folder, local_cluster(memory_limit="1GB") as client:
        unsorted, by_class = in_files(frame, Path(folder, "a")), in_files(frame.sort_values("label"), Path(folder, "b"))
        timed_fit(client, *(data.head(1000, compute=False) for data in unsorted))
        record("partitions, max_samples=0.1", *timed_fit(client, *by_class, max_samples=0.1))
        record("partitions", *timed_fit(client, *unsorted))
        undisturbed = record("partitions, sorted by class", *timed_fit(client, *by_class))
        record("the same, with a worker killed", *fit_and_kill(client, *by_class), saved(undisturbed))
    return markdown(["Fit", "Accuracy", "Nodes", "Processor time", "Same file as the row above"], rows)
