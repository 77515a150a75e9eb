"""Slow, obvious float64 code that judges a model by its public attributes. It shares nothing with the library."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import rbf_kernel

WIDE = 100  # beyond this, exact distances take too long


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, float)


def tanimoto(A, B):
    """The chemists' kernel, for any real rows. It is 1 between two rows of zeros."""
    A, B = dense(A), dense(B)
    inner = A @ B.T
    union = (A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - inner
    return np.divide(inner, union, out=np.ones_like(inner), where=union > 0)


def matern(gamma):
    return lambda A, B: Matern(length_scale=(2 * gamma) ** -0.5, nu=1.5)(dense(A), dense(B))


def gamma_of(model, X, weights):
    if model.gamma != "scale":
        return 1 / X.shape[1] if model.gamma == "auto" else model.gamma
    mean = np.average(dense(X).mean(axis=1), weights=weights)
    variance = np.average(((dense(X) - mean) ** 2).mean(axis=1), weights=weights)
    return 1 / (X.shape[1] * variance) if variance > 1e-28 * mean**2 else 1.0


def kernel_matrix(model, A, B):
    """Tests precompute the Tanimoto kernel."""
    if callable(model.kernel) or model.kernel == "precomputed":
        return dense((model.kernel if callable(model.kernel) else tanimoto)(A, B))
    if model.kernel == "matern":
        return matern(model.gamma_)(A, B)
    if model.kernel == "rbf" and A.shape[1] > WIDE and B.shape[0]:
        return rbf_kernel(A, B, gamma=model.gamma_)
    A, B = dense(A), dense(B)
    if model.kernel == "rbf":
        return np.exp(-model.gamma_ * cdist(A, B, "sqeuclidean"))
    if model.kernel == "linear":
        return A @ B.T
    inner = model.gamma_ * (A @ B.T) + model.coef0
    return np.tanh(inner) if model.kernel == "sigmoid" else inner**model.degree


def kernel_sums(model, X, beta):
    support, coefs = X[beta != 0], beta[beta != 0]
    step = 1 + 2**18 // (len(coefs) + 1) if X.shape[1] <= WIDE else 500

    def part(start):
        return kernel_matrix(model, X[start : start + step], support) @ coefs

    with ThreadPoolExecutor(2) as pool:
        return np.concatenate(list((pool.map if X.shape[0] > 2 * step else map)(part, range(0, X.shape[0], step))))


def class_weights(model, y, weights):
    classes = np.unique(y[weights > 0]).tolist()
    if model.class_weight == "balanced":
        return {label: weights.sum() / (len(classes) * weights[y == label].sum()) for label in classes}
    return {label: (model.class_weight or {}).get(label, 1.0) for label in classes}


def problems(model, y, weights):
    """Each problem's rows, coefficients, targets, bounds, tube and sum."""
    coefs = np.zeros((model.dual_coef_.shape[0], len(weights)))
    coefs[:, model.support_] = dense(model.dual_coef_)
    everything = np.arange(len(weights))
    if is_regressor(model) and hasattr(model, "nu"):
        shortfall = 1 - np.abs(coefs[0]).sum() / (model.nu * model.C * weights.sum())
        assert model.epsilon_ >= 0
        assert -1e-8 <= shortfall <= (1e-8 if model.epsilon_ else 1)
        yield everything, coefs[0], y, -model.C * weights, model.C * weights, model.epsilon_, 0.0
    elif is_regressor(model):
        yield everything, coefs[0], y, -model.C * weights, model.C * weights, model.epsilon, 0.0
    elif not is_classifier(model):
        yield everything, coefs[0], 0 * weights, 0 * weights, weights, 0.0, model.nu * weights.sum()
    else:
        by_class = class_weights(model, y, weights)
        for (i, first), (j, second) in combinations(enumerate(model.classes_), 2):
            rows = np.flatnonzero((y == first) | (y == second))
            is_first = y[rows] == first
            sign = np.where(is_first, 1.0, -1.0) * (-1 if len(model.classes_) == 2 else 1)
            beta = np.where(is_first, coefs[j - 1, rows], coefs[i, rows])
            if hasattr(model, "nu"):  # the ordinary solution, at the C that gives it this norm
                halves = weights[rows][is_first].sum(), weights[rows][~is_first].sum()
                bound = sign * weights[rows] * np.abs(beta).sum() / min(model.nu * sum(halves), 2 * min(halves))
            else:
                bound = sign * model.C * weights[rows] * np.where(is_first, by_class[first], by_class[second])
            yield rows, beta, sign, np.minimum(bound, 0), np.maximum(bound, 0), 0.0, 0.0


def kkt_gap(model, X, y=None, weights=None):
    """The worst gap among the model's problems, or distance of an intercept from where it belongs.

    Infeasible coefficients fail an assertion.
    """
    weights = np.ones(X.shape[0]) if weights is None else np.asarray(weights, float)
    worst = 0.0
    for intercept, problem in zip(model.intercept_, problems(model, np.asarray(y), weights), strict=True):
        rows, beta, target, lower, upper, epsilon, total = problem
        slack = 1e-10 * (upper - lower)
        assert np.all((lower - slack <= beta) & (beta <= upper + slack))
        assert abs(beta.sum() - total) <= 1e-8 * max(np.abs(beta).sum(), 1e-3)
        residual = target - kernel_sums(model, X[rows], beta)
        top = (residual - np.where(beta >= 0, epsilon, -epsilon))[beta < upper - slack].max(initial=-np.inf)
        bottom = (residual + np.where(beta <= 0, epsilon, -epsilon))[beta > lower + slack].min(initial=np.inf)
        worst = max(worst, top - bottom, top - intercept, intercept - bottom)
    return worst


def has_unique_intercepts(model, y, weights):
    """True if every problem has a row that is clearly free. A ν machine needs one of each sign."""
    needed = 2 if type(model).__name__.startswith("IncrementalNu") else 1
    for _, beta, _, lower, upper, _, _ in problems(model, np.asarray(y), weights):
        is_free = np.minimum(np.minimum(beta - lower, upper - beta), np.abs(beta)) > 1e-3 * (upper - lower) + 1e-12
        if len(set(np.sign(beta[is_free]))) < needed:
            return False
    return True


def scikit_learn_fit(model, X, y=None, weights=None):
    """scikit-learn's machine with the same arguments, fitted afresh.

    Its "scale" and "balanced" do not count weights, so with weights they are worked out here.
    """
    weights = np.ones(X.shape[0]) if weights is None else np.asarray(weights, float)
    peer = getattr(svm, type(model).__name__.removeprefix("Incremental"))()
    shared = peer.get_params().keys() - {"probability"}
    peer.set_params(**{name: value for name, value in model.get_params().items() if name in shared})
    peer.set_params(tol=1e-9 if hasattr(peer, "nu") and is_classifier(peer) else 1e-7)
    peer.set_params(max_iter=10**6)  # its float32 cache can keep it from converging
    if has_weights := not np.isin(weights, (0, 1)).all():
        peer.set_params(gamma=gamma_of(model, X, weights))
    if is_classifier(model) and (has_weights or isinstance(model.class_weight, dict)):  # which may name absent classes
        peer.set_params(class_weight=class_weights(model, np.asarray(y), weights))
    if model.kernel in ("matern", "precomputed"):
        peer.set_params(kernel=matern(gamma_of(model, X, weights)) if model.kernel == "matern" else tanimoto)
    kept = weights > 0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return peer.fit(X[kept], None if y is None else np.asarray(y)[kept], sample_weight=weights[kept])


def outputs(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)
