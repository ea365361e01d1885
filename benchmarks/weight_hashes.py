"""Print the `weights_sha256` of a short seeded run of every quick preset.

A change that only moves code leaves these as they are. They depend on the processor, so compare
two commits on one machine:

    python benchmarks/weight_hashes.py -o before.json      # on the old commit
    python benchmarks/weight_hashes.py --against before.json
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

import coach
from coach.regression.selection import select

STEPS_AFTER_HEATUP = 700
ON_POLICY_STEPS = 6000


def weights_hash(preset: coach.Preset, folder: Path) -> str:
    preset.evaluation_episodes, preset.stop_at_return, preset.learner_threads = 0, None, 1
    steps = ON_POLICY_STEPS
    if preset.agent._has_replay:
        steps = preset.num_heatup_steps + STEPS_AFTER_HEATUP
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        summary = coach.train(preset, steps=steps, seed=0, experiment_path=folder).summary
    return f"{summary['weights_sha256'][:16]} after {summary['updates']} updates"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("presets", nargs="*", help="names or patterns; by default the quick tier")
    parser.add_argument("-o", "--output", type=Path, help="write the hashes to this file")
    parser.add_argument("--against", type=Path, help="fail where they differ from this file's")
    options = parser.parse_args()
    expected = json.loads(options.against.read_text()) if options.against else {}
    output = options.output and options.output.resolve()

    hashes = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, preset in select(options.presets, None).items():
            hashes[name] = weights_hash(preset, Path(folder, name))
            differs = options.against and hashes[name] != expected.get(name)
            print(f"{name:28} {hashes[name]}{'  DIFFERS' if differs else ''}", flush=True)
    if output:
        output.write_text(json.dumps(hashes, indent=2) + "\n")
    if options.against and any(hashes[name] != expected.get(name) for name in hashes):
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
