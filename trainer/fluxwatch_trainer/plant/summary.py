"""What `trainer train --data` and `trainer compare` print."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean, pstdev

from fluxwatch.api import Json


def describe(training: Json, model: Path) -> list[str]:
    """From the `training` part of a tuned model's card."""
    lines = [f"On {len(training['held_out_files'])} files held out:"]
    for label, result in training["faults"].items():
        lines += [
            f"  {label} ({result['moves']})",
            f"    caught in {result['caught']:.1%} of {result['fault_windows']} fault windows, "
            f"raised on {result['flagged']:.1%} of {result['healthy_windows']} healthy ones",
        ]
    errors = (f"{remedy} {error:.1%}" for remedy, error in training["error_by_remedy"].items())
    lines += [
        f"Error by remedy: {', '.join(errors)}. Used: {training['remedy']}.",
        "Built-in faults caught on simulated motors, before and after:",
    ]
    for fault, before in training["simulated_before"].items():
        caught = (
            each["plain_faults_caught"] for each in (before, training["simulated_after"][fault])
        )
        lines.append(
            f"  {fault:18}" + "".join("       -" if c is None else f"{c:8.1%}" for c in caught)
        )
    path = json.dumps(str(model.absolute()), ensure_ascii=False)
    return [
        *lines,
        *(f"warning: {warning}" for warning in training["warnings"]),
        "To use it, add to config.toml:",
        "  [[lanes]]",
        f'  classifier = {{ type = "onnx", model = {path} }}',
    ]


def comparison_table(errors: Mapping[str, Mapping[str, Sequence[float]]]) -> list[str]:
    """Markdown, from the error of each trial by size and remedy."""
    remedies = next(iter(errors.values()))
    rows = [["Error, % (mean ± SD over seeds)", *errors], ["---"] * (1 + len(errors))]
    for remedy in remedies:
        trials = (by_remedy[remedy] for by_remedy in errors.values())
        rows.append([remedy, *(f"{100 * mean(t):.1f} ± {100 * pstdev(t):.1f}" for t in trials)])
    return [f"| {' | '.join(row)} |" for row in rows]
