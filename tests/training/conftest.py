import pytest

from structseq.training.corpus import pieces


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """The samples are cut into several shards."""
    monkeypatch.setattr(pieces, "SHARD_TOKENS", 40)
