from uuid import UUID

from django.db import models


class Task(models.Model):
    task_id = models.UUIDField(primary_key=True)
    task_class = models.TextField(db_column="class")
    ended_at = models.DateTimeField()
    status = models.TextField()
    result = models.JSONField(null=True)

    class Meta:
        app_label = "history"
        db_table = '"app"."task_history"'
        managed = False


def find(task_id: UUID) -> Task | None:
    sql = "SELECT task_id, class, ended_at, status, result FROM app.task_detail(%s)"
    return next(iter(Task.objects.raw(sql, [task_id])), None)
