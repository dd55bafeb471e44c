"""For horsies' own Python: prints its lookup's DDL for the leaves that stdin lists as JSON."""

import json
import sys
from datetime import datetime

from horsies.core.history.partitions.catalog import INDEX_SCHEMA_VERSION, LeafCatalogRow
from horsies.core.history.reads import lookup_generation


def catalog_row(name, branch, bound, lower, upper):
    """As its partition manager records a leaf. Nothing in 0.5.4 fills in the earliest birth."""
    return LeafCatalogRow(
        leaf_name=name,
        parent_name=branch,
        class_key=branch,
        lower_anchor=datetime.fromisoformat(lower),
        upper_anchor=datetime.fromisoformat(upper),
        index_schema_version=INDEX_SCHEMA_VERSION,
        id_index_name=f"{name}_task_id_idx",
        partition_bound=bound,
        min_birth_at=None,
        min_birth_verified=True,
        created_at=datetime.fromisoformat(lower),
        detached_at=None,
        dropped_at=None,
    )


if __name__ == "__main__":
    rows = [catalog_row(*leaf) for leaf in json.load(sys.stdin)]
    manifest = lookup_generation.manifest_from_catalog(rows)
    print(lookup_generation.TASK_LOOKUP_TYPE_DDL, ";")
    print(lookup_generation.render_staged_lookup_function(manifest))
