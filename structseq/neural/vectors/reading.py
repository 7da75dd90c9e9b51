"""Reading vectors: an encoder's table of embeddings, or a GloVe, word2vec or fastText text file."""

import json
import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike
from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.formats.io.source import open_source
from structseq.neural.transformer.sources import EncoderSource, file_stamps, first_line, locate
from structseq.neural.vectors.lexicons import (
    Lexicon,
    SubwordLexicon,
    WordLexicon,
    missing_extra,
)
from structseq.neural.vectors.table import WordTable

# How the table of input embeddings is named, in transformers, sentence-transformers and Model2Vec.
_TABLE_NAMES = (
    *("word_embeddings.weight", "word_embedding.weight", "tok_embeddings.weight", "wte.weight"),
    *("embed_tokens.weight", "shared.weight", "embedding.weight", "embeddings"),
)
_FILE_SUFFIXES = ".txt", ".vec", ".gz", ".bin"
_LINES_AT_ONCE = 4096
_SAMPLED_ROWS = 20_000  # enough for the principal components
_LEAST_VARIANCE = 1e-9  # as a share of the greatest


def find_vectors(name: PathLike, revision: str | None) -> EncoderSource:
    """A file, a folder, or a commit on the hub."""
    if os.fspath(name).endswith(_FILE_SUFFIXES) and not os.path.exists(os.path.expanduser(name)):
        raise InputError(f"there is no file of word vectors called {os.fspath(name)!r}")
    return locate(name, revision, exists=os.path.exists)


def read_table(source: EncoderSource, n_dimensions: int) -> WordTable:
    """Vectors of length 1, whose first dimensions say the most. The last two are remembered."""
    return _read_table(source, n_dimensions, file_stamps(source))


@lru_cache(maxsize=2)
def _read_table(source: EncoderSource, n_dimensions: int, _stamps: object) -> WordTable:
    is_file = source.commit is None and os.path.isfile(source.name)
    lexicon, vectors = _read_text_file(source.name) if is_file else _read_encoder(source)
    with one_blas_thread():
        return WordTable.of_vectors(lexicon, _principal_parts(vectors, n_dimensions))


def _principal_parts(vectors: np.ndarray, n_dimensions: int) -> np.ndarray:
    """Centred, rotated by PCA, whitened halfway, and then each of length 1."""
    sample = vectors[:: len(vectors) // _SAMPLED_ROWS + 1].astype(np.float32)
    mean = sample.mean(axis=0)
    sample -= mean
    variances, axes = np.linalg.eigh((sample.T @ sample).astype(np.float64))
    variances, axes = variances[::-1][:n_dimensions], axes[:, ::-1][:, :n_dimensions]
    if not variances[0] > 0:
        raise InputError("the word vectors are all the same")
    kept = variances > _LEAST_VARIANCE * variances[0]
    projection = (axes[:, kept] / variances[kept] ** 0.25).astype(np.float32)
    parts = np.empty((len(vectors), kept.sum()), np.float16)
    for start in range(0, len(vectors), _LINES_AT_ONCE):
        block = (vectors[start : start + _LINES_AT_ONCE] - mean) @ projection
        lengths = np.linalg.norm(block, axis=1, keepdims=True)
        parts[start : start + len(block)] = block / np.where(lengths > 0, lengths, 1)
    return parts


# An encoder's files


def _read_encoder(source: EncoderSource) -> tuple[Lexicon, np.ndarray]:
    try:
        from safetensors import SafetensorError
    except ImportError as error:
        raise missing_extra(error) from error
    try:
        lexicon = SubwordLexicon.of(_tokenizer_of(source))
        n_pieces, vectors = lexicon.n_pieces, _embeddings_of(source)
        if not np.isfinite(vectors).all():
            raise InputError("some of its embeddings are not finite")
        if n_pieces > len(vectors):
            raise InputError(f"it has {n_pieces:,} subwords, and {len(vectors):,} embeddings")
    except ConnectionError as error:
        raise InputError(
            f"cannot read word vectors from {source.name!r}: {error}. Check that the hub can be "
            "reached."
        ) from error
    except (OSError, ValueError, TypeError, KeyError, SafetensorError) as error:
        raise InputError(
            f"cannot read word vectors from {source.name!r}: {first_line(error)}. It needs a "
            "tokenizer's files and safetensors weights."
        ) from error
    return lexicon, vectors[:n_pieces]


def _tokenizer_of(source: EncoderSource) -> dict[str, Any]:
    """Its tokenizer.json. Older encoders have only the vocabulary of BERT's or GPT-2's kind."""
    if whole := _file_of(source, "tokenizer.json"):
        return json.loads(whole.read_bytes())
    if pieces := _file_of(source, "vocab.txt"):
        file = _file_of(source, "tokenizer_config.json")
        settings = json.loads(file.read_bytes()) if file else {}
        return _berts_tokenizer(_lines_of(pieces), settings.get("do_lower_case", True))
    pieces, merges = _file_of(source, "vocab.json"), _file_of(source, "merges.txt")
    if not (pieces and merges):
        raise InputError("it has no tokenizer.json")
    pairs = [line for line in _lines_of(merges) if not line.startswith("#version")]
    return {
        "version": "1.0",
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False},
        "model": {"type": "BPE", "vocab": json.loads(pieces.read_bytes()), "merges": pairs},
    }


def _berts_tokenizer(pieces: list[str], lowers: bool) -> dict[str, Any]:
    if "[UNK]" not in pieces:
        raise InputError("its vocab.txt has no [UNK]")
    return {
        "version": "1.0",
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": lowers,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "vocab": {piece: number for number, piece in enumerate(pieces)},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _lines_of(file: Path) -> list[str]:
    """Only a line feed ends one: a subword may be any other line separator."""
    return file.read_text("utf-8").removesuffix("\n").split("\n")


def _embeddings_of(source: EncoderSource) -> np.ndarray:
    from safetensors import deserialize, safe_open

    file = _file_of(source, "model.safetensors")
    if file is None and (index := _file_of(source, "model.safetensors.index.json")):
        shards = json.loads(index.read_bytes())["weight_map"]
        file = _file_of(source, Path(shards[_table_name(shards)]).name)
    if file is None:
        raise InputError("it has no model.safetensors")
    with safe_open(file, "numpy") as weights:
        name = _table_name(weights.keys())
        if weights.get_slice(name).get_dtype() != "BF16":
            return weights.get_tensor(name)
    stored = dict(deserialize(file.read_bytes()))[name]  # NumPy lacks this type: half a float32
    halves = np.frombuffer(stored["data"], "<u2").reshape(stored["shape"])
    return (halves.astype(np.uint32) << 16).view(np.float32)


def _table_name(names: Any) -> str:
    for wanted in _TABLE_NAMES:
        for name in names:
            if name == wanted or name.endswith("." + wanted):
                return name
    raise InputError("its weights hold no table of embeddings")


def _file_of(source: EncoderSource, name: str) -> Path | None:
    if source.commit is None:
        return Path(source.name, name) if Path(source.name, name).is_file() else None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A commit's files never change, and the cache also knows which of them do not exist.
    if (known := try_to_load_from_cache(source.name, name, revision=source.commit)) is not None:
        return Path(known) if isinstance(known, str) else None
    try:
        return Path(hf_hub_download(source.name, name, revision=source.commit))
    except Exception as error:  # of the hub's library, or of whichever HTTP library it uses
        # A mirror's 404 lacks the hub's own header, and comes as the cause of a failure to connect.
        responses = (getattr(each, "response", None) for each in (error, error.__cause__))
        if any(each is not None and each.status_code == 404 for each in responses):
            return None
        raise ConnectionError(f"cannot download {name}: {first_line(error)}") from error


# Text files


def _read_text_file(path: str) -> tuple[Lexicon, np.ndarray]:
    """A word and its numbers on each line, perhaps after a line with the two counts."""
    if path.removesuffix(".gz").endswith(".bin"):
        raise FormatError(
            f"{path} is a binary file. Give the vectors as text, such as fastText's .vec file."
        )
    rows: dict[str, int] = {}
    blocks, n_read = [], 0
    with open_source(path) as source, progress("Reading vectors") as advance:
        lines = ((n, line.replace("\t", " ").rstrip()) for n, line in enumerate(source, 1))
        lines = ((number, line) for number, line in lines if line)
        promised, width, remaining = _read_header(path, lines)
        while block := list(islice(remaining, _LINES_AT_ONCE)):
            words, vectors = _parse_lines(path, block, width)
            for number, word in enumerate(words, n_read):
                rows.setdefault(word, number)
            blocks.append(vectors)
            n_read += len(block)
            advance(steps=len(block))
    if promised not in (None, n_read):
        raise FormatError(f"{path} announces {promised:,} vectors, and holds {n_read:,}")
    vectors = np.concatenate(blocks)
    if len(rows) < n_read:
        vectors = vectors[list(rows.values())]
    return WordLexicon("\n".join(rows)), vectors


Lines = Iterator[tuple[int, str]]


def _read_header(path: str, lines: Lines) -> tuple[int | None, int, Lines]:
    """How many vectors are announced, how wide they are, and the lines that hold them."""
    start = list(islice(lines, 2))
    if len(start) < 2:
        raise FormatError(f"{path} holds too few word vectors")
    first = start[0][1].split(" ")
    if len(first) == 2 and all(map(str.isdecimal, first)):
        return int(first[0]), int(first[1]), chain(start[1:], lines)
    return None, max(len(first) - 1, 1), chain(start, lines)


def _parse_lines(
    path: str, lines: list[tuple[int, str]], width: int
) -> tuple[list[str], np.ndarray]:
    words, vectors = [], np.empty((len(lines), width), np.float32)
    for vector, (number, line) in zip(vectors, lines, strict=True):
        word, *values = line.rsplit(" ", width)  # a word such as ". . ." has spaces of its own
        try:
            has_more = " " in word and _is_fraction(word.rpartition(" ")[2])
            if len(values) != width or has_more:
                raise ValueError(f"it has {line.count(' ')} values")
            with np.errstate(over="ignore"):
                vector[:] = list(map(float, values))
            if not np.isfinite(vector).all():
                raise ValueError("a number is not finite")
        except ValueError as error:
            raise FormatError(
                f"{path}, line {number}: {error}. A file of word vectors has a word and {width} "
                "numbers on each line."
            ) from None
        words.append(word)
    return words, vectors


def _is_fraction(text: str) -> bool:
    return "." in text and text.lstrip("-").replace(".", "", 1).isdecimal()
