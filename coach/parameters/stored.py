"""Storing a preset in a run's `config.json`, and restoring it."""

from typing import Any

from coach import parameters
from coach.errors import InputError
from coach.parameters.base import as_json, defaults, shipped_class
from coach.parameters.encoding import decode
from coach.parameters.preset import PARTS, Preset, groups

_MAKES_THE_ENVIRONMENT = ("type", "level", "arguments", "evaluation_arguments", "wrappers")


def store(preset: Preset) -> dict[str, Any]:
    """The entries of `config.json` that describe `preset`."""
    return {
        "preset_name": type(preset).__name__,
        "preset_classes": {
            name: shipped_class(type(vars(preset)[name])).__name__ for name in PARTS
        },
        "preset": as_json(preset),
    }


def restore(
    stored: dict[str, Any], *, with_environment: bool = True, needs_level: bool = True
) -> Preset:
    """Rebuild the preset that `store` described. Fields that it lacks get their defaults.

    Args:
        with_environment: `False` leaves out how the environment is made. A loaded policy does not
            need that, and the environment's code may not be importable.
        needs_level: `False` if the caller sets another `env.level`, so that a stored one that
            cannot be rebuilt is no error.
    """
    general = dict(stored["preset"])
    fields = {f"{name}.": dict(general.pop(name)) for name in PARTS} | {"": general}
    _add_fields_since_release(fields["agent."])
    if not with_environment:
        needed = defaults(parameters.EnvironmentParameters).keys() - _MAKES_THE_ENVIRONMENT
        fields["env."] = {name: value for name, value in fields["env."].items() if name in needed}

    parts = [
        _subclass_with_fields(
            getattr(parameters, stored["preset_classes"][name]), fields[f"{name}."]
        )
        for name in PARTS
    ]
    preset: Preset = _subclass_with_fields(Preset, general, stored["preset_name"])(*parts)
    for prefix, group in groups(preset).items():
        for name, value in fields[prefix].items():
            try:
                # Callbacks are imported when training begins. No other use of a run needs them.
                vars(group)[name] = value if prefix + name == "callbacks" else decode(value)
            except InputError as error:
                is_level = prefix + name == "env.level"
                if is_level and not needs_level:
                    continue
                other_way = ", or the environment, with -lvl or `level=`" if is_level else ""
                raise InputError(
                    f"The run's {prefix}{name} cannot be rebuilt: {error} Give its preset too, "
                    f"with -p or `preset=`{other_way}."
                ) from error
    return preset


def keep_embedders(preset: Preset, stored: dict[str, Any]) -> None:
    """Give `preset` the default embedders of a stored run, unless it chooses for itself."""
    agent = dict(stored["preset"]["agent"])
    _add_fields_since_release(agent)
    if vars(preset.agent)["legacy_embedders"] is None and agent["legacy_embedders"]:
        vars(preset.agent)["legacy_embedders"] = True


def _add_fields_since_release(agent: dict[str, Any]) -> None:
    """Fill in the newer fields whose defaults would change how an older run goes on."""
    agent.setdefault("legacy_embedders", True)
    if agent.get("normalize_values"):
        agent.setdefault("rescale_value_head", False)


def _subclass_with_fields(base: type, fields: dict[str, Any], name: str = "") -> type:
    """A subclass of `base` that also declares the fields which the user's own class added."""
    added = {field: fields[field] for field in fields.keys() - defaults(base).keys()}
    return type(name or base.__name__, (base,), added | {"__module__": "stored"})
