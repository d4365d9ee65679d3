"""A stable sort for kernels, which allocates nothing."""

import numpy as np

from plaintree.runtime.jit import as_int, greater, lesser, routine, unsigned

#: Up to this many keys, insertion alone is fastest. It is also the moves a key after which insertion gives up.
_FEW = 12


@routine
def sort_keys(keys: np.ndarray, order: np.ndarray, count: int) -> int:
    """Sort `keys[0, :count]`. Returns the row of `keys` that holds the result, and of `order` its old places.

    Keys that are spread out, or often equal, take linear time: a bucket sort, then an insertion sort.
    Where that takes too many moves, a merge sort finishes the job.
    """
    given, result, ends, places = keys[0], keys[1], order[0], order[1]
    low = high = given[0]
    for i in range(count):
        low, high = lesser(low, given[i]), greater(high, given[i])
        ends[i] = 0
    scale, top = count / (high - low) if count > _FEW else 0.0, count - 1.0
    for i in range(count):
        step = (given[i] - low) * scale
        ends[np.uint32(step if step < top else top)] += 1
    for i in range(1, count):
        ends[i] += ends[i - 1]
    for i in range(count - 1, -1, -1):
        step = (given[i] - low) * scale
        bucket = np.uint32(step if step < top else top)
        ends[bucket] -= 1
        result[ends[bucket]], places[ends[bucket]] = given[i], i
    moves = _FEW * count
    for i in range(1, count):
        key, place, j = result[i], places[i], i
        while j and result[unsigned(j - 1)] > key:
            result[unsigned(j)], places[unsigned(j)] = result[unsigned(j - 1)], places[unsigned(j - 1)]
            j -= 1
        result[unsigned(j)], places[unsigned(j)] = key, place
        moves -= i - j
        if moves < 0:
            return _merge(keys, order, count)
    return 1


@routine
def _merge(keys: np.ndarray, order: np.ndarray, count: int) -> int:
    """Merge ever longer runs back and forth between the two rows, from row 1 on."""
    source, width = as_int(1), as_int(1)
    while width < count:
        old_keys, new_keys = keys[source], keys[1 - source]
        old_order, new_order = order[source], order[1 - source]
        for start in range(0, count, 2 * width):
            a = start
            b = middle = start + width if start + width < count else count
            stop = middle + width if middle + width < count else count
            for i in range(start, stop):
                second = (a >= middle) | ((b < stop) & (old_keys[unsigned(b)] < old_keys[unsigned(a)]))
                taken = unsigned(b if second else a)
                new_keys[unsigned(i)], new_order[unsigned(i)] = old_keys[taken], old_order[taken]
                a += 1 - second
                b += second
        source, width = 1 - source, 2 * width
    return source
