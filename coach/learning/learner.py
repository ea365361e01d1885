"""The learner: it runs an agent's `train_step`, and holds its optimizers and target networks."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import Array, Arrays
from coach.errors import BadValueError, InputError
from coach.learning.compiled_step import CompiledStep, Metrics, PendingResult, UpdateResult
from coach.learning.devices import Placement
from coach.learning.graph_function import GraphFunction
from coach.learning.inference import Inference
from coach.learning.minibatches import AnyBatch, Splitter, count_rows, take_rows
from coach.learning.optimizer import MAIN, Optimizer, trainable_weights_of
from coach.learning.overlap import Overlap, queued_operations
from coach.learning.step import Update
from coach.learning.target_network import TargetNetwork
from coach.learning.traced_step import TrainStep
from coach.learning.xla import FIRST_XLA_UPDATE, XlaError, are_small
from coach.networks.base import BaseNetwork
from coach.networks.parts import policy_variables
from coach.parameters import Preset
from coach.state import State, Stateful

_UPDATES_TO_JUDGE_BY = 50
"""After so many updates, their ratio to the steps shows how many the run will make."""


class Learner(Stateful):
    """Makes an agent's updates, many in one compiled call.

    Args:
        network: the agent's main one, which acts.
        warn: tells the user something.
    """

    checkpoint_fields = {
        "updates": "updates",
        "rate_factor": "rate_factor",
        "optimizers": "_optimizer_states",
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
        """The size of most minibatches, if there is such a size."""
        self.overlap = Overlap(self.inference) if preset.collect_while_learning else None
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
        of_policy = set(map(id, policy_variables(self._network)))
        actor_weights = [each for each in main.weights if id(each) in of_policy]
        if actor_weights and (actor_rate := self.preset.agent.actor_learning_rate):
            main.set_own_rate(actor_weights, actor_rate / self.preset.learning_rate)
        with self.placement.scope():
            for optimizer in self.optimizers.values():
                optimizer.build()
        self._first_xla_update = self._choose_first_xla_update()

    def _choose_first_xla_update(self) -> float:
        """XLA needs fixed shapes, which NEC's tables lack too."""
        if not self.preset.use_xla or self.fixed_batch_size is None or self._network.tables:
            return math.inf
        if are_small([weight for each in self.optimizers.values() for weight in each.weights]):
            return FIRST_XLA_UPDATE
        return 0 if self.placement.is_gpu else math.inf

    @property
    def fixed_batch_size(self) -> int | None:
        """The size of minibatch that steps are traced for, and that alone goes through XLA.

        An LSTM's sequences and the parts of a split minibatch have none. Nor does a single row,
        which convolutions must not see.
        """
        if self.preset.eager or self._network.state_size or self.splitter.splits:
            return None
        return None if self.usual_batch_size == 1 else self.usual_batch_size

    def have_fixed_size(self, minibatches: Sequence[Array]) -> bool:
        size = self.fixed_batch_size
        return all(len(rows) == size for rows in minibatches)

    def known_variables(self) -> list[Any]:
        """All that a loss may depend on, without some variable being overlooked."""
        variables = [*self._network.variables, *self.other_variables]
        variables += [weight for each in self.optimizers.values() for weight in each.weights]
        return variables + [weight for target in self.targets for weight in target.weights]

    def compile(self, step: TrainStep, batch: Arrays) -> None:
        """Trace `step` for batches like this one, without making an update."""
        compiled = self._compiled_step(step)
        if not self.preset.eager:
            compiled.traced.trace(batch, self.fixed_batch_size)

    def _compiled_step(self, step: TrainStep) -> CompiledStep:
        if step not in self._compiled:
            self.build()
            self._compiled[step] = CompiledStep(self, step)
        return self._compiled[step]

    @property
    def _optimizer_states(self) -> dict[str, list[Array]]:
        self.build()
        return {name: optimizer.rule.get_state() for name, optimizer in self.optimizers.items()}

    @_optimizer_states.setter
    def _optimizer_states(self, states: dict[str, list[Array]]) -> None:
        if len(states) != len(self.optimizers):
            raise ValueError(f"{len(states)} optimizers were saved, not {len(self.optimizers)}")
        for name, optimizer in self.optimizers.items():
            optimizer.rule.set_state(states[name])

    def state(self) -> State:
        overlap = {"overlap": self.overlap.state()} if self.overlap else {}
        return super().state() | overlap

    def restore(self, state: State) -> None:
        super().restore(state)
        if self.overlap and "overlap" in state:  # the field may have been changed
            self.overlap.restore(state["overlap"])

    # Learning

    def update(self, step: TrainStep, batch: Arrays, minibatches: Sequence[Array]) -> UpdateResult:
        """Call `step` once for each minibatch, in order.

        Args:
            step: a `train_step`. Pass the same function each time, as each is compiled once.
            batch: [S, ...] NumPy arrays. `step` gets tensors, in a batch of the same class.
            minibatches: for each update, its rows of the batch.
        """
        if self.overlap:
            self.overlap.before_update()
            # TensorFlow reads the arrays in place, and by then the caller may have reused them.
            batch = type(batch)({key: array.copy() for key, array in batch.items()})
        pending = self._start_updates(self._compiled_step(step), batch, minibatches)
        self.updates += len(minibatches)
        if self.overlap:
            kind = getattr(step, "__name__", "")
            return self.overlap.defer(kind, lambda: self._checked(pending()))
        return self._checked(pending())

    def in_background(self) -> AbstractContextManager[None]:
        """A context in which updates run beside the caller, under `collect_while_learning`."""
        return queued_operations() if self.overlap else nullcontext()

    def _start_updates(
        self, compiled: CompiledStep, batch: Arrays, minibatches: Sequence[Array]
    ) -> PendingResult:
        settings = self._settings(len(minibatches))
        if self._first_xla_update == math.inf or not self.have_fixed_size(minibatches):
            return compiled.start(batch, minibatches, settings)
        if self.updates >= self._first_xla_update:
            try:
                return compiled.start_xla(batch, minibatches, settings)
            except XlaError as error:
                self._first_xla_update = math.inf
                self._warn(
                    f"XLA cannot compile this update, so training goes on without it, more "
                    f"slowly. use_xla = False skips the attempt. {error}"
                )
        elif self._will_reach_xla():
            compiled.xla.compile_ahead(batch, minibatches, settings)
        return compiled.start(batch, minibatches, settings)

    def _will_reach_xla(self) -> bool:
        """Whether the run's budget reaches the first update through XLA, at its pace so far."""
        if self.updates < _UPDATES_TO_JUDGE_BY:
            return False
        budget = self.preset.num_env_steps
        return budget is None or self.updates * budget > self._first_xla_update * self.steps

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

    def _checked(self, result: UpdateResult) -> UpdateResult:
        if not math.isfinite(sum(result.metrics.values())):
            self._require_finite_losses(result.metrics)
        return result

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
        """The time that updates have waited for their programs, in the middle of training."""
        return sum(compiled.seconds_compiling for compiled in self._compiled.values())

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
