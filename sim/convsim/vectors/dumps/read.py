"""A case's output from a dump. A right dump passes in any form, and a wrong one in none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from convsim.core.arguments import Array
from convsim.support.errors import InputError, check_choice
from convsim.support.text import folder_name
from convsim.vectors.case import Case, Result, differing
from convsim.vectors.dumps import files
from convsim.vectors.dumps.contents import BufferImage, Wanted
from convsim.vectors.exporting import ascii_name
from convsim.vectors.masks import blocks

Form = Literal["hex", "decimal", "bits", "bytes", "packed", "CHW", "HWC"]
_RADIXES = ("hex", "decimal", "bits", "bytes")
_SUFFIXES = {*files.TEXT_SUFFIXES, *files.BINARY_SUFFIXES, ".npy", ".dat", ".dump", ".out", ""}
_DECISIVE_VALUES = 3  # fewer could be right by chance, under a reading that was not meant


@dataclass(frozen=True, kw_only=True, eq=False)
class Dump(Result):
    @property
    def is_right(self) -> bool:
        """As `convsim check` judges: unused lanes hold whatever the board left in them."""
        if self.faults or self.output is None or (self.unknown is not None and self.unknown.any()):
            return False
        return not _differences(self.case, self.output, self.case.expected)


class _Reading(NamedTuple):
    contents: BufferImage
    layout: str = "packed"
    is_doubtful: bool = (
        False  # a core that does not pack, or swaps bytes, would leave the same file
    )


def read_dump(
    path: Path | str, case: Case, offset: int | None = None, form: Form | None = None
) -> Result:
    """The case's output buffer as saved in a file. It lies `offset` bytes into a larger dump.

    `form` settles the radix or the layout of a file that could be read in two ways.
    """
    path, layer = Path(path), case.layer
    check_choice("form", form, (None, *get_args(Form)))
    wanted = Wanted(layer.out_dtype, case.expected.size, layer.lanes, offset)
    word = layer.word_values(layer.out_shape) * layer.out_dtype.itemsize
    if offset is not None and (offset < 0 or offset % word):
        raise InputError(
            f"the offset is {offset}, but it must be 0 or more whole {word}-byte words"
        )
    readings = list(_readings(path, case, wanted, form))
    whole = [reading for reading in readings if reading.contents.covers(wanted)]
    if not whole:
        return _incomplete(case, readings[0].contents)
    best, notes = _likeliest(path, case, whole)
    output = best.contents.values.reshape(layer.out_shape)
    dump = Dump(
        case=case, output=output, unknown=best.contents.unknown.reshape(output.shape), notes=notes
    )
    is_printed = best.contents.form == "decimal" and output.dtype.kind == "f"
    if is_printed and not dump.is_right and np.allclose(output, case.expected, 1e-5, 1e-6, True):
        raise InputError(
            f"{path} is nearly right, but decimal text may have lost the last bits of its floats; "
            "save it as binary or hex"
        )
    return dump


def _readings(path: Path, case: Case, wanted: Wanted, form: Form | None) -> Iterator[_Reading]:
    layer, array = case.layer, files.read_array(path)
    chw = layer.plain_shape() if wanted.offset is None else None
    plain = {"CHW": chw, "HWC": (*chw[1:], chw[0])} if chw else {}
    if form and form not in (*_RADIXES, "packed", *plain):
        raise InputError(f"the form is {form}, but this output is only read as it lies in memory")
    layouts = [form] if form in ("packed", *plain) else ["packed", *plain]
    file = files.DumpFile(path) if array is None else None

    def read(wanted: Wanted) -> list[BufferImage]:
        if file:
            return file.readings(wanted, form if form in _RADIXES else None)
        assert array is not None
        return [files.array_reading(array, wanted, path)]

    def is_near(values: Array) -> bool:
        return 2 * _differences(case, values, case.expected) < layer.outputs

    if array is not None and (shape := _sides(array.shape))[1:]:
        shapes = {"packed": layer.out_shape, **plain}
        fitting = [layout for layout in layouts if _sides(shapes[layout]) == shape]
        if not fitting and array.shape[-1] * array.itemsize != layer.lanes * wanted.dtype.itemsize:
            known = " or ".join(f"{sides} as {layout}" for layout, sides in shapes.items())
            raise InputError(f"{path} has shape {array.shape}, but the output is {known}")
        layouts = fitting or layouts[:1]
    packed = read(wanted) if "packed" in layouts else []
    yield from map(_Reading, packed)
    fits = [contents for contents in packed if contents.covers(wanted)]
    if any(not _differences(case, contents.values, case.expected) for contents in fits[:1]):
        return
    if file and form not in _RADIXES and any(contents.form == "hex" for contents in packed):
        in_order = file.bytes_in_order(wanted)
        if in_order and in_order.covers(wanted) and is_near(in_order.values):
            yield _Reading(in_order, is_doubtful=bool(fits))
    # Hex or binary of the buffer's size is memory as it lies, unless wider values make that size.
    is_memory = all(contents.form not in ("array", "decimal") for contents in fits)
    if fits and is_memory and wanted.size not in (2 * layer.outputs, 4 * layer.outputs):
        return
    others = [layout for layout in layouts if layout != "packed"]
    try:
        tensors = read(wanted._replace(size=layer.outputs)) if others else []
    except InputError:
        if not packed:
            raise
        return  # it is a listing that only the packed size picks out
    for contents in tensors:
        for layout in others if contents.fits else ():
            order = [layout.index(axis) for axis in "CHW"]
            parts = (part.reshape(plain[layout]).transpose(order) for part in contents[:2])
            values, unknown = (np.array(layer.from_plain(part)) for part in parts)
            unused = layer.unused() or (slice(0),)
            values[unused] = case.expected[unused]
            missing = np.zeros(values.size, bool)
            whole = BufferImage(values.ravel(), unknown.ravel(), missing, form=contents.form)
            # A packed dump that was cut short may have just as many values.
            if not packed or fits or is_near(values):
                yield _Reading(whole, layout, is_doubtful=bool(fits))
        if not (packed or contents.fits):
            yield _Reading(contents)


def _sides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(side for side in shape if side != 1)


def _differences(case: Case, one: Array, other: Array) -> int:
    """In the values that hold results."""
    one, other = one.reshape(case.layer.out_shape), other.reshape(case.layer.out_shape)
    unused = case.layer.unused() or (slice(0),)
    every = (differing(one.ravel()[block], other.ravel()[block]) for block in blocks(one.size))
    return int(
        sum(map(np.count_nonzero, every)) - np.count_nonzero(differing(one[unused], other[unused]))
    )


def _likeliest(
    path: Path, case: Case, readings: list[_Reading]
) -> tuple[_Reading, tuple[str, ...]]:
    """The reading that is nearest to the expected output, and a note if it was a choice."""
    if len(readings) == 1:
        return readings[0], ()
    wrong = [_differences(case, reading.contents.values, case.expected) for reading in readings]
    best = readings[wrong.index(min(wrong))]
    if min(wrong) and 2 * min(wrong) > wrong[0]:
        best = readings[0]
    for other in readings:
        apart = _differences(case, best.contents.values, other.contents.values)
        is_close = best.contents.form != other.contents.form and apart < _DECISIVE_VALUES
        if apart and not min(wrong) and (best.is_doubtful or is_close):
            is_radix = best.layout == other.layout
            right, rival = (r.contents.form if is_radix else r.layout for r in (best, other))
            raise InputError(
                f"{path} is ambiguous: it is right if read as {right}, and wrong if read as "
                f"{rival}. Say which it is with --form {right} or --form {rival}"
            )
    return best, (f"the dump was read as {best.contents.form}, {best.layout}; --form changes that",)


def _incomplete(case: Case, contents: BufferImage) -> Result:
    size, found = contents.missing.size, int(np.count_nonzero(~contents.missing))
    if found == size:
        fault = (
            f"the dump is too long: it holds {size + contents.surplus:,} values, but the output "
            f"has {size:,}. For a dump of a larger memory, give --offset"
        )
        # Unless most of its start is right, the output lies elsewhere or has another form.
        if (
            size == case.expected.size
            and 2 * _differences(case, contents.values, case.expected) < case.layer.outputs
        ):
            output, unknown = (part.reshape(case.expected.shape) for part in contents[:2])
            return Dump(
                case=case,
                output=output,
                unknown=unknown,
                faults=(f"{fault}. Only its start was compared",),
            )
    elif not found and not contents.surplus:
        fault = "the dump is empty, comments apart"
    else:
        first = int(contents.missing.argmax()) * contents.values.itemsize
        fault = (
            f"the dump is short: it holds {found:,} of the output's {size:,} values; the first "
            f"missing one is at byte offset {first:#x}"
        )
        if contents.surplus:
            fault += ". It holds other addresses; if the output starts at one, give --offset"
        elif found == case.layer.outputs:
            fault += (
                ". That is one value per output, but a packed buffer also holds the unused lanes"
            )
    return Dump(case=case, faults=(fault,))


def find_dumps(folder: Path | str, cases: Sequence[Case]) -> dict[Case, list[Path]]:
    """The files that are named after each case, such as same_3x3.bin. A case may have none."""
    by_stem: dict[str, list[Path]] = {}
    for path in sorted(filter(Path.is_file, Path(folder).iterdir())):
        for stem in {path.name, *[path.stem] * (path.suffix.lower() in _SUFFIXES)}:
            by_stem.setdefault(stem, []).append(path)
    dumps = {}
    for case in cases:
        stems = (label := folder_name(case.name)), case.name, ascii_name(label)
        dumps[case] = next((by_stem[stem] for stem in stems if stem in by_stem), [])
    if cases and not any(dumps.values()):
        example = folder_name(cases[0].name)
        raise InputError(f"{folder} has no file that is named after a case, such as {example}.bin")
    return dumps
