"""A linear support vector machine with no intercept and the squared hinge loss, as liblinear defines it."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from biasdiff.core import Floats


def one_against_rest(states: Floats, labels: np.ndarray, cost: float = 1.0) -> Floats:
    """Weights [classes, width] for `states` [examples, width] and `labels` from 0. `cost` is liblinear's C.

    A model's states have a few huge dimensions, on which liblinear takes minutes or never converges. So the problem
    is solved in the coordinates in which its Hessian at zero is the identity.
    """
    signs = np.where(labels[:, None] == np.arange(labels.max() + 1), 1.0, -1.0)
    identity = np.eye(states.shape[1])
    back = solve_triangular(cholesky(identity + 2 * cost * states.T @ states), identity)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = back @ flat.reshape(len(back), -1)
        shortfall = np.maximum(1 - signs * (states @ weights), 0)
        gradient = weights - 2 * cost * ((signs * shortfall).T @ states).T
        return (weights**2).sum() / 2 + cost * (shortfall**2).sum(), (back.T @ gradient).ravel()

    start = np.zeros(len(back) * signs.shape[1])
    optimum = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 300, "ftol": 1e-7})
    return (back @ optimum.x.reshape(len(back), -1)).T
