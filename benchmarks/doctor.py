"""Does the doctor leave healthy presets and runs alone? The exit status is 1 if it does not.

python benchmarks/doctor.py environments [PRESET ...]    # by default, every shipped preset
python benchmarks/doctor.py runs [PRESET ...]            # by default, the quick tier
"""

import argparse
import sys
import tempfile
from pathlib import Path

from coach.catalog import find_preset, shipped_presets
from coach.console.console import Console
from coach.doctor.preset_checks import examine_preset
from coach.doctor.run_checks import examine_run
from coach.doctor.run_history import RunHistory
from coach.runs.folder import Destination
from coach.training.regression import as_test
from coach.training.run import run_preset


def environments(names, flags):
    for name in names or shipped_presets():
        preset = find_preset(name)
        preset.seed = flags.seed
        yield name, examine_preset(preset)


def runs(names, flags):
    """Each trains as in its regression test. A run that the folder already holds is read again."""
    presets = {name: find_preset(name) for name in names or shipped_presets()}
    with tempfile.TemporaryDirectory() as scratch:
        for name, preset in presets.items():
            if names or (preset.test and preset.test_tier == "quick"):
                folder = Path(flags.keep or scratch, f"{name}-{flags.seed}")
                if not folder.exists():
                    preset.seed = flags.seed
                    run_preset(as_test(preset), Destination.at(folder), Console(quiet=True))
                yield name, examine_run(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("environments", "runs"))
    parser.add_argument("presets", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", metavar="FOLDER", help="where the runs stay")
    parser.add_argument("--no-goals", action="store_true", help="reaching one excuses nothing")
    flags = parser.parse_intermixed_args()
    if flags.no_goals:
        RunHistory.goal = None
    faulty = []
    for name, report in globals()[flags.what](flags.presets, flags):
        faulty.append(bool(report.findings))
        print(report if report.findings else f"{name}: no fault", flush=True)
    print(f"{sum(faulty)} of {len(faulty)} have a finding.")
    return int(any(faulty))


if __name__ == "__main__":
    sys.exit(main())
