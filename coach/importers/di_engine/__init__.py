"""DI-engine's config modules."""

import ast
import functools
from pathlib import Path

from coach.importers.common_settings import refuse_algorithm
from coach.importers.di_engine import defaults, off_policy, offline, on_policy
from coach.importers.di_engine.environment import read_environment
from coach.importers.di_engine.own_model import read_own_model
from coach.importers.di_engine.sparse_rewards import read_hindsight, read_rnd
from coach.importers.documents import (
    LineError,
    SourceDict,
    UnevaluatedCode,
    printable,
    require_within_limits,
)
from coach.importers.experiments import Experiment
from coach.importers.python_reader import ModuleReader
from coach.importers.report import KeyFate
from coach.importers.translation import ImportedPreset, Translation
from coach.parameters.kinds import Count, Natural

NAMES = frozenset({"main_config", "create_config"})
"""A module that binds these is DI-engine's."""

ALGORITHMS = on_policy.ALGORITHMS | off_policy.ALGORITHMS | offline.ALGORITHMS

_POSITIONAL = ("seed", "env_setting", "model", "max_train_iter", "max_env_step")
_KINDS = (
    "",
    "_onpolicy",
    "_onpolicy_ppg",
    "_bc",
    "_offline",
    "_reward_model_onpolicy",
    "_reward_model_offpolicy",
)
_PIPELINES = tuple(f"serial_pipeline{kind}" for kind in _KINDS)
_ONLY_LOOKING = ("print", "pprint", "len", "isinstance", "dump", "dumps", "save_config")


def experiments(tree: ast.Module, path: Path) -> list[Experiment]:
    return [Experiment(path.stem, functools.partial(_translate, ModuleReader(tree), path))]


def _translate(module: ModuleReader, path: Path, level: str | None) -> ImportedPreset:
    t = _gather(module)
    t.defaults = dict(defaults.COMMON)
    algorithm = t.get(key := "create_config.policy.type", str).removesuffix("_command")
    if algorithm not in ALGORITHMS:
        refuse_algorithm(algorithm, t.line_of(key), ALGORITHMS)
    t.defaults = defaults.COMMON | defaults.BY_ALGORITHM[algorithm]

    read_environment(t, level)
    t.copy({"__main__.seed": "seed", "env.n_evaluator_episode": "evaluation_episodes"})
    episodes, envs = t.fields["evaluation_episodes"], t.get("env.evaluator_env_num", Count | None)
    t.set("evaluation_envs", None if envs == min(episodes, 8) else envs, "env.evaluator_env_num")
    if t.get("__main__.max_env_step", Natural) < defaults.NEVER:
        t.copy({"__main__.max_env_step": "num_env_steps"})
    t.dead("__main__.max_env_step", "no run gets that far")

    model = t.raw("__main__.model")
    ALGORITHMS[algorithm](t, None if model is None else read_own_model(module, model))
    read_rnd(t)
    read_hindsight(t)
    t.mapped(key, f"the agent is {t.agent.__name__}")
    t.explain(KeyFate.DEAD, defaults.DEAD)
    t.explain(KeyFate.HARMLESS, defaults.HARMLESS)
    t.explain(KeyFate.UNSUPPORTED, defaults.UNSUPPORTED)
    return t.finish(algorithm, f"DI-engine's {algorithm}, from {printable(path.name)}")


def _gather(module: ModuleReader) -> Translation:
    """The keys of the two configs, as the pipeline gets them, and the pipeline's arguments."""
    pipeline = next((call for call in module.calls if call.last_name in _PIPELINES), None)
    configs = [module.names.get("main_config"), module.names.get("create_config")]
    match pipeline and [*pipeline.arguments, pipeline.keywords.get("input_cfg")]:
        case [[SourceDict(), SourceDict()] as handed, *_]:
            configs = list(handed)
    main, create = map(_config, ("main_config", "create_config"), configs)

    t = Translation(main.line)
    t.add(main)
    t.add(create, "create_config.")
    if pipeline:
        arguments = SourceDict(
            zip(_POSITIONAL, pipeline.arguments[1:], strict=False), pipeline.line
        )
        arguments.take(pipeline.keywords)
        arguments.pop("input_cfg", None)
        require_within_limits(arguments, pipeline.line)
        t.add(arguments, "__main__.")
        if any(line <= pipeline.line for line in module.loops):
            t.depart("Of the file's loop, this is the first run.")
    for call in module.calls:
        if call.last_name not in (*_PIPELINES, *_ONLY_LOOKING, *module.classes):
            reason = "it is handed a config, and Coach runs only the plain training loop"
            t.remark(f"{call.name}(…)", call.line, KeyFate.UNSUPPORTED, reason)
    for line in dict.fromkeys(module.skipped):
        reason = "it may change a config, and cannot be followed without running it"
        t.remark("a statement", line, KeyFate.UNSUPPORTED, reason)
    return t


def _config(name: str, value: object) -> SourceDict:
    if not isinstance(value, SourceDict):
        raise LineError(
            value.line if isinstance(value, UnevaluatedCode) else 1,
            f"{name} cannot be worked out without running code. Write it out in this file, "
            "as dict(...).",
        )
    require_within_limits(value, value.line)
    return value
