from textwrap import dedent

import pytest

from engine.org.load import OrgError, load

DEFAULTS = {
    "name": "name: Acme\n",
    "providers": "providers: {llm: {default: {model: m}, fast: {model: f}}}\n",
    "roles": "roles: [{name: Ada}]\n",
}


@pytest.fixture
def org(tmp_path):
    """Load some YAML. The required keys that it lacks are added after it, so its lines keep their numbers."""

    def org(text=""):
        text = dedent(text).lstrip("\n") + "\n"
        text += "".join(line for name, line in DEFAULTS.items() if f"\n{name}:" not in f"\n{text}")
        path = tmp_path / "org.yaml"
        path.write_text(text, encoding="utf-8")
        return load(path)

    return org


@pytest.fixture
def refusal(org):
    def refusal(text):
        with pytest.raises(OrgError) as caught:
            org(text)
        return str(caught.value)

    return refusal
