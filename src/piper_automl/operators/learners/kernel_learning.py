"""Learning a kernel by gradient descent on the loss of leave-one-out predictions.

Each step takes a block of rows that lie near each other. A row's prediction rests mostly on its neighbours, so such a
block shows what suits the whole table, where a random sample would call for a smoother kernel. The marginal likelihood
is the usual objective, but it did clearly worse, above all on classes.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.special import softmax

from piper_automl.operators.learners.backpropagation import log_loss_slopes
from piper_automl.operators.learners.kernel_shapes import similarity_and_fall, squared_distances, with_norms
from piper_automl.operators.learners.kernel_solutions import LEAST_RIDGE_IN_SINGLE_PRECISION
from piper_automl.operators.learners.kernel_space import STEPS, KernelInputs, KernelSpace, LearnedKernel, points_in

# A step takes the cube of its block's rows. Larger tables can afford larger blocks.
_BLOCK_ROWS = (160, 384)
_BLOCK_ROWS_PER_ROOT_OF_ROWS = 3.3
# Neighbours are sought among so many rows, whose points are computed anew so many times.
_MOST_ROWS = 40_000
_SEARCHES = 8
# A block of one class teaches nothing. So of a few rows, the one whose nearest neighbours disagree most is its centre.
_CANDIDATES = 3
_NEIGHBOURS = 40
# With fewer distinct rows than these, their copies have to show how large the noise is.
_FEWEST_DISTINCT_ROWS = 50
# Adam's rate and its two rates of decay, which suit some dozens of steps.
_RATE = 0.15
_MOMENTUM = 0.8
_MEMORY = 0.9
# Each of these groups of parameters has a normal prior of that precision around 0.
_PRECISIONS = {"scales": 0.3, "slopes": 1, "heights": 1}
# That of the mixing matrices grows with the columns, so that a wide table's are not mixed more than a narrow one's.
_MIXING_PRECISION_PER_COLUMN = 3
# At the start, the logarithm of a typical distance for each shape, and of the ridge.
_FIRST_SIZES = {"gaussian": -0.7, "matern": 0, "laplace": -0.7}
_FIRST_RIDGE = -2.8
# At the start, a warped column is half itself and half its steps.
_FIRST_SLOPE = 0.5
_FIRST_HEIGHT = 0.8 / STEPS
_LEAST_RIDGE = 1e-6
# No logarithm leaves this range, so that nothing overflows however long a target without noise is trained on.
_LARGEST_LOGARITHM = 14

Parameters = dict[str, np.ndarray]


class LeaveOneOut:
    """The loss as a function of `parameters`, of which all but the mixing matrices are logarithms.

    The `targets` are numbers, or -1 and 1 for each class if there are `labels`. Two classes have one column.
    """

    def __init__(
        self,
        inputs: KernelInputs,
        shapes: Sequence[str],
        standard: np.ndarray,
        targets: np.ndarray,
        labels: np.ndarray | None,
        weights: np.ndarray,
    ) -> None:
        self.inputs = inputs
        self.shapes = shapes
        self.standard = standard
        self.weights = weights
        self._labels = labels
        self.targets = targets
        self._centred = targets - targets.mean(axis=0)
        self._mean_square = 0.0

    def start(self, mixed_terms: int, random: np.random.Generator) -> Parameters:
        """Later terms start with a shorter reach and a smaller share, so that the terms take on different work."""
        terms, columns, warped = len(self.shapes), self.standard.shape[1], len(self.inputs.warped)
        typical = math.sqrt(self.standard.var(axis=0).sum()) or 1
        sizes = np.array([_FIRST_SIZES[shape] for shape in self.shapes]) + np.linspace(0, 0.7, terms)
        return {
            "sizes": sizes - math.log(typical),
            "scales": random.normal(0, 0.2, (terms, columns)),
            "slopes": np.zeros((terms, warped)),
            "heights": np.zeros((terms, warped, STEPS)),
            "mixing": np.zeros((mixed_terms, columns, columns)),
            "shares": -np.arange(terms, dtype=float),
            "ridge": np.array([_FIRST_RIDGE]),
            "sharpness": np.array([math.log(2)]),
        }

    def kernel(self, parameters: Parameters) -> LearnedKernel:
        warped, dtype = self.inputs.warped, self.standard.dtype
        spaces = []
        for term, slopes in enumerate(np.exp(parameters["scales"] + parameters["sizes"][:, None])):
            heights = slopes[warped, None] * _FIRST_HEIGHT * np.exp(parameters["heights"][term])
            slopes[warped] *= _FIRST_SLOPE * np.exp(parameters["slopes"][term])
            is_mixed = term < len(parameters["mixing"])
            mixing = (np.eye(len(slopes)) + parameters["mixing"][term]).astype(dtype) if is_mixed else None
            spaces.append(KernelSpace(self.inputs, slopes.astype(dtype), heights.astype(dtype), mixing))
        shares = tuple(softmax(parameters["shares"]).tolist())
        return LearnedKernel(spaces, shares, math.exp(parameters["ridge"][0]) + _LEAST_RIDGE)

    def gradient(self, parameters: Parameters, rows: np.ndarray) -> Parameters:
        """Of the total loss of those rows, each predicted from the others."""
        kernel = self.kernel(parameters)
        if kernel.ridge >= LEAST_RIDGE_IN_SINGLE_PRECISION:
            try:
                return self._gradient(parameters, kernel, rows, self.standard[rows])
            except np.linalg.LinAlgError:  # Single precision is too coarse for nearly equal rows.
                pass
        return self._gradient(parameters, kernel, rows, self.standard[rows].astype(float))

    def _gradient(
        self, parameters: Parameters, kernel: LearnedKernel, rows: np.ndarray, standard: np.ndarray
    ) -> Parameters:
        warped = self.inputs.warped
        steps = self.inputs.steps(standard)
        gram = np.zeros((len(rows), len(rows)), standard.dtype)
        terms = []
        for shape, space, share in zip(self.shapes, kernel.spaces, kernel.shares, strict=True):
            stretched = space.stretched(standard, steps)
            points = space.mixed(stretched - stretched.mean(axis=0))
            squared = squared_distances(points, with_norms(points))
            np.fill_diagonal(squared, 0)
            similarities, falls = similarity_and_fall(shape, squared)
            gram += share * similarities
            terms.append((stretched, points, similarities, falls))
        np.fill_diagonal(gram, 1 + kernel.ridge / self.weights[rows])

        gradient = {name: np.zeros_like(values) for name, values in parameters.items()}
        of_gram, gradient["sharpness"][0] = self._slopes_in_gram(gram, rows, math.exp(parameters["sharpness"][0]))
        gradient["ridge"][0] = (kernel.ridge - _LEAST_RIDGE) * (of_gram.diagonal() / self.weights[rows]).sum()
        np.fill_diagonal(of_gram, 0)
        for term, (stretched, points, similarities, falls) in enumerate(terms):
            space, share = kernel.spaces[term], kernel.shares[term]
            gradient["shares"][term] = share * np.vdot(of_gram, similarities)
            falls *= of_gram
            of_points = 4 * share * (falls @ points - falls.sum(axis=1)[:, None] * points)
            if space.mixing is not None:
                gradient["mixing"][term] = stretched.T @ of_points
                of_points = of_points @ space.mixing.T
            gradient["scales"][term] = (of_points * stretched).sum(axis=0)
            gradient["slopes"][term] = ((of_points * standard).sum(axis=0) * space.slopes)[warped]
            gradient["heights"][term] = np.einsum("ij,ijk->jk", of_points[:, warped], steps) * space.heights
        gradient["sizes"] = gradient["scales"].sum(axis=1)
        gradient["shares"] -= gradient["shares"].sum() * np.array(kernel.shares)
        return gradient

    def _slopes_in_gram(self, gram: np.ndarray, rows: np.ndarray, sharpness: float) -> tuple[np.ndarray, float]:
        """Return the loss's slopes in the matrix of similarities, and in the logarithm of the sharpness.

        One inverse gives every row's error without that row (Rasmussen and Williams 2006, section 5.4.2).
        """
        inverse = _inverse(gram)
        coefficients = inverse @ self._centred[rows]
        diagonal = inverse.diagonal()[:, None]
        errors = coefficients / diagonal
        of_errors, of_sharpness = self._slopes_in_errors(errors, rows, sharpness)
        of_coefficients = of_errors / diagonal
        through_coefficients = np.dot(inverse @ of_coefficients, coefficients.T / 2)
        of_gram = (inverse * (of_coefficients * errors).sum(axis=1)) @ inverse
        of_gram -= through_coefficients
        of_gram -= through_coefficients.T
        return of_gram, of_sharpness

    def _slopes_in_errors(self, errors: np.ndarray, rows: np.ndarray, sharpness: float) -> tuple[np.ndarray, float]:
        """The loss is the log loss of classes, or the squared error in units of twice its recent mean."""
        weights = self.weights[rows, None]
        if self._labels is None:
            mean_square = float((weights * errors**2).mean()) + 1e-12
            self._mean_square = 0.7 * (self._mean_square or mean_square) + 0.3 * mean_square
            return weights * errors / self._mean_square, 0
        margins = sharpness * (self.targets[rows] - errors)
        is_binary = margins.shape[1] == 1
        logits = np.hstack([-margins, margins]) if is_binary else margins
        of_logits = weights * log_loss_slopes(logits, self._labels[rows])
        of_margins = np.diff(of_logits) if is_binary else of_logits
        return -sharpness * of_margins, float(np.vdot(of_logits, logits))


def rows_to_learn_from(X: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a sample without copies. A row that its copy predicts would teach the kernel to ignore all others."""
    rows = random.permutation(len(X))[:_MOST_ROWS]
    signatures = np.einsum("ij,j->i", X[rows], random.normal(size=X.shape[1]))
    distinct = rows[np.unique(signatures, return_index=True)[1]]
    return distinct if len(distinct) >= _FEWEST_DISTINCT_ROWS else rows


def learned_kernel(loss: LeaveOneOut, mixed_terms: int, steps: int, random: np.random.Generator) -> LearnedKernel:
    """Take so many steps of Adam, whose rate falls to 0 during the second half."""
    count, columns = loss.standard.shape
    block_rows = min(count, int(np.clip(_BLOCK_ROWS_PER_ROOT_OF_ROWS * count**0.5, *_BLOCK_ROWS)))
    parameters = loss.start(mixed_terms, random)
    means, squares = ({name: np.zeros_like(values) for name, values in parameters.items()} for _ in range(2))
    precisions = _PRECISIONS | {"mixing": _MIXING_PRECISION_PER_COLUMN * columns}
    paces = {"sizes": 0.5, "mixing": 0.5 / math.sqrt(columns)}
    for step in range(steps):
        if step % math.ceil(steps / _SEARCHES) == 0:
            spaces, shares, _ = loss.kernel(parameters)
            points = points_in(spaces, shares, loss.standard)
            points_with_norms = with_norms(points)
        distances = squared_distances(points[random.integers(count, size=_CANDIDATES)], points_with_norms)
        gradient = loss.gradient(parameters, _hardest_block(distances, loss.targets, block_rows))
        rate = _RATE * min(1, 2 * (1 - step / steps))
        for name, values in parameters.items():
            slopes = gradient[name] * (count / block_rows) + precisions.get(name, 0) * values
            means[name] += (1 - _MOMENTUM) * (slopes - means[name])
            squares[name] += (1 - _MEMORY) * (slopes**2 - squares[name])
            divisors = np.sqrt(squares[name] / (1 - _MEMORY ** (step + 1))) + 1e-3
            values -= rate * paces.get(name, 1) / (1 - _MOMENTUM ** (step + 1)) * means[name] / divisors
            values.clip(-_LARGEST_LOGARITHM, _LARGEST_LOGARITHM, out=values)
    return loss.kernel(parameters)


def _hardest_block(distances: np.ndarray, targets: np.ndarray, size: int) -> np.ndarray:
    """Return so many rows around one of the candidates, given the distances from each candidate to all rows."""
    few = min(_NEIGHBOURS, size)
    disagreements = targets[np.argpartition(distances, few - 1, axis=1)[:, :few]].var(axis=1).sum(axis=1)
    return np.argpartition(distances[disagreements.argmax()], size - 1)[:size]


def _inverse(gram: np.ndarray) -> np.ndarray:
    """This overwrites its argument."""
    factorize, invert = get_lapack_funcs(("potrf", "potri"), (gram,))
    factor, failure = factorize(gram.T, lower=True, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("The kernel's matrix is not positive definite")
    triangle, _ = invert(factor, lower=True, overwrite_c=True)
    inverse = np.add(triangle, triangle.T, order="C")
    np.fill_diagonal(inverse, triangle.diagonal())
    return inverse
