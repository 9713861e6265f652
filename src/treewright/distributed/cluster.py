"""Running tasks on whichever Dask scheduler is in use, and what its workers can hold."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

from treewright._runtime.errors import TreewrightError
from treewright._runtime.lazy import require

dask, distributed = require("dask", "dask"), require("distributed", "dask")

Client: TypeAlias = Any
Delayed: TypeAlias = Any

# Python, pandas and Numba, before any data.
_BYTES_OF_AN_IDLE_WORKER = 350_000_000
# Dask starts to put data on disk when a worker has used this share of its memory.
_USABLE_SHARE = 0.7
_BYTES_WHERE_NO_LIMIT_IS_SET = 2_000_000_000


def current_client() -> Client | None:
    """None under one of Dask's local schedulers."""
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, distributed.Client) else None


def joblib_client() -> Client | None:
    """The client behind joblib's Dask backend. None on a worker, where a search has already spread its fits."""
    from joblib.parallel import get_active_backend

    client = getattr(get_active_backend()[0], "client", None)
    try:
        distributed.get_worker()
    except ValueError:
        return client if isinstance(client, distributed.Client) else None
    return None


def thread_total(client: Client | None) -> int:
    return dask.system.CPU_COUNT if client is None else sum(client.nthreads().values()) or 1


def bytes_for_a_task(client: Client | None) -> float:
    """The memory that each thread of the smallest worker has for data."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values() if client else ()
    return min(
        (
            max(_USABLE_SHARE * limit - _BYTES_OF_AN_IDLE_WORKER, limit / 20) / worker["nthreads"]
            for worker in workers
            if (limit := worker["memory_limit"])
        ),
        default=_BYTES_WHERE_NO_LIMIT_IS_SET,
    )


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    return dask.delayed(function, pure=False)(*arguments)


def shared(value: Any) -> Delayed:
    """One node of a graph for many tasks to read. As a plain argument, the value would be copied into each."""
    return dask.delayed(value, name=f"{type(value).__name__}-{uuid4().hex}", traverse=False)


def as_finished(client: Client | None, tasks: Sequence[Delayed]) -> Iterator[tuple[int, Any]]:
    """Each task's position and result. Workers may forget a result once it is here, and stop if the caller does."""
    if client is None:
        yield from enumerate(dask.compute(*tasks))
        return
    waiting = {future: position for position, future in enumerate(client.compute(tasks))}
    try:
        for future in distributed.as_completed(waiting, loop=client.loop):
            result = future.result()
            future.release()
            yield waiting.pop(future), result
    except distributed.KilledWorker as error:
        raise TreewrightError(
            "Workers died several times on one task, probably for lack of memory."
            " Give them more, or use smaller partitions and a lower max_samples."
        ) from error
    finally:
        for future in waiting:
            future.release()


def results(client: Client | None, tasks: Sequence[Delayed]) -> list[Any]:
    found = dict(as_finished(client, tasks))
    return [found[position] for position in range(len(tasks))]
