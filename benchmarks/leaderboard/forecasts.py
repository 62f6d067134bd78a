import numpy as np

from benchmarks.leaderboard.peers import Elo, Glicko2, tuned_loss
from rankdrift import ConsensusRanker
from support import leagues

# Each with its reader, its file and the most log loss
SETS = {
    "football": (leagues.matches, leagues.FOOTBALL, 0.484),
    "NFL": (leagues.matches, leagues.NFL, 0.619),
    "LLMFAO": (leagues.llmfao, leagues.LLMFAO, 0.585),
    "F1": (leagues.formula_1, leagues.FORMULA_1, 0.453),
}
MOST_MISCALIBRATION = 0.015


def miscalibration(chances):
    """The mean gap between the favourite's forecast and its wins, in bins of a tenth.

    Also in ten bins of equal count, where chance alone gives about 0.016 on 5,000 pairs.
    """
    forecast = np.maximum(chances, 1 - chances)
    gaps = (np.sign(chances - 0.5) + 1) / 2 - forecast
    by_width = np.bincount((forecast * 10).astype(int).clip(max=9), gaps)
    by_count = [
        part.sum() for part in np.array_split(gaps[np.argsort(forecast, kind="stable")], 10)
    ]
    return [np.abs(sums).sum() / len(chances) for sums in (by_width, by_count)]


def forecasts(options):
    """Test-then-train log loss on each ballot's untied pairs, beside peers tuned in hindsight"""
    for name, (read, file, most) in SETS.items():
        ballots = read(options.data / file)
        chances = np.array(leagues.forecast_and_learn(ConsensusRanker(), ballots))
        loss = -np.log(chances) @ leagues.pair_weights(ballots)
        error, by_count = miscalibration(chances)
        line = f"{name:9} {loss:.4f}  calibration error {error:.3f} ({by_count:.3f})"
        for peer in (Elo, Glicko2) if options.peers else ():
            line += f"  {peer.__name__} {tuned_loss(peer, ballots):.4f}"
        yield line, loss <= most and error <= MOST_MISCALIBRATION
