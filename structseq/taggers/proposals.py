"""The `proposals_` of an induced `RBMCRF` as a table, for `inspect` and the report."""

from typing import Any

PROPOSAL_COLUMNS = ["proposed groups", "c2", "held-out loss", "kept"]


def proposal_rows(proposals: list[dict[str, Any]]) -> list[list[str]]:
    """What induction tried, in order, under `PROPOSAL_COLUMNS`. The last one kept is its choice."""
    return [
        [
            "; ".join(map(_group_in_words, each["groups"])) or "the base alone",
            f"{each['c2']:g}",
            f"{each['loss']:.4f}",
            "yes" if each["kept"] else "no",
        ]
        for each in proposals
    ]


def _group_in_words(group: Any) -> str:
    labels = "1 label" if len(group.offsets) == 1 else f"{len(group.offsets)} labels"
    observed = " and the observations" if group.observation_offsets else ""
    return f"{group.n_features} on {labels}{observed}"
