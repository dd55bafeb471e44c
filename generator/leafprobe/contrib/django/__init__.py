"""Django's own queries, sent to few leaves. See docs/django.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leafprobe.contrib.django.models import ProbedModel
    from leafprobe.contrib.django.testing import assert_few_leaves

__all__ = ["ProbedModel", "assert_few_leaves"]

_MODULES = {"ProbedModel": "models", "assert_few_leaves": "testing"}


def __getattr__(name: str) -> object:
    # INSTALLED_APPS imports this package before a model can be defined.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
