"""Does a run survive kills, lost workers and time? The exit status is 1 if it does not. Linux only.

python benchmarks/faults.py kills [PRESET ...]   # SIGKILL at 10 random moments of each, and resume
python benchmarks/faults.py simulators           # the same, once on each real simulator
python benchmarks/faults.py workers              # 100 workers killed in one run
python benchmarks/faults.py memory [PRESET]      # a million steps
python benchmarks/faults.py saving               # a full Atari replay: 8 GB of memory, 10 of disk
"""

import argparse
import csv
import json
import multiprocessing
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import psutil

import coach
from coach.catalog import find_preset
from coach.cli.main import main as command
from coach.console.console import Console
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from coach.runs.counters import Counters
from coach.training.builder import Builder, load_tensorflow
from coach.training.checkpointer import DEFAULT_SECONDS_BETWEEN_SAVES, Checkpointer
from coach.training.evaluator import PolicyEvaluator
from coach.training.loop import Trainer
from coach.training.run import build_trainer
from coach.visualization import learning_curve
from coach.workers.seeds import SeedStream

FORK = multiprocessing.get_context("fork")
"""Safe while TensorFlow has only been imported, and it spares each run that import."""
EVALUATED = "evaluation_episodes=2; evaluate_every_x_steps={}; max_evaluation_steps=200"
SMALL = "agent.embedder_layers=[(4, 8, 8)]; agent.middleware_layers=[16]; evaluation_episodes=0"
AGENTS = {
    "CartPole_A3C -n 2 --steps 5000": EVALUATED.format(3000),
    "CartPole_PPG --steps 5000": EVALUATED.format(3000),
    "CartPole_Rainbow --steps 2000": EVALUATED.format(1000),
    "Pendulum_SAC --steps 1600": EVALUATED.format(800),
    "CartPole_A2C -n 2 --steps 3000": EVALUATED.format(1500) + "; agent.middleware_type=LSTM",
}
SIMULATORS = {
    "Pong_A3C -lvl ALE/Breakout-v5 --steps 800": SMALL,
    "Doom_Basic_A3C --steps 400": SMALL,
    "Carla_A3C -n 2 --steps 200": SMALL + "; env.episode_max_time=4000",
    "InvertedPendulum_A3C -lvl Hopper-v5 --steps 2000": "evaluation_episodes=0",
    "LunarLander_ClippedPPO --steps 6000": "evaluation_episodes=0",
    "Miner_A3C --steps 1000": SMALL + "; env.use_native_batch=False",
}


PHASES = "between those", "in training", "in an evaluation", "in a save"


class Child:
    """`coach` with these arguments, in a process of its own, which shows what it is doing."""

    def __init__(self, folder, *arguments):
        self._log, self._phase = Path(f"{folder}.log"), FORK.RawValue("b")
        self._steps = FORK.RawValue("q", -1)
        self._process = FORK.Process(target=self._run, args=(list(map(str, arguments)),))
        self._process.start()

    def _run(self, arguments):
        methods = (Trainer, "run"), (PolicyEvaluator, "evaluate"), (Checkpointer, "_write")
        for phase, (cls, name) in enumerate(methods, 1):
            setattr(cls, name, self._showing(phase, getattr(cls, name)))
        Console.progress = lambda _, counters, __: setattr(self._steps, "value", counters.steps)
        learning_curve.draw_curve = lambda *_, **__: None  # it takes longer than these runs
        with self._log.open("a") as log, redirect_stdout(log), redirect_stderr(log):
            sys.exit(command(arguments))

    def _showing(self, phase, method):
        def shown(*args, **options):
            before, self._phase.value = self._phase.value, phase
            result = method(*args, **options)
            self._phase.value = before
            return result

        return shown

    def kill_after(self, step, chance):
        """Within 5 ms of that step; or, one time in four, of the start of the next save."""
        self._wait_until(lambda: self._steps.value >= step)
        if chance.random() < 0.25:
            self._wait_until(lambda: PHASES[self._phase.value] == "in a save")
        return self.finish(chance.uniform(0, 0.005))

    def _wait_until(self, condition):
        while self._process.is_alive() and not condition():
            time.sleep(0.001)

    def finish(self, seconds=None):
        """Kills it after `seconds`. Returns what it was doing then; or nothing, if it was done."""
        self._process.join(seconds)
        self._process.kill()
        self._process.join()
        if self._process.exitcode > 0:
            sys.exit(f"A run failed:\n{self._log.read_text()}")
        return self._process.exitcode and PHASES[self._phase.value]


def outcome(folder):
    with (folder / "episodes.csv").open() as file:
        rows = [*csv.DictReader(file)]
    rows += map(json.loads, (folder / "signals.jsonl").read_text().splitlines())
    summary = json.loads((folder / "summary.json").read_text())
    keys = "weights_sha256", "evaluation_return"
    return [summary[key] for key in keys], [row | {"seconds": None} for row in rows]


def kill_and_resume(cases, count, options, scratch):
    """A run that saves every 0.02 s is killed and resumed `count` times, and then ends.

    If it ends sooner, another takes the remaining kills. The unbroken one saves only at its ends.
    """
    load_tensorflow()
    all_are_same = True
    for number, (flags, fields) in enumerate(cases.items()):
        if options.presets and flags.split()[0] not in options.presets:
            continue
        chance = random.Random(f"{options.seed} {number}")
        start = ["-p", *flags.split(), "--seed", number, "-cp", f"learner_threads=1; {fields}"]
        Child(whole := scratch / str(number), *start, "-ep", whole).finish()
        moments, steps, is_same = [], [], True
        while len(moments) < count:
            run = Path(tempfile.mkdtemp(dir=scratch))
            child = Child(run, *start, "-ep", run, "-s", 0.02)
            span = range(int(flags.split()[-1]) * 9 // 10)
            for target in sorted(chance.sample(span, count - len(moments))):
                if not (moment := child.kill_after(target, chance)):
                    break
                moments.append(moment)
                has_saved = (run / "checkpoints/latest.npz").exists()
                steps.append(has_saved and Checkpoint.read(run, "latest").counters["env_steps"])
                child = Child(run, "--resume", run)
            child.finish()
            is_same &= outcome(run) == outcome(whole)
        print(f"{flags}: {'identical' if is_same else 'DIFFERENT'}; {dict(Counter(moments))}")
        print("  resumed at steps", *map(int, steps), flush=True)
        all_are_same &= is_same
    return all_are_same


def kills(flags, scratch):
    return kill_and_resume(AGENTS, 10, flags, scratch)


def simulators(flags, scratch):
    return kill_and_resume(SIMULATORS, 1, flags, scratch)


def workers(flags, scratch):
    """Every 1,000 steps, a thread kills one of four workers a moment later."""
    chance, killed = random.Random(flags.seed), set()

    class Killer(coach.Callback):
        def on_update(self, progress, signals):
            if len(killed) < min(progress.env_steps // 1000, 100):
                victim = chance.choice([*set(psutil.Process().children()) - killed])
                killed.add(victim)
                threading.Timer(chance.uniform(0, 0.01), victim.kill).start()

    preset = find_preset("CartPole_ClippedPPO")
    preset.env.envs_per_worker, preset.evaluation_episodes = 2, 20
    preset.max_worker_restarts = 10  # a good episode is long, and few end between kills
    with (scratch / "warnings").open("w") as log, redirect_stderr(log):
        run = coach.train(preset, 105_000, None, 4, flags.seed, scratch / "run", callbacks=Killer())
    restarts, score = run.summary["worker_restarts"], run.summary["evaluation_return"]
    print(f"{len(killed)} kills, {restarts} restarts, and an evaluation return of {score:g}.")
    return len(killed) == restarts == 100 and score >= preset.test_min_return_threshold


def memory(flags, scratch):
    """The learner and all its offspring, after each twentieth of the run from the fourth on."""
    samples = {}

    class Meter(coach.Callback):
        def on_update(self, progress, signals):
            if (part := progress.env_steps // 50_000) >= 4 and part not in samples:
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                sizes = [each.memory_info().rss / 1e6 for each in family]
                samples[part] = sizes[0], sum(sizes[1:]), sum(each.num_fds() for each in family)

    preset = find_preset(name := (*flags.presets, "CartPole_A2C")[0])
    preset.env.envs_per_worker, preset.save_model_sec = 32, 2
    preset.evaluate_every_x_steps, preset.evaluation_episodes = 50_000, 2
    preset.visualization.tensorboard = True
    if name == "CartPole_DQN":  # fewer updates, or it takes many minutes
        preset.agent.num_transitions_in_experience_replay = 100_000
        preset.agent.num_consecutive_training_steps = 1
    run = coach.train(preset, 1_000_000, None, 2, flags.seed, scratch / name, callbacks=Meter())
    columns = np.array([*samples.values()]).T
    lowest_so_far = np.minimum.accumulate(columns, axis=1)
    growths = (columns / lowest_so_far).max(1) - 1
    for label, values, growth in zip(
        ("learner MB", "workers MB", "files"), columns, growths, strict=True
    ):
        print(f"{label}, grew by at most {growth:.2%}:", *values.round().astype(int))
    seconds = run.summary["phase_seconds"]["saving"], run.summary["seconds"]
    print(f"Saving every 2 s took {seconds[0] / seconds[1]:.2%} of {seconds[1]:.0f} s.")
    return growths.max() < 0.05


def saving(flags, scratch):
    """`Atari_DQN`'s own checkpoints, with a replay that is filled with noise and not by playing."""
    preset = validate(find_preset("Atari_DQN"))
    builder, noise = Builder(preset, Console(quiet=True)), np.random.default_rng(flags.seed)
    envs = preset.env.envs_per_worker
    with closing(builder.pool(envs, SeedStream())) as pool:
        agent = builder.agent(pool.env_spec, envs)
        evaluator = builder.training_evaluator(agent)
        trainer = build_trainer(
            builder, agent, pool, evaluator, Counters(), scratch, (), ExitStack()
        )
        replay, ((key, stacked),) = agent.memory.storage, pool.observations(pool.idle()).items()
        frames = noise.integers(256, size=(1000, *stacked.shape[1:-1], 1), dtype=np.uint8)
        zeros = np.zeros(999, np.float32)
        fields = {"action": zeros[:, np.newaxis], "reward": zeros, "discount": zeros}

        def add_and_save(transitions):
            for _ in range(transitions // 1000):
                frames[:, 0, :, 0] = noise.integers(256, size=frames.shape[::2])
                replay.add_episode({key: frames}, fields)
            before, began = set(scratch.glob("checkpoints/blocks/*")), time.perf_counter()
            trainer.checkpointer.save()
            share = (seconds := time.perf_counter() - began) / DEFAULT_SECONDS_BETWEEN_SAVES
            written = sum(
                p.stat().st_size for p in {*scratch.glob("checkpoints/blocks/*")} - before
            )
            print(
                f"{transitions:,} new of {replay.ring.end - replay.ring.oldest:,} transitions: "
                f"{written / 1e9:.2f} GB in {seconds:.1f} s, {share:.2%} of the default period",
                flush=True,
            )
            return share

        return max(map(add_and_save, (1_000_000, 300_000, 0))) < 0.03


def main():
    parts = {part.__name__: part for part in (kills, simulators, workers, memory, saving)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("presets", nargs="*", help="of kills, simulators or memory: only these")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(not parts[flags.part](flags, Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
