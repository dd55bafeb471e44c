"""What "leafprobe.contrib.django" in INSTALLED_APPS switches on."""

from django.apps import AppConfig


class LeafprobeConfig(AppConfig):
    name = "leafprobe.contrib.django"
    label = "leafprobe"

    def ready(self) -> None:
        from leafprobe.contrib.django import checks, migrating, sending, tables  # noqa: F401

        migrating.install()
        for model in tables.listed_models():
            model._is_probed = True
            sending.install()
