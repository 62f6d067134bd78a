"""KFC: label ranking by nearest neighbours that forget."""

from rankdrift.models.kfc.confidence import Forecast
from rankdrift.models.kfc.ranker import KFC

__all__ = ["KFC", "Forecast"]
