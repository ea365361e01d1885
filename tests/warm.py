"""One executor for all the tests of a module, so that TensorFlow loads once."""

from contextlib import closing

import pytest

from coach.jobs import LocalExecutor


class KeptOpen:
    def __init__(self, executor):
        self.run = executor.run

    def close(self):
        pass


def warm_executor_fixture(*modules):
    """Those modules get the executor in place of a new one."""

    @pytest.fixture(scope="module", autouse=True)
    def executor():
        with closing(LocalExecutor(1)) as real, pytest.MonkeyPatch.context() as patch:
            for module in modules:
                patch.setattr(f"{module}.LocalExecutor", lambda *_: KeptOpen(real))
            yield real

    return executor
