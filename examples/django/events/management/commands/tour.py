from django.core.management import BaseCommand
from events.models import Event, Note

from leafprobe.contrib.django import assert_few_leaves


class Command(BaseCommand):
    help = "Runs some ordinary queries, and checks that they visit few leaves."

    def handle(self, **options):
        with assert_few_leaves():
            event = Event.objects.get(pk=700)
            event.status = "seen"
            event.save()
            siblings = event.run.events.count()
            note = Note.objects.select_related("event").get(event__id=697)
        self.stdout.write(f"Its run has {siblings} events, and event {note.event.pk} has a note.")
        self.stdout.write(f"Events seen: {Event.objects.filter(status='seen').count()}")
