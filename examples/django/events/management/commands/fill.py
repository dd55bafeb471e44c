from datetime import timedelta

from django.core.management import BaseCommand
from django.utils import timezone
from events.models import Event, Note, Run


class Command(BaseCommand):
    help = "Adds a run of 24 events for each of the last 60 days."

    def handle(self, **options):
        now = timezone.now()
        for days in range(59, -1, -1):
            run = Run.objects.create(name=f"{days} days ago")
            events = Event.objects.bulk_create(
                Event(run=run, at=now - timedelta(days, hours=hours)) for hours in range(23, -1, -1)
            )
            Note.objects.create(event=events[0], text="the first of its run")
