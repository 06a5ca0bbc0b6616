"""What one small job costs, for a scripted worker that reads only what it has not been shown."""

import sys
import sysconfig
from pathlib import Path

from benchmarks import harness
from tests.support.vendor import Vendor, call, say
from tests.support.world import submit

PEER = 0.091  # dollars: Claude Code's three calls for a job of this shape
ONE_PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
BUG, FIX = "return amount + rebate(amount, code)", "return amount - rebate(amount, code)"
CORES = {
    "shop/cart.py": "from shop.pricing import net\n\n\ndef total(prices, code):\n"
    "    return net(sum(prices), code)\n",
    "shop/pricing.py": f"from shop.coupons import rebate\n\n\ndef net(amount, code):\n    {BUG}\n",
    "shop/coupons.py": 'def rebate(amount, code):\n    return amount // 10 if code == "TEN" else 0\n',
}
TEST = 'from shop.cart import total\n\n\ndef test_coupon():\n    assert total([60, 40], "TEN") == 90\n'
VERIFY = f"{sys.executable} -m pytest -q tests"
BRIEFS = {
    "names the files": f"A coupon raises the total. Look in {', '.join(CORES)}.",
    "gives the symptom": "A coupon raises the cart's total, when it should lower it.",
}
SPENT = "SELECT count(*), sum(cost) / 1e9 FROM charges"


def module(path, core):
    """6 kB: the part that matters, and functions that do not."""
    name, text, n = Path(path).stem, core, 0
    while len(text) < 6_000:
        n += 1
        text += (
            f'\n\ndef {name}_report_{n}(rows, limit={n}):\n    """The first rows, as lines of text."""\n'
            f'    return [f"{{key}}: {{value}}" for key, value in rows[:limit] if value > {n}]\n'
        )
    return text


FILES = {path: module(path, core) for path, core in CORES.items()}


def project(folder):
    """Those three files, a test, and 196 modules of Python's own library."""
    library = Path(sysconfig.get_path("stdlib"))
    others = [
        path
        for path in sorted(library.rglob("*.py"))
        if not {"test", "tests", "site-packages", "idlelib", "encodings"} & set(path.parts)
        and 2_000 < path.stat().st_size < 20_000
    ]
    files = {f"lib/{path.relative_to(library)}": path.read_text(errors="ignore") for path in others[:196]}
    for path, text in (files | FILES | {"tests/test_cart.py": TEST}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def worker(seen):
    """Each seat wants all three files, whole, and waits for its command's result before it submits."""
    builds, text = "Make the change" in seen.latest_task, seen.text
    unseen = [
        path
        for path, content in FILES.items()
        if not all(line in text for line in content.splitlines() if BUG not in line)
    ]
    if unseen:
        return say("I will read the code first.", *(call("read_file", path=path) for path in unseen))
    if not any(part.name == "run_shell" and part.kind == "call" for part in seen.parts):
        edits = [call("edit_file", path="shop/pricing.py", old=BUG, new=FIX)] if builds else []
        return say("The rebate must be taken off the amount.", *edits, call("run_shell", command=VERIFY))
    summary = "The rebate was added to the amount. It is now taken off, and the tests pass."
    return say(submit(summary, **({} if builds else {"verdict": "approve"})))


def rows():
    yield ["Models", "The brief", "Calls", "Bill", "÷ the peer's", "Target"]
    routed = harness.sample_crew("")
    model = harness.provider("", "m", "anthropic") | {"price": ONE_PRICE}
    orgs = {"One price": (routed | {"providers": {"llm": {"default": model}}}, 0.7), "Routed": (routed, 0.5)}
    for models, (org, target) in orgs.items():
        for kind, brief in BRIEFS.items():
            with Vendor() as vendor, harness.site() as site:  # a new vendor has nothing cached
                vendor.script = worker
                for entry in org["providers"]["llm"].values():
                    entry["base_url"] = vendor.url
                site.org(org)
                project(site.workspace)
                site.cli("run", brief, "--verify", VERIFY, "--require-verified")
                [(calls, cost)] = site.rows(SPENT)
                yield [models, kind, calls, f"${cost:.4f}", f"{cost / PEER:.2f}", target]
