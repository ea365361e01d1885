"""`coach doctor -p PRESET`: finding faults without training."""

import copy
from collections.abc import Callable, Iterator
from statistics import fmean

from coach.console.formats import counted, number
from coach.doctor.findings import Diagnosis, Fault, Note, Remark, endless_episode
from coach.doctor.game_checks import check_game, check_policies
from coach.doctor.gpu_checks import check_gpu
from coach.doctor.isolation import run_apart
from coach.doctor.observation_checks import check_observation
from coach.doctor.random_play import PlayConfig, PlayResult
from coach.doctor.resource_checks import check_memory, describe_machine
from coach.doctor.reward_checks import check_rewards
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.policies import needs_state
from coach.parameters.validation import validate
from coach.preprocessing.observer import Measurements
from coach.simulator import Simulator
from coach.training.builder import build_agent, check_parts

MIN_STEPS = 1000
MAX_STEPS = 10_000_000


def examine_preset(
    preset: Preset,
    steps: int = MIN_STEPS,
    play: Callable[[PlayConfig, float], PlayResult] = run_apart,
) -> Diagnosis:
    """Step a preset's environment at random, build its agent, and check both.

    Args:
        preset: the preset to examine.
        steps: how many random steps to take. It is raised to `MIN_STEPS`.
        play: runs the random play, given its config and the time-out of one step.

    Raises:
        InputError: if a run would refuse the preset before it makes an environment.
    """
    if not 0 < steps <= MAX_STEPS:
        raise InputError(f"The doctor plays {MIN_STEPS:,} to {MAX_STEPS:,} steps, not {steps:,}.")
    asked = steps
    steps = max(steps, MIN_STEPS)
    preset = validate(preset)
    simulator = check_parts(preset)
    envs = preset.num_threads * preset.env.envs_per_worker
    simulator.require(envs)
    if preset.cluster is None:
        simulator.require_locally(envs)
    config = PlayConfig(
        preset.env,
        preset.rescaling_interpolation_type,
        Measurements.wanted_by(preset.agent),
        preset.seed or 0,
        steps,
        preset.max_evaluation_steps,
        needs_state(preset),
    )
    played = play(config, preset.worker_timeout_sec)

    diagnosis = Diagnosis(f"{type(preset).__name__}, in {simulator.name}")
    if asked < steps:
        diagnosis.add(Note(f"--steps was raised to {steps:,}: fewer would say too little."))
    if played.steps:
        diagnosis.add(Note(_describe_play(played)))
    if played.failure:
        diagnosis.add(_broken_environment(played))
    if played.env_spec is None:
        return diagnosis
    if played.game:
        diagnosis.add(*check_game(played, is_complete=played.steps >= steps))
    for stats in played.observation_stats:
        part = played.env_spec.inputs[stats.name]
        is_labels = stats.name in simulator.label_images
        remarks = check_observation(preset, stats, part, is_labels=is_labels)
        # A few steps say nothing of what is typical.
        diagnosis.add(*(each for each in remarks if played.steps >= steps or _is_certain(each)))
    if played.steps < steps:
        return diagnosis
    diagnosis.add(*_check_episodes_end(preset, played), *_check_seeding(simulator, played))
    diagnosis.add(describe_machine())
    check_learners = check_policies if played.game else _check_agent
    diagnosis.add(*check_learners(preset, played, envs), check_gpu(preset))
    return diagnosis


def _check_agent(preset: Preset, played: PlayResult, envs: int) -> Iterator[Remark]:
    """Build the agent, and check the rewards that it would learn from and the memory."""
    assert played.env_spec
    on_cpu = copy.deepcopy(preset)
    on_cpu.device = "cpu"  # a broken GPU could abort this process
    try:
        agent = build_agent(on_cpu, played.env_spec, envs, seed=0)
    except InputError as error:
        fix = "Choose another agent.type, or change what that names."
        yield Fault("unfit-agent", str(error), "agent.type", fix)
        yield from check_rewards(preset, played, learned_from=False)
    else:
        yield from check_rewards(preset, played, learned_from=agent.uses_rewards)
        yield from check_memory(preset, played, [agent])


def _is_certain(remark: Remark) -> bool:
    """Whether a remark holds even if the play stopped early."""
    return isinstance(remark, Fault) and remark.kind in ("not-finite", "outside-space")


def _describe_play(played: PlayResult) -> str:
    milliseconds = number(float(f"{1e3 * played.seconds / played.steps:.2g}"))
    text = f"{counted(played.steps, 'random step')} took {milliseconds} ms each"
    if not played.lengths:
        return f"{text}."
    episodes = counted(len(played.lengths), "episode")
    return f"{text}, and finished {episodes} of {fmean(played.lengths):,.0f} steps on average."


def _broken_environment(played: PlayResult) -> Fault:
    when = f"After {counted(played.steps, 'step')}: " if played.steps else ""
    return Fault(
        "broken-environment",
        f"{when}{played.failure}",
        "env.level",
        "Fix the environment that env.level names, and ask again: the checks stopped there.",
    )


def _check_episodes_end(preset: Preset, played: PlayResult) -> Iterator[Remark]:
    if played.unfinished >= preset.max_evaluation_steps:
        yield endless_episode(played.unfinished, is_game=played.game is not None)
    elif played.unfinished > max(played.lengths, default=0):
        yield Note(
            f"An episode was still going after {played.unfinished:,} steps. To see whether it "
            f"ends, give --steps {sum(played.lengths) + preset.max_evaluation_steps}."
        )


def _check_seeding(simulator: Simulator, played: PlayResult) -> Iterator[Remark]:
    if played.diverged_at is None:
        return
    where = f"at step {played.diverged_at:,}" if played.diverged_at else "at the first reset"
    text = f"The same seeds and actions gave something else {where}, so no episode can be repeated."
    if simulator.costly:  # a server, whose timing a seed does not control
        yield Note(text)
        return
    seeding = "super().reset(seed=seed)"
    if played.game:  # PettingZoo's base classes have no generator
        seeding = "self.np_random = np.random.default_rng(seed)"
    yield Fault(
        "unseeded",
        text,
        "env.level",
        f"In the environment that env.level names, start reset with {seeding}, draw only from "
        "self.np_random, and keep nothing from one episode to the next.",
    )
