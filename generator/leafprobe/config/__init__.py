"""The configuration: its dataclasses, and reading them from TOML."""

from leafprobe.config.loading import ConfigSource, load
from leafprobe.config.model import Config, Live, Table

__all__ = ["Config", "ConfigSource", "Live", "Table", "load"]
