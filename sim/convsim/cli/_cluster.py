"""The option that runs cases on a cluster."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Simulate on the Dask cluster of this scheduler."),
]


def spread_over(scheduler: str | None, jobs: int | None) -> Callable[[Any], Any] | None:
    """What turns a device into one on the cluster, if there is a cluster."""
    if scheduler is None:
        return None
    from convsim.cluster import Cluster, ClusterDevice

    cluster = Cluster(scheduler, jobs)
    return lambda device: ClusterDevice(device, cluster)
