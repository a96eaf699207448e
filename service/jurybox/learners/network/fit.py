"""A multilayer perceptron over each number, its ramps and the one-hot levels."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from jurybox.checked import Ints, IntVector, Singles
from jurybox.errors import Problem
from jurybox.features.ramps import Ramps
from jurybox.features.transforms import Scale, Transform, transformed
from jurybox.learners.network.descent import Terms, adam_step, find_gradient
from jurybox.learners.rows import Fitted, Rows
from jurybox.learners.stopping import Stopping
from jurybox.members import Network
from jurybox.scoring.linear import logits_for
from jurybox.scoring.network import Perceptron, softened

_MOST_RAMPS = 400  # A wider table gets fewer pieces for each number.
_BLOCK_CELLS = 1 << 23  # of inputs at a time. A table with no more is converted only once.
_DECAY_PASSES = 30  # in which a weight that nothing supports shrinks by a factor of e


def fit_network(options: Network, rows: Rows, final: bool, near: Fitted | None) -> Fitted:
    """Pass over the rows up to `max_iter` times, or until the watched rows stop gaining."""
    rows, transforms = rows.weighted(options.class_weight), _transforms(rows)
    layout, outputs = rows.layout.after(transforms), logits_for(len(rows.classes))
    sizes = np.array([layout.terms, *options.hidden_layer_sizes, outputs], np.int32)
    usual = int(np.clip(2 ** round(np.log2(len(rows)) / 2 - 0.5), 16, 256))  # about √(rows / 2)
    batch = min(options.batch_size or usual, len(rows))

    def scorer_at(parameters: Singles) -> Perceptron:
        if not np.isfinite(parameters).all():
            raise Problem("fit_failed", "The network's fit diverged. Lower its learning_rate.")
        return Perceptron(numbers=layout.numbers, sizes=sizes, parameters=parameters)

    passes = _passes(options, rows, transforms, sizes, batch)
    if watched := rows.watched:
        patience = options.n_iter_no_change or max(2, round(100 * batch / len(rows)))
        stopping = Stopping[Perceptron](watched, patience)
        inputs = transformed(transforms, watched.rows.matrix)
        for step, scorer in enumerate(map(scorer_at, passes), 1):
            if not stopping.goes_on(step, scorer.logits(inputs), scorer):
                break
        fitted = stopping.best(lambda scorer: scorer)
    else:
        *_, parameters = passes
        fitted = Fitted(scorer_at(parameters))
    fitted.transforms, fitted.filled = transforms, {"batch_size": options.batch_size or usual}
    return fitted


def _transforms(rows: Rows) -> list[Transform]:
    numbers, sample = rows.layout.numbers, rows.sample()
    pieces = int(np.clip(_MOST_RAMPS // max(numbers, 1), 1, 8))
    ramps = Ramps.between_quantiles(sample, numbers, pieces)
    values = sample[:, :numbers]
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    spread = np.where(high > low, high - low, 2 * values.std(axis=0))
    centers = ramps.apply(sample)[:, numbers : numbers + len(ramps.columns)].mean(axis=0)
    scale = np.append(np.where(spread > 1e-100, spread, 1), 2 * (ramps.highs - ramps.lows))
    return [ramps, Scale(center=np.append(middle, centers), scale=scale)]


def _start(sizes: IntVector, rows: Rows, generator: np.random.Generator) -> Singles:
    """Small random weights, with which the first answers are near the classes' shares."""
    layers = [
        np.pad(generator.normal(0, inputs**-0.5, (inputs, units)), ((0, 1), (0, 0)))
        for inputs, units in pairwise(sizes.tolist())
    ]
    layers[-1][-1] = rows.baseline()
    return np.concatenate([layer.ravel() for layer in layers], dtype=np.float32)


def _passes(
    options: Network, rows: Rows, transforms: list[Transform], sizes: IntVector, batch: int
) -> Iterator[Singles]:
    """The averaged parameters after each pass. They are overwritten by the next."""
    generator, layout = np.random.default_rng(options.random_state), rows.layout.after(transforms)
    start = _start(sizes, rows, generator)
    state, gradient = np.stack([start, 0 * start, 0 * start, start]), np.empty_like(start)
    weights = (rows.weights / rows.weights.mean()).astype(np.float32)
    # Dropout takes its factors from a random place in one long row of them.
    hidden = batch * int(sizes[1:-1].sum())
    is_kept = generator.random(2 * hidden) >= options.dropout
    kept = (is_kept / (1 - options.dropout)).astype(np.float32)

    def converted(block: Ints) -> tuple[Singles, Terms]:
        matrix = transformed(transforms, rows.matrix[rows.indices[block]])
        return softened(matrix, layout.numbers), matrix[:, layout.numbers :].astype(np.int32)

    count = 1 + len(rows) * len(layout.sources) // _BLOCK_CELLS
    whole = converted(np.arange(len(rows))) if count == 1 else None
    step, window = 0, max(50, len(rows) / batch)
    decay = batch / len(rows) / options.learning_rate / _DECAY_PASSES
    for _ in range(options.most_steps):
        order = generator.permutation(len(rows))
        for block in np.array_split(order, 1 if whole else 8 * count):
            rows.check()
            inputs, terms = (whole[0][block], whole[1][block]) if whole else converted(block)
            labels, own_weights = rows.labels[block], weights[block]
            ends = np.linspace(0, len(block), 2 + (len(block) - 1) // batch).astype(int).tolist()
            places = generator.integers(hidden, size=len(ends)).tolist()
            for (first, last), place in zip(pairwise(ends), places, strict=False):
                these = inputs[first:last], terms[first:last], labels[first:last]
                find_gradient(
                    *these, own_weights[first:last], sizes, state[0], kept[place:], gradient
                )
                step += 1
                adam_step(gradient, state, step, options.learning_rate, decay, window)
        yield state[3]
