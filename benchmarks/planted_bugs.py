"""Do the tests bite? Plants ten classic bugs, one at a time, in a copy of the source.

    python benchmarks/planted_bugs.py            # all
    python benchmarks/planted_bugs.py GAE stale  # those with one of these words in their name

It rewrites their rows in docs/scores.md. A test counts only if it passes without the bug. The exit
status is 1 if a bug slips through.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from page import ROOT, publish, table, with_earlier

UNIT_TESTS = ("tests/losses", "tests/agents", "tests/memories", "tests/networks", "tests/learning")


@dataclass(frozen=True)
class Bug:
    name: str
    file: str
    right: str
    """Text that stands in the file exactly once."""
    wrong: str
    presets: str
    """Quick tests that run this code."""

    def planted_in(self, source: str) -> str:
        if (count := source.count(self.right)) != 1:
            raise SystemExit(f"{self.file} has `{self.right}` {count} times. Update {self.name!r}.")
        return source.replace(self.right, self.wrong)


BUGS = [
    Bug(
        "A flipped advantage",
        "coach/losses/returns.py",
        "return discounted_sums(errors, tf.where(last, 0.0, gae_lambda",
        "return -discounted_sums(errors, tf.where(last, 0.0, gae_lambda",
        "CartPole_A3C,CartPole_ClippedPPO",
    ),
    Bug(
        "An off-by-one in GAE",
        "coach/losses/returns.py",
        "tf.gather(final_values, fragments), tf.roll(values, -1, 0))",
        "tf.gather(final_values, fragments), values)",
        "CartPole_A3C,Pendulum_ClippedPPO",
    ),
    Bug(
        "GAE runs on into the next fragment",
        "coach/losses/returns.py",
        "tf.where(last, 0.0, gae_lambda * discounts)",
        "gae_lambda * discounts",
        "CartPole_A3C,Pendulum_ClippedPPO",
    ),
    Bug(
        "Truncation as termination",
        "coach/memories/base.py",
        "discounts(steps.terminated)",
        "discounts(steps.terminated | steps.done)",
        "Pendulum_ClippedPPO,Pendulum_SAC",
    ),
    Bug(
        "Bootstrapping from a terminal state",
        "coach/memories/rewards.py",
        "np.array([discount, 0], np.float32)",
        "np.array([discount, discount], np.float32)",
        "CartPole_A3C,CartPole_DQN",
    ),
    Bug(
        "A stale target network",
        "coach/learning/target_network.py",
        "result_or_zeros(rate > 0, lambda: self._move(rate))",
        "pass",
        "CartPole_DQN,Pendulum_DDPG",
    ),
    Bug(
        "Double DQN picks with the target network",
        "coach/agents/off_policy/dqn.py",
        'only values it."""\n        return self.network(',
        'only values it."""\n        return self.target(',
        "CartPole_DDQN",
    ),
    Bug(
        "PPO takes the larger surrogate",
        "coach/losses/policy.py",
        "-tf.minimum(ratios * advantages, clipped * advantages)",
        "-tf.maximum(ratios * advantages, clipped * advantages)",
        "CartPole_ClippedPPO,Pendulum_ClippedPPO",
    ),
    Bug(
        "TD3 trusts its higher critic",
        "coach/agents/off_policy/td3.py",
        "target.critics.minimum(next_observations, tf.clip_by_value(next_actions, -1, 1))",
        "tf.reduce_max(target.critics(next_observations, tf.clip_by_value(next_actions,-1,1)),1)",
        "Pendulum_TD3",
    ),
    Bug(
        "SAC forgets the slope of its tanh",
        "coach/losses/policy.py",
        "tf.reduce_sum(gaussian - log_slopes, axis=-1)",
        "tf.reduce_sum(gaussian, axis=-1)",
        "Pendulum_SAC",
    ),
]


def copy_source(to: Path) -> Path:
    """Laid out as an install is, so that it comes before the installed Coach."""
    places = {name: to / name for name in ("coach", "tests", "examples")}
    places |= {name: to / "coach" / name for name in ("presets", "environments")}
    for name, place in places.items():
        shutil.copytree(ROOT / name, place, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", to)
    assert Path(python(to, "-c", "import coach; print(coach.__file__)")).is_relative_to(to)
    return to


def python(copy: Path, *arguments: str) -> str:
    environment = os.environ | {"PYTHONPATH": str(copy), "COLUMNS": "1000"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        raise SystemExit(f"python {' '.join(arguments)} broke down:\n{done.stdout}{done.stderr}")
    return done.stdout


@functools.cache
def first_failure(copy: Path, *tests: str) -> str | None:
    output = python(copy, "-m", "pytest", "-x", "-q", "-rfE", "--tb=no", "-m", "not slow", *tests)
    found = re.search(r"^(?:FAILED|ERROR) (.+?)(?: - .*)?$", output, re.MULTILINE)
    return found[1] if found else None


@functools.cache
def failing_presets(copy: Path, presets: str) -> list[str]:
    """Those that fall short or reach a NaN. A crash or a hang may have any cause, so is refused."""
    tests = json.loads(python(copy, "-m", "coach", "--test", "--json", "-p", presets))["tests"]
    failed = [test for test in tests if not test["passed"]]
    for test in failed:
        if not re.search(r"^It used up|At step [\d,]+: ", test["cause"]):
            raise SystemExit(f"The test of {test['preset']} broke down:\n{test['cause']}")
    return [test["preset"] for test in failed]


def hunt(bug: Bug, clean: Path) -> tuple[str | None, list[str]]:
    """The first unit test that catches it, and the quick tests that do."""
    with tempfile.TemporaryDirectory() as folder:
        copy = copy_source(Path(folder).resolve())
        file = copy / bug.file
        file.write_text(bug.planted_in(file.read_text()))
        shutil.rmtree(file.parent / "__pycache__", ignore_errors=True)
        test, presets = first_failure(copy, *UNIT_TESTS), failing_presets(copy, bug.presets)
    if test and first_failure(clean, test):
        raise SystemExit(f"{test} fails without any bug. Mend that first.")
    for preset in presets:
        if failing_presets(clean, preset):
            raise SystemExit(f"The test of {preset} fails without any bug. Mend that first.")
    return test, presets


def main(words: list[str]) -> int:
    bugs = [bug for bug in BUGS if not words or any(w.lower() in bug.name.lower() for w in words)]
    if not bugs:
        raise SystemExit(f"{__doc__}\nThe bugs: {'; '.join(bug.name for bug in BUGS)}.")
    rows, slipped = [], 0
    with tempfile.TemporaryDirectory() as folder:
        clean = copy_source(Path(folder).resolve())
        for bug in bugs:
            test, caught = hunt(bug, clean)
            slipped += not (test or caught)
            missed = [name for name in bug.presets.split(",") if name not in caught]
            cells = [test and [test.removeprefix("tests/")], caught, missed]
            rows.append([bug.name, *(f"`{'`, `'.join(c)}`" if c else "none" for c in cells)])
            print(*rows[-1], sep="  ", file=sys.stderr, flush=True)
    heading = ["Bug", "First unit test to fail", "Quick tests that fail", "That still pass"]
    publish("planted bugs", table(heading, with_earlier("planted bugs", rows) if words else rows))
    return int(slipped > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
