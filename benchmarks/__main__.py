"""Print the benchmark tables: python -m benchmarks [NAME ...]"""

import importlib
import sys

TABLES = ["rounds"]

for name in sys.argv[1:] or TABLES:
    for n, row in enumerate(importlib.import_module(f"benchmarks.{name}").rows()):
        print(f"| {' | '.join(row)} |" + f"\n|{'---|' * len(row)}" * (n == 0), flush=True)
    print()
