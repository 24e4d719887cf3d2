"""The usual mistakes in a pool."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from convsim.core.arguments import Array, Operands
from convsim.vectors.diagnosis.parts import OutputPart
from convsim.vectors.diagnosis.trial import Mistake, Prediction, Trial


class PoolTrial(Trial):
    def own_mistakes(self) -> Iterator[Mistake]:
        yield _starting("a maximum starts at 0", "max", lambda v: np.maximum(v, 0))
        if self.actual.dtype.kind == "f":
            yield _starting("a minimum starts at 0", "min", lambda v: np.minimum(v, 0))
            yield Mistake("extreme", "minimum and maximum are swapped", attributes=_other_mode)
            return
        limits = np.iinfo(self.actual.dtype)
        above = limits.min + 1
        yield _starting(f"a maximum starts at {above}", "max", lambda v: np.maximum(v, above))
        yield _flipping("unsigned", "values are compared as unsigned", limits.min)
        yield _flipping("extreme", "the minimum is taken", -1)


def _starting(text: str, mode: str, clamp: Callable[[Array], Array]) -> Mistake:
    def output(part: OutputPart, right: Prediction) -> Prediction:
        applies = getattr(part.layer, "mode", "max") == mode
        return right._replace(values=clamp(right.values)) if applies else right

    return Mistake("starting_value", text, output=output, is_usual=True, reach=0)


def _flipping(kind: str, text: str, bits: int) -> Mistake:
    """With these bits flipped, the signed order of values is the mistaken one."""

    def reference(call: Any, inputs: Operands) -> dict[str, Array]:
        flipped = Operands(inputs | {"feature_in": inputs.feature_in ^ bits}, inputs.arithmetic)
        return {"feature_out": type(call).reference(call, flipped)["feature_out"] ^ bits}

    return Mistake(kind, text, attributes=lambda _: {"reference": reference}, is_usual=True)


def _other_mode(call: Any) -> dict[str, str]:
    return {"mode": {"min": "max", "max": "min"}.get(call.mode, call.mode)}
