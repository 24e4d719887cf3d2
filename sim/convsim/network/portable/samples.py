"""The samples that files hold for one input of a network."""

import collections
import functools
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from convsim.network.portable import cameras, frames
from convsim.network.portable.files import PICTURE_SUFFIXES, is_array_file, read_array
from convsim.network.portable.pixels import as_picture, from_picture, normalise, takes_pictures
from convsim.support.errors import InputError
from convsim.support.text import shape_text

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from concurrent.futures import Future

    from convsim.core.arguments import Array
    from convsim.network.program import NetworkInput

    Reader = Callable[[], Iterator[Array | Image.Image]]

_MOST_READERS = 4
_READ_AHEAD = 6  # samples, each with its whole picture
_READ_AHEAD_VALUES = 1 << 23  # or this much, of tensors alone
_VALUES_FOR_THREADS = 1 << 14  # of a sample in an array; handing over a smaller one costs more


class Sample(NamedTuple):
    tensor: "Array"  # with no batch axis
    picture: "Image.Image | None"  # before preprocessing


def prepare(source: "NetworkInput", given: "Array | Image.Image", name: object) -> Sample:
    """A picture and bytes are preprocessed. Other arrays are only converted."""
    shape, steps, picture = source.shape[1:], source.preprocessing, None
    if isinstance(given, Image.Image) or given.dtype == np.uint8:
        if steps is None:
            raise InputError(
                f"{name} holds pixels, but the network was calibrated on tensors that were already "
                "preprocessed; give a float .npy file, or compile with --mean and --scale"
            )
        if isinstance(given, Image.Image) or takes_pictures(shape):
            picture = given if isinstance(given, Image.Image) else as_picture(given, shape)
            given = from_picture(steps, picture, shape)
        else:
            given = normalise(steps, given)
    is_float = source.dtype.startswith("float")
    wanted = np.rint(given) if given.dtype.kind == "f" and not is_float else given
    with np.errstate(all="ignore"):
        converted = wanted.astype(source.dtype)
    if not (np.isfinite(converted) if is_float else converted == wanted).all():
        raise InputError(
            f"{name} gives NaN, or values that the network's {source.dtype} input cannot hold"
        )
    return Sample(converted, picture)


def samples_in(array: "Array", source: "NetworkInput", name: object) -> "Array":
    """The array with one sample for each index of its first axis."""
    shape, is_pixels = source.shape[1:], array.dtype == np.uint8
    if not is_pixels and (array.dtype.kind == "f") != source.dtype.startswith("float"):
        raise InputError(
            f"{name} holds {array.dtype}, but the network takes {source.dtype}; "
            "save preprocessed values as that, or pixels as uint8"
        )
    if shape in (array.shape, array.shape[1:]) or array.shape[1:] == source.shape:
        return array.reshape(-1, *shape)
    if is_pixels and takes_pictures(shape):
        is_colour = array.ndim > 2 and array.shape[-1] in (1, 3, 4)
        if array.ndim - is_colour in (2, 3):
            return array.reshape(-1, *array.shape[-2 - is_colour :])
    raise InputError(
        f"{name} is {shape_text(array.shape)}, but the network takes "
        f"{shape_text(('N', *shape))}, with the batch on axis 0"
    )


class Samples:
    """Decoded and preprocessed on other threads, a few samples before they are needed."""

    def __init__(
        self,
        files: "list[Path]",
        source: "NetworkInput",
        raw: "cameras.RawFrames | None",
        keeps_pictures: bool,
    ) -> None:
        self.source, self._raw, self._keeps_pictures = source, raw, keeps_pictures
        self._files = [(path, *self._open(path)) for path in files]
        self.paths = [path for path, count, _ in self._files for _ in range(count)]
        self.names = [
            f"{path}[{index}]" if count > 1 else str(path)
            for path, count, _ in self._files
            for index in range(count)
        ]

    def _open(self, path: Path) -> "tuple[int, Reader]":
        suffix = path.suffix.lower()
        if is_array_file(path):
            return len(self._array(path)), lambda: iter(self._array(path))
        if suffix in cameras.VIDEO_SUFFIXES:
            return cameras.count_video(path), functools.partial(cameras.read_video, path)
        if self._raw and suffix not in PICTURE_SUFFIXES:
            return self._raw.count(path), functools.partial(self._raw.read, path)
        try:
            return frames.count_frames(path), functools.partial(frames.read_frames, path)
        except InputError:
            if suffix not in cameras.RAW_SUFFIXES:
                raise
            raise InputError(
                f"{path} has no header; describe its frames with --raw, --width and --height"
            ) from None

    def _array(self, path: Path) -> "Array":
        return samples_in(read_array(path, self.source.tensor), self.source, path)

    def _read(self, path: Path, count: int, read: "Reader") -> "Iterator[Sample]":
        """Each sample; with the last, the file is read to its end and so closed."""
        contents = read()
        for number, each in enumerate(contents, 1):
            sample = prepare(self.source, each, path)
            if number == count and next(contents, None) is not None:
                break
            yield sample if self._keeps_pictures else Sample(sample.tensor, None)
        raise InputError(f"{path} changed while it was being read")

    def __iter__(self) -> "Iterator[Sample]":
        values = int(np.prod(self.source.shape[1:]))
        if values < _VALUES_FOR_THREADS and all(is_array_file(path) for path, _, _ in self._files):
            for file in self._files:
                yield from itertools.islice(self._read(*file), file[1])
            return
        waiting: collections.deque[Future[Sample]] = collections.deque()
        readers = min(os.cpu_count() or 1, _MOST_READERS)
        affordable = _READ_AHEAD_VALUES // max(values, 1 << 17)
        ahead = _READ_AHEAD if self._keeps_pictures else max(affordable, _READ_AHEAD)
        with ThreadPoolExecutor(readers) as side_by_side, ThreadPoolExecutor(1) as in_order:
            for path, count, read in self._files:
                samples = self._read(path, count, read)
                for _ in range(count):
                    waiting.append((in_order if count > 1 else side_by_side).submit(next, samples))
                    if len(waiting) > ahead:
                        yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
