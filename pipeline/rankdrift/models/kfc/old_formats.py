"""Rewrites the fields of a snapshot in format 1 or 2 as those of format 3."""

from typing import Any

from rankdrift.models.forgetting import Forgetting

# Format 2 held these in a list, in this order.
_FITTED = (
    "relevance.weights",
    "relevance.filter_factors",
    "relevance.gradient_factors",
    "relevance.counts",
    "relevance.squares",
    "relevance.bin_categories",
    "relevance.sums",
    "relevance.totals",
    "logistic.slopes",
    "logistic.squares",
)


def upgraded(old: dict[str, Any]) -> dict[str, Any]:
    if old["format"] == 1:
        old = old | _added_by_format2(old)
    tallies = zip(("error", "constant_error", "truth_error"), old["tallies"], strict=True)
    return old | dict(
        tallies,
        columns=dict(zip(("keys", "listed"), old["columns"], strict=True)),
        fitted=dict(zip(_FITTED, old["fitted"], strict=bool(old["fitted"]))),
    )


def _added_by_format2(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not store its limits, so they are its defaults, or as high as it needs."""
    options = {name: old[name] for name in ("rule", "size", "scale")} | {
        "forgetting": Forgetting(old["rho"], old["half_life_ms"]).spelled(),
        "window": max(old["count"], 1400),
        "max_labels": max(len(old["labels"]), 100),
    }
    features = old["feature_count"]
    return {
        "options": options,
        "columns": [[(str(place), False) for place in range(features)], features],
        "frame": old["frame"] + bytes(8 * features),  # a row of means, which the next fit fills in
        "fitted": [],
    }
