"""Names that a release had and that have since changed. Nothing else forwards an old name.

A class with such names is decorated with `keeps_released_names`, which finds them in the tables
below. Coach's own code uses only the new names.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

RENAMED_ATTRIBUTES: dict[str, dict[str, str]] = {
    "EnvironmentSpec": {"choices": "discrete_sizes", "bounded": "is_bounded"},
    "Agent": {"problem": "env_spec"},
    "BaseNetwork": {"mirror": "inference"},
    "Exploration": {"problem": "env_spec"},
}
"""For each class: an old name, and the attribute that reading or setting it now reaches."""

RENAMED_HOOKS: dict[str, dict[str, str]] = {
    "Exploration": {"forget": "start_episodes"},
}
"""For each class: the old and the new name of a method that users override."""

RENAMED_STATE_GROUPS = {"checkpoint_fields": "kept", "episode_fields": "ongoing"}
"""The class attributes that list what a checkpoint holds, each with its old name."""

RENAMED_KEYS = {
    "draw": "action_noise",
    "next/draw": "next/action_noise",
    "sharing": "bootstrap_mask",
    "q_parts": "q_atoms",
}
"""Old keys of a batch or of a network's outputs, each with its new one."""

HOOKS_THAT_TOOK_DICTS = ("loss", "q_targets", "surrogate", "targets")
"""An agent's methods whose batches and outputs were plain dicts. Callers may still pass those."""

REMOVED_HOOKS = {
    "decide": "act",
    "extras": "prepare",
    "make_learner": "make_optimizer",
    "make_schedule": "make_memory",
    "next_parts": "next_values",
    "next_value": "next_values",
    "warm_up": "compile_training",
}
"""Internal methods of an agent that are no longer called, each with the nearest one of today."""

Class = TypeVar("Class", bound=type)


def keeps_released_names(cls: Class) -> Class:
    """Give a class its old attribute names, and make overrides of its old hooks take effect."""
    for old, new in RENAMED_ATTRIBUTES.get(cls.__name__, {}).items():
        setattr(cls, old, _Alias(new))
    for old, member in _OLD_MEMBERS.get(cls.__name__, {}).items():
        setattr(cls, old, member)
    if hooks := RENAMED_HOOKS.get(cls.__name__):
        _pair_hooks(cls, hooks)

        def pair_in_subclass(subclass: Any, /, **options: Any) -> None:
            super(cls, subclass).__init_subclass__(**options)  # type: ignore[arg-type]
            _pair_hooks(subclass, hooks)

        cls.__init_subclass__ = classmethod(pair_in_subclass)  # type: ignore[assignment]
    return cls


def _pair_hooks(cls: type, hooks: dict[str, str]) -> None:
    """Wherever an ancestor defines a hook under one name, define it under the other too.

    Coach then finds an override whichever name it has, and `super()` works under both.
    """
    for ancestor in cls.__mro__:
        defined = vars(ancestor)
        for old, new in hooks.items():
            if old in defined and new not in defined:
                setattr(ancestor, new, defined[old])
            elif new in defined and old not in defined:
                setattr(ancestor, old, defined[new])


def accept_plain_dicts(cls: type) -> None:
    """Let the hooks that one of Coach's agent classes defines be called with plain dicts."""
    for name in HOOKS_THAT_TOOK_DICTS:
        if name in vars(cls):
            setattr(cls, name, _with_typed_arguments(vars(cls)[name]))


def _with_typed_arguments(hook: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(hook)

    @functools.wraps(hook)
    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        for name, value in arguments.items():
            typed = signature.parameters[name].annotation
            if type(value) is dict and issubclass(typed, dict):
                arguments[name] = typed(value)
        return hook(**arguments)

    return call


def warn_of_removed_hooks(agent: Any) -> None:
    for old, new in REMOVED_HOOKS.items():
        if callable(getattr(type(agent), old, None)):
            agent.warn_user(f"Coach no longer calls an agent's {old}(). Its successor is {new}().")


def with_td3_fields(ddpg_class: Any, td3_class: Any, params: Any) -> Any:
    """`DDPGAgent` used to obey TD3's fields too. Where a preset sets one, mix in `TD3Agent`."""
    if params.num_critics == 1 and params.policy_delay == 1 and not params.target_policy_noise:
        return ddpg_class
    if issubclass(td3_class, ddpg_class):
        return td3_class
    return type(ddpg_class.__name__, (ddpg_class, td3_class), {})


class FinishHook:
    """The action transform of an agent that defines the old hook `finish(chosen)`, in NumPy."""

    def __init__(self, finish: Callable[[Any], Any]) -> None:
        self.finish = finish

    def __call__(self, chosen: Any) -> Any:
        return self.finish(chosen)

    def equivalent(self, env_spec: Any, lookup: Callable[[Any], Any], known: list[Any]) -> Any:
        """A transform with a graph that does what the hook does, for an export; or None.

        Args:
            env_spec: the actions as the exploration chooses them.
            lookup: makes a transform from a table of the action for each index.
            known: the transforms to try for other actions.
        """
        sizes, dimensions = env_spec.discrete_sizes, len(env_spec.is_bounded)
        if len(sizes) == 1 and not dimensions:
            every = np.arange(sizes[0], dtype=np.float32)[:, np.newaxis]
            return lookup(np.asarray(self.finish(every), np.float32))
        random = np.random.default_rng(0)
        indices = random.integers(sizes or 1, size=(64, len(sizes)))
        rows = np.hstack([indices, 2 * random.normal(size=(64, dimensions))], dtype=np.float32)
        finished = self.finish(rows.copy())
        for transform in known:
            if np.shape(finished) == rows.shape and np.allclose(
                transform(rows), finished, atol=1e-5
            ):
                return transform
        return None


def action_transform_of(agent: Any) -> Any:
    """The agent's `action_transform`, unless its class overrides `finish`."""
    if type(agent).finish is _finish:
        return agent.action_transform
    return FinishHook(agent.finish)


def _finish(agent: Any, chosen: Any) -> Any:
    return agent.action_transform(chosen)


_OLD_MEMBERS: dict[str, dict[str, Any]] = {
    "Agent": {"finish": _finish, "kept": (), "ongoing": ()},
    "Exploration": {"kept": (), "ongoing": ()},
}


class _Alias:
    """An attribute that stands for another one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else getattr(instance, self._name)

    def __set__(self, instance: object, value: Any) -> None:
        setattr(instance, self._name, value)
