"""A job: its data, the project that a contender is given, and how the outcome is judged."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs
import yaml

SETS = ["tuning", "held-out"]
CACHE = platformdirs.user_cache_path("crewlet-jobs")
PYTEST = "pytest==8.3.4"
TEST_FILES = ["test_*.py", "*.test.js", "conftest.py", "pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml"]
TEST_FOLDERS = {"test", "tests"}


@dataclass
class Job:
    name: str
    set: str
    brief: str
    file: str  # The reference fix replaces `broken` by `fixed` in this file.
    broken: str
    fixed: str
    hidden: str
    package: str = ""  # NAME==VERSION on PyPI. The bug goes in by the reference fix in reverse.
    files: dict[str, str] = field(default_factory=dict)
    runner: str = "python -m pytest -q"
    tests: str = ""  # What the verify command gives the runner.
    suite: str = ""  # The project's tests that must pass afterwards, if they are more than `tests`.

    @property
    def verify(self) -> str:
        return f"{self.runner} {self.tests}".strip()

    def create(self, folder: Path) -> None:
        """Write the project, with its bug."""
        if self.package:
            shutil.copytree(source(self.package), folder)
            replace(folder / self.file, self.fixed, self.broken)
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        with (folder / ".gitignore").open("a") as ignored:
            ignored.write("__pycache__/\n.pytest_cache/\n")

    def judge(self, folder: Path) -> dict[str, bool]:
        """Run the original tests and the hidden ones on a copy of the folder."""
        with tempfile.TemporaryDirectory() as scratch:
            original, copy = Path(scratch, "original"), Path(scratch, "copy")
            self.create(original)
            shutil.copytree(folder, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", "__pycache__"))
            for path in test_files(copy):
                (copy / path).unlink()
            for path in test_files(original):
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original / path, copy / path)
            env = environment(Path(scratch))
            passed = {"visible": passes(self.verify, copy, env)}
            if self.suite:
                passed["suite"] = passes(f"{self.runner} {self.suite}", copy, env)
            hidden = "hidden.test.js" if self.file.endswith(".js") else "test_hidden.py"
            (copy / hidden).write_text(self.hidden)
            return passed | {"hidden": passes(f"{self.runner} {hidden}", copy, env)}

    def check(self) -> list[str]:
        """What is wrong with the job itself: every test command must fail before the fix and pass after."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "project")
            self.create(folder)
            before = self.judge(folder)
            replace(folder / self.file, self.broken, self.fixed)
            after = self.judge(folder)
        return [f"{kind} tests pass before the fix" for kind in before if before[kind]] + [
            f"{kind} tests fail after the fix" for kind in after if not after[kind]
        ]


def load(sets: list[str]) -> list[Job]:
    return [
        Job(name=name, set=group, **fields)
        for group in sets
        for name, fields in yaml.safe_load(Path(__file__).with_name(f"{group}.yaml").read_text()).items()
    ]


def replace(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    if text.count(old) != 1:
        raise ValueError(f"{path} must hold {old!r} once, and holds it {text.count(old)} times")
    path.write_text(text.replace(old, new))


def test_files(folder: Path) -> list[Path]:
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return [path for path in paths if TEST_FOLDERS & set(path.parts) or any(map(path.match, TEST_FILES))]


def passes(command: str, folder: Path, env: dict[str, str]) -> bool:
    try:
        done = subprocess.run(command.split(), cwd=folder, env=env, capture_output=True, timeout=30)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


def environment(home: Path) -> dict[str, str]:
    """Nothing of the caller's but PATH, led by a Python that has only pytest."""
    return {"HOME": str(home), "PATH": f"{python_bin()}{os.pathsep}{os.environ['PATH']}", "LANG": "C.UTF-8"}


def python_bin() -> Path:
    folder = CACHE / "venv" / "bin"
    if not (folder / "pytest").exists():
        subprocess.run([sys.executable, "-m", "venv", folder.parent], check=True)
        subprocess.run([folder / "pip", "install", "--quiet", PYTEST], check=True)
    return folder


def source(package: str) -> Path:
    """The package's unpacked sdist, which is downloaded once."""
    name, version = package.split("==")
    folder = CACHE / f"{name}-{version}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            download = ["download", "--quiet", "--no-deps", "--no-binary", name, "--dest", scratch, package]
            subprocess.run([python_bin() / "pip", *download], check=True)
            with tarfile.open(next(Path(scratch).iterdir())) as archive:
                archive.extractall(CACHE, filter="data")
    return folder
