"""NeuCo-Bench's leaderboard."""

import pandas as pd


def rank(q_scores: pd.DataFrame) -> pd.DataFrame:
    """Ranks methods (rows) by Q on tasks (columns), the best first. Incomplete ones are dropped.

    A task weighs as much as its Q varies among the methods, so a newcomer can reorder the others.
    """
    complete = q_scores.dropna()
    spreads = complete.std()
    weights = spreads / spreads.sum() if spreads.sum() > 0 else 1 / len(spreads)
    weighted = (complete.rank(method="min", ascending=False) * weights).sum(axis=1)
    return pd.DataFrame(
        {
            "mean_score": complete.mean(axis=1),
            "weighted_score": weighted,
            "aggregated_rank": weighted.rank(method="min").astype(int),
        }
    ).sort_values("weighted_score", kind="stable")
