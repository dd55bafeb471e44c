"""The base class with which a model opts in."""

from typing import Any

from django.db import models

# The checks register themselves, also where the app is not installed, which one of them reports.
from leafprobe.contrib.django import checks, compilers, loaded  # noqa: F401

compilers.install()


class ProbedModel(models.Model):
    """A model on a partitioned table, whose queries by id visit few leaves if it has readers.

    It has no field, manager or option, so it changes no migration.
    """

    _is_probed = True

    class Meta:
        abstract = True

    @classmethod
    def from_db(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().from_db(*args, **kwargs)
        loaded.remember(instance)
        return instance

    def save_base(self, *args: Any, **kwargs: Any) -> None:
        with loaded.writing(self):
            super().save_base(*args, **kwargs)
        if kwargs.get("update_fields") is None:
            loaded.remember(self)

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        with loaded.writing(self):
            return super().delete(*args, **kwargs)
