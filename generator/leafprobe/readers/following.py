"""Publishing on behalf of one worker among many, for the start-up hook and the watcher."""

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.entries import LocatedEntry, locate
from leafprobe.catalog.reading import Catalog
from leafprobe.config import Table
from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.readers.publish import Publication, bring_up_to_date
from leafprobe.readers.staleness import InstalledReaders, serves


def look(session: Session, entry: LocatedEntry, *, defer: bool = False) -> InstalledReaders:
    """How the readers stand under the config that should hold, which may be the installed one.

    Readers with more columns than this worker needs stay as wide. With `defer`, any config that
    someone else has installed stays, so that running watchers do not fight.
    """
    installed = InstalledReaders.read(session, entry)
    own, stamp = entry.config, installed.stamp
    if stamp is None or stamp.config == own or stamp.config.name != own.name:
        return installed
    if not defer and (not serves(stamp.config, own) or serves(own, stamp.config)):
        return installed
    try:
        theirs = locate(session, stamp.config)
        catalog_layout.named_columns(Catalog(session), theirs)
    except ConfigError:
        return installed
    return InstalledReaders.read(session, theirs)


def catch_up(session: Session, config: Table, *, defer: bool = False) -> Publication:
    with session.transaction():
        entry = locate(session, config)
        session.lock([entry.lock_key])
        return bring_up_to_date(Catalog(session), look(session, entry, defer=defer))
