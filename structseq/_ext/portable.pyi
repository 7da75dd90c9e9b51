from typing import Any

from numpy import ndarray

def padded(n: int) -> int: ...
def aligned_zeros(size: int) -> ndarray: ...
def spread(
    start: int, stop: int, x: ndarray, gains: ndarray, slots: ndarray, buffer: ndarray
) -> None: ...
def collect(
    start: int, stop: int, gains: ndarray, slots: ndarray, gradients: list[ndarray], out: ndarray
) -> None: ...
def add_quadratic(
    start: int,
    stop: int,
    x: ndarray,
    linear: ndarray,
    c2: float,
    scales: ndarray,
    gradient: ndarray,
) -> float: ...
def exact_sum(terms: ndarray) -> list[float]: ...
def measure(
    start: int, stop: int, x: ndarray, gradient: ndarray, scales: ndarray, l1: ndarray | None
) -> tuple[float, float, int]: ...

class Batch:
    def marginals(
        self,
        start: int,
        stop: int,
        log_z: ndarray,
        out: ndarray | None = None,
        with_pairs: bool = False,
    ) -> None: ...
    def filtered(self, start: int, stop: int, log_z: ndarray, out: ndarray) -> None: ...
    def detours(self, sequence: int, regrets: ndarray, before: ndarray, after: ndarray) -> None: ...
    def viterbi(self, start: int, stop: int, scores: ndarray, paths: ndarray) -> None: ...
    def sample(
        self, start: int, stop: int, log_z: ndarray, uniforms: ndarray, paths: ndarray
    ) -> None: ...
    def start_search(self, sequence: int) -> tuple[float, float]: ...
    def complete(self, path: ndarray, stop: int) -> ndarray: ...

class ArrayBatch(Batch):
    def __init__(
        self, offsets: ndarray, longest: int, unary: ndarray, edges: ndarray, log_space: bool
    ) -> None: ...
    def add_pairs_to(self, totals: ndarray) -> None: ...

class Placement:
    constant: int
    width: int
    has_attributes: bool
    def __init__(
        self,
        constant: int,
        width: int,
        has_attributes: bool,
        places: ndarray,
        entries: ndarray,
        slots: ndarray,
        columns: ndarray,
    ) -> None: ...

class Table:
    n_rows: int
    n_singles: int
    def __init__(
        self,
        term: Placement,
        n_tokens: int,
        indptr: ndarray | None = None,
        ids: ndarray | None = None,
        values: ndarray | None = None,
        units: ndarray | None = None,
    ) -> None: ...

class TokenTie:
    def __init__(
        self, by_state: Any, by_column: Any, closed: ndarray, column_width: int
    ) -> None: ...

class ModelBatch(Batch):
    gradient: ndarray  # once `loss` has run
    def __init__(self, problem: Any) -> None: ...
    def add_scores(self, extra: ndarray, first: int) -> None: ...
    def loss(
        self,
        start: int,
        stop: int,
        halves: int,
        sample_weight: ndarray,
        rounder: float,
        losses: ndarray,
        frozen: ndarray | None = None,
    ) -> None: ...

class Decoder(ModelBatch):
    def __init__(
        self, problem: Any, tokens: Placement, edges: Placement, labels: tuple[Any, ...]
    ) -> None: ...
    def best_labels(
        self, indptr: ndarray, ids: ndarray, values: ndarray | None
    ) -> list[Any] | None: ...
    def best_runs(
        self,
        indptr: ndarray,
        ids: ndarray,
        values: ndarray | None,
        inside: ndarray,
        allowed: ndarray,
    ) -> list[tuple[int, int, int, float]] | None: ...

class HiddenBatch(ModelBatch):
    reports_states: bool

class PairBatch(ModelBatch):
    def pair_marginals(
        self, start: int, stop: int, log_z: ndarray, labels: ndarray, out: ndarray
    ) -> None: ...

class Expert:
    gradient: ndarray

class FeatureExpert(Expert):
    def __init__(
        self,
        batch: Any,
        labels: ndarray,
        n_labels: int,
        n: int,
        offsets: ndarray,
        observation_offsets: ndarray,
        tables: list[Table],
        weights: ndarray,
    ) -> None: ...

class SummedExpert(FeatureExpert): ...
class CollapsedExpert(SummedExpert): ...

class UpperExpert(Expert):
    def __init__(
        self,
        batch: Any,
        below: Expert,
        n: int,
        offsets: ndarray,
        observation_offsets: ndarray,
        tables: list[Table],
        weights: ndarray,
    ) -> None: ...

class SummedBatch(ModelBatch):
    experts: list[Expert]
    def __init__(
        self, problem: Any, experts: list[Expert], state_labels: ndarray, labels_before: ndarray
    ) -> None: ...
    def refresh(self) -> None: ...

class ChainExpert(Expert):
    def __init__(self, problem: Any) -> None: ...

class GibbsBatch:
    base: ModelBatch
    experts: list[Expert]
    def __init__(
        self,
        base: ModelBatch,
        experts: list[Expert],
        labels: ndarray,
        n_labels: int,
        output_labels: ndarray,
        longest: int,
    ) -> None: ...
    def marginals(
        self,
        start: int,
        stop: int,
        seed: int,
        n_chains: int,
        burn_in: int,
        n_sweeps: int,
        log_z: ndarray,
        out: ndarray,
    ) -> None: ...
    def contrast(
        self,
        sequences: ndarray,
        seed: int,
        n_steps: int,
        sample_weight: ndarray,
        rounder: float,
        trains_base: bool,
    ) -> None: ...

class History:
    def __init__(self, size: int, memory: int, l1: ndarray | None) -> None: ...
    def record(
        self,
        start: int,
        stop: int,
        pair: int,
        n_pairs: int,
        x: ndarray,
        gradient: ndarray,
        old_x: ndarray,
    ) -> ndarray: ...
    def move(
        self,
        start: int,
        stop: int,
        of_slope: float,
        of_rows: ndarray,
        step: float,
        x: ndarray,
        out: ndarray,
    ) -> tuple[float, float]: ...

def stretches_of(
    firsts: ndarray,
    stops: ndarray,
    labels: ndarray,
    places: ndarray,
    offsets: ndarray,
    n_labels: int,
    may_go_on: bool,
) -> tuple[ndarray, ndarray, ndarray, ndarray]: ...
def weights_used(
    term: Any, first_row: int, rows: Any, tokens: ndarray, columns: ndarray
) -> list[ndarray]: ...
def add_outer_products(
    start: int, stop: int, indptr: ndarray, ids: ndarray, values: ndarray, out: ndarray
) -> None: ...
def best_runs(
    chain: Batch,
    start: int,
    stop: int,
    inside: ndarray,
    allowed: ndarray,
    scores: ndarray,
    paths: ndarray,
    stops: ndarray,
    probabilities: ndarray,
) -> None: ...
def stretch_probabilities(
    chain: Batch,
    start: int,
    stop: int,
    bounds: ndarray,
    firsts: ndarray,
    offsets: ndarray,
    codes: ndarray,
    allowed: ndarray,
    out: ndarray,
) -> None: ...
def lstm_step(
    gates: ndarray, recurrent: ndarray, bias: ndarray, c_before: ndarray, c: ndarray, h: ndarray
) -> None: ...
def lstm_step_back(
    gates: ndarray, c_before: ndarray, c: ndarray, d_h: ndarray, d_c: ndarray, d_sums: ndarray
) -> None: ...
