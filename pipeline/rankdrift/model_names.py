"""The consensus models. Each name is also that of its module in `models.consensus`."""

from typing import Literal

ModelName = Literal["fborda", "pairwise"]
ModelChoice = Literal["auto", ModelName]
