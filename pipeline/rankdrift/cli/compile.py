"""`rankdrift compile`."""

from enum import StrEnum
from typing import Annotated

import typer


class Model(StrEnum):
    fborda = "fborda"
    pairwise = "pairwise"
    kfc = "kfc"
    mixture = "mixture"


def compile_models(
    models: Annotated[
        list[Model] | None, typer.Argument(metavar="[MODEL]...", help="Default: all.")
    ] = None,
) -> None:
    """Compile the models now, so that the first run after an install does not wait for it."""
    from concurrent.futures import ProcessPoolExecutor

    if models and len(models) == 1:
        _exercise(models[0])
        return
    with ProcessPoolExecutor(len(Model)) as pool:
        list(pool.map(_exercise, models or Model))


def _exercise(model: Model) -> None:
    """numba compiles a kernel at its first call, and keeps the result on disk."""
    from rankdrift import KFC, ConsensusRanker, fit_mixture

    rankings = [list("abcd")] * 60 + [list("dcba")] * 60
    if model is Model.mixture:
        fit_mixture(rankings)
    elif model is Model.kfc:
        kfc = KFC()
        for number, ranking in enumerate(rankings):
            kfc.update([float(number)], ranking, None, None, ranking)
        kfc.predict_one([0.0])
    else:
        ranker = ConsensusRanker(model="fborda" if model is Model.fborda else "pairwise")
        for ranking in rankings:
            ranker.learn_one(ranking)
