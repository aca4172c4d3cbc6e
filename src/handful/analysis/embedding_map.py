"""Lays images out on a plane so that alike ones lie together: t-SNE (van der Maaten and Hinton, 2008)."""

import numpy as np

PERPLEXITY = 20


def lay_out(gram: np.ndarray) -> np.ndarray:
    """(n, 2) positions in [0, 1], from the (n, n) kernel among the images. No label plays a part."""
    from sklearn.decomposition import KernelPCA
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    distances = np.sqrt(np.maximum(np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram, 0))
    # The principal components are a start that needs no seed, and that keeps far things far apart.
    start = KernelPCA(2, kernel="precomputed", eigen_solver="dense").fit_transform(gram.astype(float))
    if not start.any():
        return np.full((len(gram), 2), 0.5)
    perplexity = float(np.clip(len(gram) / 6, 1.5, PERPLEXITY))
    tsne = TSNE(perplexity=perplexity, metric="precomputed", init=1e-4 * start / start.std(), max_iter=400)
    with threadpool_limits(1, "openmp"):
        points = tsne.fit_transform(distances)
    middle, reach = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0)
    return np.asarray(0.5 + (points - middle) / (reach + 1e-9))
