"""The learner: it runs an agent's `train_step`, and holds its optimizers and target networks."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.errors import BadValueError, InputError
from coach.learning.compiled_step import CompiledStep, Metrics, TrainStep, UpdateResult
from coach.learning.devices import Placement
from coach.learning.graph_function import GraphFunction
from coach.learning.inference import Inference
from coach.learning.minibatches import AnyBatch, Splitter, count_rows, take_rows
from coach.learning.optimizer import MAIN, Optimizer, trainable_weights_of
from coach.learning.step import Update
from coach.learning.target_network import TargetNetwork
from coach.learning.xla import FIRST_XLA_UPDATE, XlaError, are_small
from coach.networks.base import BaseNetwork
from coach.parameters import Preset
from coach.state import Stateful


class Learner(Stateful):
    """Makes an agent's updates, many in one compiled call.

    Args:
        network: the agent's main one, which acts.
        warn: tells the user something.
    """

    checkpoint_fields = {
        "updates": "updates",
        "rate_factor": "rate_factor",
        "optimizers": "_keras_optimizers",
        "targets": "targets",
    }

    def __init__(
        self,
        preset: Preset,
        network: BaseNetwork,
        placement: Placement,
        warn: Callable[[str], None],
    ) -> None:
        self.preset = preset
        self.placement = placement
        self.inference: Inference = network.inference
        self._network = network
        self._warn = warn
        self.splitter = Splitter(preset.agent.max_pass_size, placement.devices)
        self.optimizers = {MAIN: Optimizer(self, MAIN, [network])}
        self.targets: list[TargetNetwork[Any]] = []

        self.updates = 0
        """The calls of `train_step` so far."""
        self.steps = 0
        """The steps up to which the target networks move in the next call."""
        self.rate = preset.learning_rate
        """The learning rate, on its way to `final_learning_rate`."""
        self.rate_factor = 1.0
        """Multiplies the learning rate of every optimizer."""
        self._decay = preset.learning_rate_decay_rate
        self._decay_period = preset.learning_rate_decay_steps if self._decay else 1
        self.usual_batch_size: int | None = None
        """The size of most minibatches, if there is such a size. Only those go through XLA."""
        self.returns_td_errors = False
        self.other_variables: list[Any] = []
        """Those of the agent's further networks, and those that it changes by itself."""

        self._compiled: dict[TrainStep, CompiledStep] = {}
        self._update: Update | None = None
        self._is_built = False
        self._first_xla_update = math.inf

    # Setting up

    def add_optimizer(self, name: str, parts: Sequence[Any], rate: float | None) -> Optimizer:
        """A further optimizer. The main one no longer trains its parts."""
        self._require_unbuilt("make_optimizer")
        if name in self.optimizers:
            raise InputError(f"The agent already has an optimizer named {name!r}. Choose another.")
        ratio = 1.0 if rate is None else rate / self.preset.learning_rate
        self.optimizers[name] = Optimizer(self, name, parts, ratio)
        return self.optimizers[name]

    def add_target(self, target: TargetNetwork[Any]) -> None:
        self._require_unbuilt("make_target")
        self.targets.append(target)

    def _require_unbuilt(self, method: str) -> None:
        if self._is_built:
            raise InputError(f"Call {method} in the agent's __init__, before it learns.")

    def rehearse(self, step: TrainStep, batch: Arrays) -> None:
        """Run a step eagerly without updating, so that each optimizer knows what it reaches."""
        zero, size = tf.constant(0.0), tf.constant(float(len(next(iter(batch.values())))))

        def rehearsal(tensors: Tensors) -> list[Any]:
            with self.running(Update(zero, zero, zero, size, is_rehearsal=True)):
                step(tensors)
            return []

        GraphFunction(rehearsal, self.placement.devices[0], eager=True)(batch)

    def build(self) -> None:
        """Give each optimizer its weights and its state, unless that has been done."""
        if self._is_built:
            return
        self._is_built = True
        main, *others = self.optimizers.values()
        for optimizer in others:
            optimizer.weights = trainable_weights_of(optimizer.parts)
        taken = {id(weight) for optimizer in others for weight in optimizer.weights}
        main.weights = [each for each in trainable_weights_of(main.parts) if id(each) not in taken]
        with self.placement.scope():
            for optimizer in self.optimizers.values():
                optimizer.build()
        self._first_xla_update = self._choose_first_xla_update()

    def _choose_first_xla_update(self) -> float:
        """XLA needs fixed shapes, which an LSTM's sequences, NEC's tables and passes lack."""
        if not self.preset.use_xla or self.preset.eager:
            return math.inf
        if self._network.state_size or self._network.tables or self.splitter.splits:
            return math.inf
        if are_small([weight for each in self.optimizers.values() for weight in each.weights]):
            return FIRST_XLA_UPDATE
        return 0 if self.placement.is_gpu else math.inf

    def known_variables(self) -> list[Any]:
        """All that a loss may depend on, without some variable being overlooked."""
        variables = [*self._network.variables, *self.other_variables]
        variables += [weight for each in self.optimizers.values() for weight in each.weights]
        return variables + [weight for target in self.targets for weight in target.weights]

    def compile(self, step: TrainStep, batch: Arrays) -> None:
        """Get ready to `update` on batches like this one, without making an update."""
        compiled = self._compiled_step(step)
        if not self.preset.eager:
            compiled.compile(batch, np.zeros((1, 2 + len(self.targets))))

    def _compiled_step(self, step: TrainStep) -> CompiledStep:
        if step not in self._compiled:
            self.build()
            self._compiled[step] = CompiledStep(self, step)
        return self._compiled[step]

    @property
    def _keras_optimizers(self) -> dict[str, Any]:
        self.build()
        return {name: optimizer.keras_optimizer for name, optimizer in self.optimizers.items()}

    # Learning

    def update(self, step: TrainStep, batch: Arrays, minibatches: Sequence[Array]) -> UpdateResult:
        """Call `step` once for each minibatch, in order.

        Args:
            step: a `train_step`. Pass the same function each time, as each is compiled once.
            batch: [S, ...] NumPy arrays. `step` gets tensors, in a batch of the same class.
            minibatches: for each update, its rows of the batch.
        """
        compiled = self._compiled_step(step)
        settings = self._settings(len(minibatches))
        result = None
        if self.updates >= self._first_xla_update and self._have_usual_size(minibatches):
            try:
                result = compiled.run_xla(batch, minibatches, settings)
            except XlaError as error:
                self._first_xla_update = math.inf
                self._warn(
                    f"XLA cannot compile this update, so training goes on without it, more "
                    f"slowly. use_xla = False skips the attempt. {error}"
                )
        if result is None:
            result = compiled.run(batch, minibatches, settings)
        self.updates += len(minibatches)
        if not math.isfinite(sum(result.metrics.values())):
            self._require_finite_losses(result.metrics)
        return result

    def _settings(self, count: int) -> Array:
        """A row for each of the next updates: its number, learning rate and target rates."""
        rate, no_moves = self.rate * self.rate_factor, [0.0] * len(self.targets)
        rows = []
        for done in range(self.updates, self.updates + count):
            decay = self._decay ** (done // self._decay_period) if self._decay else 1.0
            rows.append([done + 1, rate * decay, *no_moves])
        for column, target in enumerate(self.targets, start=2):
            # It moves in the last of these updates that calls it. If none does, it waits.
            back = (self.updates + count) % target.updates_per_call
            if back < count:
                rows[-1 - back][column] = target.advance(self.steps)
        return np.array(rows, np.float64)

    def _have_usual_size(self, minibatches: Sequence[Array]) -> bool:
        return all(len(rows) == self.usual_batch_size for rows in minibatches)

    def _require_finite_losses(self, metrics: Metrics) -> None:
        broken = [
            f"{name} is {value}"
            for name, value in metrics.items()
            if name.endswith(("loss", "gradient_norm")) and not math.isfinite(value)
        ]
        if broken:
            raise BadValueError(
                f"The loss is no longer finite, by update {self.updates:,}: {', '.join(broken)}. "
                "Look for huge values in the observations and rewards, or lower learning_rate."
            )

    @property
    def seconds_compiling(self) -> float:
        """The time that XLA has taken to compile, in the middle of training."""
        return sum(compiled.xla.seconds_compiling for compiled in self._compiled.values())

    # Within a step

    @contextmanager
    def running(self, update: Update) -> Iterator[None]:
        """Make `update` the current one, while a step runs or is traced."""
        self._update = update
        try:
            yield
        finally:
            self._update = None

    def current_update(self) -> Update:
        if self._update is None:
            raise InputError(
                "Optimizers and target networks are updated only within train_step, or within a "
                "function that is given to learner.update."
            )
        return self._update

    def for_all_rows(self, function: Callable[[AnyBatch], Tensor], batch: AnyBatch) -> Tensor:
        """Within `train_step`: a function's [B] values for a minibatch, computed pass by pass."""
        count = count_rows(batch)

        def part(rows: Tensor) -> Tensor:
            return tf.scatter_nd(rows[:, None], function(take_rows(batch, rows)), [count])

        return self.splitter.sum(part, count)

    def every(self, period: int, function: Callable[[], Tensors | None]) -> Tensors:
        """Within `train_step`: call `function` only in every `period`-th update.

        Returns:
            The function's metrics, to be returned from `train_step`. They are logged as means over
            the updates that called it.
        """
        return self.current_update().every(period, function)
