"""The base class with which a model opts in."""

from typing import Any

from django.apps import apps
from django.core import checks
from django.db import models

from leafprobe.contrib.django import compilers

compilers.install()


class ProbedModel(models.Model):
    """A model on a partitioned table, whose queries by id visit few leaves if it has readers.

    It has no field, manager or option, so it changes no migration.
    """

    _is_probed = True

    class Meta:
        abstract = True

    @classmethod
    def check(cls, **options: Any) -> list[Any]:
        """The other checks come with the app."""
        found: list[Any] = super().check(**options)
        if not (apps.is_installed(__package__) or cls._meta.proxy):
            message = (
                f'"{__package__}" is not in INSTALLED_APPS, so migrate does not look after the '
                "readers."
            )
            found.append(checks.Warning(message, "Add it there.", obj=cls, id="leafprobe.W001"))
        return found
