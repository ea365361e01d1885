"""A level of the user's own: a class, a function or an instance, of one environment or a vector."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, cast

import gymnasium
from gymnasium.vector import VectorEnv

from coach.errors import InputError
from coach.parameters.base import own_copy
from coach.parameters.kinds import is_game
from coach.simulator import Env

from .arguments import accepted_keywords, check_arguments, constructing
from .instances import GivenInstance, Made
from .vectors import Vector, VectorLevel

_TIME_LIMIT = "max_episode_steps"


class OwnLevel:
    """Makes the environments of a level that is no id. Like an id, it takes `max_episode_steps`."""

    def __init__(self, source: Callable[..., Any] | Made, arguments: dict[str, Any]) -> None:
        self.notice = ""
        self.is_only_one = False
        """Whether it is an instance that cannot be copied."""
        self._arguments = dict(arguments)
        self._vector: VectorLevel | None = None
        self._spare: Env | None = None
        """The environment that was made to see whether a function returns a `VectorEnv`."""

        self._constructor: Callable[..., Any]
        if isinstance(source, gymnasium.Env | VectorEnv) or is_game(source):
            self._use_instance(cast("Made", source))
            self._may_be_vector = False
        else:
            self.name = getattr(source, "__name__", "env.level")
            self._constructor = source
            check_arguments(self.name, source, arguments, {})
            is_env_class = isinstance(source, type) and issubclass(source, gymnasium.Env)
            self._may_be_vector = not is_env_class

        keywords = accepted_keywords(self._constructor)
        limits_itself = keywords is None or _TIME_LIMIT in keywords
        self._time_limit = None if limits_itself else self._arguments.pop(_TIME_LIMIT, None)
        self._takes_size = "num_envs" in (keywords or ())

    def _use_instance(self, source: Made) -> None:
        self._instance = instance = GivenInstance(source)
        self.name = instance.name
        self._constructor = instance.make
        if is_game(source) and instance.why_no_copies:
            raise InputError(
                f"This {instance.name} cannot be copied ({instance.why_no_copies}). Set env.level "
                "to its class, or to a function that makes a new one."
            )
        if unusable := sorted(self._arguments.keys() - {_TIME_LIMIT}):
            raise InputError(
                f"env.level is a {instance.name} that has been made already, so it cannot take "
                f"the argument {unusable[0]!r}. Give its class, or a function that makes it."
            )
        if isinstance(source, VectorEnv):
            is_only_one = bool(instance.why_no_copies)
            self._vector = VectorLevel(source, self._make_vector, is_only_one=is_only_one)
            self._vector.keep_changes(source)
            if self._vector.env_fns:
                return
        self.notice = instance.notice
        self.is_only_one = bool(instance.why_no_copies)

    def require(self, count: int) -> None:
        """Refuse more environments than an instance that cannot be copied has."""
        batch_size = self._vector.training_size if self._vector else 1
        if self.is_only_one and count not in (1, batch_size):
            raise self._instance.refuse_more()

    def make(self, index: int) -> Env:
        self._find_out_if_vector()
        if self._vector:
            env = self._vector.make(index)
        elif self._spare is not None:
            env = self._spare
            self._spare = None
        else:
            env = self._construct()
        if self._time_limit is None:
            return env
        if is_game(env):
            env.close()
            raise InputError(
                f"env.arguments has {_TIME_LIMIT!r}, which {self.name} does not take. A game must "
                "truncate its agents itself."
            )
        with constructing(self.name, {_TIME_LIMIT: self._time_limit}):
            return gymnasium.wrappers.TimeLimit(env, self._time_limit)

    def make_batch(self, count: int) -> Vector | None:
        """The user's `VectorEnv`, if the level is one that can step as a batch of this size."""
        if self._time_limit is not None:
            return None
        self._find_out_if_vector()
        return self._vector.make_batch(count) if self._vector else None

    def _find_out_if_vector(self) -> None:
        """Call the user's function for the first time, and see what it returns."""
        if not self._may_be_vector:
            return
        made = self._construct()
        self._may_be_vector = False
        if isinstance(made, VectorEnv):
            with closing(made):
                self._vector = VectorLevel(made, self._make_vector)
        else:
            self._spare = made

    def _make_vector(self, count: int) -> Any:
        return self._construct(num_envs=count) if self._takes_size else self._construct()

    def _construct(self, **more: Any) -> Any:
        with constructing(self.name, self._arguments):
            made = self._constructor(**own_copy(self._arguments) | more)
        if not (isinstance(made, gymnasium.Env | VectorEnv) or is_game(made)):
            kind = type(made)
            raise InputError(
                f"{self.name} gave a {kind.__module__}.{kind.__name__}, but Coach needs one "
                "gymnasium.Env or VectorEnv. Shimmy converts one written for the old `gym`. A game "
                "of several agents must subclass PettingZoo's ParallelEnv or AECEnv."
            )
        return made
