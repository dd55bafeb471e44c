"""The base class with which a model opts in."""

from django.db import models

# The checks register themselves, also where the app is not installed, which one of them reports.
from leafprobe.contrib.django import checks, sending  # noqa: F401

sending.install()


class ProbedModel(models.Model):
    """A model on a partitioned table, whose queries by id visit few leaves if it has readers.

    It has no field, manager or option, so it changes no migration.
    """

    _is_probed = True

    class Meta:
        abstract = True
