"""The tests' strict vendor, with a model that takes any pipeline to its end. Prints its URL.

The brief steers it. `READS=n`: each turn first reads n files, one a round. `DELAY=n`: each call takes n
seconds. `SMALL=1`: intake tags the job small. `TRIP=n`: each seat's last call fails once for each n.
`PACE=n`: replies come in small chunks, n ms apart.
"""

import re
import threading

from benchmarks.material import text
from tests.support.vendor import Vendor, call, http_error, say
from tests.support.world import submit

_tripped = set()


def script(seen):
    def setting(name):
        found = re.search(rf"\b{name}=(\d+)", seen.task)
        return int(found[1]) if found else 0

    reads = setting("READS") if "read_file" in seen.tools and "submit_review" not in seen.tools else 0
    this = (setting("TRIP"), seen.seat)
    if seen.round <= reads:
        made = call("read_file", path=f"file_{seen.round % 8}.txt")
    elif seen.round == reads + 1 and "write_file" in seen.tools and "Make the change" in seen.task:
        made = call("write_file", path=f"note_{abs(hash(seen.system + seen.task))}.txt", content="A note.\n")
    elif setting("TRIP") and this not in _tripped:
        _tripped.add(this)
        return http_error(400)
    else:
        made = _closing(seen, setting("SMALL"), size=1500 if reads else 100)
    if setting("PACE"):
        return say(text(seen.round, 250), made, chunks=50, pace=setting("PACE") / 1000)
    return say("Going on.", made, delay=setting("DELAY"))


def _closing(seen, small, size):
    if "submit_review" in seen.tools:
        return call("submit_review", decision="done")
    tags = {"tags": ["small"]} if small and "Turn the brief into an objective" in seen.task else {}
    judging = {"verdict": "approve"} if "`verdict`" in seen.latest_task else {}
    return submit(artifact=text(seen.task, size), **tags, **judging)


if __name__ == "__main__":
    with Vendor() as vendor:
        vendor.script = script
        print(vendor.url, flush=True)
        threading.Event().wait()
