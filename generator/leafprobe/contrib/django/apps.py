"""What "leafprobe.contrib.django" in INSTALLED_APPS switches on."""

from django.apps import AppConfig
from django.core.checks import Tags, register

from leafprobe.contrib.django import checks, compilers, migrate, tables


class LeafprobeConfig(AppConfig):
    name = "leafprobe.contrib.django"
    label = "leafprobe"

    def ready(self) -> None:
        register(checks.check_config)
        register(checks.check_readers, Tags.database)
        migrate.install()
        for model in tables.listed_models():
            model._is_probed = True
            compilers.install()
