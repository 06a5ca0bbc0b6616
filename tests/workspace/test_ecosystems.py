"""Each ecosystem's dependencies and caches work in the sandbox, and the operator's copies never change."""

import base64
import hashlib
import os

import pytest

from engine.workspace import ecosystems
from tests.support.folders import write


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
    found = ecosystems.caches(root, ["api/pom.xml", "go.mod", "pyproject.toml"])
    assert found == [home / "work/pkg/mod", home / "jars", home / poetry]
