"""The records that the search for lines passes to its kernels.

The search solves a weighted least-squares problem. Each row has a *lane* for the response, one for the base, whose
count is 1, and one for each line's count. A *parent* is a product of factors under which a line may take one more.
"""

from typing import NamedTuple

import numpy as np

from plaintree.scorecard.counting import FACTOR
from plaintree.scorecard.search.sample import MOST_BINS, Sample
from plaintree.scorecard.search.vectors import WIDTH, aligned_zeros, padded

RESPONSE, BASE, FIRST_LINE = 0, 1, 2

LINE = np.dtype(
    [
        ("amount", "f8"),
        ("squared_effect", "f8"),  # for an amount of 1; the ridge holds the effect to zero
        ("sign", "f8"),  # that monotone constraints ask of the amount, or 0
        ("price", "f8"),  # of all its factors, in units of noise
        ("gain", "f8"),  # the loss that dropping it would add, with the other amounts refitted
        ("unrest", "f8"),  # how far other lines have moved its amount since its factors were last chosen
        ("share", "f8"),  # of the rows, those whose count is not 0
        ("noisiness", "f8"),  # the noise of its own rows, as a share of that of all rows
        ("version", "i8"),  # the same for two lines only if they have the same factors
    ]
)

STATE = np.dtype(
    [
        ("size", "i8"),  # the number of lines
        ("min_rows", "i8"),
        ("members_used", "i8"),
        ("versions", "i8"),
        ("noise", "f8"),
        ("toll", "f8"),  # the gain that is worth a price of 1: the noise, or somewhat more while gains are large
        ("ridge", "f8"),  # the noise over the square of the usual effect
        ("usual_effect", "f8"),
        ("base", "f8"),
        ("loss", "f8"),  # the weighted sum of squared residuals
        ("squared_pulls", "f8"),  # the sum of the squares of the weighted residuals
    ]
)

#: A factor that a scan offers, and what the line would then be.
OFFER = np.dtype([("factor", FACTOR), ("score", "f8"), ("gain", "f8"), ("squared_effect", "f8"), ("sign", "f8")])

PARENT = np.dtype(
    [
        ("size", "i8"),  # its factors
        ("n_rows", "i8"),  # with a count other than 0
        ("price", "f8"),  # of its factors, and of joining one more to them
        ("has_ramp", "i8"),
        ("sign", "f8"),
        ("squared_effect", "f8"),
    ]
)

TRIAL_SET = np.dtype(
    [
        ("pull", "f8"),
        ("left", "f8"),  # what the lines leave of its squares
        ("weight", "f8"),
        ("n_rows", "f8"),
        ("levels", "f8"),
        ("groups", "i8"),  # a bit for each
        ("all_levels", "f8"),  # these two, of those that have rows
        ("all_groups", "i8"),
        ("n_known", "i8"),  # the entries in `Room.known_sets`
    ]
)

#: A column to scan under the parent that is this `variant` of this `line`; see `parents.derive`.
JOB = np.dtype([("line", "i8"), ("variant", "i8"), ("column", "i8"), ("guess", "f8")])


class Design(NamedTuple):
    """The lines so far, and their least-squares problem."""

    state: np.ndarray  # one STATE
    lines: np.ndarray  # LINE
    factors: np.ndarray  # (lines and seeds, depth) FACTOR, with the unused ones last
    members: np.ndarray  # the entries of all the sets that were ever offered
    lanes: np.ndarray  # (lanes / WIDTH, rows, WIDTH) float32
    gram: np.ndarray  # (lanes, lanes): the weighted sum of each product of two lanes
    weights: np.ndarray
    residuals: np.ndarray


class Parent(NamedTuple):
    about: np.ndarray  # one PARENT
    factors: np.ndarray  # (depth,) FACTOR
    rows: np.ndarray  # those whose count is not 0
    counts: np.ndarray  # of those rows


class Candidates(NamedTuple):
    """Functions of one column under a parent, of which an offer adds up a few, and what the lines leave of them."""

    crosses: np.ndarray  # (functions, lanes): weighted sums of products
    eliminated: np.ndarray  # (lanes, functions): the same, less what the earlier lanes explain
    explained: np.ndarray  # (functions, functions): the part of each product of two that the lines explain
    pulls: np.ndarray  # each one's product with the residuals


class Room(NamedTuple):
    """Scratch space."""

    order: np.ndarray  # the lanes in the order of elimination
    triangle: np.ndarray  # (lanes, lanes): the Gram matrix after elimination, in that order
    tallies: np.ndarray  # (bins + 1, 4), gaps first
    batch: np.ndarray  # (2, bins + 1, lanes) float32: the crosses of a batch of rows, for steps and ramps
    groups: np.ndarray  # for each slot of a column, its row in `tallies`
    histogram: np.ndarray  # (slots, 4)
    flips: np.ndarray  # (3, bins + 1), for the search of sets
    trial: np.ndarray  # one TRIAL_SET
    known_sets: np.ndarray  # the `groups` of the sets that other lines have in the column
    novelty: np.ndarray  # for each edge of a column, the share of a new one's price that it costs
    every_column: np.ndarray  # the places of those that are not ignored
    offers: np.ndarray  # OFFER: the best so far


def new_design(n_rows: int, most_lines: int, depth: int, n_seeds: int) -> Design:
    width = padded(FIRST_LINE + most_lines)
    lanes = aligned_zeros(width // WIDTH, n_rows, WIDTH, dtype=np.float32)
    lanes[0, :, BASE] = 1.0
    lines, factors = np.zeros(most_lines, LINE), np.zeros((most_lines + n_seeds, depth), FACTOR)
    rows = np.ones(n_rows), np.zeros(n_rows)
    return Design(np.zeros(1, STATE), lines, factors, np.zeros(0, np.uint8), lanes, np.zeros((width, width)), *rows)


def new_parent(design: Design) -> Parent:
    n_rows, depth = len(design.weights), design.factors.shape[1]
    return Parent(np.zeros(1, PARENT), np.zeros(depth, FACTOR), np.empty(n_rows, np.uint32), np.empty(n_rows))


def new_family(design: Design) -> Candidates:
    width, size = len(design.gram), padded(MOST_BINS + 2)
    return Candidates(aligned_zeros(size, width), aligned_zeros(width, size), aligned_zeros(size, size), np.zeros(size))


def new_room(design: Design, sample: Sample) -> Room:
    width, size = len(design.gram), MOST_BINS + 2
    widest = max(size, int(sample.columns["bins"].max()) + 1)
    return Room(
        order=np.zeros(width, np.int64),
        triangle=aligned_zeros(width, width),
        tallies=aligned_zeros(size, 4),
        batch=aligned_zeros(2, size, width, dtype=np.float32),
        groups=np.zeros(widest, np.uint32),
        histogram=aligned_zeros(int(sample.columns["offset"][-1]) + widest, 4),
        flips=np.zeros((3, size)),
        trial=np.zeros(1, TRIAL_SET),
        known_sets=np.zeros(width, np.int64),
        novelty=np.zeros(size),
        every_column=np.flatnonzero(sample.columns["bins"]).astype(np.uint32),
        offers=np.zeros(1, OFFER),
    )
