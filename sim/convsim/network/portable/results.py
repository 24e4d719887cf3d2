"""What a run over many batches gave: outputs, best classes, boxes, and what did not fit."""

import math
import zipfile
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from convsim.network.portable.drawing import save_drawn
from convsim.network.portable.driver import Overflow
from convsim.support.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    from convsim.core.arguments import Array
    from convsim.network.portable.detection import Detection, Detector
    from convsim.network.portable.inputs import Batch, Inputs
    from convsim.network.portable.steps import Trace
    from convsim.network.program import Program


class Ranked(NamedTuple):
    class_index: int
    score: "float | None"  # None when it is NaN or infinite
    label: "str | None"


class Saturation(NamedTuple):
    layer: str
    inputs: int  # values that did not fit the compiled precisions
    outputs: int
    repeats: int  # calls that were made again


def labels_in(text: str) -> "list[str]":
    """One class name a line."""
    return [line.strip() for line in text.splitlines() if line.strip()]


def check_labels(labels: "list[str]", classes: int) -> None:
    if len(labels) != classes:
        raise InputError(
            f"there are {len(labels):,} labels, one a line, "
            f"but the network scores {classes:,} classes"
        )


def _batch_axis(program: "Program", name: str, output: "Array") -> "int | None":
    """As the compiler found it, or else the first axis if that has the batch's size."""
    size, batch = len(output), program.source.batch
    if size == batch == 1:
        return 0
    return program.batch_axes.get(name, 0 if size == batch else None)


def class_scores(program: "Program", output: "Array") -> "Array | None":
    """A batch's first output with a row for each sample, if it is a list of scores for each."""
    name, batch, output = program.outputs[0], program.source.batch, np.atleast_1d(output)
    sizes = output.shape
    if name in program.varying_outputs or not output.size:
        return None
    if batch > 1:
        if sizes[0] != batch or _batch_axis(program, name, output):
            return None
        sizes = sizes[1:]
    return output.reshape(batch, -1) if np.prod(sizes) == max(sizes, default=1) else None


class Results:
    """A detector's boxes are drawn into `folder`, and its large outputs are kept only if asked."""

    def __init__(
        self,
        program: "Program",
        inputs: "Inputs",
        labels: "list[str] | None" = None,
        detector: "Detector | None" = None,
        folder: "Path | None" = None,
        keeps_outputs: bool = True,
    ) -> None:
        self.inputs, self.labels, self.detector = inputs, labels, detector
        kept = program.outputs if keeps_outputs or not detector else ()
        self.parts: dict[str, list[Array]] = {name: [] for name in kept}  # by batch
        self.detections: list[list[Detection]] = []  # by sample
        self._program, self._folder, self.samples = program, folder, 0
        self._overflows = {step.name: Overflow() for step in program.core_steps}
        self.from_floats: list[str] = []  # the samples whose outputs the float model gave

    def add(self, trace: "Trace", batch: "Batch") -> None:
        for name, parts in self.parts.items():
            parts.append(np.atleast_1d(trace.outputs[name]))
        if trace.is_from_floats:
            self.from_floats += self.inputs.names[self.samples : self.samples + batch.samples]
        self.samples += batch.samples
        for name, overflow in trace.overflows.items():
            if any(overflow):
                self._overflows[name] = self._overflows[name].plus(overflow)
        if self.detector:
            for index, picture in enumerate(batch.pictures):
                number = len(self.detections)
                found = self.detector.detect(trace.outputs, picture, index)
                self.detections.append(found)
                if self._folder:
                    save_drawn(picture, found, self._folder, number, self.inputs.paths[number])
        elif self.labels is not None:
            scores = class_scores(self._program, trace.outputs[self._program.outputs[0]])
            check_labels(self.labels, 0 if scores is None else scores.shape[1])

    def varies(self, name: str) -> bool:
        """Whether an output must be kept as one array for each batch."""
        parts = self.parts[name]
        differ = any(part.shape != parts[0].shape for part in parts)
        return differ or (len(parts) > 1 and name in self._program.varying_outputs)

    @property
    def outputs(self) -> "dict[str, Array]":
        """Each output for all the samples, without those that filled the last batch.

        One whose shape varies is stacked along a new first axis, and padded with NaN.
        """
        return {name: self._join(name, parts) for name, parts in self.parts.items()}

    def _join(self, name: str, parts: "list[Array]") -> "Array":
        batch = self._program.source.batch
        if self.varies(name):
            return _padded(parts)
        axis = _batch_axis(self._program, name, parts[0])
        if axis is not None:
            size = parts[0].shape[axis] * self.samples // batch
            return np.split(np.concatenate(parts, axis), [size], axis)[0]
        if self.samples % batch:
            raise InputError(
                f"the output {name} does not keep the samples apart, so the network needs whole "
                f"batches of {batch} samples, but there are {self.samples}"
            )
        return (
            np.concatenate(parts) if len(parts) == 1 or len(parts[0]) == batch else np.stack(parts)
        )

    @property
    def saturated(self) -> "list[Saturation]":
        return [Saturation(name, *each[:3]) for name, each in self._overflows.items() if any(each)]

    @property
    def float_note(self) -> str:
        """What to tell the user of `from_floats`, if there are any."""
        return (
            f"Inputs too unlike the calibration data for 16 bits: {len(self.from_floats):,}, such "
            f"as {self.from_floats[0]}. The host computed their outputs in floats. To keep them "
            "on the core, compile with such inputs as the calibration data."
        )

    def best(self, count: int) -> "list[list[Ranked]]":
        """Each sample's highest classes; empty unless the first output is a list of scores."""
        name = self._program.outputs[0]
        batches = [class_scores(self._program, part) for part in self.parts.get(name, ())]
        if self.detector or not count or self.varies(name) or batches[0] is None:
            return []
        scores = np.array(batches, float).reshape(-1, batches[0].shape[1])[: self.samples]
        order = np.argsort(-scores, axis=1, kind="mergesort")[:, :count]
        return [
            [
                Ranked(i, s if math.isfinite(s) else None, self.labels[i] if self.labels else None)
                for i, s in zip(indices.tolist(), row[indices].tolist())
            ]
            for indices, row in zip(order, scores)
        ]

    def as_json(self, top: int) -> "dict[str, Any]":
        samples: list[dict[str, Any]] = [{"name": name, "top": []} for name in self.inputs.names]
        for sample, best in zip(samples, self.best(top)):
            sample["top"] = [each._asdict() for each in best]
        for sample, found in zip(samples, self.detections):
            sample["detections"] = [each._asdict() for each in found]
        outputs = [{"name": name, "shape": values.shape} for name, values in self.outputs.items()]
        for output, (name, parts) in zip(outputs, self.parts.items()):
            if self.varies(name):
                output["shapes"] = [part.shape for part in parts]
        return {
            "inputs": samples,
            "outputs": outputs,
            "repeats": sum(each.repeats for each in self.saturated),
            "from_floats": self.from_floats,
            "saturated": [each._asdict() for each in self.saturated],
            **({"layout": self.detector.layout} if self.detector else {}),
        }

    def save(self, file: IO[bytes], name: str) -> "list[str]":
        """All outputs for a name that ends in .npz, or else the first. Returns those left out."""
        first, *others = self.parts
        if not name.lower().endswith(".npz"):
            np.save(file, self._join(first, self.parts[first]))
            return others
        with zipfile.ZipFile(file, "w") as archive:  # savez refuses some names
            for output, values in self._members():
                with archive.open(f"{output}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, values)
        return []

    def _members(self) -> "Iterator[tuple[str, Array]]":
        for name, parts in self.parts.items():
            if self.varies(name):
                yield from ((f"{name}/{index}", part) for index, part in enumerate(parts))
            else:
                yield name, self._join(name, parts)


def _padded(parts: "list[Array]") -> "Array":
    rank = max(part.ndim for part in parts)
    parts = [np.array(part, ndmin=rank) for part in parts]
    shape = np.max([part.shape for part in parts], 0)
    whole = np.full((len(parts), *shape), np.nan, np.promote_types(parts[0].dtype, np.float32))
    for target, part in zip(whole, parts):
        target[tuple(map(slice, part.shape))] = part
    return whole
