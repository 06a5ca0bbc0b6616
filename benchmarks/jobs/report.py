"""The table of results."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.jobs.job import SETS


def table(files: list[Path]) -> Iterator[str]:
    """One row for each contender. Where a job was run again, its last result counts."""
    results = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    yield "| Contender | Tuning | Held out | All | Median seconds | Median seconds when solved |"
    yield "|---|---|---|---|---|---|"
    for contender in dict.fromkeys(result["contender"] for result in results):
        runs = list({run["job"]: run for run in results if run["contender"] == contender}.values())
        groups = [[run for run in runs if run["set"] == name] for name in SETS] + [runs]
        counts = [f"{sum(run['solved'] for run in group)} of {len(group)}" for group in groups]
        times = [[run["seconds"] for run in runs], [run["seconds"] for run in runs if run["solved"]]]
        medians = [f"{median(seconds):.0f}" if seconds else "-" for seconds in times]
        yield f"| {' | '.join([contender, *counts, *medians])} |"
