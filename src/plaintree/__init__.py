"""One exact regression tree for mixed tables, with every prediction explained as a rule."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plaintree.errors import PlaintreeError
    from plaintree.estimators import ScorecardRegressor, TreeRegressor, load
    from plaintree.files import read_table

__all__ = ["PlaintreeError", "ScorecardRegressor", "TreeRegressor", "load", "read_table"]
__version__ = "0.2.0"

_HOMES = {
    "PlaintreeError": "errors",
    "ScorecardRegressor": "estimators",
    "TreeRegressor": "estimators",
    "load": "estimators",
    "read_table": "files",
}


def __getattr__(name: str) -> Any:
    """Import on use, so that the command does not pay for scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module 'plaintree' has no attribute {name!r}")
    return getattr(import_module(f"plaintree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
