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
    """What to save."""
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
        return {key: _pack(getattr(self, name)) for key, name in fields.items()}

    def _restore_fields(self, group: str, state: State) -> None:
        for key, name in self.declared_fields(group).items():
            current = getattr(self, name)
            if not _fill(current, state[key]):
                setattr(self, name, _like(current, loaded(state[key])))


def _pack(value: Any) -> Any:
    if isinstance(value, Stateful):
        return value.state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, list | tuple | deque):
        return [_pack(each) for each in value]
    if isinstance(value, dict):
        return {key: _pack(each) for key, each in value.items()}
    return np.asarray(value.numpy()) if hasattr(value, "assign") else value


def _is_filled_in_place(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_is_filled_in_place, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Stateful | np.random.Generator) or hasattr(value, "assign")


def _fill(current: Any, saved: Any) -> bool:
    """False if `current` is plain data, to be replaced."""
    if not _is_filled_in_place(current):
        return isinstance(current, tuple) and not current and not saved
    if isinstance(current, Stateful):
        current.restore(saved)
    elif isinstance(current, np.random.Generator):
        current.bit_generator.state = saved
    elif hasattr(current, "assign"):
        current.assign(np.asarray(saved))
    else:
        if len(current) != len(saved):
            raise ValueError(f"{len(saved)} items were saved where {len(current)} are needed")
        for key in current if isinstance(current, dict) else range(len(current)):
            if not _fill(current[key], saved[key]):
                current[key] = _like(current[key], loaded(saved[key]))
    return True


def _like(current: Any, value: Any) -> Any:
    """`value` in the type of `current`, where a checkpoint has no such type."""
    if isinstance(value, list) and isinstance(current, deque | tuple):
        return deque(value, current.maxlen) if isinstance(current, deque) else tuple(value)
    if isinstance(value, dict) and isinstance(current, dict) and type(current) is not dict:
        (own := copy.copy(current)).clear()  # a defaultdict keeps its factory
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
    """All but what belongs to the episodes in progress."""
    if not isinstance(state, dict):
        return state
    return {key: without_episodes(each) for key, each in state.items() if key != ONGOING}
