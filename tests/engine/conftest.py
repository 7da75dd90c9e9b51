from importlib import import_module

import pytest

from structseq import _ext


@pytest.fixture(scope="module", autouse=True, params=_ext.AVAILABLE)
def instruction_set(request):
    """Run the tests in this folder on every path that the processor can take."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_ext, "kernels", import_module(f"structseq._ext.{request.param}"))
        yield
