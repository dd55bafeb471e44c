"""Fast reads and writes by id in PostgreSQL tables that are partitioned by something else."""

from leafprobe.commands.advise.advise import Advice, advise
from leafprobe.commands.bench import Benchmark, bench
from leafprobe.commands.install import Installation, Removal, install, uninstall
from leafprobe.commands.plans import Verdict, assert_plan, check_plans
from leafprobe.commands.stats.stats import Stats, prometheus_text, stats
from leafprobe.commands.status import Status, status
from leafprobe.commands.verify import Verification, verify
from leafprobe.config import Config, Index, Listing, Live, Query, Table
from leafprobe.errors import (
    BusyError,
    ConfigError,
    DatabaseError,
    DeadlineError,
    LeafprobeError,
    LintError,
)
from leafprobe.indexes.index import Indexing, IndexStatus, index, index_status
from leafprobe.migrations.run import migrating
from leafprobe.migrations.settlement import Migration
from leafprobe.proposal.propose import Proposal, propose
from leafprobe.readers.publish import Outcome, Publication, publish
from leafprobe.readers.render import render
from leafprobe.readers.staleness import Reason, State
from leafprobe.seals.inventory import OpenLeaves, SealStatus
from leafprobe.seals.seal import Sealing, seal
from leafprobe.seals.unseal import Unsealing, unseal
from leafprobe.startup import on_startup, on_startup_async
from leafprobe.watch.watcher import Watcher

__all__ = [
    "Advice",
    "Benchmark",
    "BusyError",
    "Config",
    "ConfigError",
    "DatabaseError",
    "DeadlineError",
    "Index",
    "IndexStatus",
    "Indexing",
    "Installation",
    "LeafprobeError",
    "LintError",
    "Listing",
    "Live",
    "Migration",
    "OpenLeaves",
    "Outcome",
    "Proposal",
    "Publication",
    "Query",
    "Reason",
    "Removal",
    "SealStatus",
    "Sealing",
    "State",
    "Stats",
    "Status",
    "Table",
    "Unsealing",
    "Verdict",
    "Verification",
    "Watcher",
    "advise",
    "assert_plan",
    "bench",
    "check_plans",
    "index",
    "index_status",
    "install",
    "migrating",
    "on_startup",
    "on_startup_async",
    "prometheus_text",
    "propose",
    "publish",
    "render",
    "seal",
    "stats",
    "status",
    "uninstall",
    "unseal",
    "verify",
]
