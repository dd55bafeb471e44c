from django.db import migrations, models

# Django cannot make a partitioned table. This one has a leaf for each day from 60 days ago.
CREATE_EVENTS = """
CREATE TABLE events_event (
    id bigserial,
    run_id bigint NOT NULL REFERENCES events_run DEFERRABLE INITIALLY DEFERRED,
    at timestamptz NOT NULL,
    status text NOT NULL,
    PRIMARY KEY (id, at)
) PARTITION BY RANGE (at);
CREATE INDEX ON events_event (run_id);

DO $$
DECLARE
    today timestamptz := date_trunc('day', now(), 'UTC');
    starts timestamptz;
BEGIN
    FOR starts IN SELECT today + n * interval '24 hours' FROM generate_series(-60, 1) AS n LOOP
        EXECUTE format(
            'CREATE TABLE %I PARTITION OF events_event FOR VALUES FROM (%L) TO (%L)',
            'events_event_' || to_char(starts, 'YYYY_MM_DD'), starts, starts + interval '24 hours'
        );
    END LOOP;
END $$;
"""


def id_field():
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    initial = True

    operations = (
        migrations.CreateModel("Run", [("id", id_field()), ("name", models.TextField())]),
        migrations.RunSQL(
            CREATE_EVENTS,
            reverse_sql="DROP TABLE events_event",
            state_operations=[
                migrations.CreateModel(
                    "Event",
                    [
                        ("id", id_field()),
                        (
                            "run",
                            models.ForeignKey("events.Run", models.CASCADE, related_name="events"),
                        ),
                        ("at", models.DateTimeField()),
                        ("status", models.TextField(default="new")),
                    ],
                )
            ],
        ),
        migrations.CreateModel(
            "Note",
            [
                ("id", id_field()),
                ("event", models.ForeignKey("events.Event", models.CASCADE, db_constraint=False)),
                ("text", models.TextField()),
            ],
        ),
    )
