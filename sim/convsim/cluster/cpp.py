"""C simulation on workers, in the same chains of calls as a local run makes.

The C++ travels preprocessed. It then holds every header, and names the client's files and lines.
"""

import functools
import pickle
import uuid
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from convsim.cluster.parcels import check_same
from convsim.cluster.scheduler import Cluster
from convsim.vectors.case import Case, Result
from convsim_hls import CsimDevice
from convsim_hls.build import CppBuilder
from convsim_hls.schedule import Chain, effort


class _Answer(NamedTuple):
    results: list[Result]
    companions: dict[Case, list[str]]
    hung: set[Case]


def run_chains(
    cluster: Cluster, device: CsimDevice, builder: CppBuilder, chains: list[Chain]
) -> Iterator[Result]:
    # The token keeps a worker from trusting, in a later run, files that it built in this one.
    parts = builder.design, builder.units, device.toolchain.version, device.timeout, uuid.uuid4()
    shipped = zlib.compress(pickle.dumps(parts))
    longest_first = sorted(chains, key=lambda c: -sum(effort(case.layer) for case in c.calls))
    hung: set[Case] = set()
    for answer in cluster.run(functools.partial(_run, shipped, c, hung) for c in longest_first):
        device.companions |= answer.companions
        hung |= answer.hung
        yield from answer.results


def _run(shipped: bytes, chain: Chain, hung: set[Case]) -> _Answer:
    device = _device(shipped)
    results = device.run_chain(device.builder(), chain, hung)
    companions = {c: device.companions.pop(c) for c in chain.cases if c in device.companions}
    return _Answer(results, companions, hung)


@functools.lru_cache(maxsize=4)
def _device(shipped: bytes) -> CsimDevice:
    design, units, compiler, timeout, _ = pickle.loads(zlib.decompress(shipped))
    device = CsimDevice(design, timeout=timeout, jobs=1)
    # The first word may be only the name that it was called by, such as c++ or g++.
    versions = (text.partition(" ")[2] for text in (device.toolchain.version, compiler))
    check_same("C++ compiler", *versions)
    device.builder().units = units
    return device
