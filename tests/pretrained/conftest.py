import pytest


@pytest.fixture
def reads(monkeypatch):
    """The sequences that an encoder is run on from now on, with nothing in the memory's cache."""
    from structseq.neural.transformer import cache, frozen, network

    seen, forward = [], network.TokenNetwork.forward
    monkeypatch.setattr(frozen, "_memory", cache.MemoryCache())
    monkeypatch.setattr(
        network.TokenNetwork, "forward", lambda self, X: seen.extend(X) or forward(self, X)
    )
    return seen
