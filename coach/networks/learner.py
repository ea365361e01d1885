"""Many updates in one compiled call."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, learning_devices, tf
from coach.env_spec import Array, Arrays
from coach.errors import BadValueError
from coach.networks.compiled import Compiled
from coach.networks.descent import Descent, Loss, averaged, traced, zeros_from
from coach.networks.fused import FROM_UPDATE, Fused, is_small, suits_xla
from coach.networks.network import BaseNetwork
from coach.parameters import Preset
from coach.state import Stateful

Signals = dict[str, float]


@dataclass(frozen=True)
class Follower:
    """Weights that have a loss and an optimizer of their own, and learn after the others."""

    name: str
    """The name of its loss, and the prefix of its signals."""
    weights: list[Any]
    loss: Loss
    period: int = 1
    """It learns in every so many updates."""
    rate_factor: float = 1.0


class Learner(Stateful):
    """Trains a network as its preset says."""

    checkpoint_fields = {
        "variables": "variables",
        "updates": "updates",
        "rate_factor": "rate_factor",
    }

    def __init__(
        self,
        network: BaseNetwork,
        preset: Preset,
        follower: Follower | None = None,
        minibatch_size: int | None = None,
    ) -> None:
        """`minibatch_size` is the usual one, if there is such a thing."""
        devices = [] if is_small(network) or network.tables else learning_devices()
        strategy = tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else None
        self.devices = len(devices) if strategy else 1
        others = {id(weight) for weight in follower.weights} if follower else set()
        weights = [weight for weight in network.trainable_weights if id(weight) not in others]
        heads = dict(zip(network.output_names, preset.agent.loss_weights, strict=True))
        self._descents = [Descent(network, preset, weights, heads, strategy)]
        if follower:
            own = {follower.name: 1.0}
            self._descents.append(Descent(network, preset, follower.weights, own, strategy))
        self._follower, self._mirror = follower, network.mirror
        self._compiled: dict[Loss, Compiled] = {}
        self._names: dict[Loss, list[str]] = {}
        is_whole = not strategy and not preset.agent.max_pass_size
        may_fuse = preset.use_xla and suits_xla(network) and is_whole
        self._fused_size = minibatch_size if may_fuse else None
        self._fuses_from = FROM_UPDATE if is_small(network) else 0
        self._fused: dict[Loss, Fused] = {}
        self.seconds_compiling = 0.0
        """Since the warm-up."""
        self.updates = 0
        self.rate = preset.learning_rate
        self.rate_factor = 1.0
        """Multiplies `rate`, the learning rate before its decay."""

    @property
    def variables(self) -> list[Any]:
        """The optimizers' state."""
        return [variable for each in self._descents for variable in each.optimizer.variables]

    def _note_compiling(self, seconds: float) -> None:
        self.seconds_compiling += seconds

    def compile(self, loss: Loss, batch: Arrays) -> None:
        """Get ready to `update` on batches like this one, without taking a step."""
        if loss not in self._compiled:
            self._compiled[loss] = Compiled(lambda *args: self._steps(loss, *args))
            self._compiled[loss](batch, np.zeros(1, np.int32), np.zeros(1, np.int32), np.float32(0))

    def update(self, loss: Loss, batch: Arrays, minibatches: Sequence[Array]) -> Signals:
        """Take one step for each array of rows, and return the means of what `loss` gives.

        Each row weighs the same, whatever the size of its minibatch. Otherwise the short
        fragments that end in a crash would count for more than the rest.
        """
        rows = np.concatenate(minibatches, dtype=np.int32)
        rate = np.float32(self.rate * self.rate_factor)
        fused = self._fused_for(loss, minibatches)
        if not fused or (packed := fused(batch, rows, rate)) is None:
            self.compile(loss, batch)
            bounds = np.array([0, *itertools.accumulate(map(len, minibatches))], np.int32)
            packed = self._compiled[loss](batch, rows, bounds, rate)
        names = self._names[loss]
        signals = dict(zip(names, packed[: len(names)].tolist(), strict=True))
        self._mirror.show(packed[len(names) :])
        self.updates += len(minibatches)
        if self._follower:
            signals = _over_its_own_steps(signals, f"{self._follower.name}/")
        if not math.isfinite(sum(signals.values())):
            self._require_finite_losses(signals)
        return signals

    def _require_finite_losses(self, signals: Signals) -> None:
        broken = [
            f"{name} is {value}"
            for name, value in signals.items()
            if name.endswith(("loss", "gradient_norm")) and not math.isfinite(value)
        ]
        if broken:
            raise BadValueError(
                f"The loss is no longer finite, by update {self.updates:,}: {', '.join(broken)}. "
                "Look for huge values in the observations and rewards, or lower learning_rate."
            )

    def _fused_for(self, loss: Loss, minibatches: Sequence[Array]) -> Fused | None:
        size = self._fused_size
        if not size or self.updates < self._fuses_from or {*map(len, minibatches)} != {size}:
            return None
        if loss not in self._fused:
            step, pack = functools.partial(self._step, loss), functools.partial(self._pack, loss)
            self._fused[loss] = Fused(step, pack, size, self._note_compiling)
        return None if self._fused[loss].has_failed else self._fused[loss]

    def _pack(self, loss: Loss, means: Tensors) -> Tensor:
        """The signals and then the new weights, for acting. Each result of a call has its cost."""
        self._names[loss] = names = sorted(means)
        return tf.concat([[means[name] for name in names], self._mirror.weights()], axis=0)

    def _steps(
        self, loss: Loss, batch: Tensors, rows: Tensor, bounds: Tensor, rate: Tensor
    ) -> Tensor:
        count = tf.size(bounds) - 1
        size = tf.cast(tf.size(rows), tf.float32) / tf.cast(count, tf.float32)
        step = traced(lambda chosen: self._step(loss, batch, chosen, size, rate))
        means = averaged(lambda index: step(rows[bounds[index] : bounds[index + 1]]), count, step)
        return self._pack(loss, means)

    def _step(
        self, loss: Loss, batch: Tensors, rows: Tensor, size: Tensor, rate: Tensor
    ) -> Tensors:
        first, rate = self._descents[0], self._descents[0].decayed(rate)
        signals = first.step(loss, batch, rows, size, rate)
        if not (follower := self._follower):
            return signals

        def follow(chosen: Tensor) -> Tensors:
            own_rate = rate * follower.rate_factor
            own = self._descents[1].step(follower.loss, batch, chosen, size, own_rate)
            del own[f"{follower.name}_loss"]
            own["steps"] = tf.constant(1.0)
            return {f"{follower.name}/{name}": value for name, value in own.items()}

        if follower.period == 1:
            return signals | follow(rows)
        step, due = traced(follow), first.optimizer.iterations % follower.period == 0
        return signals | dict(tf.cond(due, lambda: step(rows), lambda: zeros_from(step)))


def _over_its_own_steps(signals: Signals, prefix: str) -> Signals:
    """A follower's signals, as means over the updates that it took part in."""
    share = signals.pop(f"{prefix}steps")
    return {
        name: value / share if name.startswith(prefix) else value
        for name, value in signals.items()
        if share or not name.startswith(prefix)
    }
