"""What "leafprobe.contrib.django" in INSTALLED_APPS switches on."""

from django.apps import AppConfig


class LeafprobeConfig(AppConfig):
    name = "leafprobe.contrib.django"
    label = "leafprobe"

    def ready(self) -> None:
        from leafprobe.contrib.django import checks, migrating  # noqa: F401  checks register

        migrating.install()
