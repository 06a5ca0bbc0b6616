"""The console as a process on a terminal: launch, key to paint, stalls, idle CPU and memory."""

import random
import statistics
import sys

from benchmarks import harness, material
from benchmarks.harness import ms
from benchmarks.terminal import FIRST_FRAME, console, longest_stall, terminal

ONE_LABEL = f"""
from textual.app import App
from textual.widgets import Label
class One(App):
    def compose(self):
        yield Label({FIRST_FRAME!r})
One().run()
"""
ROUNDS = "SELECT ifnull(max(rowid), 0) FROM rounds"
KEYS = 200


def launch(site, what):
    ours, theirs = [], []
    for _ in range(8):
        with console(site) as screen:
            ours.append(max(map(screen.sees, (FIRST_FRAME, "Mara", "Wen"))))
        with terminal([sys.executable, "-c", ONE_LABEL], site.folder) as screen:
            theirs.append(screen.sees(FIRST_FRAME))
    ours, theirs = statistics.median(ours[1:]), statistics.median(theirs[1:])
    return [f"Launch to the first frame, {what}", f"{ms(ours)} ÷ {ms(theirs)} = {ours / theirs:.2f}", "2"]


def key_to_paint(screen):
    """The 95th percentile. Each key is a letter that nothing else draws, typed into the message box."""
    dice, waits = random.Random(0), []
    screen.press("m", "Message")
    for n in range(KEYS):
        screen.wait(dice.uniform(0.03, 0.09))
        waits.append(screen.press(chr(0x100 + n), chr(0x100 + n)))
    return statistics.quantiles(waits, n=20)[-1]


def started(site, rounds):
    return console(site, "--brief", f"Read the files. ROUNDS={rounds}", "--pipeline", "job", probed=True)


def long_run(site, url):
    site.org(harness.crew(harness.provider(url, "quick"), seats=16, stages=26))
    with started(site, 24) as screen:
        screen.until(lambda: (site.state / "clones").exists())
        sizes = []
        for rounds in (2000, 6000, 10_000):
            screen.until(lambda rounds=rounds: site.value(ROUNDS) >= rounds, every=0.1)
            sizes.append(f"{screen.megabytes():.0f}")
        screen.until(lambda: site.value("SELECT status FROM runs") == "done")
    yield ["Memory after 2,000, 6,000 and 10,000 rounds", f"{', '.join(sizes)} MB", "flat"]


def with_sdks(site, url, *kinds):
    """The seats run on the first."""
    llm = {kind: harness.provider(url, "m", kind) for kind in kinds}
    org = harness.crew(None, seats=16) | {"providers": {"llm": llm}}
    site.org(org | {"roles": [role | {"llm": kinds[0]} for role in org["roles"]]})


def idle(site, url):
    with_sdks(site, url, "anthropic", "openai")
    with console(site, probed=True) as screen:
        screen.settle()
        yield ["Longest stall while both SDKs load", ms(longest_stall(site)), "50 ms"]
    with console(site) as screen:
        screen.settle()
        yield ["Idle CPU", f"{screen.cpu_share(10):.1%}", "1%"]


def memory(site, url, what, *kinds):
    with_sdks(site, url, *kinds)
    stored = site.value(ROUNDS)
    with console(site, "--brief", "Read the files. READS=20 PACE=20", "--pipeline", "job") as screen:
        screen.until(lambda: site.value(ROUNDS) >= stored + 16 * 5)
        return [f"Memory with 16 seats streaming, {what}", f"{screen.megabytes():.0f} MB", "150 MB"]


def streaming(site, url):
    site.org(harness.crew(harness.provider(url, "steady"), seats=16))
    with console(site, probed=True) as screen:
        screen.settle()
        at_rest = key_to_paint(screen)
    stored = site.value(ROUNDS)
    with started(site, 90) as screen:
        screen.until(lambda: site.value(ROUNDS) >= stored + 16)
        busy = key_to_paint(screen)
        share = screen.cpu_share(3)
        assert site.value("SELECT count(*) FROM turns WHERE status = 'running'") == 16
        ratio = f"{ms(busy)} ÷ {ms(at_rest)} = {busy / at_rest:.2f}"
        yield ["Key to paint, 95th percentile, 16 seats streaming ÷ idle", ratio, "1.5"]
        yield ["Longest stall, from launch to 16 seats streaming", ms(longest_stall(site)), "50 ms"]
        yield ["CPU with 16 seats streaming", f"{share:.0%}", ""]
        yield ["Memory with 16 seats streaming, OpenAI's SDK", f"{screen.megabytes():.0f} MB", "150 MB"]


def rows():
    yield ["Measure", "Figure", "Target"]
    with harness.server("chat_server") as url, harness.site(harness.sample_crew(url)) as site:
        material.project(site.workspace)
        yield launch(site, "no history")
        yield from long_run(site, url)
        site.org(harness.sample_crew(url))
        yield launch(site, "10,000 rounds stored")
        yield from idle(site, url)
        yield from streaming(site, url)
        with harness.server("strict_server") as strict:
            yield memory(site, strict, "Anthropic's SDK", "anthropic")
            yield memory(site, strict, "both SDKs", "anthropic", "openai")
