from django.db import models

from leafprobe.contrib.django import ProbedModel


class Run(models.Model):
    name = models.TextField()


class Event(ProbedModel):
    """Partitioned by the day of `at`, and asked for by its id or its run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="events")
    at = models.DateTimeField()
    status = models.TextField(default="new")


class Note(models.Model):
    # A foreign key constraint needs a unique index on the id alone, which the table cannot have.
    event = models.ForeignKey(Event, models.CASCADE, db_constraint=False)
    text = models.TextField()
