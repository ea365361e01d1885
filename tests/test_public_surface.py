"""Nothing becomes public, or stops being so, by accident.

After a deliberate change, `python tests/test_public_surface.py` writes the list anew.
"""

import dataclasses
import importlib
import inspect
import re
from enum import Enum
from pathlib import Path

from coach import Parameters
from coach.cli.flags import TOOLS, make_parser, make_tool_parser

ROOT = Path(__file__).parents[1]
SNAPSHOT = Path(__file__).with_name("public_surface.txt")
PARTS = ("coach.agents", "coach.losses", "coach.memories", "coach.networks")
MODULES = ("coach", *PARTS, "coach.demonstrations", "coach.presets", "coach.testing")
MEMBERS = {
    "ActionTransform": "__call__ graph",
    "Agent": """
        action_transform anneal checkpoint_fields env_spec episode_fields learner loss main_loss
        main_optimizer make_memory make_optimizer make_target network networks params preset random
        steps train_step
    """,
    "Batch": "actions discounts info observations rewards",
    "CrossQAgent": "critic_loss",
    "DDPGAgent": "actor_optimizer critic_optimizer next_values target",
    "DQNAgent": "q_targets target",
    "Distribution": "entropy kl log_prob mean std",
    "Exploration": """
        best choose envs logits means parameters prepare start_episodes stds steps training
    """,
    "Head": "input_names output_name",
    "LayerFactory": "hidden output",
    "Learner": "every rate_factor",
    "NetworkFactory": "policy q value",
    "NetworkOutputs": "policy q value",
    "Observations": "part",
    "Optimizer": "minimize",
    "PolicyNetwork": "__call__ sample",
    "PolicyOptimizationAgent": "surrogate targets",
    "QNetwork": "__call__ first minimum",
    "ReplayBuffer": "sample_ids",
    "RolloutBatch": "advantages is_last old_policy old_values returns",
    "SACAgent": "actor_step temperature",
    "TargetNetwork": "network update",
    "Transitions": "action_noise next_action_noise next_observations weights",
    "ValueNetwork": "__call__",
}
"""Of the agents and their parts, only these members are public."""


def arguments(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return re.sub(r"<.*?>(?=[,)])", "...", str(inspect.Signature(bare)))


def members(module, cls):
    """The fields of parameter classes are held by docs/parameters.md."""
    if module in PARTS:
        return MEMBERS.get(cls.__name__, "").split()
    if issubclass(cls, Parameters):
        return []
    if issubclass(cls, Enum):
        return list(cls.__members__)
    fields = (
        [each.name for each in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    names = {*vars(cls), *vars(cls).get("__annotations__", ()), *fields}
    return sorted(name for name in names if not name.startswith("_"))


def described(name, value):
    return name + (arguments(value) if inspect.isfunction(value) else "")


def surface():
    for name in MODULES:
        module = importlib.import_module(name)
        for export in sorted(module.__all__):
            value = getattr(module, export)
            yield described(f"{name}.{export}", value)
            if isinstance(value, type) and value.__name__ == export:  # not a second name for it
                for member in members(name, value):
                    yield described(f"{name}.{export}.{member}", getattr(value, member, None))
    for parser in (make_parser(), *map(make_tool_parser, TOOLS)):
        for action in parser._actions:
            choices = f" {{{','.join(action.choices)}}}" if action.choices else ""
            yield f"{parser.prog} {' '.join(action.option_strings) or action.metavar}{choices}"


def test_the_surface_is_the_listed_one():
    assert list(surface()) == SNAPSHOT.read_text().splitlines(), __doc__


def test_the_manual_and_the_examples_import_only_what_is_public():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.py")]
    text = "\n".join(file.read_text() for file in files)
    imports = re.findall(r"^ *from (coach[\w.]*) import (\([^)]*|[\w, ]*)", text, re.MULTILINE)
    used = {f"{module}.{name}" for module, names in imports for name in re.findall(r"\w+", names)}
    used |= set(re.findall(r"(?:`|import )(coach(?:\.\w+)+)", text)) - {"coach.simulators"}
    assert len(used) > 20
    assert used - {*MODULES, *(line.partition("(")[0] for line in surface())} == set()


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in surface()))
