"""How near a predictor comes to random automata and HMMs, scored as in the PAutomaC competition.

    python benchmarks/automata.py [--model MixturePredictor] [--problems 0 1 2] [--jobs N]

The score is 2 ** -sum_x p(x) log2 q(x) over 1,000 distinct test strings, where the generator's p
and the model's q are each normalised to sum to 1 over those strings.
"""

import argparse
import time

import numpy as np
from joblib import Parallel, delayed
from scipy.special import log_softmax, softmax

from structseq.catalog import find_class
from structseq.datasets import make_automaton

KINDS = "hmm", "pfa", "dpfa"
N_TRAIN, N_TEST = 20_000, 1000


def perplexity(true_logs: np.ndarray, model_logs: np.ndarray) -> float:
    return float(np.exp(-softmax(true_logs) @ log_softmax(model_logs)))


def measure(problem: int, model_name: str) -> str:
    """Train on one generated problem, and give its row of the table."""
    rng = np.random.default_rng(problem)
    kind, (n_states, n_symbols) = KINDS[problem % len(KINDS)], rng.integers(5, 21, 2).tolist()
    automaton = make_automaton(kind, n_states, n_symbols, rng)
    train = automaton.sample(N_TRAIN, rng)
    test = list(dict.fromkeys(map(tuple, automaton.sample(N_TRAIN, rng))))[:N_TEST]
    began = time.perf_counter()
    model = find_class(model_name)(alphabet=range(n_symbols)).fit(train)
    seconds = time.perf_counter() - began
    truth = automaton.log_likelihood(test)
    ideal, reached = perplexity(truth, truth), perplexity(truth, model.log_likelihood(test))
    return (
        f"| {problem} | {kind} | {n_states} | {n_symbols} | {ideal:.2f} | {reached:.2f} "
        f"| {100 * (reached / ideal - 1):.2f} | {seconds:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="MixturePredictor")
    parser.add_argument("--problems", type=int, nargs="+", default=range(12), help="their seeds")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    print("| Problem | Kind | States | Symbols | Generator | Model | Excess, % | Seconds |")
    print("|---|---|---|---|---|---|---|---|")
    run = Parallel(args.jobs, return_as="generator")
    for row in run(delayed(measure)(problem, args.model) for problem in args.problems):
        print(row, flush=True)


if __name__ == "__main__":
    main()
