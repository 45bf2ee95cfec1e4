"""The benchmark of ways to pool pixel embeddings, and what its choices are called."""

POOLING_LABELS = {
    "mean": "Mean",
    "max": "Max",
    "std": "Std",
    "gem": "GeM",
    "center_weighted_mean": "Center-weighted",
    "mean_std": "Mean+Std",
    "mean_max": "Mean+Max",
    "median_iqr": "Median+IQR",
    "stats": "Stats",
    "percentiles": "Percentiles",
    "flattened_cov": "Covariance",
    "pca_64": "PCA",
    "bovw_128": "BoVW",
}
FITTED = {"pca_64": 64, "bovw_128": 128}
"""The poolings that are fitted on the training split, with their sizes."""
PROBE_LABELS = {"linear": "Linear probe", "knn": "kNN"}
