"""How often each preset of the quick tier passes on seeds that were not used to tune it.

    python benchmarks/pass_rates.py                 # the quick tier, on ten seeds
    python benchmarks/pass_rates.py 'Pendulum_*'    # only those rows
    python benchmarks/pass_rates.py --tier long     # on its fixed seed

It rewrites their rows in docs/scores.md, and fails if a preset passes less than 9 times in 10.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from page import DOCS, publish, table, with_earlier

from coach.console.formats import duration, number

FIRST_SEED, SEEDS, LEAST_RATE = 1001, 10, 0.9
QUICK = ["Preset", "Threshold", "Passes", "Median used", "Most used", "Budget"]
LONG = ["Preset", "Threshold", "Result", "Return", "Used", "Budget", "Time"]


def quick_rows(tests: list[dict[str, Any]]) -> list[list[str]]:
    by_preset = defaultdict(list)
    for test in tests:
        by_preset[test["preset"]].append(test)
    return [
        [
            f"`{name}`",
            number(runs[0]["threshold"]),
            f"{sum(run['passed'] for run in runs)} of {len(runs)}",
            f"{statistics.median(run['used'] for run in runs):,.0f}",
            f"{max(run['used'] for run in runs):,}",
            f"{runs[0]['budget']:,} {runs[0]['unit']}",
        ]
        for name, runs in sorted(by_preset.items())
    ]


def long_rows(tests: list[dict[str, Any]]) -> list[list[str]]:
    return [
        [
            f"`{test['preset']}`",
            number(test["threshold"]),
            "passed" if test["passed"] else "**failed**",
            number(test["evaluation_return"]),
            f"{test['used']:,}",
            f"{test['budget']:,} {test['unit']}",
            duration(test["seconds"]),
        ]
        for test in tests
    ]


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", metavar="PRESET", help="names or patterns")
    parser.add_argument("--tier", choices=("quick", "long"), default="quick")
    parser.add_argument("--seed", default=FIRST_SEED, help="the quick tier's first")
    parser.add_argument("--cores", help="how many to fill")
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder of scores.md")
    flags = parser.parse_args(arguments)
    command = [sys.executable, "-m", "coach", "--test", "--json", "--tier", flags.tier]
    command += ["--cores", flags.cores] if flags.cores else []
    command += [f"--preset={pattern}" for pattern in flags.patterns]
    if flags.tier == "quick":
        command += ["--seed", str(flags.seed), "--seeds", str(SEEDS)]
        section, heading, as_rows = "pass rates", QUICK, quick_rows
    else:
        section, heading, as_rows = "long tier", LONG, long_rows
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode not in (0, 1) or not done.stdout:
        return done.returncode
    result = json.loads(done.stdout)
    rows = as_rows(result["tests"])
    rows = with_earlier(section, rows, flags.docs) if flags.patterns else rows
    publish(section, table(heading, sorted(rows)), flags.docs)
    return int(min(result["pass_rates"].values()) < LEAST_RATE)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
