from tests.support.folders import home, root, workspace
from tests.support.toolbox import plain, sandbox, walled

__all__ = ["home", "plain", "root", "sandbox", "walled", "workspace"]
