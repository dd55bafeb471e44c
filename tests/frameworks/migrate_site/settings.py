"""A project whose migrations change a published table. The test says where its database is."""

import json
import os

import leafprobe

SECRET_KEY = "test"
INSTALLED_APPS = ["leafprobe.contrib.django", "shop"]
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", **json.loads(os.environ["SHOP"])},
    "second": {
        "ENGINE": "django.db.backends.postgresql",
        "OPTIONS": {"options": "-c search_path=app"},
        **json.loads(os.environ["SHOP"]),
    },
    "lite": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
}
LEAFPROBE_CONFIG = leafprobe.Config(
    [leafprobe.Table("t", "id", seal=True, seal_after="0s"), leafprobe.Table("to_come", "id")]
)
