"""Running someone else's PyTorch code as one of our networks."""

from .adapter import Adapter, on_cpu
from .code import import_module, user_code
from .dependence import require_static

__all__ = ["Adapter", "import_module", "on_cpu", "require_static", "user_code"]
