"""Which history a command finds when no --state is given."""

import json
import shutil

import pytest

from engine.workspace.syscalls import created_at
from tests.cli.shell import invoke
from tests.support.folders import picture, write
from tests.support.world import BROKEN, agreeable


@pytest.fixture(params=["this version", "version 0.1"])
def project(request, world, tmp_path, monkeypatch):
    """A project that holds its org file, with one applied run."""
    if not created_at(tmp_path):
        pytest.skip("This disk does not say when a file was made.")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / "data" / name)
    world.vendor.script = agreeable
    shutil.copy(world.org_file, world.workspace)
    write(world.workspace, {"src/main.py": "import calc\n"})
    monkeypatch.chdir(world.workspace)
    assert invoke("run", "org.yaml", "Fix add.", "--pipeline", "bare", "--apply").exit_code == 0
    if request.param == "version 0.1":
        [state] = tmp_path.glob("data/*/shop-*")
        (state / "owner.json").unlink()
        shutil.rmtree(state / "applies")
    return world.workspace


def runs(folder, org="org.yaml"):
    result = invoke("runs", folder / org, "--workspace", folder, "--json")
    return [run["id"] for run in json.loads(result.stdout)]


@pytest.mark.parametrize(("folder", "org"), [("store", "org.yaml"), ("shop", "crew.yaml"), ("a/b", "c.yaml")])
def test_history_and_undo_follow_a_rename(project, tmp_path, folder, org):
    (tmp_path / "a").mkdir()
    moved = project.rename(tmp_path / folder)
    (moved / "org.yaml").rename(moved / org)
    before = picture(moved)
    assert runs(moved, org) == ["1"] and picture(moved) == before
    project.mkdir(exist_ok=True)
    if moved != project:  # another project takes the old name
        shutil.copy(moved / org, project / "org.yaml")
        assert runs(project) == []
    assert invoke("undo", moved / org, "--workspace", moved).exit_code == 0
    assert (moved / "calc.py").read_text() == BROKEN


def test_a_copy_of_the_project_or_the_org_file_starts_afresh(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    shutil.copy2(project / "org.yaml", project / "other.yaml")
    assert (runs(copy), runs(project, "other.yaml")) == ([], [])
    moved = project.rename(tmp_path / "moved")
    assert (runs(copy), runs(moved), runs(copy)) == ([], ["1"], [])


def test_a_copy_under_the_old_name_does_not_take_the_history_of_a_renamed_folder(project, tmp_path):
    runs(project)
    moved = project.rename(tmp_path / "moved")
    shutil.copytree(moved, project)
    assert (runs(project), runs(moved), runs(project)) == ([], ["1"], [])


def test_a_fresh_clone_in_the_same_place_keeps_the_history(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    shutil.rmtree(project)
    assert runs(copy.rename(project)) == ["1"]


def test_a_subfolder_and_a_move_to_another_disk_are_pointed_to_it(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project / "src")
    assert f"add --workspace {project}\n" in invoke("undo", "../org.yaml").stderr
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "disk/shop"))
    shutil.rmtree(project)
    state = invoke("runs", "org.yaml").stderr.partition("add --state ")[2].strip()
    assert invoke("undo", "org.yaml", "--state", state).exit_code == 0
    assert (tmp_path / "disk/shop/calc.py").read_text() == BROKEN
