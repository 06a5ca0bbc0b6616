"""The demo's org file and project."""

import venv
from pathlib import Path

import yaml

from crewlet_tui.launch import SAMPLE_ORG
from engine.org.chart import Org
from engine.org.load import load
from store.records import Json


def read(name: str | Path) -> Json:
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    data: Json = yaml.load((Path(__file__).parent / name).read_bytes(), loader)
    return data


def org(path: Path) -> Org:
    """The sample crew, with a scripted model and a small budget."""
    path.write_text(yaml.safe_dump(read(SAMPLE_ORG) | read("org.yaml"), sort_keys=False))
    return load(path)


def project(root: Path) -> Path:
    """Its environment is this Python under a short name, at a place that the sandbox shows."""
    for name, text in read("project.yaml").items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    venv.create(root / ".venv", symlinks=True)
    return root
