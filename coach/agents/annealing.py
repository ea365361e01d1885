"""Values that move linearly as a run goes on."""

from coach.backend import Tensor, tf
from coach.errors import InputError
from coach.parameters import Preset
from coach.state import State, Stateful


class Annealing(Stateful):
    """Moves each value from its start to its `final_` field, over `schedule_steps`."""

    checkpoint_fields = {"steps": "_steps"}

    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        self._horizon: int | None = None
        self._steps, self._is_in_a_graph = 0, False
        self._steps_in_graph = tf.Variable(0.0, trainable=False)

    def move_to(self, env_steps: int) -> None:
        self._steps = env_steps
        if self._is_in_a_graph:
            self._steps_in_graph.assign(env_steps)

    def restore(self, state: State) -> None:
        super().restore(state)
        self.move_to(self._steps)

    def value(self, start: float, final: float | None) -> Tensor:
        """A number; or in a compiled function, a tensor that follows the run."""
        if final is None:
            return start
        if not self._horizon:
            horizon = self._preset.schedule_steps or self._preset.num_env_steps
            if horizon is None:
                raise InputError(
                    "A `final_` field needs to know when the run ends: give --steps, or set "
                    "schedule_steps."
                )
            self._horizon = max(horizon, 1)
        if tf.executing_eagerly():
            return start + (final - start) * min(self._steps / self._horizon, 1.0)
        with tf.init_scope():  # now, and not each time that the graph runs
            self._is_in_a_graph = True
            self.move_to(self._steps)
        return start + (final - start) * tf.minimum(self._steps_in_graph / self._horizon, 1.0)
