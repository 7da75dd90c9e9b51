import shutil

import pytest
from tiny_encoder import FOLDER

from structseq.neural.transformer.sources import fingerprint_of_files


@pytest.mark.parametrize("changed", ["model.safetensors", "tokenizer_config.json", "config.json"])
def test_the_fingerprint_of_a_folder_follows_its_files_and_not_its_place(changed, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "copy")
    assert fingerprint_of_files(folder) == fingerprint_of_files(FOLDER)
    (folder / changed).write_bytes((folder / changed).read_bytes() + b" ")
    assert fingerprint_of_files(folder) != fingerprint_of_files(FOLDER)


def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(ValueError, match=r"no folder has that name\.$"):
        fingerprint_of_files(tmp_path / "absent")
