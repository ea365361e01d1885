"""RLlib experiments in Tune's YAML, with the old names of its keys and the new."""

import functools
import re
from pathlib import Path

from coach.importers.common_settings import refuse_algorithm
from coach.importers.documents import LineError, SourceDict, brief, printable
from coach.importers.experiments import Experiment
from coach.importers.report import KeyFate
from coach.importers.rllib import competition, defaults, names, off_policy, on_policy
from coach.importers.rllib.environment import read_environment
from coach.importers.rllib.grids import GridPoint, at_point, points
from coach.importers.rllib.running import read_run
from coach.importers.translation import ImportedPreset, Translation

ALGORITHMS = on_policy.ALGORITHMS | off_policy.ALGORITHMS | {"PPG": competition.ppg}


def experiments(document: SourceDict, path: Path) -> list[Experiment]:
    if "env" in document or _is_experiment(document):  # one trial's own file
        document = SourceDict([(path.stem, document)], document.line)
        specs = document
    else:
        specs = SourceDict((name, spec) for name, spec in document.items() if _is_experiment(spec))
    return [
        Experiment(
            name,
            functools.partial(_translate, path, document, name, point),
            level=next((str(value) for at, value in point if at[-1] == "env"), ""),
            variant=", ".join(f"{at[-1]}={brief(value)}" for at, value in point),
        )
        for name, spec in specs.items()
        for point in points(spec)
    ]


def _is_experiment(value: object) -> bool:
    return isinstance(value, SourceDict) and ("run" in value or {"env", "config"} <= value.keys())


def _translate(
    path: Path, document: SourceDict, name: str, point: GridPoint, level: str | None
) -> ImportedPreset:
    t = Translation(document.line_of(name))
    if name in document.repeated:
        t.remark(name, document.repeated[name], KeyFate.DEAD, f"line {t.line} replaces it")
    spec = at_point(document[name], point)
    config = spec.pop("config") if isinstance(spec.get("config"), SourceDict) else SourceDict()
    t.add(spec)
    t.add(config)
    is_recent = any(mark in key for key in t for mark in names.MARKS_OF_RECENT_FILES)
    t.rename(names.RENAMED)
    algorithm = _algorithm(t, path)
    t.defaults = defaults.COMMON | defaults.BY_ALGORITHM[algorithm]
    if is_recent:
        t.defaults |= defaults.RECENT.get(algorithm, {})

    read_environment(t, level)
    ALGORITHMS[algorithm](t)
    t.mapped("run", f"the agent is {t.agent.__name__}")
    read_run(t)
    t.explain(KeyFate.DEAD, names.DEAD)
    t.explain(KeyFate.HARMLESS, names.HARMLESS)
    t.explain(KeyFate.UNSUPPORTED, names.UNSUPPORTED)
    variant = "".join(f", {at[-1]}={brief(value)}" for at, value in point)
    title = f"RLlib's {algorithm}, from {printable(f'{name}{variant}')} in {printable(path.name)}"
    return t.finish(algorithm, title)


def _algorithm(t: Translation, path: Path) -> str:
    """A trial's own file has no `run`, but Tune puts the algorithm in its folder's name."""
    known = {name.lower(): name for name in ALGORITHMS}
    if "run" not in t:
        words = re.findall(r"[a-z0-9]+", f"{path.stem} {path.resolve().parent.name}".lower())
        if found := [known[word] for word in words if word in known and word != "ppg"]:
            return found[0]
        raise LineError(t.line, "this names no algorithm. Add a line such as `run: PPO`.")
    name = t.get("run", str)
    if name == competition.NAME:
        return "PPG"
    if name.lower() not in known or name.lower() == "ppg":
        supported = [competition.NAME if each == "PPG" else each for each in ALGORITHMS]
        refuse_algorithm(name, t.line_of("run"), supported)
    return known[name.lower()]
