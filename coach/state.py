"""What a checkpoint keeps of an object. Each class declares its own fields."""

import copy
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from coach.compat import RENAMED_STATE_GROUPS

State = dict[str, Any]
"""Arrays and JSON data, in lists and dicts."""
Fields = Mapping[str, str] | Sequence[str]
"""From each key in the checkpoint to the attribute that it holds. In a plain list of attributes,
each is its own key, less any leading underscore."""
ONGOING = "ongoing"
"""The key under which a state holds its `episode_fields`."""


class Stateful:
    """An object that a checkpoint saves and restores.

    A subclass declares the attributes that change in training, beyond those of its bases. They may
    hold numbers, strings, arrays, NumPy's generators, variables, other `Stateful` objects, and
    lists and dicts of these. The keys are the stored format: rename an attribute, never its key.
    """

    checkpoint_fields: ClassVar[Fields] = {}
    """The attributes that a checkpoint holds: their names, or a dict from key to attribute."""
    episode_fields: ClassVar[Fields] = {}
    """The same for what belongs to the episodes in progress. A run that resumes with another
    number of environments does without these."""

    def state(self) -> State:
        """The declared fields, as arrays and JSON data."""
        return self._packed_fields("checkpoint_fields") | {
            ONGOING: self._packed_fields("episode_fields")
        }

    def restore(self, state: State) -> None:
        """Set the declared fields from what `state` returned."""
        self._restore_fields("checkpoint_fields", state)
        if ONGOING in state:
            self._restore_fields("episode_fields", state[ONGOING])

    def declared_fields(self, group: str) -> dict[str, str]:
        """The keys and attributes that this class and its bases declare under the name `group`."""
        fields: dict[str, str] = {}
        for cls in type(self).__mro__:
            for declaration in (group, RENAMED_STATE_GROUPS[group]):
                declared = vars(cls).get(declaration, {})
                if isinstance(declared, Mapping):
                    fields |= declared
                else:
                    fields |= {name.lstrip("_"): name for name in declared}
        return fields

    def _packed_fields(self, group: str) -> State:
        fields = self.declared_fields(group)
        return {key: pack(getattr(self, name)) for key, name in fields.items()}

    def _restore_fields(self, group: str, state: State) -> None:
        for key, name in self.declared_fields(group).items():
            restore_attribute(self, name, state[key])


def pack(value: Any) -> Any:
    """A value as arrays and JSON data. A network or a Keras optimizer is its list of variables."""
    if isinstance(value, Stateful):
        return value.state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if _is_variable(value):
        return np.asarray(value.numpy())
    if _has_variables(value):
        return pack(value.variables)
    if isinstance(value, list | tuple | deque):
        return [pack(each) for each in value]
    if isinstance(value, dict):
        return {key: pack(each) for key, each in value.items()}
    return value


def restore_attribute(owner: object, name: str, saved: Any) -> None:
    """Set an attribute from what `pack` made of it, in place where it holds live objects."""
    current = getattr(owner, name)
    if _holds_live_objects(current):
        restore_in_place(current, saved)
    elif not (isinstance(current, tuple) and not current and not saved):  # () may be read-only
        setattr(owner, name, _like(current, loaded(saved)))


def restore_in_place(current: Any, saved: Any) -> None:
    """Put saved values into live objects, or into a list or dict that has some."""
    if isinstance(current, Stateful):
        current.restore(saved)
    elif isinstance(current, np.random.Generator):
        current.bit_generator.state = saved
    elif _is_variable(current):
        current.assign(np.asarray(saved))
    elif _has_variables(current):
        restore_in_place(list(current.variables), saved)
    else:
        if len(current) != len(saved):
            raise ValueError(f"{len(saved)} items were saved where {len(current)} are needed")
        for key in current if isinstance(current, dict) else range(len(current)):
            if _holds_live_objects(current[key]):
                restore_in_place(current[key], saved[key])
            else:
                current[key] = _like(current[key], loaded(saved[key]))


def _is_variable(value: Any) -> bool:
    """Whether it is a variable of TensorFlow or Keras, neither of which is imported here."""
    return hasattr(value, "assign") and hasattr(value, "numpy")


def _has_variables(value: Any) -> bool:
    return hasattr(type(value), "variables")


def _holds_live_objects(value: Any) -> bool:
    """Whether others may refer to it or to its items, so that it cannot simply be replaced."""
    if isinstance(value, dict):
        return any(map(_holds_live_objects, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_holds_live_objects, value))
    is_stateful = isinstance(value, Stateful | np.random.Generator)
    return is_stateful or _is_variable(value) or _has_variables(value)


def _like(current: Any, value: Any) -> Any:
    """`value` in the type of `current`, where a checkpoint has no such type."""
    if isinstance(value, list) and isinstance(current, deque | tuple):
        return deque(value, current.maxlen) if isinstance(current, deque) else tuple(value)
    if isinstance(value, dict) and isinstance(current, dict) and type(current) is not dict:
        own = copy.copy(current)  # so that a defaultdict keeps its factory
        own.clear()
        own.update(value)
        return own
    is_scalar = isinstance(current, np.floating) and isinstance(value, float)
    return type(current)(value) if is_scalar else value


def loaded(saved: Any) -> Any:
    """A copy, with every array in memory: a checkpoint reads a large one only when asked."""
    if isinstance(saved, list):
        return [loaded(each) for each in saved]
    if isinstance(saved, dict):
        return {key: loaded(each) for key, each in saved.items()}
    return np.array(saved) if hasattr(saved, "__array__") else saved


def without_episodes(state: Any) -> Any:
    """A state without its `episode_fields`, at any depth."""
    if not isinstance(state, dict):
        return state
    return {key: without_episodes(each) for key, each in state.items() if key != ONGOING}
