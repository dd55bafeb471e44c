import os
from pathlib import Path

BASE_DIR = Path(__file__).parents[1]

INSTALLED_APPS = ["leafprobe.contrib.django", "events"]
LEAFPROBE_CONFIG = BASE_DIR / "leafprobe.toml"

# The host, the user and the password come from libpq's other PG* variables.
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"

# Say what is rewritten, and why anything is not.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler", "stream": "ext://sys.stdout"}},
    "loggers": {"leafprobe.contrib": {"handlers": ["console"], "level": "DEBUG"}},
}
