"""What each ecosystem's tests need besides the project's own files, as a table.

Lists of names and patterns are written as one string, with spaces between them.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from engine.workspace import environments, ignores
from engine.workspace.environments import is_environment
from engine.workspace.secrets import is_secret


@dataclass(frozen=True)
class Ecosystem:
    name: str
    markers: str  # a project that has one of these files, at any depth, uses it
    # In the workspace, when ignored:
    folders: str = ""  # of dependencies. `vendor:modules.txt` is a `vendor` that holds that file
    files: str = ""  # lock files and the like, which no source of the project outdates
    built: Mapping[str, str] = field(default_factory=dict)  # files, with the sources that they come from
    parts: Mapping[str, str] = field(default_factory=dict)  # build folders, with what is lent of them
    # In the home folder:
    caches: str = ""
    scratch_caches: str = ""  # those that are of no use unless they can be written
    moves: Mapping[str, str] = field(default_factory=dict)  # by a `VARIABLE`, or by a `file:setting`
    hidden: Mapping[str, str] = field(default_factory=dict)  # in a cache or folder: logins and old results
    settings: Mapping[str, str] = field(default_factory=dict)  # files, with a pattern for the lines to copy
    own_settings: Mapping[str, str] = field(default_factory=dict)  # files that we write, with their text
    # For commands. `$NAME` is the value that they would have had:
    variables: Mapping[str, str] = field(default_factory=dict)
    offline: Mapping[str, str] = field(default_factory=dict)


_NATIVE = """
    *.c *.cc *.cpp *.cxx *.h *.hh *.hpp *.hxx *.inc *.m *.mm *.s *.S *.cu *.f *.f90 *.F90 *.i *.go *.zig
    *.pyx *.pxd *.pxi *.pyx.* *.pxi.* *.c.* *.rs Cargo.toml setup.py Makefile CMakeLists.txt *.cmake
    meson.build *.gyp
"""
_FETCHED = "_deps/*-src _deps/*-subbuild */_deps/*-src */_deps/*-subbuild"  # by FetchContent
TABLE = (
    Ecosystem(
        "Python",
        "pyproject.toml setup.py setup.cfg requirements.txt Pipfile environment.yml environment.yaml",
        folders=".eggs __pypackages__",  # and every virtual or conda environment
        files="""
            _version.py version.py __version__.py _*_version.py *.egg-info
            poetry.lock pdm.lock Pipfile.lock pixi.lock .python-version .pdm-python
        """,
        built={"*.so *.dylib": _NATIVE, "*_pb2.py *_pb2.pyi *_pb2_grpc.py": "*.proto", "*.mo": "*.po"},
        settings={
            ".config/pip/pip.conf": "",
            ".pip/pip.conf": "",
            ".config/pypoetry/config.toml": r"\[|create|in-project",
            ".tool-versions": "",
        },
        variables={"UV_VENV_CLEAR": "1"},  # a set-up that begins with `uv venv` would stop at a lent one
    ),
    Ecosystem(
        "uv",
        "uv.lock uv.toml",
        files="uv.lock",
        scratch_caches=".cache/uv",
        moves={".cache/uv": "UV_CACHE_DIR .config/uv/uv.toml:cache-dir"},
        hidden={".cache/uv": "git-v*/db/*/.git/config git-v*/checkouts/*/*/.git/config"},
        settings={".config/uv/uv.toml": ""},
        variables={"UV_LINK_MODE": "copy"},  # no hard link crosses from one mount to another
        offline={"UV_OFFLINE": "1"},
    ),
    Ecosystem(
        "npm",
        "package.json",
        folders="node_modules bower_components",
        files="package-lock.json npm-shrinkwrap.json bun.lock bun.lockb",
        built={"*.node": _NATIVE},
        parts={"build": "Release/*.node"},
        caches=".cache/node/corepack .cache/node-gyp .cache/ms-playwright .cache/puppeteer .cache/Cypress",
        scratch_caches=".npm/_cacache .npm/_npx",
        moves={
            ".npm": "npm_config_cache NPM_CONFIG_CACHE .npmrc:cache",
            ".cache/node/corepack": "COREPACK_HOME",
            ".cache/ms-playwright": "PLAYWRIGHT_BROWSERS_PATH",
        },
        hidden={"node_modules": ".cache .vite .vite-temp .tmp"},
        settings={".npmrc": ""},
        offline={"npm_config_offline": "true", "COREPACK_ENABLE_NETWORK": "0"},
    ),
    Ecosystem(
        "pnpm",
        "pnpm-lock.yaml pnpm-workspace.yaml",
        files="pnpm-lock.yaml",
        caches=".local/share/pnpm/.tools",
        scratch_caches=".local/share/pnpm/store .cache/pnpm",
        moves={
            ".local/share/pnpm": "PNPM_HOME",
            ".local/share/pnpm/store": "npm_config_store_dir .npmrc:store-dir .config/pnpm/rc:store-dir",
        },
        # Left to itself, pnpm would make a new store on the project's mount.
        variables=dict.fromkeys(
            ("npm_config_store_dir", "pnpm_config_store_dir"), "$HOME/.local/share/pnpm/store"
        ),
        offline={"pnpm_config_offline": "true", "pnpm_config_verify_deps_before_run": "false"},
    ),
    Ecosystem(
        "Yarn",
        "yarn.lock .yarnrc.yml",
        folders=".yarn/cache .yarn/unplugged .yarn/releases .yarn/plugins",
        files="yarn.lock .pnp.* .yarn/install-state.gz",
        parts={".yarn": "cache unplugged releases plugins install-state.gz"},
        caches=".yarn/berry/cache",
        scratch_caches=".cache/yarn",
        moves={
            ".yarn/berry": "YARN_GLOBAL_FOLDER .yarnrc.yml:globalFolder",
            ".cache/yarn": "YARN_CACHE_FOLDER",
        },
        settings={".yarnrc.yml": "npmRegistryServer|enableGlobalCache|nodeLinker", ".yarnrc": "registry"},
    ),
    Ecosystem(
        "Rust",
        "Cargo.toml",
        folders="vendor:*/.cargo-checksum.json",
        files="Cargo.lock",
        parts={"target": "*/.fingerprint */.fingerprint/../deps */.fingerprint/../build"},
        caches=".cargo/registry .cargo/git",
        moves={".cargo": "CARGO_HOME"},
        hidden={".cargo/git": "db/*/config db/*/FETCH_HEAD checkouts/*/*/.git/config"},
        settings=dict.fromkeys(
            (".cargo/config.toml", ".cargo/config"), r"(?!\s*(build\.)?(target-dir|build-dir|rustc-wrapper))"
        ),
        offline={"CARGO_NET_OFFLINE": "true"},
    ),
    Ecosystem(
        "Go",
        "go.mod go.work",
        folders="vendor:modules.txt",
        files="go.sum go.work go.work.sum",
        built={"*.pb.go *.pb.gw.go": "*.proto"},
        caches="go/pkg/mod go/pkg/sumdb",
        scratch_caches=".cache/go-build",
        moves={
            "go": "GOPATH .config/go/env:GOPATH",
            "go/pkg/mod": "GOMODCACHE .config/go/env:GOMODCACHE",
            ".cache/go-build": "GOCACHE .config/go/env:GOCACHE",
        },
        hidden={"go/pkg/mod": "cache/vcs"},
        settings={".config/go/env": "GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|TOOLCHAIN|FLAGS)|CGO_"},
        # The build cache also holds test results, which do not depend on what a test's subprocess reads.
        variables={"GOFLAGS": "-count=1 $GOFLAGS"},
    ),
    Ecosystem(
        "Maven",
        "pom.xml",
        files=".mvn/wrapper/maven-wrapper.jar",
        caches=".m2/repository .m2/wrapper",
        moves={".m2/repository": "MAVEN_OPTS:-Dmaven.repo.local .m2/settings.xml:<localRepository"},
        settings={".m2/settings.xml": "", ".m2/toolchains.xml": ""},
        own_settings={".mavenrc": 'set -- $MAVEN_OFFLINE "$@"'},  # before 3.9, no variable holds options
        offline={"MAVEN_OFFLINE": "--offline"},
    ),
    Ecosystem(
        "Gradle",
        "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
        files="gradle/wrapper/gradle-wrapper.jar",
        caches=".m2/repository",
        scratch_caches=".gradle/caches .gradle/wrapper .gradle/jdks",
        moves={".gradle": "GRADLE_USER_HOME"},
        hidden={".gradle/caches": "build-cache-* */cc-keystore"},
        settings={".gradle/gradle.properties": r"(org\.gradle\.(?!project)|kotlin\.|android\.)"},
        own_settings={
            ".gradle/init.d/offline.gradle": "if (System.env.GRADLE_OFFLINE) startParameter.offline = true"
        },
        offline={"GRADLE_OFFLINE": "1"},
    ),
    Ecosystem(
        "CMake",
        "CMakeLists.txt",
        folders="vcpkg_installed",
        parts={"build* _build out cmake-build-*": _FETCHED},
        hidden={"_deps/*-src": ".git/config"},
    ),
)
SETTINGS = {name: kept for row in TABLE for name, kept in row.settings.items()}
_MOVES = {".cache": "XDG_CACHE_HOME", ".config": "XDG_CONFIG_HOME", ".local/share": "XDG_DATA_HOME"}
_MOVES |= {folder: by for row in TABLE for folder, by in row.moves.items()}
_ON_MACOS = {".cache/": "Library/Caches/", ".local/share/": "Library/"}
_NOT_SEARCHED = " ".join(name.rstrip("/") for name in (*ignores.GENERATED, *ignores.BUILD_OUTPUT, "out"))
_MOST_SEARCHED = 300  # entries of an ignored folder


def matches(path: str, patterns: str) -> bool:
    """Whether the path ends in one of the patterns."""
    return bool(_compiled(patterns).search(f"/{path}"))


@lru_cache(maxsize=256)
def _compiled(patterns: str) -> re.Pattern[str]:
    either = "|".join(re.escape(one).replace(r"\*", "[^/]*") for one in patterns.split())
    return re.compile(rf"/(?:{either or '(?!)'})\Z")


def needed(root: Path, ignored: Sequence[str]) -> list[str]:
    """Which of the operator's ignored entries are shared by default. Those of folders end in a slash."""
    found = dict.fromkeys(path for entry in ignored for path in _needed(root, entry.rstrip("/")))
    return [path for path in found if not any(str(above) in found for above in Path(path).parents)]


def _needed(root: Path, path: str) -> Iterator[str]:
    if {".tox", ".nox", "__pycache__"} & set(path.split("/")):
        return
    is_folder = os.path.isdir(f"{root}/{path}")
    if is_folder and is_dependency_folder(root, path):
        yield path
    elif matches(path, _FILES) or matches(path, _BUILT):
        yield from () if is_secret(root, path) or not os.path.exists(root / path) else (path,)
    elif is_folder and not os.path.islink(root / path):
        parts = [inner for row in TABLE for outer, inner in row.parts.items() if matches(path, outer)]
        for pattern in " ".join(parts).split():
            yield from sorted(os.path.relpath(part, root) for part in (root / path).glob(pattern))
        if not parts and not matches(path, _NOT_SEARCHED):
            yield from _inside(root, path)


def _inside(root: Path, folder: str) -> Iterator[str]:
    """git lists only the folder when all in it is ignored, as with `.pixi/envs/default` or `api/gen`."""
    waiting, seen = [folder], 0
    while waiting and seen < _MOST_SEARCHED:
        with suppress(OSError), os.scandir(root / (parent := waiting.pop(0))) as entries:
            for _, entry in zip(range(_MOST_SEARCHED), entries, strict=False):
                path, seen = f"{parent}/{entry.name}", seen + 1
                if not entry.is_dir(follow_symlinks=False):
                    generated = matches(path, "_version.py *_pb2* *.pb.go *.cpython-*.so *.abi3.so *.mo")
                    yield from _needed(root, path) if generated else ()
                elif is_environment(root / path):
                    yield path
                elif not matches(path, _NOT_SEARCHED):
                    waiting.append(path)


_FILES = " ".join(row.files for row in TABLE)
_BUILT = " ".join(built for row in TABLE for built in row.built)


def is_dependency_folder(root: Path, path: str) -> bool:
    kinds = (kind.partition(":") for row in TABLE for kind in row.folders.split())
    signs = [sign for name, _, sign in kinds if matches(path, name)]
    if any(any((root / path).glob(sign)) if sign else os.path.isdir(root / path) for sign in signs):
        return True
    return is_environment(root / path)


def outdated(shared: Sequence[str], changed: Sequence[str]) -> list[str]:
    """The shared paths that were built from a kind of source that has changed."""
    kinds = (kind for row in TABLE for kind in row.built.items())
    stale = " ".join(built for built, sources in kinds if any(matches(path, sources) for path in changed))
    # Cython and mypyc also compile plain modules, and Python prefers the result.
    modules = tuple(path.removesuffix("py") for path in changed if path.endswith(".py"))
    return [
        path for path in shared if matches(path, stale) or (path.endswith(".so") and path.startswith(modules))
    ]


def marked(files: Iterable[str]) -> list[Ecosystem]:
    names = {path[path.rfind("/") + 1 :] for path in files}
    return [row for row in TABLE if not names.isdisjoint(row.markers.split())]


def caches(root: Path, rows: list[Ecosystem]) -> list[Path]:
    """The operator's caches for these ecosystems, and the project's environment."""
    found = [locate(name) for row in rows for name in f"{row.caches} {row.scratch_caches}".split()]
    found += environments.of_project(root) if TABLE[0] in rows else []
    return [path for path in dict.fromkeys(found) if os.path.isdir(path)]


def in_use(clone_root: Path, lent: Iterable[str]) -> list[Ecosystem]:
    """Those with a marker at the top of the project, or with one of these caches."""
    names = {*os.listdir(clone_root), *lent}
    return [row for row in TABLE if names & {*f"{row.markers} {row.caches} {row.scratch_caches}".split()}]


def usual_places() -> dict[Path, str]:
    """Where each cache is, with where its tool looks for it in a home that has no settings."""
    return {locate(name): name for row in TABLE for name in f"{row.caches} {row.scratch_caches}".split()}


def locate(name: str) -> Path:
    """Where the operator keeps what is usually at this path in a home folder."""
    for folder in (name, *map(str, Path(name).parents)):
        for by in _MOVES.get(folder, "").split():
            if (moved := os.path.expanduser(_setting(by))).startswith("/"):
                return Path(moved.split(os.pathsep)[0], os.path.relpath(name, folder))
    usual = Path.home() / name
    others = (Path.home() / name.replace(old, new) for old, new in _ON_MACOS.items() if name.startswith(old))
    return next((path for path in (usual, *others) if os.path.exists(path)), usual)


def _setting(by: str) -> str:
    where, _, key = by.partition(":")
    text = os.environ.get(where, "")
    if not key:
        return text
    with suppress(OSError):
        text = text.replace(" ", "\n") if where.isupper() else locate(where).read_text(errors="replace")
    text = re.sub(r"(?s)<!--.*?-->", "", text).replace("${user.home}", "~")
    found = re.search(rf"""(?m)(?:^\s*|(?=<)){re.escape(key)} *[=:>] *["']?([^\n<"']+)""", text)
    return found[1].strip() if found else ""
