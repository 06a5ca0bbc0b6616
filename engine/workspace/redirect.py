"""Points a project that is installed editable at the clone. Installed as a command's `sitecustomize`."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _moved(path: str) -> str:
    source, clone = os.environ["CREWLET_SOURCE"], os.environ["CREWLET_CLONE"]
    real = os.path.realpath(path) + "/"
    stays = (clone, os.path.dirname(__file__), sys.prefix, sys.base_prefix)
    if not real.startswith(source + "/") or any(
        real.startswith(kept + "/") and not (source + "/").startswith(kept + "/")
        for kept in map(os.path.realpath, stays)
    ):
        return path
    return clone + real[len(source) : -1]


def _redirect() -> None:
    sys.path[:] = map(_moved, sys.path)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(module, "MAPPING"):  # setuptools
            module.MAPPING.update({key: _moved(path) for key, path in module.MAPPING.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(_moved, paths)
    for finder in sys.meta_path:
        if mapping := getattr(finder, "_redirections", None):  # hatch and pdm
            mapping.update({key: _moved(path) for key, path in mapping.items()})


def _run_the_one_we_shadow() -> None:
    spec = PathFinder.find_spec(__name__, [path for path in sys.path if path != os.path.dirname(__file__)])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    _redirect()
    _run_the_one_we_shadow()
