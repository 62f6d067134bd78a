import numpy as np

from benchmarks.leaderboard.peers import Elo, Glicko2, tuned_loss
from rankdrift import ConsensusRanker
from support import leagues

# Each with its reader, its file and the most log loss
SETS = {
    "football": (leagues.matches, leagues.FOOTBALL, 0.490),
    "NFL": (leagues.matches, leagues.NFL, 0.619),
    "LLMFAO": (leagues.llmfao, leagues.LLMFAO, 0.585),
    "F1": (leagues.formula_1, leagues.FORMULA_1, 0.455),
}
MOST_MISCALIBRATION = 0.02


def miscalibration(chances):
    """The mean gap between the favourite's forecast and its wins, over ten bins of equal count."""
    order = np.argsort(np.maximum(chances, 1 - chances), kind="stable")
    won = (np.sign(chances - 0.5) + 1) / 2
    gaps = (won - np.maximum(chances, 1 - chances))[order]
    return sum(abs(part.sum()) for part in np.array_split(gaps, 10)) / len(chances)


def forecasts(options):
    """Test-then-train log loss on each ballot's untied pairs, beside peers tuned in hindsight"""
    for name, (read, file, most) in SETS.items():
        ballots = read(options.data / file)
        chances = np.array(leagues.forecast_and_learn(ConsensusRanker(), ballots))
        loss = -np.log(chances) @ leagues.pair_weights(ballots)
        error = miscalibration(chances)
        line = f"{name:9} {loss:.4f}  calibration error {error:.3f}"
        for peer in (Elo, Glicko2) if options.peers else ():
            line += f"  {peer.__name__} {tuned_loss(peer, ballots):.4f}"
        yield line, loss <= most and error <= MOST_MISCALIBRATION
