"""The frames of a picture file, each as a viewer shows it: upright, with 8 bits a channel."""

import contextlib
import io
import re
import struct
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from convsim.support.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator

MOTION_JPEG_SUFFIXES = (".mjpeg", ".mjpg")
_JPEG_START = b"\xff\xd8\xff"
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # not a stuffed byte, nor a restart
_ORIENTATION = 0x0112
_TRANSPOSES = {
    **{2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"},
    **{6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"},
}
_TIFF_SUBFILE_TYPE, _TIFF_THUMBNAIL_OR_MASK = 254, 0b101


def count_frames(path: Path) -> int:
    with _refusals(path):
        return sum(1 for _ in _frames(path))


def read_frames(path: Path) -> "Iterator[Image.Image]":
    with _refusals(path):
        for frame in _frames(path):
            picture = as_shown(frame, path)
            yield frame.copy() if picture is frame else picture


def as_shown(picture: Image.Image, name: object = "the picture") -> Image.Image:
    """Upright and with 8 bits a channel. It is the same object, if it already is so."""
    picture = _upright(picture)
    if picture.mode == "F":
        raise InputError(f"{name} holds floats of no known range; save them as a .npy file")
    if picture.mode.startswith("I"):  # Pillow would clip these to 255, not scale them
        pixels = np.rint(np.asarray(picture) / 257).clip(0, 255)
        return Image.fromarray(pixels.astype(np.uint8))
    return picture


def _upright(frame: Image.Image) -> Image.Image:
    """Turned as its EXIF tag says."""
    frame.load()  # which turns a TIFF by itself
    if hasattr(ImageOps, "exif_transpose"):
        is_turned = frame.getexif().get(_ORIENTATION) in _TRANSPOSES
        return ImageOps.exif_transpose(frame) if is_turned else frame
    tags: dict[int, int] = getattr(frame, "_getexif", dict)() or {}  # PYNQ 2.6 has Pillow 5
    method = _TRANSPOSES.get(tags.get(_ORIENTATION, 1))
    return frame.transpose(getattr(Image, method)) if method else frame


@contextlib.contextmanager
def _refusals(path: Path) -> "Iterator[None]":
    try:
        yield
    except InputError:
        raise
    except (
        *(OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, struct.error),
        Image.DecompressionBombError,
    ) as error:
        cause = re.sub(r" <_io.*", "", str(error))
        raise InputError(f"{path} cannot be read as a picture: {cause}") from None


def _frames(path: Path) -> "Iterator[Image.Image]":
    """Not yet decoded, and each valid only until the next."""
    is_stream = path.suffix.lower() in MOTION_JPEG_SUFFIXES
    streamed = _split_jpegs(path.read_bytes()) if is_stream else []
    if streamed:
        yield from map(Image.open, streamed)
        return
    with path.open("rb") as file, Image.open(file) as picture:
        yield picture
        if picture.format in ("JPEG", "MPO"):
            # Cameras append previews, depth maps and gain maps, which differ in size or mode.
            for part in _split_jpegs(path.read_bytes())[1:]:
                with contextlib.suppress(OSError):
                    other = Image.open(part)
                    if (other.size, other.mode) == (picture.size, picture.mode):
                        yield other
        elif picture.format != "PSD":  # whose frames are layers
            for index in range(1, getattr(picture, "n_frames", 1)):
                picture.seek(index)
                tags = getattr(picture, "tag_v2", {})
                if not tags.get(_TIFF_SUBFILE_TYPE, 0) & _TIFF_THUMBNAIL_OR_MASK:
                    yield picture


def _split_jpegs(data: bytes) -> "list[io.BytesIO]":
    """Pillow reads only the first of JPEGs that follow one another."""
    parts, start = [], data.find(_JPEG_START)
    while start >= 0:
        end = _jpeg_end(data, start) if data.find(_JPEG_START, start + 1) > 0 else len(data)
        parts.append(io.BytesIO(data[start:end]))
        start = data.find(_JPEG_START, end)
    return parts


def _jpeg_end(data: bytes, start: int) -> int:
    """Segments are skipped by their length, since one may hold a whole thumbnail."""
    marker = _JPEG_MARKER.search(data, start + 2)
    while marker:
        if marker[0] == b"\xff\xd8":  # the frame was cut short
            return marker.start()
        if marker[0] == b"\xff\xd9":
            return marker.end()
        length = int.from_bytes(data[marker.end() : marker.end() + 2], "big")
        marker = _JPEG_MARKER.search(data, marker.end() + length)
    return len(data)
