"""Checking `env.evaluation_arguments` before training, and not at the first evaluation."""

from contextlib import closing

from coach.errors import InputError
from coach.preprocessing.spaces import Space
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
        _require_same_spaces(training, evaluation)


def _require_same_spaces(training: EnvPool, evaluation: EnvPool) -> None:
    trained = training.interface
    evaluated = evaluation.interface
    if trained.action_space != evaluated.action_space:
        raise _changed_spaces("actions", trained.action_space, evaluated.action_space)
    if (
        training.env_spec.inputs != evaluation.env_spec.inputs
        or training.env_spec.masked != evaluation.env_spec.masked
    ):
        raise _changed_spaces(
            "observations", trained.observation_space, evaluated.observation_space
        )


def _changed_spaces(what: str, in_training: Space, in_evaluation: Space) -> InputError:
    return InputError(
        f"env.evaluation_arguments changes the {what}: training has {in_training}, and evaluation "
        f"{in_evaluation}. One policy must fit both, with a mask in both or neither."
    )
