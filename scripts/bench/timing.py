"""How the benchmarks time an action."""

import statistics
import time
from collections.abc import Callable


def median_ms(action: Callable[[], object], runs: int = 31, pause: float = 0) -> float:
    def once() -> float:
        time.sleep(pause)
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(runs))
