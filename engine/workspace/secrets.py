"""Files that hold secrets: telling them from the rest, and learning their values so as to mask them."""

import io
import os
import re
from pathlib import Path

from dotenv import dotenv_values

from engine.core.secrets import TOKEN, URL_PASSWORD, Secrets

_LARGEST = 1_000_000
_HEAD_BYTES = 64_000
_EXAMPLE = re.compile(r"(^|[._-])(example|sample|template|tmpl|dist)(\.\w+)?$|\.pub$", re.I)
_NAMES = r"""
    \.env(rc|[._-].+)? .+\.env \.dev\.vars id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]+)?(\.(old|bak))?
    .+\.(key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|tfvars(\.json)?|tfstate(\.backup)?)
    [._]netrc \.(pgpass|my\.cnf|htpasswd|git-credentials|pypirc|s3cfg|boto|vault[_-](token|pass\w*))
    \.(ssh|aws|gnupg|kube) kubeconfig \.?(credentials|secrets?)
    (secret|(.*[._-])?(credentials|secrets)([._-]\w+)?)\.(json|ya?ml|toml|ini|csv|txt|properties)
    (client_secret|service[_-]?account)[\w.-]*\.json
"""
_SECRET_NAME = re.compile("|".join(_NAMES.split()), re.I)
_COPY = re.compile(r"(~|\.(bak|backup|old|orig|save|swp|local|txt)| copy( \d+)?){1,4}$", re.I)
_SECRET_FOLDER = re.compile(r"(^|/)\.(ssh|aws|gnupg|kube|secrets)/")
# Package managers' settings, which are harmless until they hold a login.
_TOOL_SETTINGS = re.compile(
    r"(^|/)(\.(npmrc|yarnrc(\.yml)?|condarc|gemrc|dockercfg|docker/config\.json|bundle/config)"
    r"|pip\.(conf|ini)|(uv|auth|bunfig)\.toml|auth\.json|settings\.xml|gradle\.properties|nuget\.config)$",
    re.I,
)
_LOGIN = re.compile(r"""(?<!always-)(auth|ident|token|password|secret)"?( *[=:] *|>| value=)["']?\w""", re.I)
# Source code is not searched for tokens: tests are full of made-up ones, and a build needs every file.
_DATA = re.compile(
    r"\.?[^.]*|.*\.(json|ya?ml|toml|ini|cfg|co?nf|config|properties|xml|plist|txt|csv|local|bak|log|http|ovpn"
    r"|asc|(ba|z|fi)?sh|ps1|bat|tf|hcl)"
    r"|(local[._]settings|(settings|config)[._]local|secrets?|credentials|wp-config)\.(py|[jt]s|php|rb)",
    re.I,
)
_PROSE = (".md", ".rst", ".org")  # which may well show a made-up password, or a token of x's
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]{0,200}?[A-Za-z0-9+/]{40}")
_NAMED = r"(?:secret|passw(?:or)?d|token|(?:api|access|private)[_-]?key)"
_VALUE = re.compile(rf"""{_NAMED}\w{{0,20}}["']? *[=:] *["']?([\w+/=!@#%^&*.~-]{{8,200}})""", re.I)
_GENERATED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d).{16,}|(?=.*\d)[a-z\d]{32,}")
_VARIABLES = re.compile(r"(.*[._-]|set|\.flask)?env([._-](prod|dev|stag|test|local|sh)[a-z]*)*", re.I)
_ONE_VALUE = re.compile(rf".*{_NAMED}(\.txt)?", re.I)  # such as `db_password`, if it holds one word


def has_secret_name(name: str) -> bool:
    names = name, _COPY.sub("", name)
    return any(map(_SECRET_NAME.fullmatch, names)) and not any(map(_EXAMPLE.search, names))


def is_secret(root: Path, path: str) -> bool:
    """By its name or by how it begins. A symlink holds nothing, since it is never followed."""
    name = path.rpartition("/")[2]
    if has_secret_name(name) or _SECRET_FOLDER.search(path):
        return True
    try:
        with open(os.open(f"{root}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            text = os.pread(file.fileno(), _HEAD_BYTES, 0).decode("latin-1")
    except OSError:
        return False
    if name.endswith(".pem"):
        return "PRIVATE KEY" in text or "-----BEGIN" not in text
    if _TOOL_SETTINGS.search(path) and (_LOGIN.search(text) or URL_PASSWORD.search(text)):
        return True
    if name.endswith(_PROSE) and any(_GENERATED.fullmatch(token[0]) for token in TOKEN.finditer(text)):
        return True
    if _EXAMPLE.search(name) or not (_DATA.fullmatch(name) or _VARIABLES.fullmatch(name)):
        return bool(_PRIVATE_KEY.match(text))
    values = [*_VALUE.findall(text), *URL_PASSWORD.findall(text)]
    # Elsewhere a password counts only if it looks generated: `postgres` in a compose file is no secret.
    return bool(
        _PRIVATE_KEY.search(text)
        or TOKEN.search(text)
        or any(map(_GENERATED.fullmatch, values))
        or (values and _VARIABLES.fullmatch(name))
        or (len(text.split()) == 1 and (_ONE_VALUE.fullmatch(name) or "/secrets/" in f"/{path}"))
    )


def learn_secrets(secrets: Secrets, root: Path) -> None:
    for path in (*root.glob("*.env*"), *root.glob("*/*.env*")):
        try:
            if has_secret_name(path.name) and path.is_file() and path.stat().st_size <= _LARGEST:
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                secrets.add_variables(dotenv_values(stream=io.StringIO(text), interpolate=False))
        except OSError:  # what we cannot read, no tool of ours can print
            continue
