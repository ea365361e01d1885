"""`collect_while_learning`: environments step on one core while updates run on another."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coach.backend import tf
from coach.env_spec import Array, Arrays
from coach.learning.compiled_step import Metrics, PendingResult, UpdateResult
from coach.learning.inference import Inference
from coach.learning.numpy_program import NumpyProgram
from coach.state import State, Stateful


class Overlap(Stateful):
    """Acts by the weights from before the newest round of updates, so it need not wait for those.

    A round is all the updates between two actions. The lag is always one round, however long the
    updates take, so a seeded run still repeats (as in Cleanba: Huang et al., 2023). The metrics
    that the agent gets are those of the last earlier round that had such updates.
    """

    checkpoint_fields = {
        "weights": "_weights",
        "metrics": "_reported_metrics",
        "newest_metrics": "_newest_metrics",
        "has_acted": "_has_acted",
    }

    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._weights: Array | None = None
        """What it acts by, from the first update on."""
        self._program: NumpyProgram | None = None
        self._reported_metrics: dict[str, Metrics] = {}
        """For each kind of update, its metrics in the last round that has ended."""
        self._newest_metrics: dict[str, Metrics] = {}
        self._pending: list[tuple[str, PendingResult]] = []
        self._has_acted = True

    def __call__(self, inputs: Arrays) -> Arrays:
        """The network's outputs, for the training actions."""
        self._has_acted = True
        if self._weights is None:
            return self._inference(inputs)
        if self._program is None:
            assert self._inference.program
            self._program = self._inference.program.with_weights(self._weights)
        return self._program(inputs)

    def before_update(self) -> None:
        """If a new round begins, wait for the last one, and act by its weights from now on."""
        if self._has_acted:
            self._has_acted = False
            self._finish()
            self._reported_metrics = dict(self._newest_metrics)
            self._weights = self._inference.current_weights()
            self._program = None

    def defer(self, kind: str, pending: PendingResult) -> UpdateResult:
        """Leave these updates running, and return the metrics of such updates in an earlier round.

        Only the first of a kind is waited for.
        """
        self._pending.append((kind, pending))
        if kind not in self._reported_metrics:
            self._finish()
            self._reported_metrics[kind] = self._newest_metrics[kind]
        return UpdateResult(dict(self._reported_metrics[kind]))

    def _finish(self) -> None:
        while self._pending:
            kind, pending = self._pending[0]
            self._newest_metrics[kind] = pending().metrics  # if it fails, so must a later save
            del self._pending[0]

    def state(self) -> State:
        self._finish()
        return super().state()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._program = None


@contextmanager
def queued_operations() -> Iterator[None]:
    """Have TensorFlow queue this thread's operations, and run them in order on another thread.

    Only reading a result waits. So whatever an agent does with its variables happens in the order
    in which it is written.
    """
    tf.config.experimental.set_synchronous_execution(False)
    try:
        yield
    finally:
        with suppress(tf.errors.OpError):  # whoever read the failed operation's result has said so
            tf.test.experimental.sync_devices()
        tf.experimental.async_clear_error()
        tf.config.experimental.set_synchronous_execution(True)
