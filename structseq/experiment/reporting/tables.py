"""The tables of scores, laid out once and then written for a terminal, Markdown, LaTeX or CSV."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from structseq._util.text import printable
from structseq.experiment.reporting.results import Entry, Results, final_trials
from structseq.experiment.reporting.statistics import Estimate
from structseq.metrics.resampling import LEVEL

SUM = "Sum"

_HEADINGS = {
    "macro_f1": "Macro F1",
    "span_f1": "Span F1",
    "ndcg5": "NDCG@5",
    "top1_accuracy": "Top-1 accuracy",
}
# By the version of the results, whose marks and p-values are stored in them.
_MARKED = {
    1: "the best score, and any that is not significantly worse",
    2: "the best score where it is significantly better than all the others",
}
_TESTS = {
    1: "p is from a two-sided paired t-test.",
    2: "The 95% interval and the two-sided p allow for the choice of test sequences and, with two "
    "or more runs, for their seeds and the overlap of their splits.",
}
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # these would be read as options of the line break before them
    "*": "{*}",
    "±": r"$\pm$",
}


class Cell(NamedTuple):
    """A measured score, its standard error and the published score. Each may be empty."""

    mean: str = ""
    error: str = ""
    published: str = ""
    best: bool = False

    def text(self, emphasis: str) -> str:
        """`91.5 ± 0.2 (90.1)`. `emphasis` is a format for the mean if it is among the best."""
        mean = emphasis.format(self.mean) if self.best else self.mean
        parts = mean, self.error and f"± {self.error}", self.published and f"({self.published})"
        return " ".join(filter(None, parts))


class ResultTable(NamedTuple):
    """Cells by the name of their row. The first of `columns` heads those names."""

    title: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    note: str
    marked: str = ""  # what a mark on a score means

    def note_with(self, mark: str = "Bold") -> str:
        """The note and, if any score is among the best, what the `mark` on it means."""
        if not any(cell.best for _, cells in self.rows for cell in cells):
            return self.note
        return f"{self.note} {mark} marks {self.marked}, at the {LEVEL:.0%} level.".lstrip()


def heading(metric: str) -> str:
    """A metric's name in words."""
    kind, bracket, argument = metric.partition("(")
    return _HEADINGS.get(metric, kind.replace("_", " ").capitalize() + bracket + argument)


def number(value: float | None, metric: str, task: str, sign: str = "") -> str:
    """A figure as the field prints it: per cent for tagging, a fraction for prediction."""
    if value is None:
        return ""
    if metric == "seconds":
        return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
    return f"{100 * value:{sign}.1f}" if task != "prediction" else f"{value:{sign}.3f}"


def scores(results: Results) -> dict[tuple[str | None, str, str], Entry]:
    """Each `estimate`, `published` figure and `best` mark, by data set, model and metric.

    A sum over data sets has None for its data set.
    """
    found: dict[tuple[str | None, str, str], Entry] = {}

    def add(entry: Entry, kind: str, figures: dict[str, Any]) -> None:
        for metric, figure in figures.items():
            found.setdefault((entry.get("data"), entry["model"], metric), {})[kind] = figure

    for entry in results["summary"]:
        add(entry, "estimate", entry["metrics"])
        add(entry, "best", dict.fromkeys(entry["best"], True))
    for entry in results["times"]:
        add(entry, "estimate", {"seconds": entry})
    for entry in results["published"]:
        add(entry, "published", entry["metrics"])
    for entry in results["sums"]:
        add(entry, "estimate", entry["metrics"])
        add(entry, "published", entry["published"])
    return found


def score_tables(results: Results) -> list[ResultTable]:
    """Models against metrics; or, with several data sets, those against models for each metric."""
    found, task = scores(results), results["task"]
    models, metrics, datasets = results["models"], results["metrics"], list(results["data"])

    def cell(data: str | None, model: str, metric: str) -> Cell:
        entry = found.get((data, model, metric), {})
        estimate: Estimate = entry.get("estimate", {})
        figures = estimate.get("mean"), estimate.get("stderr"), entry.get("published")
        mean, error, published = (number(figure, metric, task) for figure in figures)
        return Cell(mean, error, published, "best" in entry)

    def table(title: str, columns: list[str], rows: list[tuple[str, list[Cell]]]) -> ResultTable:
        note = _note(results, [cell for _, row in rows for cell in row])
        return ResultTable(title, columns, rows, note, _MARKED[results["format"]])

    if len(datasets) == 1:
        rows = [(model, [cell(datasets[0], model, each) for each in metrics]) for model in models]
        return [table(datasets[0], ["Model", *map(heading, metrics)], rows)]
    names: dict[str | None, str] = {data: data for data in datasets}
    if results["sums"]:
        over = results["sums"][0]["over"]
        names[None] = SUM if over == datasets else f"{SUM} of {', '.join(over)}"
    tables = []
    for metric in metrics:
        rows = [(name, [cell(data, m, metric) for m in models]) for data, name in names.items()]
        filled = [(name, cells) for name, cells in rows if any(map(any, cells))]
        tables.append(table(heading(metric), ["Data", *models], filled))
    return tables


def comparison_tables(results: Results) -> Iterator[ResultTable]:
    """For each pair in `compare`, the difference on every split."""
    for each in results["comparisons"]:
        metrics = each["metrics"]

        def signed(value: float | None, metric: str, sign: str = "+") -> str:
            return number(value, metric, results["task"], sign)

        by_run = {
            m: dict(zip(d["runs"], d["differences"], strict=True)) for m, d in metrics.items()
        }
        rows = [
            (str(run + 1), [Cell(signed(by_run[metric].get(run), metric)) for metric in metrics])
            for run in sorted({run for runs in by_run.values() for run in runs})
        ]
        means = [Cell(signed(d["mean"], m), signed(d["stderr"], m, "")) for m, d in metrics.items()]
        tests = [Cell("" if d["p"] is None else f"{d['p']:.2g}") for d in metrics.values()]
        ends = [
            (end.capitalize(), [Cell(signed(d.get(end), m)) for m, d in metrics.items()])
            for end in ("low", "high")
            if any(d.get(end) is not None for d in metrics.values())
        ]
        yield ResultTable(
            f"{each['model']} minus {each['against']} on {each['data']}",
            ["Run", *map(heading, metrics)],
            [*(rows if len(rows) > 1 else []), ("Mean", means), *ends, ("p", tests)],
            _TESTS[results["format"]],
        )


def all_tables(results: Results) -> list[ResultTable]:
    return [*score_tables(results), *comparison_tables(results)]


def _note(results: Results, cells: list[Cell]) -> str:
    counts = sorted({entry["n"] for entry in results["times"]}) or [0]
    runs = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    dropped = sum(bool(trial.get("dropped")) for trial in results["trials"])
    sentences = {
        "Scores are in per cent.": results["task"] != "prediction",
        f"Mean ± standard error of {runs} runs.": any(cell.error for cell in cells),
        f"The runs with the worst training score are left out, {dropped} in all.": dropped,
        "Published figures are in brackets.": any(cell.published for cell in cells),
    }
    return " ".join(
        [*(text for text, applies in sentences.items() if applies), *_features(results)]
    )


def _features(results: Results) -> Iterator[str]:
    """Which extractor each row had, if any had one."""
    groups = final_trials(results["trials"])
    rows: dict[str | None, dict[str, None]] = defaultdict(dict)
    for (data, model), trials in groups.items():
        names = {trial.get("features") for trial in trials}
        everywhere = {t.get("features") for (_, m), ts in groups.items() if m == model for t in ts}
        for name in sorted(names, key=str):
            rows[name][model if names == everywhere else f"{model} on {data}"] = None
    if len(rows) > 1:
        uses = [f"{name or 'no extractor'} for {', '.join(each)}" for name, each in rows.items()]
        yield printable(f"Features: {'; '.join(uses)}.")
    elif any(rows):
        yield printable(f"Features: {next(iter(rows))}.")


def print_tables(tables: Iterable[ResultTable]) -> None:
    """Write to standard output. Only a terminal's width makes cells wrap."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000

    def plain(text: str, style: str = "") -> Text:
        return Text(printable(text), style)

    for table in tables:
        drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column in table.columns:
            drawn.add_column(plain(column), overflow="fold")
        columns = map(_aligned, zip(*(cells for _, cells in table.rows), strict=True))
        for (name, _), *cells in zip(table.rows, *columns, strict=True):
            drawn.add_row(plain(name), *cells)
        note = plain(table.note_with("A star"), "dim")
        console.print(plain(table.title, "bold"), drawn, note, "", sep="\n")


def _aligned(column: Sequence[Cell]) -> list[Text]:
    """A column with its decimal points in line, and a star after each of the best."""
    width = max(len(cell.mean) for cell in column)
    gap = " " * any(cell.best for cell in column)
    means = [cell.mean.rjust(width) + ("*" if cell.best else gap) for cell in column]
    pairs = zip(column, means, strict=True)
    return [Text(cell._replace(mean=mean).text("{}"), "bold" * cell.best) for cell, mean in pairs]


def as_markdown(tables: Iterable[ResultTable]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#!:])", r"\\\1", printable(text))

    lines = []
    for table in tables:
        rows = [[*map(escape, table.columns)], ["---"] * len(table.columns)]
        rows += [[escape(name), *(c.text("**{}**") for c in cells)] for name, cells in table.rows]
        body = [f"| {' | '.join(row)} |" for row in rows]
        lines += [f"## {escape(table.title)}", "", *body, "", escape(table.note_with()), ""]
    return "\n".join(lines)


def as_latex(tables: Iterable[ResultTable]) -> str:
    def escape(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def line(cells: Iterable[str]) -> str:
        return "    " + " & ".join(cells).replace("±", _LATEX["±"]) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        lines += [
            r"\begin{table}",
            r"  \centering",
            rf"  \caption{{{escape(table.title)}. {escape(table.note_with())}}}",
            rf"  \begin{{tabular}}{{{'l' * len(table.columns)}}}",
            r"    \toprule",
            line(map(escape, table.columns)),
            r"    \midrule",
            *(
                line([escape(name), *(cell.text(r"\textbf{{{}}}") for cell in cells)])
                for name, cells in table.rows
            ),
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


def as_csv(results: Results) -> str:
    """A row for each data set, model and metric, with unrounded fractions."""

    def inert(text: str) -> str:
        # A spreadsheet reads these as the start of a formula, and an apostrophe as "this is text".
        text = printable(text)
        return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text

    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["data", "model", "metric", "mean", "stderr", "n", "best", "published"])
    for (data, model, metric), entry in scores(results).items():
        figures = [entry.get("estimate", {}).get(key) for key in ("mean", "stderr", "n")]
        names = map(inert, [SUM if data is None else data, model, metric])
        writer.writerow([*names, *figures, int("best" in entry), entry.get("published")])
    return file.getvalue()
