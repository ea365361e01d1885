"""Checking `env.evaluation_arguments` before training, and not at the first evaluation."""

from contextlib import closing

from coach.errors import InputError
from coach.training.builder import Builder
from coach.workers.pool import EnvPool
from coach.workers.seeds import FINAL_EVALUATION, SeedStream, separate_global_generators


def check_evaluation_arguments(builder: Builder, training: EnvPool) -> None:
    """Make one evaluation environment, and refuse it if the agent could not act in it."""
    preset = builder.preset
    if not preset.env.evaluation_arguments:
        return
    if not preset.evaluation_episodes:
        builder.console.warn("env.evaluation_arguments has no effect: evaluation_episodes is 0.")
        return
    if builder.simulator.costly:
        raise InputError(
            "env.evaluation_arguments cannot take effect, since this simulator evaluates in its "
            "training environments. Remove it, and afterwards use --evaluate with -cp."
        )
    with (
        separate_global_generators(builder.seed),
        closing(builder.pool(1, SeedStream(FINAL_EVALUATION), may_batch=False)) as evaluation,
    ):
        ours, theirs = training.env_spec, evaluation.env_spec
    same_actions = training.interface.action_space == evaluation.interface.action_space
    if ours.inputs != theirs.inputs or ours.masked != theirs.masked or not same_actions:
        role = "observation" if same_actions else "action"
        raise InputError(
            f"env.evaluation_arguments changes the {role}s: training has "
            f"{getattr(training.interface, f'{role}_space')}, and evaluation "
            f"{getattr(evaluation.interface, f'{role}_space')}. One policy must fit both, with "
            "a mask in both or neither."
        )
