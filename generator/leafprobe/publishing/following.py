"""Publishing on behalf of one worker among many, for the start-up hook and the watcher."""

from leafprobe.catalog import target as catalog_target
from leafprobe.catalog.site import Site, locate
from leafprobe.config import Table
from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.publishing.publish import Publication, bring_up_to_date
from leafprobe.staleness import Standing, serves


def look(session: Session, site: Site, *, defer: bool = False) -> Standing:
    """How the readers stand under the config that should hold, which may be the installed one.

    Readers with more columns than this worker needs stay as wide. With `defer`, any config that
    someone else has installed stays, so that running watchers do not fight.
    """
    standing = Standing.read(session, site)
    own, stamp = site.config, standing.stamp
    if stamp is None or stamp.config == own or stamp.config.name != own.name:
        return standing
    if not defer and (not serves(stamp.config, own) or serves(own, stamp.config)):
        return standing
    try:
        theirs = locate(session, stamp.config)
        catalog_target.named_columns(session, theirs)
    except ConfigError:
        return standing
    return Standing.read(session, theirs)


def catch_up(session: Session, config: Table, *, defer: bool = False) -> Publication:
    with session.transaction():
        site = locate(session, config)
        session.lock([site.lock_key])
        return bring_up_to_date(session, look(session, site, defer=defer))
