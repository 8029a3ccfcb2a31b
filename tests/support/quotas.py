from oncegate.adapters.limiter.memory import MemoryLimiter


class WatchedLimiter(MemoryLimiter):
    """A real limiter that remembers what it was asked to count."""

    def __init__(self):
        super().__init__(100)
        self.quotas = []

    def hit(self, quota):
        self.quotas.append(quota)
        super().hit(quota)
