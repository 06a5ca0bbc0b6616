"""Real folders and repositories for tests of the workspace."""

import os
import stat
import subprocess

import pytest

from engine.workspace.workspace import Workspace

LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home folder with no git configuration, and so no identity."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def root(tmp_path, home):
    folder = tmp_path / "my project"
    folder.mkdir()
    return folder


@pytest.fixture
def workspace(root, tmp_path):
    return Workspace(root, tmp_path / "state")


def git(folder, *args, stdin=None):
    who = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "protocol.file.allow=always"]
    env = {name: os.environ[name] for name in ("PATH", "HOME", "GIT_CONFIG_NOSYSTEM")}
    done = subprocess.run(["git", *who, *args], cwd=folder, env=env, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout)


def write(folder, files):
    """Text or bytes are written, None deletes, and "-> target" makes a symlink."""
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
            for parent in path.relative_to(folder).parents[:-1]:
                if not any((folder / parent).iterdir()):
                    (folder / parent).rmdir()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str) and content.startswith("-> "):
            path.unlink(missing_ok=True)
            path.symlink_to(content[3:])
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def repository(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    write(folder, files)
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", "Start", "--allow-empty")


def script(path, body):
    write(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def picture(folder, *, with_git=True):
    """Every path's mode and bytes."""
    found = {}
    for path in folder.rglob("*"):
        name, mode = path.relative_to(folder), path.lstat().st_mode
        if with_git or ".git" not in name.parts:
            data = os.readlink(path) if path.is_symlink() else stat.S_ISREG(mode) and path.read_bytes()
            found[str(name)] = (mode, data)
    return found


async def built(workspace, base, files, name="1/ben"):
    clone = await workspace.clone(name, base)
    write(clone.path, files)
    return await clone.commit("Build")


async def run_of(workspace, files):
    base = await workspace.snapshot()
    return base, await built(workspace, base, files)
