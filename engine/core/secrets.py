"""Known secrets, and masking them in text."""

import json
import re
from collections.abc import Mapping

MASK = "[secret hidden]"
SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|PASS|CREDENTIAL)S?(_|$)|SECRET|PASSW(OR)?D|PASSPHRASE"
    r"|(^|_)(PAT|AUTH|JWT|COOKIE|WEBHOOK(_UR[LI])?)$|_PWD?$",
    re.I,
)
# Tokens that their issuers mark with a prefix: GitHub, GitLab, npm, PyPI, model vendors, Slack, AWS, Google.
TOKEN = re.compile(
    r"\b(?:(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_|gsk_|sk-|[sr]k_live_|xox[abprs]-|AIza)"
    r"(?=[\w-]{0,60}[A-Z])(?=[\w-]{0,60}\d)[\w-]{20,}|AKIA(?!\w*EXAMPLE)[A-Z0-9]{16}\b"
    r"|hooks\.slack\.com/services/[\w/]{20,})",
    re.ASCII,
)
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_RANDOM = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)")
# Masking `development`, `30000000` or a path would hide ordinary text wherever it stood.
_ORDINARY = re.compile(r"[a-z]{1,15}|\d{1,15}|[/~].*")
_SHORTEST = 8


def without_logins(text: str) -> str:
    """A mirror keeps its address, or a private package's name would go to the public registry."""
    return _URL_LOGIN.sub("", text)


class Secrets:
    def __init__(self) -> None:
        self._values: list[str] = []

    def add(self, value: str) -> None:
        if len(value) >= _SHORTEST and value not in self._values and not _ORDINARY.fullmatch(value):
            # Records and tool results are masked as JSON, which escapes quotes, backslashes and line ends.
            escaped = (json.dumps(value, ensure_ascii=plain)[1:-1] for plain in (False, True))
            self._values = sorted(dict.fromkeys([*self._values, value, *escaped]), key=len, reverse=True)

    def add_variables(self, variables: Mapping[str, str | None]) -> None:
        """Take the values whose names say that they are secret, marked tokens, and passwords inside URLs."""
        for name, value in variables.items():
            if value and SECRET_NAME.search(name):
                self.add(value)
            for part in (*URL_PASSWORD.findall(value or ""), *TOKEN.findall(value or "")):
                self.add(part)

    def add_if_random(self, value: str) -> None:
        """Take a value with a long run of mixed letters and digits, whatever it is called."""
        if any(map(_RANDOM.match, re.findall(r"[A-Za-z0-9]{20,}", value))):
            self.add(value)

    def found_in(self, text: str) -> bool:
        return any(value in text for value in self._values)

    def safe_end(self, text: str) -> int:
        """How much of a text that will go on can be masked now, with no secret cut in two."""
        end = len(text)
        for value in self._values:
            starts = range(max(0, len(text) - len(value) + 1), end)
            end = next((at for at in starts if text[at] == value[0] and value.startswith(text[at:])), end)
        while True:
            across = (text.find(v, max(0, end - len(v) + 1), end + len(v) - 1) for v in self._values)
            if (start := max(across, default=-1)) < 0:
                return end
            end = start

    def clean(self, text: str, *, keep_lines: bool = False) -> str:
        """Text fit to store, show or send: secrets masked, and no lone surrogate to break UTF-8."""
        if not text.isascii():
            text = text.encode(errors="replace").decode()
        if len(text) >= _SHORTEST:
            for value in self._values:
                text = text.replace(value, MASK + "\n" * value.count("\n") if keep_lines else MASK)
        return text
