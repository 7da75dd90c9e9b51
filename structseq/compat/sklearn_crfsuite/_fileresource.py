"""`CRF.modelfile`. Pickles of sklearn-crfsuite hold their model in it, under this module's name."""

import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

from structseq._util.files import PathLike

_PICKLED_CONTENTS = "__FILE_RESOURCE_DATA__"


class FileResource:
    """A model's file. If none was named, a temporary one is made once `name` is read."""

    def __init__(
        self,
        filename: PathLike | None = None,
        keep_tempfiles: bool = False,
        contents: bytes | None = None,
    ) -> None:
        self._name, self.auto = filename, filename is None
        self.keep_tempfiles, self.contents = keep_tempfiles, contents

    @property
    def name(self) -> PathLike | None:
        """The path; None if there is no model yet. A temporary file goes when this object does."""
        if self._name is None and self.contents is not None:
            descriptor, name = tempfile.mkstemp(".crfsuite", "model")
            with os.fdopen(descriptor, "wb") as file:
                file.write(self.contents)
            if not self.keep_tempfiles:
                weakref.finalize(self, Path(name).unlink, missing_ok=True)
            self._name = name
        return self._name

    def __getstate__(self) -> dict[str, Any]:
        name = None if self.auto else self._name
        return {
            "name": name,
            "keep_tempfiles": self.keep_tempfiles,
            _PICKLED_CONTENTS: self.contents,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        contents = state.get(_PICKLED_CONTENTS)
        FileResource.__init__(self, state["name"], state.get("keep_tempfiles", False), contents)
