"""Train the RL Zoo's settings as Coach imports them, and set the scores beside the Zoo's.

python benchmarks/imported.py [--seeds 3] [--stop] [ppo dqn sac]
python benchmarks/imported.py --count FOLDER...

--count trains nothing. It counts how many experiments in the toolkits' own files Coach reads, and
lists what stops the others. Get them with `pip download --no-deps rl_zoo3==2.9.2`, and unzip that.
"""

import argparse
import collections
import contextlib
import io
import tempfile
from pathlib import Path

import yaml

import coach
from coach.catalog import find_preset
from coach.importers import import_experiment, is_foreign
from coach.importers.report import KeyFate

FILES = Path(__file__).parents[1] / "tests/importers/files"
PUBLISHED = {
    "ppo": ("CartPole-v1", 500),
    "dqn": ("CartPole-v1", 500),
    "sac": ("Pendulum-v1", -157),
}
"""The Zoo's mean returns, each from one run."""


def score(algorithm: str, seed: int, stop: bool) -> str:
    """The last weights' mean return over 100 episodes; with `stop`, over 20, and the steps."""
    level, published = PUBLISHED[algorithm]
    with tempfile.TemporaryDirectory() as folder, quiet():
        preset = find_preset(FILES / f"{algorithm}.yml", level=level)
        preset.learner_threads = 1
        preset.evaluation_episodes = 20 if stop else 100
        preset.evaluate_every_x_steps = 1024 if stop else 0
        preset.stop_at_return = published if stop else None
        summary = coach.train(preset, seed=seed, experiment_path=folder).summary
    return f"{summary['evaluation_return']:.0f}" + f" at {summary['env_steps']:,}" * stop


@contextlib.contextmanager
def quiet():
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


FALLBACK_LEVELS = {"atari": "PongNoFrameskip-v4", "default": "Pendulum-v1"}
"""The Zoo's entries that are for many environments need a level."""


def experiments(folder: Path):
    """Each entry of the Zoo's files and each of DI-engine's configs, with the level it needs."""
    for file in sorted(folder.rglob("*.yml")):
        for entry in yaml.safe_load(file.read_text()):
            yield f"{file}:{entry}", FALLBACK_LEVELS.get(entry)
    for file in sorted(folder.rglob("*_config.py")):
        if is_foreign(str(file)):
            yield str(file), None


def count(folders: list[Path]) -> None:
    totals, obstacles = collections.Counter(), collections.Counter()
    for name, level in (each for folder in folders for each in experiments(folder)):
        try:
            lacking = import_experiment(name, level, accept=True).report.of(KeyFate.UNSUPPORTED)
        except coach.InputError as error:
            totals["refused"] += 1
            obstacles[str(error).partition(": ")[2].partition(". ")[0]] += 1
            continue
        totals["with --accept_unsupported" if lacking else "as they are"] += 1
        obstacles.update({f"{each.key}: {each.detail}" for each in lacking})
    for obstacle, times in obstacles.most_common():
        print(f"{times:4} {obstacle}")
    print(f"Of {totals.total()}:", ", ".join(f"{n} {kind}" for kind, n in sorted(totals.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("algorithms", nargs="*", default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stop", action="store_true", help="stop at the Zoo's score")
    parser.add_argument("--count", nargs="+", type=Path, metavar="FOLDER")
    flags = parser.parse_args()
    if flags.count:
        count(flags.count)
        return
    for algorithm in flags.algorithms:
        level, published = PUBLISHED[algorithm]
        for seed in range(flags.seeds):
            result = score(algorithm, seed, flags.stop)
            print(f"{algorithm} on {level}, seed {seed}: {result} (Zoo: {published})", flush=True)


if __name__ == "__main__":
    main()
