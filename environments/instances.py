"""An environment that the user has made already: Coach plays in copies of it, or else in itself."""

import copy
import inspect
import io
import pickle
from multiprocessing.connection import Connection
from typing import Any

import gymnasium
from gymnasium.utils import EzPickle
from gymnasium.vector import VectorEnv, VectorWrapper

from coach.errors import InputError

Made = gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]


class GivenInstance:
    """Hands out copies of an environment or `VectorEnv`. One that cannot be copied is lent."""

    def __init__(self, instance: Made) -> None:
        self._instance = instance
        self.name = type(instance.unwrapped).__name__
        self.is_lent = False
        self.why_no_copies = ""
        """Empty if it can be copied."""
        try:
            _PipeFinder(io.BytesIO()).dump((instance, vars(instance.unwrapped)))
            self._copy()
        except Exception as error:  # whatever its parts raise when they are copied
            self.why_no_copies = f"{type(error).__name__}: {error}"

    @property
    def notice(self) -> str:
        if self.why_no_copies:
            return (
                f"This {self.name} cannot be copied ({self.why_no_copies}), so training and "
                "evaluation both play in it. For more, give a function that makes a new one."
            )
        notice = f"Each environment is a copy of the {self.name} that was given."
        if isinstance(self._instance.unwrapped, EzPickle):
            notice += " In another process, a copy lacks what was changed after its constructor."
        return notice

    def make(self) -> Made:
        """A copy, or the instance itself behind a wrapper whose `close` leaves it open."""
        if not self.why_no_copies:
            return self._copy()
        if self.is_lent:
            raise self.refuse_more()
        self.is_lent = True
        if isinstance(self._instance, VectorEnv):
            return _LentVector(self._instance, self)
        return _LentEnv(self._instance, self)

    def refuse_more(self) -> InputError:
        return InputError(
            f"This {self.name} cannot be copied ({self.why_no_copies}), and the run needs more "
            "environments than it has. Use one worker with env.envs_per_worker = 1, or set "
            "env.level to a function that makes a new one."
        )

    def _copy(self) -> Made:
        """A deep copy, with the attributes that were changed after the constructor."""
        copies: dict[int, Any] = {}
        inner = self._instance.unwrapped
        if isinstance(inner, EzPickle):  # it would be built anew from its constructor's arguments
            blank = object.__new__(type(inner))
            copies[id(inner)] = blank
            vars(blank).update(copy.deepcopy(vars(inner), copies))
        return copy.deepcopy(self._instance, copies)


class _PipeFinder(pickle.Pickler):
    """Walks through an object, and refuses a pipe: a copy of one would close the original."""

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, Connection):
            raise TypeError("it holds a pipe to another process")
        return "shared" if inspect.isfunction(value) or inspect.isclass(value) else None


class _LentEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], owner: GivenInstance) -> None:
        super().__init__(env)
        self._owner = owner

    def close(self) -> None:
        self._owner.is_lent = False


class _LentVector(VectorWrapper[Any, Any, Any]):
    def __init__(self, env: VectorEnv[Any, Any, Any], owner: GivenInstance) -> None:
        super().__init__(env)
        self._owner = owner

    def close(self, **_: Any) -> None:
        self._owner.is_lent = False
