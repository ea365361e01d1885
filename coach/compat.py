"""Names that a release had and that have since changed. Nothing else forwards an old name.

A class with such names is decorated with `keeps_released_names`, which finds them in the tables
below. Coach's own code uses only the new names.
"""

from typing import Any, TypeVar

RENAMED_ATTRIBUTES: dict[str, dict[str, str]] = {
    "EnvSpec": {"choices": "discrete_sizes", "bounded": "is_bounded"},
    "Agent": {"problem": "env_spec"},
    "Exploration": {"problem": "env_spec"},
}
"""For each class: an old name, and the attribute that reading or setting it now reaches."""

RENAMED_HOOKS: dict[str, dict[str, str]] = {}
"""For each class: the old and the new name of a method that users override."""

RENAMED_STATE_GROUPS = {"checkpoint_fields": "kept", "episode_fields": "ongoing"}
"""The class attributes that list what a checkpoint holds, each with its old name."""

Class = TypeVar("Class", bound=type)


def keeps_released_names(cls: Class) -> Class:
    """Give a class its old attribute names, and make overrides of its old hooks take effect."""
    for old, new in RENAMED_ATTRIBUTES.get(cls.__name__, {}).items():
        setattr(cls, old, _Alias(new))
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


class _Alias:
    """An attribute that stands for another one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else getattr(instance, self._name)

    def __set__(self, instance: object, value: Any) -> None:
        setattr(instance, self._name, value)
