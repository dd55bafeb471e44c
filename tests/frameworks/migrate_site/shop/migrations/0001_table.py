from django.db import migrations, models

from tests.migrated import table_sql


def create(apps, editor):
    for sql in table_sql("t", "old") if editor.connection.vendor == "postgresql" else ():
        editor.execute(sql)


class Migration(migrations.Migration):
    operations = (
        migrations.SeparateDatabaseAndState(
            [migrations.RunPython(create, lambda _, editor: editor.execute("DROP TABLE t"))],
            [
                migrations.CreateModel(
                    "Event",
                    [("id", models.IntegerField(primary_key=True)), ("at", models.DateField())],
                    options={"db_table": "t"},
                )
            ],
        ),
    )
