"""The configuration: its dataclasses, and reading them from TOML."""

from leafprobe.config.file import ConfigSource, load
from leafprobe.config.model import Config, Index, Listing, Live, Query, Table

__all__ = ["Config", "ConfigSource", "Index", "Listing", "Live", "Query", "Table", "load"]
