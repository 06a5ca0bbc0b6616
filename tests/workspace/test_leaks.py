"""Decoy secrets, put where people keep real ones, never reach a command or a snapshot."""

import json
import os
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from engine.core.errors import Refused
from engine.core.secrets import MASK, Secrets
from engine.workspace import seatbelt, toolchains, variables
from engine.workspace.policy import SandboxPolicy
from engine.workspace.sandbox import Sandbox
from engine.workspace.workspace import Workspace
from tests.support import toolbox
from tests.support.folders import built, git, picture, repository, run_of, script, write
from tests.workspace.test_sandbox import clone_of, editable, fails, output, seen_at

plain, sandbox, walled = toolbox.plain, toolbox.sandbox, toolbox.walled
linux = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap's view of the disk")
TOKEN = "ghp_" + "Decoy0" * 6
PRIVATE_KEY = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format("OPENSSH PRIVATE KEY", "decoy" * 14)
SECRET_FILES = {
    **dict.fromkeys(["prod.env", "api/.env.local", ".envrc", "id_rsa", "keys/id_ed25519_work"], "decoy"),
    **dict.fromkeys(["tls/server.key", "tls/server.pem", "store.P12", ".netrc", ".aws/config"], "decoy"),
    **dict.fromkeys(["credentials.json", "config/secrets.yml", "prod.tfvars", "terraform.tfstate"], "decoy"),
    **dict.fromkeys([".env~", "prod.env.bak", ".prod.env.swp", "id_rsa.txt", "prod.env copy"], "decoy"),
    **dict.fromkeys(["secrets.prod.yaml", "aws-credentials.csv", "secrets/db", ".token"], "decoy"),
    **dict.fromkeys(["api_key.txt", "run/db_password"], "decoy\n"),
    **dict.fromkeys(["env.prod", ".flaskenv", "setenv.sh"], "export DB_PASSWORD=decoy-one\n"),
    "token.json": json.dumps({"refresh_token": "Decoy0" * 4}),
    "local.settings.json": json.dumps({"db": f"postgres://ada:{'Decoy0' * 3}@db/x"}),
    "config.yml": f"api_key: {'dec0' * 8}\n",
    ".npmrc": "//registry.test/:_authToken=decoy\n",
    "web/.yarnrc.yml": "npmAuthToken: decoy\n",
    "pip.conf": "[global]\nindex-url = https://ada:decoy@mirror.test/simple\n",
    "settings.xml": "<settings><password>decoy</password></settings>",
    "deploy": PRIVATE_KEY,
    "backup/key.old": PRIVATE_KEY,
    "robot.json": json.dumps({"private_key": PRIVATE_KEY}),
    **dict.fromkeys(["notes.txt", "NOTES.md", "deploy.log", "api.http"], f"use {TOKEN} for the release"),
    "office.ovpn": f"client\n<key>\n{PRIVATE_KEY}",
    "local_settings.py": f"SECRET_KEY = {'Decoy0' * 4!r}",
}
HARMLESS_FILES = {
    **dict.fromkeys([".env.example", "example.env", "id_rsa.pub", "secrets.py", "credentials.ts"], "x"),
    **dict.fromkeys(["src/env.js", "docs/secrets.md", "keyboard.json", "secrets/__init__.py"], "x"),
    **dict.fromkeys([".env.example.bak", "tokens.json", "notes.txt.bak"], "x"),
    **dict.fromkeys(["env.py", "env.ts"], "SECRET_KEY = settings.secret_key\n"),
    "a/.flaskenv": "FLASK_APP=shop\nSECRET_KEY=${SECRET_KEY}\n",
    "mail/reset_password.txt": "Follow this link.",
    "compose.yml": "POSTGRES_PASSWORD: postgres\nurl: postgres://postgres:postgres@db/x\n",
    "locale.json": json.dumps({"password": "Passwortbestaetigung", "js-tokens": "^4.0.0"}),
    "a/.npmrc": "save-exact=true\n//registry.test/:_authToken=${NPM_TOKEN}\nalways-auth=true\n",
    "tls/ca.pem": "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n",
    "README.md": f"export GH_TOKEN=ghp_{'x' * 36}",
    "test_scanner.py": f"SAMPLE = {TOKEN!r}",
}


async def listed(workspace, notices=None):
    return await workspace.files(await workspace.snapshot(notices.append if notices is not None else None))


@pytest.mark.parametrize("place", ["/srv", "/opt", "/var/lib", "/etc", "/usr/src", "/usr/local/etc", "/"])
async def test_another_projects_files_are_out_of_sight(walled, workspace, place):
    if not os.access(place, os.W_OK):
        pytest.skip(f"{place} is not writable")
    with tempfile.TemporaryDirectory(dir=place) as other:
        write(Path(other), {".env": "decoy"})
        assert await fails(walled, await clone_of(workspace), f"cat {other}/.env")


@linux
async def test_only_listed_parts_of_the_system_exist(walled, workspace):
    private = "/etc/shadow /etc/ssh /etc/ssl/private /etc/environment /etc/fstab /var/log /var/lib /boot"
    clone = await clone_of(workspace)
    assert await output(walled, clone, f"for path in {private}; do [ ! -e $path ] || echo $path; done") == ""
    assert await output(walled, clone, "id -un; getent hosts localhost; echo ok | awk '{print}'")


async def test_a_tool_outside_the_system_folders_brings_only_its_installation(
    walled, workspace, tmp_path, monkeypatch
):
    script(tmp_path / "kit-2/bin/kit", 'cat "$(dirname "$(readlink -f "$0")")/../share/name"')
    write(tmp_path, {"kit-2/share/name": "kit", "kit-2/etc/login": "decoy", "kit-2/bin/prod.env": "decoy"})
    write(tmp_path, {"kit": "-> kit-2", "choice/kit": "-> ../kit/bin/kit", "bin/kit": "-> ../choice/kit"})
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/:/etc", prepend=os.pathsep)
    command = (
        f"kit; cat {tmp_path}/kit/etc/login {tmp_path}/kit/bin/prod.env 2>/dev/null; [ ! -r /etc/fstab ]"
    )
    clone = await clone_of(workspace)
    assert [await output(walled, clone, command) for _ in range(2)] == ["kit", "kit"]


def test_the_operators_command_brings_what_it_names_in_any_form(tmp_path):
    write(tmp_path, {"kit/bin/kit": "", "kit/lib/a": "", "kit/etc/login": "decoy"})
    named = toolchains.named_files(f"{tmp_path}/kit/bin/kit")
    assert {path.name for path in named} == {"kit", "bin", "lib"} and tmp_path / "kit" not in named
    named = toolchains.named_files("A=/usr/lib cc -I/usr/share -cp 'a:/dev/*' --out=/tmp/. http://usr/lib")
    assert set(map(str, named)) == {"/usr/lib", "/usr/share", "/dev"}


def test_a_password_among_a_tools_options_is_taken_out(monkeypatch):
    monkeypatch.setenv("MAVEN_OPTS", "-Xmx1g -Dhttps.proxyPassword=decoy -Dapi.key='a decoy' -Dkeys=3")
    assert variables.inherited(Secrets())["MAVEN_OPTS"].split() == ["-Xmx1g", "-Dkeys=3"]


@pytest.mark.parametrize("through", ["an editable install", "PYTHONPATH"])
async def test_a_project_that_python_imports_from_is_shown_without_its_secrets(
    walled, root, tmp_path, monkeypatch, through
):
    """Here it is the repository around the workspace."""
    decoys = dict.fromkeys([".env", "api/.env", "api/deploy/prod.tfvars", "api/.aws/config"], "decoy")
    write(root, {"src/app/a": "1", "src/lib/credentials/__init__.py": "print('lib')"})
    write(root / "src", decoys)
    if through == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", f"{root}/src")
    editable(root / "src/app/.venv", root if through != "PYTHONPATH" else tmp_path)
    clone = await clone_of(Workspace(root / "src/app", tmp_path / "state"), ".venv")
    command = f"python -c 'import lib.credentials'; ! grep -rs decoy '{root}'"
    assert await output(walled, clone, command) == "lib"


async def test_the_macos_profile_names_what_may_be_read(workspace, home):
    clone = await clone_of(workspace)
    profile = seatbelt.profile(SandboxPolicy.for_command(clone, {"PATH": f"/:{home}"}, "", [], network=True))
    allowed = [rule for rule in profile.splitlines() if rule.startswith("(allow")]
    sysctls = [re.fullmatch(r'.*sysctl-name(?:-prefix)? "(.+)"\)\)', r)[1] for r in allowed if "sysctl" in r]
    assert "hw." in sysctls and not any(name in "kern.procargs2 kern.proc.all" for name in sysctls)
    reads = [
        rule for rule in allowed if re.search(r"file-read(\*|-data)", rule) and '(literal "/")' not in rule
    ]
    folders = [json.loads(re.fullmatch(r".*\(subpath (.+)\)\)", rule)[1]) for rule in reads]
    assert str(clone.path) in folders
    for path in (home / "a", workspace.state / "work.git", Path("/srv/a"), Path("/etc/ssh/a").resolve()):
        assert not any(map(path.is_relative_to, folders))


async def test_commands_get_only_harmless_variables(sandbox, workspace, monkeypatch, tmp_path):
    names = ["GH_PAT", "MYSQL_PWD", "SLACK_WEBHOOK_URL", "DATABASE_URL", "PYTHON_LICENCE", "LC_COOKIE"]
    names += ["".join(random.Random(seed).choices("ABCDEFGH_", k=9)) for seed in range(20)]
    for name in names:
        monkeypatch.setenv(name, "decoy")
    kept = {"TZ": "Asia/Tokyo", "CFLAGS": "-O1", "LC_TIME": "C", "https_proxy": "http://proxy.test:3128"}
    (data := tmp_path / "conda/share/proj").mkdir(parents=True)
    kept |= {"CONDA_PREFIX": str(tmp_path / "conda"), "CONDA_SHLVL": "1", "PROJ_DATA": str(data)}
    for name, value in (kept | {"https_proxy": "http://ada:decoy@proxy.test:3128"}).items():
        monkeypatch.setenv(name, value)
    text = await output(sandbox, await clone_of(workspace), "env")
    assert "decoy" not in text
    assert {f"{name}={value}" for name, value in kept.items()} <= set(text.splitlines())


async def test_named_variables_reach_commands_and_are_masked_if_they_look_secret(
    workspace, home, monkeypatch
):
    write(home, {"fixtures/a": "data"})
    secret = {"GH_PAT": "decoy-pat-1", "MYSQL_PWD": "decoy-pwd-1", "ODD": TOKEN, "ODDER": "aB3dE5" * 4}
    secret["SLACK_WEBHOOK_URL"] = "https://hooks.test/decoy"
    named = {**secret, "STAGE": "staging-eu-1", "DB": "pg://me:decoy-pw-2@db/x", "DATA": f"{home}/fixtures"}
    for name, value in named.items():
        monkeypatch.setenv(name, value)
    sandbox = Sandbox(Secrets(), lambda: [*named, "UNSET", "HOME"])
    command = f"[ $GH_PAT = decoy-pat-1 ] && echo ${' $'.join(secret)} $STAGE $DB $(cat $DATA/a) $HOME"
    clone = await clone_of(workspace)
    private = home if await seen_at(sandbox, clone) == clone.source else clone.scratch / "home"
    expected = [*[MASK] * 5, "staging-eu-1", f"pg://me:{MASK}@db/x", "data", str(private)]
    assert await output(sandbox, clone, command) == " ".join(expected)


@pytest.mark.parametrize("in_git", [False, True])
async def test_untracked_secret_files_are_left_out_and_named(workspace, root, in_git):
    if in_git:
        repository(root, {})
    write(root, SECRET_FILES | HARMLESS_FILES)
    for _ in range(2):
        notices = []
        assert await listed(workspace, notices) == sorted(HARMLESS_FILES)
        assert [notice.level for notice in notices] == ["warning"]
        assert all(name in notices[0].text for name in sorted(SECRET_FILES)[:10])
    assert "decoy" not in git(workspace.state / "work.git", "cat-file", "--batch-all-objects", "--batch")


async def test_a_file_is_judged_again_when_it_changes_or_git_lets_go_of_it(workspace, root):
    repository(root, {"deploy": PRIVATE_KEY, "test.env": "A=1", ".gitignore": "/.env"})
    write(root, {".npmrc": "fund=false\n", ".env": "A=1"})
    notices = []
    assert await listed(workspace, notices) == [".gitignore", ".npmrc", "deploy", "test.env"]
    assert not notices
    git(root, "rm", "-q", "--cached", "deploy")
    write(root, {".npmrc": SECRET_FILES[".npmrc"]})
    assert await listed(workspace) == [".gitignore", "test.env"]


@pytest.mark.parametrize(
    "work", [{"keys/id_rsa": "new"}, {"keys/a": None, "keys": "a file"}, {"keys/id_rsa/x": "a folder"}]
)
async def test_an_apply_never_replaces_a_file_that_was_left_out(workspace, root, work):
    write(root, {"keys/id_rsa": "decoy", "keys/a": "1"})
    before = picture(root)
    base, head = await run_of(workspace, work)
    with pytest.raises(Refused, match="keys"):
        await workspace.apply(base, head)
    assert picture(root) == before


async def test_an_apply_that_empties_a_folder_spares_a_file_that_was_left_out(workspace, root):
    write(root, {"keys/id_rsa": "decoy", "keys/a": "1"})
    await workspace.apply(*await run_of(workspace, {"keys/a": None}))
    assert list(picture(root / "keys")) == ["id_rsa"]


async def test_a_clone_reads_no_other_runs_objects(sandbox, workspace, root):
    write(root, {"a": "one\n", "old": "decoy of an old snapshot"})
    first = await workspace.snapshot()
    await built(workspace, first, {"b": "decoy of another run"})
    await workspace.clone("office/ben", first)
    write(root, {"old": None})
    head = await built(workspace, await workspace.snapshot(), {"a": "two\n"}, "2/eve")
    for name in ("2/ben", "office/ben"):
        clone = await workspace.clone(name, head)
        text = await output(sandbox, clone, "git fsck && git cat-file --batch-all-objects --batch")
        assert "two" in text and "decoy" not in text
        assert "-one\n+two" in await output(sandbox, clone, "git diff")


async def test_the_private_repository_is_out_of_sight(walled, workspace):
    assert await fails(walled, await clone_of(workspace), f"ls {workspace.state}/work.git/objects")


async def test_a_clone_that_borrowed_every_object_keeps_its_files_commits_and_index(sandbox, workspace, root):
    write(root, {"a": "one\n", "old": "decoy"})
    await workspace.snapshot()
    write(root, {"old": None})
    clone = await clone_of(workspace)
    # As the first release made them. git then writes no object that the private repository already has.
    shutil.rmtree(clone.path.with_name("objects"))
    write(clone.path, {".git/objects/info/alternates": f"{workspace.state}/work.git/objects\n"})
    for text, command in [("stashed\n", ["stash"]), ("staged\n", ["add", "a"])]:
        write(clone.path, {"a": text})
        await clone.commit("Review")
        git(clone.path, *command)
    write(clone.path, {"a": "edited\n"})
    clone = await workspace.clone("1/ben", clone.base, keep=True)
    assert await output(sandbox, clone, "git show stash:a :a; cat a") == "stashed\nstaged\nedited"
    assert "decoy" not in await output(sandbox, clone, "git cat-file --batch-all-objects --batch")


@pytest.mark.parametrize("folder", [".", "app"])
async def test_another_users_repository_is_refused_until_git_trusts_it(
    root, home, tmp_path, monkeypatch, folder
):
    repository(root, {"app/a": "1"})
    write(root, {".git/info/exclude": "private\n", "app/private": "decoy"})
    script(tmp_path / "bin/git", f'GIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec {shutil.which("git")} "$@"')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    workspace = Workspace(root / folder, tmp_path / "state")
    with pytest.raises(Refused, match=r"safe\.directory"):
        await workspace.snapshot()
    if folder == ".":
        write(home, {".gitconfig": "[safe]\ndirectory = *\n"})
    else:
        for name, value in {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": "*"}.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert [Path(path).name for path in await listed(workspace)] == ["a"]


@pytest.mark.parametrize("damage", [{".git/config": "[broken"}, {".git/HEAD": None}])
async def test_a_repository_that_git_cannot_open_is_no_plain_folder(root, tmp_path, damage):
    repository(root, {".gitignore": "private\n"})
    write(root, {"app/private": "decoy"} | damage)
    with pytest.raises(Refused, match="ignore rules"):
        await Workspace(root / "app", tmp_path / "state").snapshot()


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads everything")
@pytest.mark.parametrize("path", [".gitignore", ".git/info/exclude", ".git"])
async def test_ignore_rules_that_cannot_be_read_refuse_the_workspace(workspace, root, path):
    repository(root, {})
    write(root, {".gitignore": "private\n", ".git/info/exclude": "private\n", "private": "decoy"})
    (root / path).chmod(0)
    with pytest.raises(Refused, match="ignore rules"):
        await workspace.snapshot()
