"""The parent query, with bounds on the key that the caller works out from the id's birth time."""

from datetime import UTC, datetime, timedelta

from benchmarks.datasets import GENERIC
from benchmarks.racing import Contender

TIGHT, WIDE = "1-hour bound", "49-hour bound"
# No row of the dataset ends more than 48 hours after its birth. Few callers could know as much.
WIDTHS = {TIGHT: timedelta(hours=1), WIDE: timedelta(hours=49)}
PLANS = {
    "custom plan": "-c plan_cache_mode=force_custom_plan",
    "generic plan": f"{GENERIC} -c enable_seqscan=off -c jit=off",
}
QUERY = (
    "SELECT task_id, command_fingerprint FROM app.task_history "
    "WHERE task_id = $1 AND ended_at >= $2 AND ended_at < $3"
)
EPOCH = datetime.fromtimestamp(0, UTC)


def bounded(width):
    def parameters(id_):
        born = EPOCH + timedelta(milliseconds=id_.int >> 80)
        return [id_, born, born + width]

    return parameters


def contenders(dsn):
    return {
        f"{name}, {plan}": Contender(dsn, QUERY, settings, parameters=bounded(width))
        for name, width in WIDTHS.items()
        for plan, settings in PLANS.items()
    }
