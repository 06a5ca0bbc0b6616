"""Each ecosystem's dependencies and caches work in the sandbox, and the operator's copies never change."""

import asyncio
import base64
import hashlib
import os
import shutil
import subprocess
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from engine.workspace import ecosystems
from engine.workspace.paths import PathRefused, confine
from engine.workspace.workspace import Workspace
from tests.support import toolbox
from tests.support.folders import git, picture, repository, script, write
from tests.support.toolbox import until
from tests.workspace.test_sandbox import PYTHON, fails, output

plain, walled = toolbox.plain, toolbox.walled
RUSTUP = os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def outside(folder, command):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


async def default_clone(workspace, **options):
    """As a run makes it when nothing is configured."""
    commit = await workspace.snapshot()
    share = ecosystems.needed(workspace.root, await workspace.ignored())
    caches = ecosystems.caches(workspace.root, await workspace.from_files(commit, ecosystems.marked))
    return await workspace.clone("1/ben", commit, **{"share": share, "caches": caches} | options)


@pytest.fixture
async def overlaid(walled, tmp_path):
    """A sandbox on a machine that can mount overlays."""
    folders = {name: tmp_path / "probe" / name for name in ("lowerdir", "upperdir", "workdir")}
    for folder in folders.values():
        folder.mkdir(parents=True)
    options = ",".join(f"{name}={folder}" for name, folder in folders.items())
    probe = f"unshare -Urm mount -t overlay -o userxattr,{options} overlay {tmp_path}/probe"
    if subprocess.run(probe, shell=True, capture_output=True).returncode:
        pytest.skip("overlays cannot be mounted here")
    return walled


@pytest.fixture
def not_overlaid(walled, tmp_path, monkeypatch):
    script(tmp_path / "bin/nsenter", "exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return walled


@pytest.fixture(params=["overlaid", "not_overlaid", "plain"])
def anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def usual_settings(monkeypatch):
    moved = (by.partition(":")[0] for row in ecosystems.TABLE for by in " ".join(row.moves.values()).split())
    for name in (*moved, "XDG_CACHE_HOME", "XDG_DATA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def test_dependencies_and_generated_files_are_shared_and_nothing_else(root):
    wanted = {
        **dict.fromkeys([".env", "api/py311", ".direnv/python-3.12"], "/pyvenv.cfg"),
        **dict.fromkeys(["node_modules", "packages/app/node_modules", ".yarn/cache", "a.egg-info"], "/a"),
        **dict.fromkeys(["target/debug/deps", "target/debug/.fingerprint", "build/_deps/fmt-src"], "/a"),
        **dict.fromkeys(["pkg/_version.py", "pkg/fast.abi3.so", "gen/a_pb2.py", "uv.lock", ".pnp.cjs"], ""),
        "vendor": "/modules.txt",
        ".pixi/envs/default": "/conda-meta/history",
    }
    others = [".tox/py/pyvenv.cfg", "local_settings.py", "out/A.class", "out/a.abi3.so", "build/liba.so"]
    others += ["target/debug/app", "web/vendor/a.js", "gen/notes.txt", "dist/index.js", "data/a.csv"]
    write(root, dict.fromkeys([*(path + inner for path, inner in wanted.items()), *others], "x"))
    write(root, {"web/package-lock.json": f'{{"token": "ghp_{"Decoy0" * 6}"}}'})
    ignored = """
        .env/ api/py311/ .direnv/ node_modules/ packages/app/node_modules/ .yarn/ a.egg-info/ target/ build/
        pkg/_version.py pkg/fast.abi3.so gen/ uv.lock .pnp.cjs vendor/ .pixi/ .tox/ local_settings.py out/
        web/vendor/ dist/ data/ web/package-lock.json
    """
    assert sorted(ecosystems.needed(root, ignored.split())) == sorted(wanted)


@pytest.mark.parametrize(
    ("changed", "stale"),
    [
        ("pkg/other.py", []),
        ("pkg/fast.py", ["pkg/fast.abi3.so"]),
        ("src/lib.rs", ["pkg/fast.abi3.so", "build/Release/a.node"]),
        ("api/a.proto", ["a_pb2.py"]),
    ],
)
def test_what_was_built_from_changed_source_is_outdated(changed, stale):
    shared = [".venv", "pkg/_version.py", "pkg/fast.abi3.so", "build/Release/a.node", "a_pb2.py"]
    assert ecosystems.outdated(shared, [changed]) == stale


def test_caches_are_those_of_the_projects_ecosystems_wherever_they_were_moved(root, home, monkeypatch):
    key = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(root)).digest()).decode()[:8]
    poetry = f".cache/pypoetry/virtualenvs/app-{key}-py3.12"
    folders = [
        ".cargo/registry",
        "jars",
        "work/pkg/mod",
        poetry,
        ".cache/pypoetry/virtualenvs/b-other-py3.12",
    ]
    write(home, {f"{folder}/pyvenv.cfg": "" for folder in folders})
    moved = (
        "<!-- <localRepository>/x</localRepository> --><localRepository>${user.home}/jars</localRepository>"
    )
    write(home, {".m2/settings.xml": f"<settings>{moved}</settings>"})
    monkeypatch.setenv("GOPATH", f"{home}/work:/elsewhere")
    found = ecosystems.caches(root, ecosystems.marked(["api/pom.xml", "go.mod", "pyproject.toml"]))
    assert found == [home / "work/pkg/mod", home / "jars", home / poetry]


async def test_shared_paths_are_writable_in_private_and_go_when_dropped(anywhere, workspace, root):
    files = {".gitignore": "_version.py\n*.so\n", "pkg/__init__.py": "", "packages/a,b:c/index.js": ""}
    shared = {"node_modules/dep/a": "dep ", "packages/a,b:c/node_modules/dep": "-> ../../../node_modules/dep"}
    shared |= {"pkg/_version.py": "1.0 ", "pkg/fast.so": "old ", "node_modules/.npmrc": "decoy"}
    write(root, files | shared | {"node_modules/.cache/result": "decoy"})
    before, clone = picture(root), await default_clone(workspace)
    read = "cat packages/*/node_modules/dep/a pkg/_version.py pkg/fast.so && [ pkg/fast.so -ot .gitignore ]"
    assert await output(anywhere, clone, f"! grep -rs decoy node_modules && {read}") == "dep 1.0 old"
    change = "mkdir node_modules/.scratch && echo new > node_modules/dep/a && echo 2.0 > pkg/_version.py"
    await output(anywhere, clone, change)
    assert await output(anywhere, clone, "cat node_modules/dep/a pkg/_version.py") == "new\n2.0"
    with confine(clone, "node_modules/dep/a").open() as file:
        assert file.read() == b"new\n"
    with pytest.raises(PathRefused):
        confine(clone, "node_modules/.npmrc")
    assert picture(root) == before and await clone.files() == sorted(files)
    clone = await default_clone(workspace, share=["pkg/_version.py"], keep=True)
    assert await output(anywhere, clone, "ls pkg; [ ! -e node_modules ]") == "__init__.py\n_version.py"
    clone = await default_clone(workspace, fresh=True)
    assert await output(anywhere, clone, read) == "dep 1.0 old"


@pytest.mark.parametrize("machine", ["overlaid", "not_overlaid"])
async def test_caches_are_at_their_usual_places_without_logins(
    overlaid, workspace, root, home, tmp_path, monkeypatch, machine
):
    write(root, dict.fromkeys(["Cargo.toml", "go.mod", "pom.xml", "build.gradle"], ""))
    private = [".cargo/credentials.toml", ".cargo/git/db/a/config", ".gradle/caches/build-cache-1/a"]
    write(
        home, dict.fromkeys(private, "decoy") | {".cargo/git/db/a/HEAD": "git ", ".m2/repository/a": "jar "}
    )
    write(
        home,
        {
            ".m2/settings.xml": "<a><servers>decoy</servers></a>",
            ".gradle/gradle.properties": "pw=decoy\norg.gradle.jvmargs=-Dhttps.proxyPassword=decoy",
        },
    )
    write(tmp_path, {"modules/a": "go", "modules/cache/vcs/a/config": "decoy"})
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    before, clone = (picture(home), picture(tmp_path / "modules")), await default_clone(workspace)
    if machine == "not_overlaid":
        script(tmp_path / "bin/nsenter", "exit 1")
        monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    read = (
        f"! grep -rs decoy ~ {tmp_path}/modules && cd {home} && cat .cargo/git/*/*/HEAD .m2/*/a go/pkg/mod/a"
    )
    assert await output(overlaid, clone, read) == "git jar go"
    assert await fails(overlaid, clone, "echo new > ~/.m2/repository/a") == (machine == "not_overlaid")
    await output(overlaid, clone, "mkdir -p ~/.m2/repository && echo new > ~/.m2/repository/a", network=True)
    assert await output(overlaid, clone, "cat ~/.m2/repository/a") == "new"
    assert (picture(home), picture(tmp_path / "modules")) == before


async def test_commands_that_overlap_share_their_loopback_and_overlays(overlaid, workspace, root, home):
    write(root, {"node_modules/a": "", "Cargo.toml": ""})
    write(home, {".cargo/registry/a": ""})
    clone = await default_clone(workspace)
    serve = "import socket, os; s = socket.create_server(('127.0.0.1', 8000)); os.mkdir('up'); s.accept()"
    command = f'touch node_modules/first; {PYTHON} -c "{serve}"; ls node_modules'
    server = asyncio.create_task(output(overlaid, clone, command, lasting=True))
    try:
        await until((clone.path / "up").exists)
        assert await fails(overlaid, clone, "mv ~/.cargo ~/swapped")
        await output(
            overlaid, clone, "mv node_modules/first node_modules/second; : > /dev/tcp/127.0.0.1/8000"
        )
        assert await server == "a\nsecond"
    finally:
        server.cancel()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            assert os.fsencode(clone.scratch) not in (process / "cmdline").read_bytes()


async def test_links_left_in_the_private_home_do_not_steer_mounts(overlaid, workspace, root, home, tmp_path):
    write(root, {"Cargo.toml": ""})
    write(home, {".cargo/registry/a": "crate"})
    (tmp_path / "victim").mkdir()
    await output(overlaid, await default_clone(workspace, caches=[]), f"ln -s {tmp_path}/victim ~/.cargo")
    assert await output(overlaid, await default_clone(workspace), "cat ~/.cargo/registry/a") == "crate"
    assert not picture(tmp_path / "victim")


async def test_granted_paths_and_variables_are_shown_without_other_secrets(
    walled, workspace, root, tmp_path, monkeypatch
):
    private = dict.fromkeys([".env", "lib/deep/.env", "app/.env", ".aws/credentials"], "decoy")
    write(root, private | {"lib/a": "lib ", "lib/test.env": "named ", ".aws/config": "too ", "app/a": "old"})
    monkeypatch.setenv("STAGE", "eu")
    granted = [root, root / "lib/test.env", root / ".aws/config"]
    clone = await default_clone(Workspace(root / "app", root / "state"), outside=granted, env=["STAGE"])
    write(root, {".git/config": "decoy", "state/crew.db": "decoy"})
    write(clone.path, {"a": "new "})
    command = "! grep -rs decoy .. && cat a ../lib/a ../lib/test.env ../.aws/config && echo $STAGE"
    assert await output(walled, clone, command) == "new lib named too eu"
    assert await fails(walled, clone, "touch ../lib/a")


async def test_an_environment_that_pipenv_keeps_elsewhere_is_used(overlaid, workspace, root, home):
    env = home / ".local/share/virtualenvs/app-1"
    venv.create(env, symlinks=True)
    write(env, {".project": str(root), "prod.env": "decoy"})
    write(root, {"Pipfile": ""})
    command = "cd $VIRTUAL_ENV && touch new && [ ! -e prod.env ] && python -c 'import sys; print(sys.prefix)'"
    assert await output(overlaid, await default_clone(workspace), command) == str(env)
    assert not (env / "new").exists()


@needs("cargo")
async def test_cargo_builds_only_the_projects_own_crates_again(overlaid, workspace, root, home, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", str(RUSTUP))
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    repository(home / "dep", {"Cargo.toml": package.format("dep"), "src/lib.rs": "pub const N: u8 = 1;"})
    build = 'fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/n", "1").unwrap() }'
    code = 'mod a; const _: () = assert!(dep::N == include!(concat!(env!("OUT_DIR"), "/n")));'
    manifest = package.format("app") + f'[dependencies]\ndep = {{ git = "file://{home}/dep" }}'
    write(root, {"Cargo.toml": manifest, "build.rs": build, "src/lib.rs": code, "src/a.rs": ""})
    write(root, {".gitignore": "target\nCargo.lock"})
    await workspace.clone("1/ben", await workspace.snapshot())  # so its files are older than the build
    outside(root, "cargo build")
    before, clone = (picture(root), picture(home)), await default_clone(workspace)
    text = await output(overlaid, clone, "cargo build")
    assert "Compiling app" in text and "Compiling dep" not in text
    for broken, error in [({"src/a.rs": None}, "not found"), ({"build.rs": "fn main() {}"}, "couldn't read")]:
        clone = await default_clone(workspace, fresh=True)
        write(clone.path, broken)
        assert error in (await overlaid.run(clone, "cargo build", timeout=60)).output
    assert (picture(root), picture(home)) == before


@needs("cmake")
async def test_cmake_finds_what_it_fetched_and_nothing_that_it_built(walled, workspace, root, home):
    repository(home / "dep", {"CMakeLists.txt": "message(fetched)"})
    commit = git(home / "dep", "rev-parse", "HEAD").strip()
    lines = "cmake_minimum_required(VERSION 3.14)\nproject(app NONE)\ninclude(FetchContent)\n"
    lines += f"FetchContent_Declare(dep GIT_REPOSITORY {home}/dep GIT_TAG {commit})\n"
    lines += "FetchContent_MakeAvailable(dep)"
    write(root, {"CMakeLists.txt": lines, ".gitignore": "build", "build/old-test": ""})
    outside(root, "cmake -B build")
    command = "[ ! -e build/old-test ] && cmake -B build"
    assert "fetched" in await output(walled, await default_clone(workspace), command)


@needs("go")
@pytest.mark.skipif("CREWLET_TEST_SLOW" not in os.environ, reason="slow: set CREWLET_TEST_SLOW")
async def test_go_reuses_its_cache_but_no_test_result(overlaid, workspace, root):
    test = 'func TestA(t *testing.T) { if exec.Command("sh", "a.sh").Run() != nil { t.Fail() } }'
    write(
        root,
        {
            "go.mod": "module a",
            "a.sh": "true",
            "a_test.go": f'package a; import ("os/exec"; "testing"); {test}',
        },
    )
    outside(root, "go test ./...")
    clone = await default_clone(workspace)
    assert "/compile" not in await output(overlaid, clone, "go test -x ./...")
    write(clone.path, {"a.sh": "false"})
    assert await fails(overlaid, clone, "go test ./...")
