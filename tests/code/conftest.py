from tests.support.folders import home, root, workspace

__all__ = ["home", "root", "workspace"]
