"""`manage.py leafprobe`."""
