"""Published methods to compare with. The main job never imports this subpackage; `__all__` has its public names.

A `comparison` runs `jobs`, each one of the `methods` with one seed. `cscores` is the `consistency` study.
"""

from concon_rules.baselines.comparison import compare
from concon_rules.baselines.cscores import consistency
from concon_rules.baselines.methods.rmdn import RMDN

__all__ = ["RMDN", "compare", "consistency"]
