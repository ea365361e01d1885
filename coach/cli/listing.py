"""`-l`: the shipped presets, and how each is proven."""

import inspect
from argparse import Namespace
from typing import Any

from coach.catalog import find_preset, shipped_presets
from coach.cli.parsing import CommandResult
from coach.parameters import Preset


def list_presets(flags: Namespace) -> CommandResult:
    entries = [_entry(name, find_preset(cls)) for name, cls in shipped_presets().items()]
    if not flags.json:
        rows = [(each["name"], ", ".join(each["proof"]), each["description"]) for each in entries]
        names, proofs = (max(len(row[column]) for row in rows) for column in (0, 1))
        for name, proof, description in rows:
            print(f"{name:{names}}  {proof:{proofs}}  {description}")
    return 0, entries


def _entry(name: str, preset: Preset) -> dict[str, Any]:
    proof = ["tested" if preset.test else None, getattr(preset, "_proof", None)]
    return {
        "name": name,
        "description": inspect.cleandoc(type(preset).__doc__ or "").partition("\n")[0],
        "agent": preset.agent.type,
        "environment": preset.env.type,
        "level": preset.env.level,
        "test_tier": preset.test_tier if preset.test else None,
        "proof": list(filter(None, proof)) or ["untested"],
    }
