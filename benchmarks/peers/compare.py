"""Coach beside its peers, on the same work: `make bench`. Run it on an idle machine.

Each library first tries its settings once each. Then the libraries take turns with their best
ones, and the medians are reported.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
from workloads import WORKLOADS

HERE = Path(__file__).parent


def settings(library, work):
    """Pairs of threads and workers. JAX chooses its own threads."""
    cores = os.cpu_count()
    if work.is_atari:
        return [(cores, workers) for workers in sorted({1, min(cores, work.envs)})]
    return [(threads, 1) for threads in sorted({1} if library == "SBX" else {1, cores})]


def measure(python, library, name, setting):
    script = HERE / ("run_coach.py" if library == "Coach" else "run_peer.py")
    command, start, peak = [python, script, library, name, *map(str, setting)], time.time(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.5)
        if process.returncode:
            sys.exit(f"{library} failed on {name}.")
        result = json.loads(process.stdout.read().splitlines()[-1])
    return result | {"first_step": result["first_step"] - start, "memory": peak / 1e9}


def compare(name, pythons, rounds):
    work, runs, best = WORKLOADS[name], {}, {}
    libraries = ("Coach", *work.peers)
    for library in libraries:
        tried = {
            each: measure(pythons[library], library, name, each) for each in settings(library, work)
        }
        best[library] = max(tried, key=lambda each: tried[each]["rate"])
        runs[library] = [tried[best[library]]]
    for _ in range(rounds - 1):
        for library in libraries:
            runs[library].append(measure(pythons[library], library, name, best[library]))

    def median(library, key):
        return statistics.median(run[key] for run in runs[library])

    for library in libraries:
        first, rate = runs[library][0], median(library, "rate")
        print(
            f"| {name} | {library} | {best[library][0]}, {best[library][1]} | {rate:,.0f} | "
            f"{median('Coach', 'rate') / rate:.1f}× | {median(library, 'first_step'):.1f} s | "
            f"{median(library, 'memory'):.2f} GB | {first['parameters']:,} | {first['updates']:,} |"
        )
    shares = runs["Coach"][-1]["shares"].items()
    print("Coach's time:", ", ".join(f"{key} {share:.0%}" for key, share in shares), flush=True)
    return len({(each[0]["parameters"], each[0]["updates"]) for each in runs.values()}) == 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python that has them")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=WORKLOADS, action="append")
    flags = parser.parse_args()
    pythons = {"Coach": sys.executable, "SB3": flags.peers, "SBX": flags.peers}
    print(
        "| Work | Library | Threads, workers | Steps/s | Coach's lead | First step | Memory |",
        end="",
    )
    print(" Parameters | Updates |")
    unequal = [name for name in flags.only or WORKLOADS if not compare(name, pythons, flags.rounds)]
    sys.exit(f"The parameter or update counts differ in {unequal}." if unequal else 0)


if __name__ == "__main__":
    main()
