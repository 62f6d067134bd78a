from rankdrift.replay.feeding import Feeder

__all__ = ["Feeder"]
