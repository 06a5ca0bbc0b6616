"""The command line in locales that are not UTF-8."""

import os
import shutil
import subprocess

import pytest

from tests.support.vendor import call, say
from tests.support.world import submit


@pytest.mark.parametrize(("locale", "typed"), [("POSIX", "utf-8"), ("en_US.ISO-8859-1", "latin-1")])
def test_any_script_works_in_paths_briefs_commands_and_output(world, tmp_path, locale, typed):
    env = os.environ | {"LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    if locale != "POSIX":
        env["LOCPATH"] = str(tmp_path)
        define = ["localedef", "-i", "POSIX", "-f", "ISO-8859-1", tmp_path / locale]
        if not shutil.which("localedef") or subprocess.run(define, capture_output=True).returncode > 1:
            pytest.skip("This system cannot make the locale.")
    world.org("chat")
    world.workspace = world.workspace.rename(tmp_path / "店")
    write = call("write_file", path="данные/税.txt", content="率\n")
    look = call("run_shell", command="cat данные/税.txt; echo $LC_ALL $PYTHONUTF8")
    world.vendor.script = lambda seen: say(write, look) if seen.round == 1 else say(submit("Déjà 済."))
    options = ["--pipeline", "bare", "--verify", "! ls данные || grep 率 данные/税.txt", "--apply"]
    argv = world.argv("run", os.fsdecode("Add the café's rate.".encode(typed)), *options)
    done = subprocess.run(argv, env=env, capture_output=True, stdin=subprocess.DEVNULL, timeout=90)
    assert done.returncode == 0, done.stderr
    assert "Déjà 済.".encode(typed, "backslashreplace") in done.stdout
    assert (world.workspace / "данные/税.txt").read_bytes() == "率\n".encode()
    seen = world.vendor.requests[-1]
    assert "the café's rate" in seen.task and f"率\n{locale} 0" in seen.results[1]
