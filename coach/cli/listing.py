"""`-l`: list the shipped presets, with the evidence that each one learns."""

import inspect
from argparse import Namespace
from typing import Any

from coach.catalog import find_preset, shipped_presets
from coach.cli.parsing import CommandResult
from coach.parameters import Preset


def list_presets(flags: Namespace) -> CommandResult:
    entries = [_entry(name, find_preset(cls)) for name, cls in shipped_presets().items()]
    if not flags.json:
        proofs = [", ".join(entry["proof"]) for entry in entries]
        name_width = max(len(entry["name"]) for entry in entries)
        proof_width = max(len(proof) for proof in proofs)
        for entry, proof in zip(entries, proofs, strict=True):
            print(f"{entry['name']:{name_width}}  {proof:{proof_width}}  {entry['description']}")
    return 0, entries


def _entry(name: str, preset: Preset) -> dict[str, Any]:
    proof = ["tested"] if preset.test else []
    if other_proof := getattr(preset, "_proof", None):
        proof.append(other_proof)
    return {
        "name": name,
        "description": inspect.cleandoc(type(preset).__doc__ or "").partition("\n")[0],
        "agent": preset.agent.type,
        "environment": preset.env.type,
        "level": preset.env.level,
        "test_tier": preset.test_tier if preset.test else None,
        "proof": proof or ["untested"],
    }
