"""Next activities, completions and remaining times, in the benchmark of Rama-Maneiro et al.

    python benchmarks/event_logs.py [--logs helpdesk] [--models trees] [--folds 0] [--validation]

The cases are numbered by their sorted ids and cut into five random folds. A model learns from the
first four fifths of a fold's training cases; the last fifth is for choosing settings, and is scored
with --validation. Every case counts as ended. The next activity and the completion are asked of
the prefixes from length 1, with the end as a target; the remaining time, of all but the whole case.
"""

import argparse
import time
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold

import structseq as ss
from structseq.datasets.cache import fetch
from structseq.formats import read_event_log
from structseq.metrics import edit_similarity
from structseq.predictors.attributes import without_calendar
from structseq.predictors.defaults import predictor_for_log
from structseq.predictors.models.summaries import Summaries, commonest_codes

LOGS = {
    "helpdesk": "Helpdesk",
    "bpi12w": "BPI_Challenge_2012_W",
    "bpi12w_complete": "BPI_Challenge_2012_W_Complete",
    "bpi13": "bpi_challenge_2013_incidents",
}
MODELS = {
    "trees": lambda cases: ss.MixturePredictor([ss.NGramPredictor(), ss.BoostedPredictor()]),
    "default": predictor_for_log,  # the same, and an LSTM if that is installed
}
COLUMNS = "accuracy", "days", "coverage", "similarity", "length", "true length", "CPU seconds"
N_COMPLETED = 1000  # prefixes of each fold
DAY = 86_400


def read(log):
    cases = read_event_log(fetch(f"event_logs/benchmark/{LOGS[log]}.xes.gz"))
    return [replace(case, ended=True) for case in sorted(cases, key=lambda case: case.name)]


def parts(cases, fold, validation):
    rest, test = list(KFold(5, shuffle=True, random_state=42).split(cases))[fold]
    train, held_out = np.split(rest, [len(rest) - len(rest) // 5])
    return [cases[n] for n in train], [cases[n] for n in (held_out if validation else test)]


def completions(test, complete):
    places = [(case, n) for case in test for n in range(1, len(case) + 1)]
    chosen = np.random.default_rng(0).choice(len(places), N_COMPLETED, replace=False)
    prefixes = [replace(places[each][0][: places[each][1]], ended=None) for each in chosen]
    rests = [places[each][0].symbols[places[each][1] :] for each in chosen]
    guesses = complete(prefixes)
    return {
        "similarity": edit_similarity(rests, guesses),
        "length": np.median(list(map(len, guesses))),
        "true length": np.median(list(map(len, rests))),
    }


def ours(model, test):
    events = model.score_frame(test).drop(index=0, level="position").fillna("the end")
    scores = model.evaluate(test, completions=False)
    return {
        "accuracy": 100 * np.mean(events["symbol"] == events["expected"]),
        "days": scores["remaining_mae_days"],
        "coverage": 100 * scores["remaining_coverage"],
    } | completions(test, model.complete)


def steps(cases):
    """For each prefix: its last activity, the rest of its case, and the days that those take."""
    for case in cases:
        times = [event[case.clock] for event in case.attributes]
        for n, activity in enumerate(case):
            yield (
                activity,
                tuple(case.symbols[n + 1 :]),
                (times[-1] - times[n]).total_seconds() / DAY,
            )


def by_last_activity(train, test):
    """For each last activity, the commonest next one, the median time and the most typical rest."""
    rests, days = defaultdict(list), defaultdict(list)
    for activity, rest, remaining in steps(train):
        rests[activity].append(rest)
        days[activity] += [remaining] * bool(rest)
    following, medians, suffixes = {}, {}, {}
    for activity, own in rests.items():
        following[activity] = Counter(rest[:1] for rest in own).most_common(1)[0][0]
        medians[activity] = np.median(days[activity] or [0])
        sample = own[:: max(1, len(own) // 200)]
        suffixes[activity] = max(
            (rest for rest, _ in Counter(own).most_common(30)),
            key=lambda rest: edit_similarity(sample, [rest] * len(sample)),
        )
    tested = list(steps(test))
    return {
        "accuracy": 100 * np.mean([following.get(last) == rest[:1] for last, rest, _ in tested]),
        "days": np.mean([abs(medians.get(last, 0) - true) for last, rest, true in tested if rest]),
    } | completions(test, lambda prefixes: [suffixes.get(each[-1], ()) for each in prefixes])


def scikit_learn(train, test):
    """Its boosting, on the very rows that structseq's trees read."""
    fitted = ss.BoostedPredictor(1).fit(train)._fitted
    corpora = [fitted.encode(part, "cases") for part in (train, test)]
    summaries = Summaries(commonest_codes(corpora[0]), corpora[0].n_codes, corpora[0].scales)
    # With its own rate and no penalty, it does far worse on these logs.
    settings = {"learning_rate": 0.05, "l2_regularization": 1, "early_stopping": False}
    settings["categorical_features"] = [not scale.ordered for scale in summaries.scales]
    activities, times = [], []
    for corpus, cases in zip(corpora, (train, test), strict=True):
        asked = corpus.depths > 0
        activities.append((np.minimum(summaries.of(corpus), 254)[asked], corpus.codes[asked]))
        rows = np.minimum(summaries.of(without_calendar(corpus, fitted.attributes)), 254)
        days = [remaining for _, rest, remaining in steps(cases) if rest]
        times.append((rows[asked & (corpus.codes != corpus.end)], days))
    classifier = HistGradientBoostingClassifier(**settings).fit(*activities[0])
    regressor = HistGradientBoostingRegressor(loss="absolute_error", max_iter=200, **settings)
    errors = regressor.fit(*times[0]).predict(times[1][0]) - times[1][1]
    return {"accuracy": 100 * classifier.score(*activities[1]), "days": np.abs(errors).mean()}


PEERS = {"last-activity": by_last_activity, "sklearn": scikit_learn}


def measure(name, train, test):
    start = time.process_time()
    if name in PEERS:
        scores = PEERS[name](train, test)
    else:
        scores = ours(MODELS[name](train).fit(train), test)
    scores["CPU seconds"] = time.process_time() - start
    return [scores.get(column, np.nan) for column in COLUMNS]


def show(*names, figures):
    print(*names, *(f"{figure:.4g}" for figure in figures), sep="\t", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--logs", nargs="+", choices=LOGS, default=LOGS)
    add("--models", nargs="+", choices=[*PEERS, *MODELS], default=["last-activity", "trees"])
    add("--folds", nargs="+", type=int, default=range(5))
    add("--validation", action="store_true")
    args = parser.parse_args()
    print("log", "model", "fold", *COLUMNS, sep="\t")
    for log in args.logs:
        cases = read(log)
        for name in args.models:
            rows = []
            for fold in args.folds:
                rows.append(measure(name, *parts(cases, fold, args.validation)))
                show(log, name, fold, figures=rows[-1])
            show(log, name, "mean", figures=np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
