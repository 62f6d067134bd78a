"""The three models on made-up rankings, without Kafka."""

from rankdrift import KFC, ConsensusRanker, Mallows, fit_mixture

winter = Mallows(["soup", "pie", "curry", "salad", "melon"], theta=1.0)
summer = Mallows(["melon", "salad", "curry", "pie", "soup"], theta=1.0)
cold_days, warm_days = winter.sample(600, seed=1), summer.sample(400, seed=2)

# One population that changes its mind.
ranker = ConsensusRanker()
for number, ballot in enumerate([*cold_days, *warm_days], start=1):
    if change := ranker.learn_one(ballot):
        print(f"Drift at ballot {number}, which began near {change.since_events}")
print("Consensus now:", *ranker.predict_one())

# A ranking that depends on features: here, the temperature.
predictor = KFC()
for day in range(200):
    predictor.learn_one([day % 10], cold_days[day])
    predictor.learn_one([20 + day % 10], warm_days[day])
print("Predicted at 3 degrees:", *predictor.predict_one([3]))

# Two camps at once.
for camp in fit_mixture([*cold_days, *warm_days], components=2).components:
    share = camp.weight
    print(f"Camp of {share.estimate:.0%} ({share.lower:.0%} to {share.upper:.0%}):", *camp.ranking)
