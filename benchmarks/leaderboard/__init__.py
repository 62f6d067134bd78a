"""Whether the default ranking is fit to publish: python -m benchmarks.leaderboard [PART ...]"""
