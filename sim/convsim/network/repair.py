"""Finds the layers that lose accuracy, and the cheapest repair of each."""

import math
from collections.abc import Iterable, Sequence

from convsim.network.balance import (
    has_large_offsets,
    has_mixed_units,
    remove_offsets,
    scale_channels,
)
from convsim.network.calibration import Calibrated
from convsim.network.portable.driver import LOW_BITS
from convsim.network.program import Quantised
from convsim.network.quantise import LowBits, quantise, quantise_exactly
from convsim.network.trial import LayerTrial

_WORTH_KEEPING = 0.8  # a repair that leaves more of a layer's error is dropped
_WORTH_CYCLES = 0.5  # likewise, for one that costs cycles
# Cheapest first. Weights with low bits have room for products far larger than their sum.
_LOW_BIT_FORMS: tuple[tuple[tuple[LowBits, ...], int], ...] = (
    (("input",), 1),
    (("weights",), 1),
    (("input", "weights"), 1),
    (("input", "weights"), LOW_BITS),
)


class Repairs:
    """The present form of each layer that could run on the core."""

    def __init__(
        self, layers: Iterable[Calibrated], margin: float, outputs: Sequence[str], *, may_move: bool
    ) -> None:
        self._layers = {layer.plan.step.name: layer for layer in layers}
        self._margin, self._may_move = margin, may_move
        self._tried_free: set[str] = set()
        self._tried_calls: set[str] = set()
        self.on_core = {name: self._first_form(name, outputs) for name in self._layers}
        self.moved: dict[str, Quantised] = {}  # to the host, as they were before any repair
        self.effects: dict[str, float] = {}  # the error of the outputs with only this layer rounded
        self._unrepaired = dict(self.on_core)

    def _first_form(self, name: str, outputs: Sequence[str]) -> Quantised:
        """Raw measurements are repaired at once, as one output's spread may hide another's loss."""
        layer = self._layers[name]
        if layer.plan.step.is_exact:
            return quantise_exactly(layer, self._margin)
        if has_large_offsets(layer):
            layer = remove_offsets(layer)
        if has_mixed_units(layer, is_output=layer.plan.convolution.nodes[-1].output[0] in outputs):
            layer = scale_channels(layer)
        return quantise(layer, self._margin)

    def improve(self, trial: LayerTrial, tolerance: float) -> bool:
        """Repair layers until the trial's batches are within tolerance. False if none changed."""
        before = dict(self.on_core)
        self.effects |= {name: trial.effect(form) for name, form in self.on_core.items()}
        # Errors of layers add as squares. Free repairs aim at half the limit, for unseen inputs.
        fair_share = tolerance / 2 / math.sqrt(len(self.on_core))
        for name in before:
            if self.effects[name] > fair_share:
                self._try_free(name, trial)
        while trial.error(self.on_core) > tolerance and (worst := self._next_layer(tolerance)):
            if worst not in self._tried_calls:
                self._try_calls(worst, trial, tolerance / 4)
            else:
                self.moved[worst] = self._unrepaired[worst]
                del self.on_core[worst]
        return any(self.on_core.get(name) is not form for name, form in before.items())

    def _next_layer(self, tolerance: float) -> str | None:
        """The worst for which something is left to try."""
        names = list(self.on_core)
        if not self._may_move:
            if any(self.effects[name] > tolerance for name in self._tried_calls):
                return None
            names = [name for name in names if name not in self._tried_calls]
        return max(names, key=self.effects.__getitem__, default=None)

    def _try_free(self, name: str, trial: LayerTrial) -> None:
        layer = self._layers[name]
        if name in self._tried_free or layer.plan.step.is_exact:
            return
        self._tried_free.add(name)
        centred = remove_offsets(layer)
        for each in (layer,) if centred is layer else (layer, centred):
            self._offer(quantise(scale_channels(each), self._margin), trial, _WORTH_KEEPING)

    def _try_calls(self, name: str, trial: LayerTrial, enough: float) -> None:
        layer = self._layers[name]
        self._tried_calls.add(name)
        if layer.plan.step.is_exact:
            return
        for low_bits, weight_room in _LOW_BIT_FORMS:
            scaled = scale_channels(remove_offsets(layer), weight_room)
            self._offer(quantise(scaled, self._margin, low_bits), trial, _WORTH_CYCLES)
            if self.effects[name] <= enough:
                return

    def _offer(self, form: Quantised, trial: LayerTrial, worth: float) -> None:
        name = form.step.name
        if (effect := trial.effect(form)) < worth * self.effects[name]:
            self.on_core[name], self.effects[name] = form, effect
