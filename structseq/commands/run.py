"""Run an experiment file: train its models, print the table of scores, and write a report."""

import argparse
from collections import Counter
from typing import Any

from structseq._util.memory import seldom_collecting
from structseq._util.text import notify, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a YAML file, or the name of a bundled experiment such as quickstart")
    add("--out", metavar="DIR", help="where results are stored and resumed (default: results/NAME)")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--jobs", type=int, metavar="N", help="run trials in N processes; -1 is one a core")
    where("--scheduler", metavar="ADDRESS", help="run trials on a Dask cluster")
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--code", metavar="FILE", action="append", help="a Python file of your own row types")
    add("--models", metavar="NAME", help="run only these rows", **several)
    add("--data", metavar="NAME", help="run only these data sets", **several)
    add("--repeats", type=int, metavar="N", help="run at most N repeats")
    add("--keep", choices=["models", "predictions"], help="store these too", **several)
    add("--fresh", action="store_true", help="run stored trials again")
    add("--no-report", action="store_true", help="do not write report.html")
    add("--dry-run", action="store_true", help="list the trials and which are done; run nothing")


def execute(args: argparse.Namespace) -> int:
    """Return the exit status: 1 if a trial failed."""
    with seldom_collecting():
        from structseq.experiment import runner
        from structseq.experiment.reporting import tables

    chosen: dict[str, Any] = {
        "models": args.models,
        "data": args.data,
        "repeats": args.repeats,
        "keep": args.keep or (),
        "code": args.code or (),
        "fresh": args.fresh,
    }
    if args.dry_run:
        schedule = runner.dry_run(args.file, args.out, **chosen)
        print(*map(printable, schedule.listing()), sep="\n")
        notify(schedule.status())
        return 0
    where = {"jobs": args.jobs, "scheduler": args.scheduler}
    results = runner.run_experiment(
        args.file, args.out, report=not args.no_report, **where, **chosen
    )
    tables.print_tables(tables.all_tables(results))
    finals = [trial for trial in results["trials"] if trial["role"] == "final"]
    warned = {t["model"]: t["warnings"][0] for t in finals if t.get("warnings")}
    for model, warning in warned.items():
        notify(f"Warning from {model}: {warning}")
    failed = Counter(trial["model"] for trial in results["trials"] if "error" in trial)
    if failed:
        counts = ", ".join(f"{count} of {model}" for model, count in failed.items())
        notify(f"Failed trials: {counts}. The same command tries them again.")
    written = "results.json" if args.no_report else "report.html"
    notify(f"See {runner.output_folder(args.file, args.out) / written}")
    if results["afterword"] and not (failed or args.models or args.data):
        notify("\n" + results["afterword"].rstrip())
    return 1 if failed else 0
