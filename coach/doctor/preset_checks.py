"""`coach doctor -p PRESET`: what would spoil a run, found without training."""

from collections.abc import Callable, Iterator
from statistics import fmean

from coach.console.formats import number
from coach.demonstrations.progress import counted
from coach.doctor.findings import Diagnosis, Fault, Note, Remark, endless_episode
from coach.doctor.isolation import run_apart
from coach.doctor.machine_checks import judge_gpu, judge_memory
from coach.doctor.observation_checks import judge_part
from coach.doctor.random_play import PlayConfig, PlayResult
from coach.doctor.reward_checks import judge_rewards
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.preprocessing.observer import Measurements
from coach.simulator import Simulator
from coach.training.builder import build_agent, check_parts

MIN_STEPS, MOST_STEPS = 1000, 10_000_000


def examine_preset(
    preset: Preset,
    steps: int = MIN_STEPS,
    play: Callable[[PlayConfig, float], PlayResult] = run_apart,
) -> Diagnosis:
    """Play `steps` at random, and build the agent. `play` takes a plan and a step's time-out.

    Raises:
        InputError: if a run would refuse the preset before it makes an environment.
    """
    if not 0 < steps <= MOST_STEPS:
        raise InputError(f"The doctor plays {MIN_STEPS:,} to {MOST_STEPS:,} steps, not {steps:,}.")
    asked, steps = steps, max(steps, MIN_STEPS)
    preset = validate(preset)
    simulator = check_parts(preset)
    simulator.require(envs := preset.num_threads * preset.env.envs_per_worker)
    if preset.cluster is None:
        simulator.require_locally(envs)
    plan = PlayConfig(
        preset.env,
        preset.rescaling_interpolation_type,
        Measurements.wanted_by(preset.agent),
        preset.seed or 0,
        steps,
        preset.max_evaluation_steps,
    )
    trial = play(plan, preset.worker_timeout_sec)

    report = Diagnosis(f"{type(preset).__name__}, in {simulator.name}")
    if asked < steps:
        report.add(Note(f"--steps was raised to {steps:,}: fewer would say too little."))
    if trial.steps:
        report.add(Note(_played(trial)))
    if trial.failure:
        report.add(_broken(trial))
    if trial.env_spec is None:
        return report
    for reading in trial.readings:
        part, labels = trial.env_spec.inputs[reading.name], reading.name in simulator.label_images
        remarks = judge_part(preset, reading, part, labels=labels)
        # A few steps say nothing of what is typical.
        report.add(*(each for each in remarks if trial.steps >= steps or _is_certain(each)))
    if trial.steps < steps:
        return report
    report.add(*_endless(preset, trial), *_unseeded(simulator, trial))
    try:
        agent = build_agent(preset, trial.env_spec, envs, seed=0)
    except InputError as error:
        fix = "Choose another agent.type, or change what that names."
        report.add(Fault("unfit-agent", str(error), "agent.type", fix))
        report.add(*judge_rewards(preset, trial, learned_from=False))
    else:
        report.add(*judge_rewards(preset, trial, learned_from=agent.uses_rewards))
        report.add(*judge_memory(preset, trial, agent))
    report.add(*judge_gpu())
    return report


def _is_certain(remark: Remark) -> bool:
    return isinstance(remark, Fault) and remark.kind in ("not-finite", "outside-space")


def _played(trial: PlayResult) -> str:
    each = number(float(f"{1e3 * trial.seconds / trial.steps:.2g}"))
    text = f"{counted(trial.steps, 'random step')} took {each} ms each"
    if not trial.lengths:
        return f"{text}."
    episodes = counted(len(trial.lengths), "episode")
    return f"{text}, and finished {episodes} of {fmean(trial.lengths):,.0f} steps on average."


def _broken(trial: PlayResult) -> Fault:
    when = f"After {counted(trial.steps, 'step')}: " * bool(trial.steps)
    return Fault(
        "broken-environment",
        f"{when}{trial.failure}",
        "env.level",
        "Mend the environment that env.level names, and ask again: the checks stopped there.",
    )


def _endless(preset: Preset, trial: PlayResult) -> Iterator[Remark]:
    if trial.unfinished >= preset.max_evaluation_steps:
        yield endless_episode(trial.unfinished)
    elif trial.unfinished > max(trial.lengths, default=0):
        yield Note(
            f"An episode was still going after {trial.unfinished:,} steps. To see whether it "
            f"ends, give --steps {sum(trial.lengths) + preset.max_evaluation_steps}."
        )


def _unseeded(simulator: Simulator, trial: PlayResult) -> Iterator[Remark]:
    if trial.parts_at is None:
        return
    where = f"at step {trial.parts_at:,}" if trial.parts_at else "at the first reset"
    text = f"The same seeds and actions gave something else {where}, so no episode can be repeated."
    if simulator.costly:  # a server, which has a clock of its own
        yield Note(text)
        return
    yield Fault(
        "unseeded",
        text,
        "env.level",
        "In the environment that env.level names, start reset with super().reset(seed=seed), draw "
        "only from self.np_random, and keep nothing from one episode to the next.",
    )
