"""A preset in the making, from the keys of another toolkit's experiment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coach import parameters
from coach.errors import InputError
from coach.importers.documents import LineError, brief
from coach.importers.keys import ExperimentKeys
from coach.importers.report import ImportReport
from coach.parameters import Preset
from coach.parameters.conform import MismatchError, conform, describe
from coach.parameters.encoding import encode
from coach.parameters.source import class_name
from coach.parameters.validation import declarations, validate

_OFFLINE_AGENTS = (parameters.CQL, parameters.IQL, parameters.TD3BC)
_DECLARED_BY: dict[str, list[type]] = {
    "": [parameters.GeneralParameters],
    "agent": [parameters.IQN, parameters.TQC, parameters.TRPO, *_OFFLINE_AGENTS],
    "env": [parameters.Atari, parameters.Procgen],
    "exploration": [parameters.ExplorationParameters],
}


@dataclass(frozen=True)
class ImportedPreset:
    preset: Preset
    report: ImportReport


class Translation(ExperimentKeys):
    """Fields are named as for -cp, and each is checked as it is set, against its key's line."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.agent: type[parameters.AgentParameters] = parameters.AgentParameters
        self.env: type[parameters.EnvironmentParameters] = parameters.GymVectorObservation
        self.exploration: type[parameters.ExplorationParameters] = parameters.CategoricalExploration
        self.fields: dict[str, Any] = {}
        self._departures: list[str] = []

    def set(self, field: str, value: Any, *keys: str) -> None:
        """Set a field to what these keys amount to."""
        try:
            self.fields[field] = value = conform(value, kind_of(field))
        except MismatchError:
            cause = f"{' and '.join(keys) or 'this'} would make {field} {brief(value)}"
            reason = f"{cause}, but that must be {describe(kind_of(field))}."
            raise LineError(self.line_of(*keys), reason) from None
        for key in keys:
            self.mapped(key, f"{field} = {brief(encode(value))}")

    def fix(self, fields: Mapping[str, Any]) -> None:
        """Set fields to what the toolkit always does."""
        for field, value in fields.items():
            self.set(field, value)

    def copy(self, fields: Mapping[str, str]) -> None:
        """Map each key to a field of the same meaning and unit."""
        for key, field in fields.items():
            self.set(field, self.get(key, kind_of(field)), key)

    def depart(self, sentence: str) -> None:
        self._departures.append(sentence)

    def finish(self, algorithm: str, title: str) -> ImportedPreset:
        task = re.sub(
            r".*[:/]|(NoFrameskip|Deterministic)?-v\d+$", "", self.fields["env.level"][-80:]
        )
        name = class_name(f"{task[:1].upper()}{task[1:]}_{algorithm.upper()}")
        cls = type(name, (Preset,), {"__module__": "imported"})
        preset = cls(self.agent, self.env, self.exploration)
        for field, value in self.fields.items():
            part, _, own = field.rpartition(".")
            setattr(vars(preset)[part] if part else preset, own, value)
        try:
            preset = validate(preset)
        except InputError as error:
            raise LineError(self.line, f"Coach cannot run this. {error}") from None
        departures = list(dict.fromkeys(self._departures))
        return ImportedPreset(preset, ImportReport(title, self.findings(), departures))


_KINDS = {
    f"{part}.{name}".lstrip("."): kind
    for part, classes in _DECLARED_BY.items()
    for cls in classes
    for name, (kind, _) in declarations(cls).items()
}


def kind_of(field: str) -> Any:
    return _KINDS[field]
