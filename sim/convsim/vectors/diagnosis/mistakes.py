"""The mistakes that a driver, a bus or a cache can make with any core."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from convsim.core.arguments import Array, Buffer, Operands
from convsim.core.operation import Operation
from convsim.vectors.case import differing
from convsim.vectors.diagnosis.parts import OutputPart, is_telling
from convsim.vectors.diagnosis.trial import Mistake, Prediction, Trial
from convsim.vectors.masks import Mask, blocks

Change = Callable[[Operation, Array], Array]
CACHE_LINES = (64, 32)  # bytes, on UltraScale+ and on Zynq-7000
STALE_LINES = "stale_lines"
_SHORTEST_FILL = 8
_SEARCHED_VALUES, _SAMPLED_PLACES = 1 << 20, 1 << 16
_WORD = 0  # stands for a bus word, whose size depends on the call

NEVER_WRITTEN = Mistake(
    "never_written",
    "the output was never written",
    output=lambda part, _: _all_known(part.before),
    reach=0,
)


def unwritten_outputs(trial: Trial) -> Iterator[Mistake]:
    """These leave nothing of any other mistake to see."""
    yield NEVER_WRITTEN
    octets = trial.actual[:_SEARCHED_VALUES].view(np.uint8)
    # Any short buffer is some word repeated, so it takes a long one to show a fill.
    if trial.actual.size >= _SHORTEST_FILL and np.array_equal(octets[4:], octets[:-4]):
        word = octets[:4].copy()
        yield Mistake(
            NEVER_WRITTEN.kind,
            f"the output was never written, and is all {word.view('<u4')[0]:#010x}",
            output=lambda p, _: _all_known(np.resize(word, p.actual.nbytes).view(p.actual.dtype)),
            reach=0,
        )


def catalogue(failing: Sequence[Trial], *, simulated: bool) -> list[Mistake]:
    """The likelier first. Outputs are changed in this order, so what stays unwritten is last."""
    layer = failing[0].case.layer
    mistakes = [*failing[0].own_mistakes(), *_swapped_registers(layer), *_byte_orders(layer)]
    mistakes += [*_moves(failing), *_half_beats(layer)]
    if failing[0].strict:
        text = "the unused output lanes are zeroed, but they should keep what they held"
        mistakes.append(
            Mistake("unused_lanes", text, output=_unused_zeroed, is_local=False, reach=0)
        )
    for size in () if simulated else CACHE_LINES:
        if any(is_scattered(_all_stale_lines(size, trial)) for trial in failing):
            text = (
                f"some aligned {size}-byte lines are stale: a cache flush or invalidate is missing"
            )
            stale = partial(Mistake, STALE_LINES, text, is_usual=True, is_local=False, reach=0)
            mistakes.append(stale(output=partial(_lines_unwritten, size)))
    return [mistake for mistake in mistakes if layer.has_reference() or not mistake.is_computed]


def changing(**changes: Change) -> Callable[[Operation, Operands], Operands]:
    """Changes buffers, by their fields."""
    return lambda layer, inputs: Operands(
        inputs | {field: change(layer, inputs[field]) for field, change in changes.items()},
        inputs.arithmetic,
    )


def moving(change: Change) -> Callable[[OutputPart, Prediction], Prediction]:
    """Moves the values of the main output, and with them the places that are known."""

    def move(part: OutputPart, prediction: Prediction) -> Prediction:
        layer = part.layer
        if len(layer.output_buffers) == 1:
            return Prediction(*(change(layer, array).ravel() for array in prediction))
        field = _main_output(layer).field
        outputs = layer.split_outputs(prediction.values)
        outputs[field] = change(layer, outputs[field].ravel())
        return Prediction(layer.join_outputs(outputs), prediction.known)

    return move


def _main_output(layer: Operation) -> Buffer:
    shapes = layer.shapes()
    return max(layer.output_buffers, key=lambda b: math.prod(shapes[b.field]) * b.value_bytes)


def _all_known(values: Array) -> Prediction:
    return Prediction(values, np.broadcast_to(True, values.shape))


def _swapped_registers(layer: Operation) -> Iterator[Mistake]:
    for one, other in itertools.combinations(layer.scalars, 2):
        if one.bits == other.bits:
            letters = itertools.zip_longest(one.field, other.field)
            yield Mistake(
                "swapped_registers",
                f"{one.name} and {other.name} are swapped",
                swap=(one.name, other.name),
                is_usual=sum(a != b for a, b in letters) == 1,  # as Kx and Ky
                is_local=False,
            )


def _byte_orders(layer: Operation) -> Iterator[Mistake]:
    item = _main_output(layer).value_bytes
    word = layer.lanes * item
    orders = [
        ("reversed_lanes", item, _WORD, "the lanes of each bus word are reversed"),
        ("reversed_bytes", 1, item, "the bytes of each value are reversed (swapped endianness)"),
        ("reversed_bytes", 1, 4, "the bytes of each 32-bit word are reversed"),
        ("reversed_bytes", 1, _WORD, "the bytes of each bus word are reversed"),
        ("swapped_words", 4, _WORD, "the 32-bit words of each bus word are swapped end for end"),
        ("swapped_words", 4, 8, "the 32-bit words of each 64 bits are swapped"),
        ("swapped_words", 4, 16, "the 32-bit words of each 128 bits are swapped end for end"),
        ("swapped_words", 2, 4, "the halves of each 32-bit word are swapped"),
        ("swapped_words", 8, 16, "the halves of each 128 bits are swapped"),
        ("reversed_bytes", 1, 8, "the bytes of each 64-bit word are reversed"),
        ("reversed_bytes", 1, 2, "the bytes of each 16-bit word are reversed"),
    ]
    inputs = [buffer for buffer in layer.input_buffers if "." not in buffer.name]
    seen = set()
    for kind, piece, unit, text in orders:
        size = unit or word
        if size <= piece or size < item or 1 < piece < item or (piece, size) in seen:
            continue
        seen.add((piece, size))
        change = partial(_reordered, item, piece, unit)
        is_local = size <= layer.word_values(layer.out_shape) * item
        order = partial(
            Mistake, kind, is_local=is_local, reach=None if layer.output_buffers[1:] else 0
        )
        yield order(f"{text} in the output", output=moving(change), is_usual=len(seen) <= 5)
        every = changing(**{buffer.field: change for buffer in inputs})
        is_usual = (piece, size) == (1, item)
        yield order(
            f"{text} in all buffers", inputs=every, output=moving(change), is_usual=is_usual
        )
        if len(inputs) > 1:
            yield order(f"{text} in the inputs", inputs=every)
        for buffer in inputs:
            yield order(f"{text} in {buffer.name}", inputs=changing(**{buffer.field: change}))


def _reordered(item: int, piece: int, unit: int, layer: Operation, values: Array) -> Array:
    """Reverses the pieces in each unit. All three are sizes in bytes."""
    per_unit, per_piece = (unit // item or layer.lanes), max(piece // item, 1)
    flat = values.flatten()
    whole = flat[: flat.size - flat.size % per_unit].reshape(-1, per_unit // per_piece, per_piece)
    whole[...] = whole[:, ::-1]
    return (flat.byteswap(inplace=True) if piece < item else flat).reshape(values.shape)


def _moves(failing: Sequence[Trial]) -> Iterator[Mistake]:
    """By the distances at which right values turn up, and by a word or a cache line."""
    layer, votes = failing[0].case.layer, Counter[int]()
    for trial in sorted(failing, key=lambda t: abs(math.log(t.actual.size / 2000)))[:4]:
        start = trial.whole.around(slice(0, _SEARCHED_VALUES))
        expected, actual = start.expected, start.actual
        step = expected.size // _SAMPLED_PLACES | 1
        places = step * np.flatnonzero(is_telling(expected[::step]) & start.used[::step])
        for place in places[:: places.size // 32 + 1]:
            votes.update((np.flatnonzero(actual == expected[place])[:64] - place).tolist())
    found = [distance for distance, count in votes.most_common(3) if count > 1]
    item = layer.out_dtype.itemsize
    common = [sign * size for size in (layer.lanes, 32 // item, 64 // item) for sign in (1, -1)]
    for distance in filter(None, dict.fromkeys([*found, *common])):
        yield Mistake(
            "moved_output",
            f"the output is moved {abs(distance) * item:,} bytes {'up' if distance > 0 else 'down'}"
            " in memory: check the address of the buffer or of the dump",
            output=partial(_moved, distance),
            is_usual=distance in found[:1],
            reach=abs(distance),
            is_local=False,
        )


def _moved(distance: int, part: OutputPart, prediction: Prediction) -> Prediction:
    values, known = (np.roll(array, distance) for array in prediction)
    known[slice(distance) if distance > 0 else slice(distance, None)] = False
    return Prediction(values, known)


def _half_beats(layer: Operation) -> Iterator[Mistake]:
    item = layer.out_dtype.itemsize
    word = layer.lanes * item
    for size in dict.fromkeys([word, 16, 8, 32] if layer.lanes == 1 else [word, 16]):
        for half, is_zero in itertools.product((1, 0), (False, True)):
            if size > item:
                yield Mistake(
                    "half_beats",
                    f"the {('low', 'high')[half]} half of each {8 * size}-bit beat is "
                    f"{'zero' if is_zero else 'never written'}: a port has the wrong width",
                    output=partial(_half_unwritten, size // item, half, is_zero),
                    is_usual=size == word and not is_zero,
                    reach=0,
                    is_local=size <= layer.word_values(layer.out_shape) * item,
                )


def _half_unwritten(
    beat: int, half: int, is_zero: bool, part: OutputPart, prediction: Prediction
) -> Prediction:
    size = part.actual.size
    lost = np.tile(np.arange(beat) * 2 // beat == half, -(-size // beat))[:size]
    return unwritten(part, prediction, lost, is_zero=is_zero)


def unwritten(part: OutputPart, prediction: Prediction, lost: Mask, *, is_zero: bool) -> Prediction:
    before = part.actual.dtype.type(0) if is_zero else part.before
    return Prediction(np.where(lost, before, prediction.values), prediction.known | lost)


def _unused_zeroed(part: OutputPart, prediction: Prediction) -> Prediction:
    return unwritten(part, prediction, ~part.used, is_zero=True)


def _stale_lines(size: int, part: OutputPart) -> Mask:
    """Whichever lines hold what they held before the call."""
    return ~any_in_lines(differing(part.before, part.actual), size // part.actual.itemsize)


def _all_stale_lines(size: int, trial: Trial) -> Mask:
    parts = map(trial.whole.around, blocks(trial.actual.size))
    return np.concatenate([_stale_lines(size, part) for part in parts])


def _lines_unwritten(size: int, part: OutputPart, prediction: Prediction) -> Prediction:
    lost = _stale_lines(size, part).repeat(size // part.actual.itemsize)[: part.actual.size]
    return unwritten(part, prediction, lost, is_zero=False)


def any_in_lines(mask: Mask, per_line: int) -> Mask:
    return np.asarray(np.pad(mask, (0, -mask.size % per_line)).reshape(-1, per_line).any(axis=1))


def is_scattered(lines: Mask) -> bool:
    """Lines that only end the buffer are more likely the work of a core that stopped early."""
    return bool((lines[:-1] & ~lines[1:]).any())
