"""The report's figures, for notebooks. Each function returns a matplotlib `Figure`.

`results` is what `run_experiment` or `read_results` returns, and `data` names one of its data
sets, which is needed only if there are several. `model` is a fitted model, or one of
`results["trials"]`: the first run of each row has what its pictures need.
"""

from structseq.experiment.reporting.plots import (
    plot_confusion,
    plot_label_features,
    plot_learning_curves,
    plot_scores,
    plot_sweep,
    plot_transitions,
)

__all__ = [
    "plot_confusion",
    "plot_label_features",
    "plot_learning_curves",
    "plot_scores",
    "plot_sweep",
    "plot_transitions",
]
