"""From the outputs of a YOLO-style detector to boxes in a picture's own pixels."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from convsim.network.portable.frames import as_shown
from convsim.network.portable.layouts import LAYOUTS, decode, recognise
from convsim.network.portable.pixels import picture_size, place
from convsim.network.portable.results import check_labels
from convsim.support.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from PIL import Image

    from convsim.core.arguments import Array
    from convsim.network.program import Program

_CONFIDENCE, _IOU = 0.25, 0.45


class Detection(NamedTuple):
    box: "tuple[float, ...]"  # left, top, right, bottom
    score: float
    class_index: int
    label: "str | None"


class Detector:
    """Keeps boxes that score `confidence`, unless a better one of their class overlaps by `iou`.

    `layout` is recognised from the first outputs if it is None. `anchors` are widths and heights
    in turn, for outputs that are raw maps.
    """

    def __init__(
        self,
        program: "Program",
        labels: "list[str] | None" = None,
        layout: "str | None" = None,
        confidence: "float | None" = None,
        iou: "float | None" = None,
        anchors: "Sequence[float] | None" = None,
    ) -> None:
        confidence = _CONFIDENCE if confidence is None else confidence
        iou, anchors = _IOU if iou is None else iou, anchors or ()
        if layout not in (None, *LAYOUTS):
            raise InputError(f"the layout is {layout}, but it must be one of {', '.join(LAYOUTS)}")
        for name, share in ("confidence", confidence), ("iou", iou):
            if not 0 <= share <= 1:
                raise InputError(f"{name} is {share}, but it must be from 0 to 1")
        if len(anchors) % 2 or not all(0 < side < np.inf for side in anchors):
            raise InputError("anchors are pairs of a width and a height, each above 0")
        self.program, self.labels, self.layout = program, labels, layout
        self.confidence, self.iou, self._anchors = confidence, iou, np.reshape(anchors, (-1, 2))
        self._size = picture_size(program.source.shape[1:])[1:]

    def detect(
        self, outputs: "Mapping[str, Array]", picture: "Image.Image | None" = None, index: int = 0
    ) -> "list[Detection]":
        """Of sample `index` of a batch, best first. With no picture, in the network's pixels."""
        batch = self.program.source.batch
        parts = [np.asarray(outputs[name], np.float32) for name in self.program.outputs]
        parts = [p[index] if p.ndim > 2 and len(p) == batch else p for p in parts]
        self.layout = self.layout or recognise(parts, self._size)
        boxes, scores, classes, count = decode(self.layout, parts, self._size, self._anchors)
        if self.labels is not None and (count or (classes >= len(self.labels)).any()):
            check_labels(self.labels, count or classes.max() + 1)
        kept = np.flatnonzero((scores >= self.confidence) & np.isfinite(boxes).all(1))
        kept = kept[np.argsort(-scores[kept], kind="mergesort")]
        if count:  # or else the model has chosen its boxes itself
            kept = kept[suppress(boxes[kept], classes[kept], self.iou)]
        found = zip(self._in_picture(boxes[kept], picture), scores[kept], classes[kept].tolist())
        return [
            Detection(
                tuple(box.tolist()), float(score), kind, self.labels[kind] if self.labels else None
            )
            for box, score, kind in found
            if (box[2:] > box[:2]).all()  # not wholly in the border
        ]

    def _in_picture(self, boxes: "Array", picture: "Image.Image | None") -> "Array":
        source, size = self.program.source, self._size[::-1]
        if picture is not None and source.preprocessing:
            size = as_shown(picture).size
            width, height, left, top = place(source.preprocessing, size, source.shape[1:])
            scales = np.tile(np.divide(size, (width, height)), 2)
            boxes = (boxes + np.array([left, top] * 2)) * scales
        return np.asarray(boxes, float).clip(0, size * 2).round(2)


def suppress(boxes: "Array", classes: "Array", iou: float) -> "list[int]":
    """Non-maximum suppression of boxes that are in order, best first. Gives those that stay."""
    areas, remaining, kept = (boxes[:, 2:] - boxes[:, :2]).prod(1), np.arange(len(boxes)), []
    while remaining.size:
        best, rest = remaining[0], remaining[1:]
        kept.append(int(best))
        ends = np.minimum(boxes[best, 2:], boxes[rest, 2:])
        shared = np.maximum(ends - np.maximum(boxes[best, :2], boxes[rest, :2]), 0).prod(1)
        is_apart = shared <= iou * (areas[best] + areas[rest] - shared)
        remaining = rest[is_apart | (classes[rest] != classes[best])]
    return kept
