"""The actor that holds a worker, and a buffers of its own."""

import pickle

from coach.env_spec import EnvironmentSpec
from coach.errors import CoachError
from coach.workers.cluster.actors import Lodger
from coach.workers.cluster.rows import RowCodec
from coach.workers.serve import answer_to
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.transports import PLAIN, call
from coach.workers.worker import Worker


class CoachWorker(Lodger):
    def __init__(self) -> None:
        super().__init__()
        self._worker, self._name = Worker(), ""

    def answer(self, name: str, packed: bytes, with_observations: bool) -> object:
        """Any call but `attach` and `step`."""
        self._name = name
        answer = self._answer_to(pickle.dumps(self._mirror.parcel(packed)))
        return answer or self._rows.pack_observations() if with_observations else answer

    def attach(self, env_spec: EnvironmentSpec, rows: slice) -> object:
        buffers = SharedBuffers(
            env_spec, rows.stop
        )  # the rows of others are never touched, and cost nothing
        self._rows = RowCodec(env_spec, buffers, rows)
        try:
            call(self._worker, self._name, "attach", (buffers,))
        except CoachError as error:
            return error
        return self._rows.pack_observations()

    def step(self, actions: bytes) -> object:
        self._rows.unpack_actions(actions)
        return self._answer_to(PLAIN) or self._rows.pack_step()

    def _answer_to(self, message: bytes) -> object:
        answer = answer_to(message, self._worker, self._name)
        if isinstance(answer, CoachError):
            return type(answer)(self._mirror.unmirrored(str(answer)))
        return answer

    def close(self) -> None:
        self._worker.close()
