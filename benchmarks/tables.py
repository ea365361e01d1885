"""The time and the peak memory of `coach dataset`, as a table of logs grows.

    python benchmarks/tables.py [--parquet] [ROWS ...]

The logs have nine columns. A hundred episodes of 1,000 steps are interleaved at a time. Ten million
rows need 2 GB in the temporary folder. It runs on Linux.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

PARALLEL, STEPS = 100, 1000
FLAGS = ["--episode=id", "--step=step", "--observation=sensor_*", "--action=action"]
FLAGS += ["--reward=reward", "--terminated=done"]
TO_PARQUET = (
    "import sys; from pyarrow import csv, parquet; "
    "parquet.write_table(csv.read_csv(sys.argv[1]), sys.argv[2])"
)


def write_logs(path, rows):
    chance = random.Random(0)
    cells = [
        ",".join([*(f"{chance.gauss():.5f}" for _ in range(5)), chance.choice(["up", "down"])])
        for _ in range(100_003)
    ]
    with path.open("w") as file:
        file.write("id,step,sensor_1,sensor_2,sensor_3,sensor_4,reward,action,done\n")
        for row in range(rows):
            shift, step = divmod(row // PARALLEL, STEPS)
            episode = f"{shift}-{row % PARALLEL}"
            file.write(f"{episode},{step},{cells[row % len(cells)]},{int(step == STEPS - 1)}\n")


def measure(rows, as_parquet):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "logs.csv")
        write_logs(table, rows)
        if as_parquet:  # in another process, since a child's peak starts at its parent's
            text, table = table, table.with_suffix(".parquet")
            subprocess.run([sys.executable, "-c", TO_PARQUET, text, table], check=True)
        coach = Path(sys.executable).with_name("coach")
        command = [coach, "dataset", table, "-o", Path(folder, "dataset"), *FLAGS]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status or f"Wrote {rows:,} steps" not in output:
            sys.exit(f"The conversion failed: {output}")
        seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
        size = table.stat().st_size / 1e6
        print(f"| {rows:,} | {size:,.0f} MB | {seconds:.1f} s | {peak:.0f} MB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", type=int, help="multiples of 100,000")
    parser.add_argument("--parquet", action="store_true")
    flags = parser.parse_args()
    print("| Rows | File | CPU time | Peak memory |\n|-|-|-|-|")
    for count in flags.rows or [100_000, 1_000_000, 10_000_000]:
        measure(count, flags.parquet)
