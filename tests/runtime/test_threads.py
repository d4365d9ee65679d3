import threading

from plaintree.runtime.threads import each


def test_items_taken_in_turn_start_in_pairs_on_two_threads():
    both, started = threading.Barrier(2, timeout=30), []

    def job(item):
        started.append(item)
        both.wait()

    each(job, range(6), 2, in_turn=True)
    assert [item // 2 for item in started] == [0, 0, 1, 1, 2, 2]
