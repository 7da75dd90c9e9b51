"""The trainer whose hooks print `CRF`'s log."""

from typing import Any

from structseq.compat.pycrfsuite import Trainer

__all__ = ["LinePerIterationTrainer"]

_COLUMNS = {
    "time": "time={:.2f}",
    "loss": "loss={:.2f}",
    "active_features": "active={}",
    "avg_precision": "precision={:.3f}",
    "avg_recall": "recall={:.3f}",
    "avg_f1": "F1={:.3f}",
    "item_accuracy_float": "accuracy={:.4f}",
    "instance_accuracy_float": "sequences={:.4f}",
    "feature_norm": "feature_norm={:.2f}",
}


class LinePerIterationTrainer(Trainer):
    """Prints a line for each iteration, and at the end any held-out scores by label."""

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        shown = (form.format(info[name]) for name, form in _COLUMNS.items() if name in info)
        print(f"Iter {info['num']:<4}", *shown)

    def on_optimization_end(self, log: str) -> None:
        if scores := (self.logparser.last_iteration or {}).get("scores"):
            width = max(map(len, ["Label", *scores]))
            print(f"{'Label':{width}}  Precision  Recall     F1  Support")
            for label, score in sorted(scores.items()):
                precision, recall, f1 = score.precision or 0, score.recall or 0, score.f1 or 0
                print(f"{label:{width}}  {precision:9.3f}  {recall:6.3f}  {f1:5.3f}  {score.ref:7}")
        super().on_optimization_end(log)
