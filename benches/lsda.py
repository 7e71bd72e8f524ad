"""LSDA from a log to its curve with pandas, numpy and scipy: the baseline of the benchmark.

Usage: lsda.py LOG THRESHOLD

LOG has the columns sender, receiver and time, the last in seconds. The output is one line of JSON:
the seconds that the work took, imports aside, and the steady senders' mean error at each tenth of
the rounds.
"""

import json
import math
import sys
import time

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, sparse

Indices = NDArray[np.intp]


def read(path: str, threshold: int) -> tuple[Indices, Indices]:
    """The senders and receivers of the messages in whole rounds, numbered as they appear."""
    log = pd.read_csv(path)
    order = np.argsort(log["time"].to_numpy(), kind="stable")[
        : len(log) // threshold * threshold
    ]
    senders, receivers = (
        pd.factorize(pd.factorize(log[column])[0][order])[0]
        for column in ("sender", "receiver")
    )
    return senders, receivers


def count(rows: Indices, columns: Indices, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each pair of a row and a column occurs."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def steady_senders(sent: sparse.csr_array) -> NDArray[np.bool_]:
    """Those in the top 40% by messages and by span, who appear in the first 30% of the rounds."""
    by_sender = sent.tocsc()
    first = by_sender.indices[by_sender.indptr[:-1]]
    span = by_sender.indices[by_sender.indptr[1:] - 1] - first
    messages = sent.sum(axis=0)
    rank = math.ceil(2 * len(first) / 5)
    busy = messages >= np.sort(messages)[-rank]
    lasting = span >= np.sort(span)[-rank]
    return np.asarray(busy & lasting & (10 * first < 3 * sent.shape[0]))


def invert(gram: NDArray[np.float64], rounds: int) -> NDArray[np.float64]:
    """The inverse by Cholesky or, with fewer rounds than senders, the pseudo-inverse."""
    if rounds < len(gram):
        return np.asarray(np.linalg.pinv(gram, rtol=1e-12, hermitian=True))
    return np.asarray(linalg.cho_solve(linalg.cho_factor(gram), np.eye(len(gram))))


def curve(senders: Indices, receivers: Indices, threshold: int) -> list[float]:
    """The mean error at each tenth. The normal equations grow by one tenth at a time."""
    rounds = np.arange(len(senders)) // threshold
    total, n, m = int(rounds[-1]) + 1, int(senders.max()) + 1, int(receivers.max()) + 1
    sent, received = (
        count(rounds, senders, (total, n)),
        count(rounds, receivers, (total, m)),
    )
    steady = steady_senders(sent)
    gram, cross = np.zeros((n, n)), np.zeros((n, m))
    links = count(senders[:0], receivers[:0], (n, m))
    means, start = [], 0
    for tenth in range(1, 11):
        end = total * tenth // 10
        added = sent[start:end].T.tocsr()
        gram += (added @ sent[start:end]).toarray()
        cross += (added @ received[start:end]).toarray()
        new = slice(start * threshold, end * threshold)
        links = links + count(senders[new], receivers[new], (n, m))
        start = end

        seen = int(senders[: new.stop].max()) + 1
        # One product with the inverse is faster than two triangular solves for each receiver.
        errors = invert(gram[:seen, :seen], end) @ cross[:seen]
        truth = links.tocoo()
        errors[truth.row, truth.col] -= truth.data / links.sum(axis=1)[truth.row]
        means.append(float(np.einsum("ij,ij->i", errors, errors)[steady[:seen]].mean()))
    return means


def main() -> None:
    path, threshold = sys.argv[1], int(sys.argv[2])
    start = time.perf_counter()
    means = curve(*read(path, threshold), threshold)
    print(json.dumps({"seconds": time.perf_counter() - start, "curve": means}))


if __name__ == "__main__":
    main()
