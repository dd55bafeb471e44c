"""The configuration: its dataclasses, and reading them from TOML."""

from leafprobe.config.loading import ConfigSource, load
from leafprobe.config.model import Config, Index, Listing, Live, Table

__all__ = ["Config", "ConfigSource", "Index", "Listing", "Live", "Table", "load"]
