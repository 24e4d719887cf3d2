"""From a picture to the tensor that a network expects."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from convsim.support.errors import InputError
from convsim.support.text import shape_text

if TYPE_CHECKING:
    from convsim.core.arguments import Array
    from convsim.network.preprocess import Preprocessing

_MODE_OF_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}
_BORDER = "rgb(114, 114, 114)"  # the grey that YOLO models are trained with


class Placement(NamedTuple):
    """The size of the resized picture, and where the network's input starts in it."""

    width: int
    height: int
    left: int  # negative where there is a border
    top: int


def place(steps: "Preprocessing", size: "tuple[int, int]", shape: "tuple[int, ...]") -> Placement:
    """For a picture's width and height, and a sample's shape."""
    (width, height), (_, rows, columns) = size, picture_size(shape)
    if steps.letterbox:
        ratio = min(rows / height, columns / width)
        width, height = (max(round(side * ratio), 1) for side in size)
        return Placement(width, height, -((columns - width) // 2), -((rows - height) // 2))
    if len(steps.resize) == 2:
        height, width = steps.resize
    elif steps.resize:
        width, height = (steps.resize[0] * side // min(size) for side in size)
    else:
        width, height = max(columns, rows * width // height), max(rows, columns * height // width)
    if height < rows or width < columns:
        raise InputError(
            f"resizing gives {height} x {width}, "
            f"which is too small to crop to the network's {rows} x {columns}"
        )
    return Placement(width, height, round((width - columns) / 2), round((height - rows) / 2))


def in_mode(picture: Image.Image, mode: str) -> Image.Image:
    """Laid on white where it is transparent, unless the mode keeps that."""
    is_transparent = picture.mode.endswith(("A", "a")) or "transparency" in picture.info
    if (is_transparent or picture.mode == "P") and mode != "RGBA":
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return picture if picture.mode == mode else picture.convert(mode)


def from_picture(steps: "Preprocessing", picture: Image.Image, shape: "tuple[int, ...]") -> "Array":
    """One sample of `shape`, which has no batch axis."""
    channels, rows, columns = picture_size(shape)
    picture = in_mode(picture, _MODE_OF_CHANNELS[channels])
    width, height, left, top = place(steps, picture.size, shape)
    method = getattr(getattr(Image, "Resampling", Image), steps.interpolation.upper())
    if steps.letterbox:
        fitted = Image.new(picture.mode, (columns, rows), _BORDER)
        fitted.paste(picture.resize((width, height), method), (-left, -top))
    else:
        box = (
            left * picture.width / width,
            top * picture.height / height,
            (left + columns) * picture.width / width,
            (top + rows) * picture.height / height,
        )
        fitted = picture.resize((columns, rows), method, box)
    pixels = np.atleast_3d(np.asarray(fitted))
    if not _is_channels_last(shape):
        pixels = pixels.transpose(2, 0, 1)
    return normalise(steps, pixels.reshape(shape))


def as_picture(pixels: "Array", shape: "tuple[int, ...]") -> Image.Image:
    """From RGB or grey bytes that are HW, HWC or of a sample's `shape`."""
    if pixels.shape == shape and pixels.ndim == 3 and not _is_channels_last(shape):
        pixels = pixels.transpose(1, 2, 0)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def normalise(steps: "Preprocessing", pixels: "Array") -> "Array":
    shape = pixels.shape
    is_last = _is_channels_last(shape)
    planes = pixels.transpose(2, 0, 1) if is_last else pixels if pixels.ndim == 3 else pixels[None]
    if steps.channel_order == "bgr" and len(planes) in (3, 4):
        planes = planes[[2, 1, 0, 3][: len(planes)]]
    planes = planes.astype(np.float32, order="C")
    planes -= _for_each_plane("mean", steps.mean, planes)
    planes *= _for_each_plane("scale", steps.scale, planes)
    return planes.transpose(1, 2, 0) if is_last else planes.reshape(shape)


def _for_each_plane(name: str, values: "tuple[float, ...]", planes: "Array") -> "Array":
    if len(values) not in (1, len(planes)):
        raise InputError(f"{name} has {len(values)} values, but the channels number {len(planes)}")
    return np.array(values, np.float32).reshape(-1, *[1] * (planes.ndim - 1))


def _is_channels_last(shape: "tuple[int | None, ...]") -> bool:
    return len(shape) == 3 and shape[0] not in _MODE_OF_CHANNELS and shape[2] in _MODE_OF_CHANNELS


def takes_pictures(shape: "tuple[int | None, ...]") -> bool:
    """Whether a sample of this shape can be a picture: CHW, HWC, or HW for grey."""
    return len(shape) == 2 or (
        len(shape) == 3 and bool({shape[0], shape[2]} & {*_MODE_OF_CHANNELS})
    )


def picture_axes(shape: "tuple[int | None, ...]") -> slice:
    """Where a sample's rows and columns are."""
    if not takes_pictures(shape):
        raise InputError(
            f"a sample of the network's input is {shape_text(size or '?' for size in shape)}, "
            "which is not a picture of 1, 3 or 4 channels; give it a .npy file"
        )
    return slice(0, 2) if _is_channels_last(shape) else slice(-2, None)


def picture_size(shape: "tuple[int, ...]") -> "tuple[int, int, int]":
    """Channels, rows and columns."""
    rows, columns = shape[picture_axes(shape)]
    return 1 if len(shape) == 2 else shape[2 if _is_channels_last(shape) else 0], rows, columns
