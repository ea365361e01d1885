"""Linear schedules: values that move from a start to an end as a run goes on."""

from coach.backend import Tensor, tf
from coach.errors import InputError
from coach.parameters import Preset
from coach.state import State, Stateful


class LinearAnnealing(Stateful):
    """Moves each value from its start to its `final_` field, over `schedule_steps`."""

    checkpoint_fields = {"steps": "_steps"}

    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        self._steps = 0
        self._steps_in_graph = tf.Variable(0.0, trainable=False)
        self._is_read_by_a_graph = False

    def move_to(self, steps: int) -> None:
        """Set how far the run has come."""
        self._steps = steps
        if self._is_read_by_a_graph:  # assigning takes as long as a small update
            self._steps_in_graph.assign(steps)

    def restore(self, state: State) -> None:
        super().restore(state)
        self.move_to(self._steps)

    def value(self, start: float, final: float | None) -> Tensor:
        """The current value: a number, or while a graph is traced, a tensor that follows the run.

        Args:
            final: where it ends. With `None` it stays at `start`.
        """
        if final is None:
            return start
        if tf.executing_eagerly():
            return start + (final - start) * min(self._steps / self._horizon(), 1.0)
        with tf.init_scope():  # now, and not each time that the graph runs
            self._is_read_by_a_graph = True
            self.move_to(self._steps)
        return start + (final - start) * tf.minimum(self._steps_in_graph / self._horizon(), 1.0)

    def _horizon(self) -> int:
        steps = self._preset.schedule_steps or self._preset.num_env_steps
        if steps is None:
            raise InputError(
                "A `final_` field needs to know when the run ends: give --steps, or set "
                "schedule_steps."
            )
        return max(steps, 1)
