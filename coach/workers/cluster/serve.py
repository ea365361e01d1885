"""The Ray actor that holds a worker. `transport.RemoteWorker` is the learner's side."""

import pickle

from coach.env_spec import EnvironmentSpec
from coach.errors import CoachError
from coach.workers.cluster.actors import StagedActor
from coach.workers.cluster.rows import RowCodec
from coach.workers.serve import answer_call
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.transports import EMPTY_MESSAGE, call_worker
from coach.workers.worker import Worker


class CoachWorker(StagedActor):
    """A worker with buffers of its own, whose rows it sends with its answers.

    Ray shows this name in its lists of processes.
    """

    def __init__(self) -> None:
        super().__init__()
        self._worker = Worker()
        self._name = ""

    def call(self, name: str, packed_call: bytes, with_observations: bool) -> object:
        """Make any call but `attach` and `step`. Returns its result, observations or error."""
        self._name = name
        answer = self._answer(pickle.dumps(self._staging.relocate(packed_call)))
        if with_observations and answer is None:
            return self._codec.pack_observations()
        return answer

    def attach(self, env_spec: EnvironmentSpec, rows: slice) -> object:
        """Make the buffers. Returns the first observations, or an error."""
        # The rows of other workers are never written, and so take no memory.
        buffers = SharedBuffers(env_spec, rows.stop)
        self._codec = RowCodec(env_spec, buffers, rows)
        try:
            call_worker(self._worker, self._name, "attach", (buffers,))
        except CoachError as error:
            return error
        return self._codec.pack_observations()

    def step(self, actions: bytes) -> object:
        """Step the environments. Returns what the step has written and returned, or an error."""
        self._codec.unpack_actions(actions)
        answer = self._answer(EMPTY_MESSAGE)
        return answer if isinstance(answer, CoachError) else (self._codec.pack_step(), answer)

    def close(self) -> None:
        self._worker.close()

    def _answer(self, message: bytes) -> object:
        answer = answer_call(message, self._worker, self._name)
        if isinstance(answer, CoachError):
            return type(answer)(self._staging.with_driver_paths(str(answer)))
        return answer
