"""Published methods to compare with. The main job never imports this subpackage; `RMDN` is its one public name."""

from concon_rules.baselines.rmdn import RMDN

__all__ = ["RMDN"]
