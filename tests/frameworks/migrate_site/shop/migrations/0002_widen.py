from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("shop", "0001_table"),)
    operations = (
        migrations.AlterField("event", "id", models.BigIntegerField(primary_key=True)),
        migrations.RenameField("event", "at", "day"),
    )
