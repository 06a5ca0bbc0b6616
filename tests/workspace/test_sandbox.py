import asyncio
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import venv
from contextlib import suppress

import psutil
import pytest

from engine.core.secrets import MASK
from engine.workspace import system
from engine.workspace.capture import KEPT_BYTES
from engine.workspace.sandbox import Sandbox
from engine.workspace.workspace import Workspace
from tests.support import toolbox
from tests.support.folders import picture, repository, script, write
from tests.support.toolbox import KEY, known_secrets, nap, running, until

plain, sandbox, walled = toolbox.plain, toolbox.sandbox, toolbox.walled
PYTHON = shlex.quote(sys.executable)
FINDER = """\
import sys
from importlib.util import spec_from_file_location
MAPPING = {'app': %r}
class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
"""
ENGINE = """
import asyncio, pathlib, sys
from engine.core.secrets import Secrets
from engine.workspace.sandbox import Sandbox
from engine.workspace.workspace import Workspace
async def main(root, state, command):
    workspace = Workspace(pathlib.Path(root), pathlib.Path(state))
    clone = await workspace.clone("1/ben", await workspace.snapshot())
    await Sandbox(Secrets()).run(clone, command, timeout=100, lasting=True)
asyncio.run(main(*sys.argv[1:]))
"""


async def clone_of(workspace, *share):
    return await workspace.clone("1/ben", await workspace.snapshot(), share=share)


async def output(sandbox, clone, command, **options):
    done = await sandbox.run(clone, command, timeout=60, **options)
    assert done.exit_code == 0, done.output
    return done.output.strip()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


async def seen_at(sandbox, clone):
    return clone.source if sys.platform == "linux" and await sandbox.available() else clone.path


async def fails(sandbox, clone, command):
    return (await sandbox.run(clone, command, timeout=60)).exit_code not in (0, None)


@pytest.fixture
async def clone(workspace, root):
    write(root, {"a.txt": "one\n"})
    return await clone_of(workspace)


def editable(folder, root, kind="pth"):
    """A virtual environment with the project installed editable, and its console script."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/python*/site-packages"))
    finder = {
        "app.pth": "import __editable___app_finder",
        "__editable___app_finder.py": FINDER % f"{root}/src/app",
    }
    write(site, {"app.pth": f"{root}/src\n"} if kind == "pth" else finder)
    script(folder / "bin/app", f"'''exec' \"{folder}/bin/python\" \"$0\" \"$@\"\n' '''\nimport app")


async def changed_clone(workspace, root, *share):
    write(root, {"src/app/__init__.py": "print('operator')"})
    clone = await clone_of(workspace, *share)
    write(clone.path, {"src/app/__init__.py": "print('clone')"})
    return clone


async def test_streams_are_merged_and_input_is_closed(sandbox, clone):
    done = await sandbox.run(clone, r"cat; cat a.txt; printf '\xff\n' >&2; pwd; exit 3", timeout=60)
    here = await seen_at(sandbox, clone)
    assert (done.exit_code, done.output, done.timed_out) == (3, f"one\n\ufffd\n{here}\n", False)


async def test_a_background_process_neither_holds_the_command_nor_outlives_it(sandbox, clone):
    sleep = nap()
    assert await output(sandbox, clone, f"{sleep} & echo ok") == "ok"
    assert not running(sleep)


async def test_a_flood_is_stopped_and_its_head_and_tail_kept(sandbox, clone):
    done = await sandbox.run(clone, "echo first; yes", timeout=100)
    assert (done.exit_code, done.timed_out) == (None, False)
    assert done.output.startswith("first\ny\n") and done.output.endswith("printing over 32 MB.]")
    assert len(done.output) < 2 * KEPT_BYTES


async def test_a_secret_split_by_the_cut_does_not_show_in_part(plain, clone):
    write(clone.path, {"log": KEY + " " * (KEPT_BYTES - len(KEY) - 15) + KEY + " " * KEPT_BYTES * 2 + "end"})
    text = await output(plain, clone, "cat log")
    assert text.startswith(MASK) and text.endswith("end") and KEY[:10] not in text


async def test_a_timeout_stops_everything(sandbox, clone):
    sleep = nap()
    done = await sandbox.run(clone, f"trap '' TERM; {sleep}; true", timeout=0.2)
    assert (done.exit_code, done.timed_out) == (None, True)
    assert "after 0.2 seconds" in done.output and not running(sleep)


async def test_cancelling_stops_everything(sandbox, clone):
    sleep = nap()
    task = asyncio.create_task(sandbox.run(clone, f"{sleep} & {sleep}", timeout=100))
    await until(lambda: len(running(sleep)) == 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(sleep)


async def test_nothing_in_the_sandbox_survives_kill_9_of_the_engine(walled, workspace):
    sleep = nap()
    command = f"trap '' TERM; {sleep} & {sleep}"
    with subprocess.Popen([sys.executable, "-c", ENGINE, workspace.root, workspace.state, command]) as engine:
        await until(lambda: len(running(sleep)) == 2)
        started = psutil.Process(engine.pid).children(recursive=True)
        engine.send_signal(signal.SIGKILL)
    await until(lambda: not running(sleep) and not any(map(alive, started)))


@pytest.mark.parametrize("command", ["echo \0", "echo " + "x" * 3_000_000], ids=["nul", "long"])
async def test_a_command_that_cannot_start_says_why(plain, clone, command):
    done = await plain.run(clone, command, timeout=60)
    assert done.exit_code == 126 and "could not start" in done.output


async def test_a_sandbox_that_the_system_forbids_is_unavailable(tmp_path, monkeypatch):
    for name in ("bwrap", "sandbox-exec"):
        script(tmp_path / name, "echo No permissions to create a namespace >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    sandbox = Sandbox(known_secrets())
    assert not await sandbox.available()
    assert "No permissions" in sandbox.why_not


async def test_keys_do_not_reach_a_command(sandbox, clone, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unlisted-value")
    monkeypatch.setenv("ODD_NAME", KEY)
    text = await output(sandbox, clone, "env")
    assert "PATH=" in text and "unlisted-value" not in text and "ODD_NAME" not in text


async def test_git_works_and_cannot_harm_the_operator(sandbox, workspace, root):
    repository(root, {"a.txt": "one\n"})
    write(root, {"a.txt": "dirty\n", "new.txt": "untracked\n"})
    before, clone = picture(root), await clone_of(workspace)
    await output(sandbox, clone, "echo 2 >> a.txt && git stash && git stash pop && git commit -am two")
    await output(sandbox, clone, "git checkout -- . && git clean -fdx")
    assert picture(root) == before


async def test_writes_stay_in_the_clone_and_its_scratch(walled, clone, root, home, workspace):
    before = picture(root)
    await output(walled, clone, f"echo 1 > b.txt; echo 2 > ~/h; echo 3 > /tmp/t; echo 4 > '{root}/a.txt'")
    await walled.run(clone, f"touch {home}/x {workspace.state}/x ../x {clone.objects}/x", timeout=60)
    assert await output(walled, clone, "cat b.txt ~/h /tmp/t a.txt") == "1\n2\n3\n4"
    assert picture(root) == before
    assert not any((top / "x").exists() for top in (home, workspace.state, clone.path.parent, clone.objects))
    assert await output(walled, clone, "for d in / /usr /etc /var; do [ ! -w $d ] || echo $d; done") == ""


async def test_git_configuration_and_hooks_cannot_be_set(walled, clone, root):
    assert await fails(walled, clone, "git config core.pager x")
    assert await fails(walled, clone, "touch .git/hooks/pre-commit")
    assert await fails(walled, clone, f"touch '{root}/.git/hooks/pre-commit'")
    assert await fails(walled, clone, "mv .git elsewhere")


async def test_home_state_and_the_operators_ignored_files_are_hidden(walled, workspace, root, home):
    write(root, {".env": "A=1", "a.txt": ""})
    clone = await clone_of(workspace)
    private = [home / ".ssh/id_ed25519", workspace.state / "crew.db", workspace.state / "clones/1/eve/work/a"]
    write(home, dict.fromkeys(private, "private"))
    for path in (*private, root / ".env"):
        assert await fails(walled, clone, f"cat '{path}'"), path


async def test_other_processes_are_out_of_sight(walled, clone):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"MARK": "outsider", "PATH": os.defpath}):
        text = await output(walled, clone, "cat /proc/[0-9]*/environ; true")
    assert "PATH=" in text and "outsider" not in text


async def test_the_network_is_reached_only_when_asked_for(walled, clone):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"echo > /dev/tcp/localhost/{listener.getsockname()[1]}"
        assert await fails(walled, clone, connect)
        await output(walled, clone, connect, network=True)


async def test_a_command_may_serve_itself_on_loopback(walled, clone):
    code = "import socket as s; l = s.create_server(('127.0.0.1', 0)); s.create_connection(l.getsockname())"
    await output(walled, clone, f'{PYTHON} -c "{code}"')


@pytest.mark.parametrize("name", ["s", "bin/s"], ids=["in a hidden folder", "in a folder on PATH"])
async def test_the_operators_sockets_are_out_of_reach(walled, clone, tmp_path, monkeypatch, name):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    connect = f"{PYTHON} -c \"import socket; socket.socket(socket.AF_UNIX).connect('{tmp_path / name}')\""
    with socket.create_server(str(tmp_path / name), family=socket.AF_UNIX):
        subprocess.run(connect, shell=True, check=True)
        assert await fails(walled, clone, connect)


async def test_toolchains_under_home_work_without_their_credentials(walled, clone, home, monkeypatch):
    script(home / ".cargo/bin/tool", 'cat "$RUSTUP_HOME/version"')
    script(home / "apps/lint/bin/lint", f"cat {home}/apps/lint/lib/name")
    private = [".cargo/credentials.toml", ".local/share/keyrings/login", ".rustup/.env"]
    write(home, dict.fromkeys(private, "private") | {".rustup/version": "1.0 ", "apps/lint/lib/name": "lint"})
    write(home, {".local/bin/lint": f"-> {home}/apps/lint/bin/lint"})
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{home}/.local/bin:{home}", prepend=os.pathsep)
    assert await output(walled, clone, "tool; lint") == "1.0 lint"
    assert "private" not in await output(walled, clone, f"cd {home}; cat {' '.join(private)}; true")
    assert await fails(walled, clone, f"touch {home}/.cargo/bin/tool")


async def test_package_mirrors_are_kept_and_their_logins_are_not(sandbox, clone, home, monkeypatch):
    npmrc = f"registry=http://ada:pw@mirror.test/\n//mirror.test/:_authToken=abc\ncafile={home}/ca.pem\n"
    write(home, {".npmrc": npmrc, "ca.pem": "certificate\n"})
    monkeypatch.setenv("PIP_INDEX_URL", f"http://ada:{KEY}@mirror.test/simple")
    text = await output(sandbox, clone, f"cat ~/.npmrc {home}/ca.pem; echo $PIP_INDEX_URL")
    expected = f"registry=http://mirror.test/ cafile={home}/ca.pem certificate http://mirror.test/simple"
    assert text.split() == expected.split()


async def test_files_that_package_settings_name_can_be_read(walled, clone, home):
    write(home, {".pip/pip.conf": f"[global]\nconstraint = {home}/pins\nindex-url = file://{home}/index\n"})
    write(home, {"pins": "a<2\n", "index/a": "wheel"})
    assert await output(walled, clone, f"cat {home}/pins {home}/index/a") == "a<2\nwheel"


async def test_the_machines_settings_are_shown_without_logins(walled, clone, tmp_path, monkeypatch):
    xml = "<settings><servers><password>decoy</password></servers><url>http://a:decoy@m/</url></settings>"
    write(tmp_path, {"etc/settings.xml": xml, "etc/npmrc": "registry=http://m/\n_auth=decoy\n"})
    monkeypatch.setattr(system, "SETTINGS", (f"{tmp_path}/etc/npmrc", f"{tmp_path}/etc/settings.xml"))
    text = await output(walled, clone, f"cat {tmp_path}/etc/*")
    assert text == "registry=http://m/\n<settings><url>http://m/</url></settings>"


async def test_an_environment_made_in_the_clone_cannot_bring_folders_into_view(walled, clone, home):
    write(home, {"notes/a": "private"})
    write(clone.path, {".venv/pyvenv.cfg": f"home = {home}/notes", ".venv/bin/a": f"-> {home}/notes/a"})
    assert await fails(walled, clone, f"cat {clone.path}/.venv/bin/a")


async def test_programs_installed_in_the_clone_come_first(sandbox, clone):
    script(clone.path / "node_modules/.bin/ls", "echo node")
    script(clone.path / ".venv/bin/git", "echo python")
    assert await output(sandbox, clone, "ls; git") == "node\npython"


@pytest.mark.parametrize("kind", ["pth", "finder"])
async def test_an_editable_install_in_a_shared_venv_runs_the_clone(sandbox, workspace, root, kind):
    editable(root / ".venv", root, kind)
    clone = await changed_clone(workspace, root, ".venv")
    before = picture(root)
    command = f"app && python -Ic 'import app' && '{root}/.venv/bin/python' -c 'import app'"
    assert await output(sandbox, clone, command) == "clone\nclone\nclone"
    await sandbox.run(clone, "touch .venv/x; rm .venv/bin/app", timeout=60)
    assert picture(root) == before
    assert await clone.files() == ["src/app/__init__.py"]


async def test_a_project_installed_as_a_copy_runs_the_clone(sandbox, workspace, root):
    venv.create(root / ".venv", symlinks=True)
    origin = json.dumps({"url": root.as_uri(), "dir_info": {}})
    installed = {"app/__init__.py": "print('old')", "app-1.dist-info/direct_url.json": origin}
    write(next(root.glob(".venv/lib/python*/site-packages")), installed)
    clone = await changed_clone(workspace, root, ".venv")
    assert await output(sandbox, clone, "python -c 'import app'") == "clone"


@pytest.mark.parametrize("place", ["home/envs/app", "env", "my project/env"])
async def test_an_activated_environment_runs_the_clone(
    sandbox, workspace, root, tmp_path, monkeypatch, place
):
    editable(tmp_path / place, root)
    clone = await changed_clone(workspace, root)
    monkeypatch.setenv("PATH", str(tmp_path / place / "bin"), prepend=os.pathsep)
    assert await output(sandbox, clone, "app") == "clone"


async def test_an_environment_named_in_full_runs_the_clone(sandbox, workspace, root, home):
    editable(home / "my env", root, "finder")
    clone = await changed_clone(workspace, root)
    assert await output(sandbox, clone, f"'{home}/my env/bin/python' -c 'import app'") == "clone"


async def test_an_install_that_names_the_workspace_by_a_link_runs_the_clone(sandbox, workspace, root, home):
    (home / "link").symlink_to(root)
    editable(root / ".venv", home / "link")
    clone = await changed_clone(workspace, root, ".venv")
    assert [await output(sandbox, clone, "app") for _ in range(2)] == ["clone", "clone"]


async def test_a_state_folder_inside_the_workspace_works(sandbox, root):
    editable(root / ".venv", root)
    clone = await changed_clone(Workspace(root, root / ".state"), root, ".venv")
    assert await output(sandbox, clone, "app; git status --short") == "clone\n M src/app/__init__.py"
    assert await clone.files() == ["src/app/__init__.py"]


async def test_stale_bytecode_is_never_run(sandbox, clone):
    write(clone.path, {"m.py": "print(1)"})
    await output(sandbox, clone, f"{PYTHON} -m py_compile m.py")
    stamp = (clone.path / "m.py").stat().st_mtime_ns
    write(clone.path, {"m.py": "print(2)"})
    os.utime(clone.path / "m.py", ns=(stamp, stamp))
    use = f"{PYTHON} -c 'import m'"
    edit = "cp -p m.py was; echo -n 'print(3)' > m.py; touch -r was m.py"
    assert await output(sandbox, clone, f"{use}; {edit}; {use}") == "2\n3"


async def test_an_environment_is_used_by_the_command_that_makes_it(sandbox, clone, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    command = "python3 -m venv --without-pip .venv && python3 -c 'import sys; print(sys.prefix)'"
    assert await output(sandbox, clone, command) == f"{await seen_at(sandbox, clone)}/.venv"
