"""Publishing on behalf of one worker among many, for the start-up hook and the watcher."""

from leafprobe.catalog import target as catalog_target
from leafprobe.catalog.site import Site, locate
from leafprobe.config import Table
from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.publishing.publish import Publication, bring_up_to_date, lock
from leafprobe.staleness import Standing, serves


def look(session: Session, site: Site) -> Standing:
    """In a rolling deploy, readers with more columns than this worker needs stay as wide."""
    standing = Standing.read(session, site)
    own, stamp = standing.site.config, standing.stamp
    if stamp is None or not serves(stamp.config, own) or serves(own, stamp.config):
        return standing
    wider = locate(session, stamp.config)
    try:
        catalog_target.named_columns(session, wider)
    except ConfigError:
        return standing
    return Standing.read(session, wider)


def catch_up(session: Session, config: Table) -> Publication:
    with session.transaction():
        site = locate(session, config)
        lock(session, [site])
        return bring_up_to_date(session, look(session, site))
