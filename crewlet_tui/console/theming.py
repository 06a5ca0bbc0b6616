"""Themes: the shipped ones, the operator's own, and which one was chosen last."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from platformdirs import user_config_path
from textual.app import App
from textual.color import Color, ColorParseError
from textual.theme import Theme

import themes
from crewlet_tui.wording import GLYPHS
from engine.core.errors import Refused
from engine.org.names import suggest

DEFAULT = "dark"
_SHIPPED = Path(themes.__file__).parent


def folder() -> Path:
    return user_config_path("crewlet-tui")


def install(app: App[Any]) -> list[str]:
    """Give the app these themes alone. Returns what is wrong with the files that were left out."""
    found, problems = _available()
    others = set(app.available_themes) - set(found)
    for theme in found.values():
        app.register_theme(_without_colour(theme) if app.no_color else theme)
    app.theme = name if (name := _chosen()) in found else DEFAULT
    for name in others:
        app.unregister_theme(name)
    return problems


def _available() -> tuple[dict[str, Theme], list[str]]:
    found, problems = {}, []
    bases = {True: _read(_SHIPPED / "dark.yaml")[1], False: _read(_SHIPPED / "light.yaml")[1]}
    for path in [*sorted(_SHIPPED.glob("*.yaml")), *sorted((folder() / "themes").glob("*.yaml"))]:
        try:
            dark, colours = _read(path)
            if unknown := next((name for name in colours if name not in bases[dark]), None):
                raise ValueError(f"There is no colour called {unknown!r}. {suggest(unknown, bases[dark])}")
            found[path.stem] = _theme(path.stem, dark, bases[dark] | colours)
        except (OSError, ValueError, yaml.YAMLError, ColorParseError) as error:
            problems.append(f"The theme {path} was left out. {error}")
    return found, problems


def _chosen() -> str:
    try:
        return (folder() / "theme").read_text(errors="replace").strip()
    except OSError:
        return DEFAULT


def remember(name: str) -> None:
    try:
        folder().mkdir(parents=True, exist_ok=True)
        (folder() / "theme").write_text(f"{name}\n")
    except OSError as error:
        raise Refused(f"The theme could not be remembered in {folder()}: {error.strerror}.") from None


def _without_colour(theme: Theme) -> Theme:
    """Cursors are told by their background, so with no colour they need another sign."""
    cursors = ("block-cursor-text-style", "block-cursor-blurred-text-style", "input-cursor-text-style")
    return replace(theme, variables=theme.variables | dict.fromkeys(cursors, "reverse"))


def _read(path: Path) -> tuple[bool, dict[str, str]]:
    match yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        case {"dark": bool(dark), "colours": dict(colours)}:
            if blank := [name for name, value in colours.items() if value is None]:
                raise ValueError(f'{blank[0]} has no value. Put it in quotes, as in "#82aaff".')
            return dark, {str(name): Color.parse(str(value)).hex6 for name, value in colours.items()}
    raise ValueError("It needs `dark: true` or `dark: false`, and a map of `colours`.")


def _theme(name: str, dark: bool, colours: dict[str, str]) -> Theme:
    line, muted, background = colours["line"], colours["muted"], colours["background"]
    return Theme(
        name=name,
        dark=dark,
        primary=colours["primary"],
        secondary=colours["working"],
        accent=colours["primary"],
        warning=colours["needs"],
        error=colours["error"],
        success=colours["done"],
        foreground=colours["foreground"],
        background=background,
        surface=colours["surface"],
        panel=colours["panel"],
        variables={f"state-{state}": colours[state] for state in GLYPHS}
        | {"muted": muted, "line": line, "border-blurred": line, "block-cursor-foreground": background}
        | {"scrollbar": line, "scrollbar-hover": muted, "scrollbar-background": background},
    )
