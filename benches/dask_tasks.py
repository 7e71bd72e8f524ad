"""Prints the seconds that Dask distributed takes over trivial tasks, once its workers are up.

Usage: dask_tasks.py TASKS WORKERS
"""

import sys
import time
from typing import Any

import distributed


def echo(number: int) -> int:
    return number


def main(tasks: int, workers: int) -> None:
    # Most of Dask has no type annotations.
    dask: Any = distributed
    cluster = dask.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, dask.Client(cluster) as client:
        client.gather(client.map(echo, range(-100, 0)))
        start = time.perf_counter()
        answers = client.gather(client.map(echo, range(tasks)))
        seconds = time.perf_counter() - start
    if answers != list(range(tasks)):
        sys.exit("Dask gave wrong answers")
    print(seconds)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
