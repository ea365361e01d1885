"""Other toolkits' experiments as presets. Their files are read, and never run."""

import ast
from pathlib import Path

from coach.errors import InputError
from coach.importers import di_engine, rllib, zoo
from coach.importers.documents import MAX_BYTES, LineError
from coach.importers.experiments import choose
from coach.importers.expressions import parse
from coach.importers.python_reader import bound_names
from coach.importers.report import KeyFate
from coach.importers.translation import ImportedPreset
from coach.importers.yaml_reader import read_yaml
from coach.parameters.files import read_bytes
from coach.text import decode_text

_YAML = (".yaml", ".yml")


def is_foreign(name: str) -> bool:
    """Whether `name`, a file with perhaps `:CHOICE` after it, is another toolkit's."""
    path = Path(_split(name)[0]).expanduser()
    if path.suffix.lower() != ".py":
        return path.suffix.lower() in _YAML
    try:
        text = decode_text(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return False  # importing it will fail too, and say why
    if not all(word in text for word in di_engine.NAMES):
        return False
    try:
        return bound_names(parse(text)) >= di_engine.NAMES
    except LineError:
        return True  # what may be foreign is not run


def import_experiment(name: str, level: str | None, *, accept: bool) -> ImportedPreset:
    """The preset that `FILE` or `FILE:CHOICE` amounts to, and what became of each key.

    Raises:
        InputError: also if a key that changes learning is unsupported, and that is not accepted.
    """
    file, choice = _split(name)
    try:
        imported = _translate(file, choice, level)
    except LineError as error:
        raise InputError(f"{file}, {error}") from None
    if (missing := imported.report.of(KeyFate.UNSUPPORTED)) and not accept:
        raise InputError(
            f"{file} has settings that change learning, and that Coach does not support:"
            + "".join(f"\n  {each}" for each in missing)
            + "\nTo go on without them, add --accept_unsupported to `coach -p` or `coach import`."
        )
    return imported


def _translate(file: str, choice: str | None, level: str | None) -> ImportedPreset:
    path = Path(file).expanduser()
    if not is_foreign(file) and path.is_file():
        raise InputError(
            f"{file} is not another toolkit's experiment. Coach reads RLlib and RL Zoo files "
            "(.yaml, .yml), and DI-engine modules (.py) that set main_config and create_config."
        )
    text = decode_text(read_bytes(path, "The command", MAX_BYTES))
    if path.suffix.lower() == ".py":
        tree = parse(text)
        assert isinstance(tree, ast.Module)
        experiments = di_engine.experiments(tree, path)
    elif not (experiments := rllib.experiments(document := read_yaml(text), path)):
        experiments = zoo.experiments(document, path)
        if experiments and level and not choice:
            choice = zoo.entry_for(level, experiments, file)
    if not experiments:
        raise LineError(
            1,
            "there is no experiment here. One of RLlib has `run` and `config`, and an entry of "
            "the RL Zoo has `n_timesteps` and `policy`.",
        )
    return choose(file, experiments, choice, level).translate(level)


def _split(name: str) -> tuple[str, str | None]:
    for suffix in (*_YAML, ".py"):
        if (at := name.lower().rfind(f"{suffix}:")) > 0:
            return name[: at + len(suffix)], name[at + len(suffix) + 1 :]
    return name, None
