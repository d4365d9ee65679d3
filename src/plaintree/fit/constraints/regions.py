"""The set of all the inputs that can take a path down a tree, narrowed step by step and restored on the way back."""

from typing import NamedTuple

import numpy as np

from plaintree.model.settings import DEEPEST
from plaintree.model.tree import Tree
from plaintree.runtime.jit import as_int, greater, lesser, routine

#: The values of one column that are still in play: `low <= x < high`, and a gap if `missing`.
EXTENT = np.dtype([("low", "f8"), ("high", "f8"), ("missing", "i8")])
#: The test that leads into a node from its parent.
BRANCH = np.dtype(
    [
        ("threshold", "f8"),
        ("set_start", "i8"),
        ("set_stop", "i8"),
        ("column", "i4"),
        ("right", "i2"),
        ("missing", "i2"),  # whether a gap takes it
        ("extent", EXTENT),  # of its column, after the whole path to it; see `enter`
    ]
)
#: A path to a leaf, a step across a threshold, and a path to a leaf on its far side.
_MOST_STEPS = 2 * DEEPEST + 1
#: Each node notes the levels that reach it, if they fit in so many words.
_MOST_NOTED_WORDS = 4


class Region(NamedTuple):
    branches: np.ndarray  # BRANCH, one for each node
    set_codes: np.ndarray
    extents: np.ndarray  # EXTENT, one for each column
    words: np.ndarray  # for the columns split by sets: a bit for each level that is in play, and one for unseen ones
    word_start: np.ndarray  # (columns + 1,)
    noted_words: np.ndarray  # for each node, the `words` of its branch's column; see `enter`
    n_steps: np.ndarray  # (1,): the steps taken so far. For each, the column that it narrowed and its state before:
    saved_columns: np.ndarray
    saved_extents: np.ndarray
    saved_words: np.ndarray


def whole_region(tree: Tree) -> Region:
    parents, branches = tree.parent, np.zeros(len(tree), BRANCH)
    branches["column"], branches["threshold"] = tree.column[parents], tree.threshold[parents]
    branches["set_start"], branches["set_stop"] = tree.set_start[parents], tree.set_start[parents + 1]
    branches["right"][2::2] = 1
    branches["missing"] = tree.missing_right[parents] == branches["right"]
    n_words = [(len(column.levels) // 64 + 1) * column.splits_by_set for column in tree.columns]
    return Region(
        branches,
        tree.set_codes,
        extents=np.array([(-np.inf, np.inf, True)] * len(tree.columns), EXTENT),
        words=np.full(sum(n_words), -1),
        word_start=np.cumsum([0, *n_words]),
        noted_words=np.empty((len(tree), min(max(n_words), _MOST_NOTED_WORDS)), np.int64),
        n_steps=np.zeros(1, np.int64),
        saved_columns=np.empty(_MOST_STEPS, np.int64),
        saved_extents=np.empty(_MOST_STEPS, EXTENT),
        saved_words=np.empty((_MOST_STEPS, max(n_words)), np.int64),
    )


@routine
def _save(region: Region, column: int) -> int:
    """Begin a step that narrows `column`, and return its number."""
    step, start = region.n_steps[0], region.word_start[column]
    region.n_steps[0] = step + 1
    region.saved_columns[step] = column
    region.saved_extents[step] = region.extents[column]
    for word in range(region.word_start[column + 1] - start):
        region.saved_words[step, word] = region.words[start + word]
    return step


@routine
def rewind(region: Region, n_steps: int) -> None:
    """Undo all but the first `n_steps`."""
    for step in range(region.n_steps[0] - 1, n_steps - 1, -1):
        column = region.saved_columns[step]
        start = region.word_start[column]
        region.extents[column] = region.saved_extents[step]
        for word in range(region.word_start[column + 1] - start):
            region.words[start + word] = region.saved_words[step, word]
    region.n_steps[0] = n_steps


@routine
def narrow(region: Region, node: int) -> bool:
    """Keep the inputs that go to `node` from its parent, and say whether any are left."""
    branch = region.branches[node]
    column = as_int(branch.column)
    step, extent = _save(region, column), region.extents[column]
    extent.missing &= branch.missing
    words = region.words[region.word_start[column] : region.word_start[column + 1]]
    if not len(words):
        if branch.right:
            extent.low = max(extent.low, branch.threshold)
        else:
            extent.high = min(extent.high, branch.threshold)
        return extent.low < extent.high or extent.missing != 0

    for word in range(len(words)):
        words[word] = 0
    for code in region.set_codes[branch.set_start : branch.set_stop]:
        words[code >> 6] |= 1 << (code & 63)
    any_left = extent.missing != 0
    for word in range(len(words)):
        words[word] = region.saved_words[step, word] & (words[word] if branch.right else ~words[word])
        any_left |= words[word] != 0
    return any_left


@routine
def enter(region: Region, node: int) -> None:
    """Narrow the region of a node's parent to the node's own, and note for `meets` what is left of that column."""
    narrow(region, node)
    branch = region.branches[node]
    left_over, noted = region.extents[branch.column], branch.extent
    noted.low, noted.high, noted.missing = left_over.low, left_over.high, left_over.missing
    words = region.words[region.word_start[branch.column] : region.word_start[branch.column + 1]]
    for word in range(len(words) if is_noted(region, node) else 0):
        region.noted_words[node, word] = words[word]


@routine
def is_noted(region: Region, node: int) -> bool:
    column = region.branches[node].column
    return region.word_start[column + 1] - region.word_start[column] <= _MOST_NOTED_WORDS


@routine
def meets(region: Region, node: int) -> bool:
    """What `narrow` would say of a node that has been entered and noted, without a step that must be undone."""
    branch = region.branches[node]
    extent, noted = region.extents[branch.column], branch.extent
    words = region.words[region.word_start[branch.column] : region.word_start[branch.column + 1]]
    shared = extent.missing & noted.missing
    for word in range(len(words)):
        shared |= words[word] & region.noted_words[node, word]
    return shared != 0 or (not len(words) and greater(extent.low, noted.low) < lesser(extent.high, noted.high))


@routine
def step_across(region: Region, node: int) -> bool:
    """If the region touches the threshold that leads to `node`, move it to the sliver just across, and say so."""
    branch = region.branches[node]
    column, threshold = as_int(branch.column), branch.threshold
    extent = region.extents[column]
    edge = extent.low if branch.right else extent.high
    if edge != threshold or threshold == np.inf or extent.low >= extent.high:
        return False
    _save(region, column)
    extent.low = np.nextafter(threshold, -np.inf) if branch.right else threshold
    extent.high = threshold if branch.right else np.nextafter(threshold, np.inf)
    extent.missing = 0
    return True
