"""The user's pictures, videos and arrays, as batches for a network."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from convsim.network.portable.files import files_by_input
from convsim.network.portable.samples import Samples
from convsim.support.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from convsim.core.arguments import Array
    from convsim.network.portable.cameras import RawFrames
    from convsim.network.portable.samples import Sample
    from convsim.network.program import NetworkInput


class Batch(NamedTuple):
    tensors: "dict[str, Array]"  # by input, each of its shape
    samples: int  # how many are real; a short last batch is filled with repeats
    pictures: "list[Image.Image | None]"  # of the first input's real samples, as they were read

    @property
    def tensor(self) -> "Array":
        """The first input's."""
        return next(iter(self.tensors.values()))


def stacked(samples: "list[Sample]", source: "NetworkInput") -> "Array":
    filled = samples + samples[-1:] * (source.batch - len(samples))
    return np.array([sample.tensor for sample in filled]).reshape(source.shape)


class Inputs:
    """`source` is a program's `source`, or its `sources` if it has several inputs.

    Only a detector needs each batch's pictures. Without them, more is read ahead.
    """

    def __init__(
        self,
        paths: "Iterable[str | Path]",
        source: "NetworkInput | Sequence[NetworkInput]",
        raw: "RawFrames | None" = None,
        keeps_pictures: bool = True,
    ) -> None:
        self.sources: list[NetworkInput] = [source] if hasattr(source, "tensor") else list(source)  # type: ignore[list-item]
        found = files_by_input(paths, [each.tensor for each in self.sources], raw is not None)
        self.files = [file for files in found.values() for file in files]
        self._samples = [
            Samples(found[each.tensor], each, raw, keeps_pictures) for each in self.sources
        ]
        self.source = self.sources[0]
        self.names, self.paths = self._samples[0].names, self._samples[0].paths  # of each sample
        for other in self._samples[1:]:
            size, count = other.source.batch, len(other.names)
            wanted = len(self.names) if size == self.source.batch else len(self) * size
            if count not in (1, size, wanted):
                raise InputError(
                    f"the input {other.source.tensor} has {count:,} samples, but {wanted:,} go "
                    f"with those of {self.source.tensor}; or give {size}, for every batch to use"
                )

    def __len__(self) -> int:
        """The number of batches."""
        return -(-len(self.names) // self.source.batch)

    def __iter__(self) -> "Iterator[Batch]":
        first, *others = map(_batches, self._samples)
        for samples in itertools.islice(first, len(self)):
            parts = zip(self.sources, [samples, *map(next, others)])
            tensors = {source.tensor: stacked(part, source) for source, part in parts}
            yield Batch(tensors, len(samples), [sample.picture for sample in samples])


def _batches(samples: Samples) -> "Iterator[list[Sample]]":
    """The last is repeated without end, for an input that is given once."""
    remaining, size = iter(samples), samples.source.batch
    batch: list[Sample] = []
    while True:
        batch = list(itertools.islice(remaining, size)) or batch
        yield batch
