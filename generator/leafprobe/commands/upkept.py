"""All that is kept up leaf by leaf, beside the readers."""

from leafprobe.indexes import upkeep as indexes
from leafprobe.seals import upkeep as seals
from leafprobe.upkeep.duties import Upkeep

UPKEPT: tuple[Upkeep, ...] = (seals, indexes)
