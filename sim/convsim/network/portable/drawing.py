"""Pictures with their detections drawn on them."""

import contextlib
import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageDraw, ImageFont

from convsim.network.portable.frames import as_shown
from convsim.network.portable.pixels import in_mode
from convsim.support.errors import InputError

if TYPE_CHECKING:
    from convsim.network.portable.detection import Detection

_HUE_STEP = 137  # degrees, so that neighbouring classes differ


@functools.lru_cache(maxsize=8)
def _font(size: int) -> Any:
    with contextlib.suppress(TypeError):  # before Pillow 10.1, it has one size
        return ImageFont.load_default(size)
    return ImageFont.load_default()


def draw_boxes(picture: Image.Image, detections: "list[Detection]") -> Image.Image:
    """A copy. Pillow's font has only ASCII, so a class with another label shows its number."""
    drawn = in_mode(as_shown(picture), "RGB").copy()
    pen, thickness = ImageDraw.Draw(drawn), max(sum(drawn.size) // 450, 1)
    font = _font(max(sum(drawn.size) // 70, 10))
    for (left, top, right, bottom), score, index, label in reversed(detections):
        colour = f"hsl({index * _HUE_STEP % 360}, 100%, 65%)"
        for ring in range(thickness):
            pen.rectangle((left - ring, top - ring, right + ring, bottom + ring), outline=colour)
        text = f"{label if re.fullmatch('[ -~]+', label or '') else index}: {score:.2f}"
        width, height = font.getbbox(text)[2:] if hasattr(font, "getbbox") else font.getsize(text)
        x, y = max(min(left, drawn.width - width - 4), 0), max(top - height - 3, 0)
        pen.rectangle((x, y, x + width + 3, y + height + 2), colour)
        pen.text((x + 2, y), text, "black", font)
    return drawn


def save_drawn(
    picture: "Image.Image | None",
    detections: "list[Detection]",
    folder: Path,
    number: int,
    path: Path,
) -> None:
    """Numbered, since a file may have many frames and folders may repeat a name."""
    if picture is None:
        raise InputError(f"{path} is already preprocessed, so there is no picture to draw on")
    target = folder / f"{number:05d}-{path.stem[:50]}.png"
    draw_boxes(picture, detections).save(str(target), compress_level=1)
