"""MMD as its definition reads."""

import math


def mmd(first, second, gamma):
    def mean_kernel(left, right):
        total = 0
        for a in left:
            for b in right:
                total += math.exp(-gamma * math.dist(a, b) ** 2)
        return total / (len(left) * len(right))

    first, second = first.tolist(), second.tolist()
    squared = mean_kernel(first, first) + mean_kernel(second, second)
    return math.sqrt(max(squared - 2 * mean_kernel(first, second), 0))
