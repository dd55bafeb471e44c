"""Fast reads by id from PostgreSQL tables that are partitioned by something else."""

from leafprobe.config import Config, Index, Listing, Live, Query, Table
from leafprobe.errors import (
    BusyError,
    ConfigError,
    DatabaseError,
    DeadlineError,
    LeafprobeError,
    LintError,
)
from leafprobe.indexes.converge import Indexing, index
from leafprobe.indexes.report import IndexStatus, index_status
from leafprobe.inspection import Status, status
from leafprobe.plans.check import Verdict, assert_plan, check_plans
from leafprobe.proposing.propose import Proposal, propose
from leafprobe.publishing.publish import Outcome, Publication, publish, render
from leafprobe.removal import Removal, uninstall
from leafprobe.runtime import Installation, install
from leafprobe.sealing.report import SealStatus
from leafprobe.sealing.seal import Sealing, Unsealing, seal, unseal
from leafprobe.staleness import Reason, State
from leafprobe.startup import on_startup, on_startup_async
from leafprobe.timing.bench import Benchmark, bench
from leafprobe.verifying.verify import Verification, verify
from leafprobe.watch import Watcher

__all__ = [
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
    "Outcome",
    "Proposal",
    "Publication",
    "Query",
    "Reason",
    "Removal",
    "SealStatus",
    "Sealing",
    "State",
    "Status",
    "Table",
    "Unsealing",
    "Verdict",
    "Verification",
    "Watcher",
    "assert_plan",
    "bench",
    "check_plans",
    "index",
    "index_status",
    "install",
    "on_startup",
    "on_startup_async",
    "propose",
    "publish",
    "render",
    "seal",
    "status",
    "uninstall",
    "unseal",
    "verify",
]
