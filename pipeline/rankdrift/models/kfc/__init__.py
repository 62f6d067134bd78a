"""KFC: label ranking by nearest neighbours that forget.

`KFC` is the library's class. The engine uses `KFCLearner`, which checks nothing twice.

The tuned constants in this package were chosen by test-then-train error on the data that
docs/benchmarks/label-ranking.md names. Run `benchmarks.kfc_accuracy` after changing one.
"""

from rankdrift.models.kfc.confidence import Forecast
from rankdrift.models.kfc.experts import Options
from rankdrift.models.kfc.learner import KFCLearner
from rankdrift.models.kfc.ranker import KFC
from rankdrift.models.kfc.training import Labelled

__all__ = ["KFC", "Forecast", "KFCLearner", "Labelled", "Options"]
