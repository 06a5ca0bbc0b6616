"""Print the benchmark tables: python -m benchmarks [--write] [NAME ...]"""

import argparse
import importlib
import platform
import re
from pathlib import Path

import psutil

TABLES = ["bill", "rounds", "pipelines", "console", "store", "features", "large"]
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def lines(name):
    for n, row in enumerate(importlib.import_module(f"benchmarks.{name}").rows()):
        yield f"| {' | '.join(map(str, row))} |" + f"\n|{'---|' * len(row)}" * (n == 0)


def hardware():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    cpu = model[1] if model else platform.processor()
    return f"{psutil.cpu_count()} cores of {cpu}, {platform.system()}, Python {platform.python_version()}."


def write(name, text):
    before, rest = PAGE.read_text().split(f"<!-- {name} -->")
    _, after = rest.split(f"<!-- /{name} -->")
    PAGE.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--write", action="store_true", help="also put the tables in docs/performance.md")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(TABLES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TABLES):
        parser.error(f"there is no table {', '.join(unknown)}")
    for name in arguments.names or TABLES:
        table = []
        for line in lines(name):
            print(line, flush=True)
            table.append(line)
        print()
        if arguments.write:
            write(name, "\n".join(table))
            write("hardware", hardware())


if __name__ == "__main__":
    main()
