"""Small jobs on a real model, judged by hidden tests.

Run --check first, with a network: it downloads pytest and the open-source projects, and proves the jobs.
Then run each contender, and the model's server, in a network namespace that has only loopback.
The crewlet contender is the one installed beside this Python. Aider is $AIDER, or the one on PATH.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.jobs.contenders import CONTENDERS, Attempt
from benchmarks.jobs.job import SETS, Job, load
from benchmarks.jobs.report import table


def arguments_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.jobs", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--contender", choices=CONTENDERS, help="run the jobs")
    mode.add_argument("--check", action="store_true", help="prove that the tests fail, and pass once fixed")
    mode.add_argument("--list", action="store_true", help="print the jobs' names")
    mode.add_argument("--report", nargs="+", type=Path, metavar="FILE", help="print the table of results")
    parser.add_argument("names", nargs="*", metavar="JOB", help="default: every job of the set")
    parser.add_argument("--set", choices=[*SETS, "all"], default="tuning", help="default: %(default)s")
    parser.add_argument("--base-url", metavar="URL", help="the model's OpenAI-compatible address, with /v1")
    parser.add_argument("--model", default="local", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=150, help="for each job; default: %(default)s")
    parser.add_argument("--results", type=Path, metavar="FILE", help="add a line of JSON for each job")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each job's project, state and output")
    return parser


def check(jobs: list[Job]) -> bool:
    sound = True
    for job in jobs:
        faults = job.check()
        print(f"{job.name}: {', '.join(faults) or 'ok'}", flush=True)
        sound = sound and not faults
    return sound


def run(job: Job, parent: Path, arguments: argparse.Namespace) -> None:
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{arguments.contender}-{job.name}-", dir=parent)).resolve()
    attempt = Attempt(job, folder, arguments.base_url, arguments.model, arguments.seconds)
    outcome = CONTENDERS[arguments.contender](attempt)
    passed = job.judge(attempt.project)
    result = {"contender": arguments.contender, "job": job.name, "set": job.set}
    line = json.dumps(result | {"solved": all(passed.values()), "passed": passed} | outcome)
    print(line, flush=True)
    if arguments.results:
        with arguments.results.open("a") as results:
            print(line, file=results)
    if arguments.keep:
        print(f"Kept in {folder}", file=sys.stderr)


def main() -> None:
    parser = arguments_parser()
    arguments = parser.parse_intermixed_args()
    jobs = load(SETS if arguments.set == "all" else [arguments.set])
    if unknown := set(arguments.names) - {job.name for job in jobs}:
        parser.error(f"the set {arguments.set} has no job {', '.join(sorted(unknown))}")
    jobs = [job for job in jobs if job.name in arguments.names or not arguments.names]
    if arguments.report:
        print(*table(arguments.report), sep="\n")
    elif arguments.list:
        print(*(job.name for job in jobs), sep="\n")
    elif arguments.check:
        sys.exit(0 if check(jobs) else 1)
    elif not arguments.base_url:
        parser.error("--contender needs --base-url")
    else:
        for job in jobs:
            with tempfile.TemporaryDirectory() as scratch:
                run(job, arguments.keep or Path(scratch), arguments)


if __name__ == "__main__":
    main()
