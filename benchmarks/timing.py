"""The one rule by which both sides of a ratio are timed."""

import time
import tracemalloc

SECONDS_EACH, LONG, VERY_LONG = 0.3, 2.0, 5.0


class Stopwatch:
    """A call that keeps its times, so that a long run whose result was checked is not repeated."""

    def __init__(self, call):
        self._call, self.times = call, []

    def __call__(self):
        start = time.perf_counter()
        result = self._call()
        self.times.append(time.perf_counter() - start)
        return result


def once(call):
    (watch := Stopwatch(call))()
    return watch.times[0]


def rounds_for(seconds):
    return min(max(int(SECONDS_EACH / seconds), 2), 20_000)


def best_time(call):
    """The best of several runs, or one run of a long call."""
    watch = call if isinstance(call, Stopwatch) else Stopwatch(call)
    if not watch.times:
        watch()
    first = min(watch.times)
    for _ in range(rounds_for(first) if first < 0.5 else first < LONG):
        watch()
    return min(watch.times)


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def time_and_peak(call):
    """A very long call runs once, for both. Tracing memory adds up to a second to it."""
    peaks = []
    seconds = once(lambda: peaks.append(peak_bytes(call)))
    return seconds if seconds >= VERY_LONG else best_time(call), peaks[0]
