from django.db import models

from leafprobe.contrib.django.models import ProbedModel


class Event(ProbedModel):
    id = models.BigIntegerField(primary_key=True)
    day = models.DateField()

    class Meta:
        db_table = "t"
