import bz2
import gzip
import lzma

import pytest

from traceql.errors import LogError
from traceql.readers import source as source_module
from traceql.readers.source import Source

TEXT = "".join(f"line {number} µs\n" for number in range(20_000))


def source_of(tmp_path, data, block_size=1 << 22):
    path = tmp_path / "log.txt"
    path.write_bytes(data)
    return Source(path, "log.txt", block_size)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_recognised_from_the_content(tmp_path, compress):
    source = source_of(tmp_path, compress(TEXT.encode()), 1000)
    assert b"".join(source.chunks()) == TEXT.encode()
    assert source.damage is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("block_size", [1, 1001])
def test_other_encodings_become_utf8(tmp_path, encoding, block_size):
    source = source_of(tmp_path, TEXT[:500].encode(encoding), block_size)
    assert b"".join(source.chunks()) == TEXT[:500].encode()


@pytest.mark.parametrize("block_size", [1000, 1 << 22])
@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_a_cut_off_compressed_file_gives_what_it_holds(tmp_path, compress, block_size):
    packed = compress(TEXT.encode())
    source = source_of(tmp_path, packed[: len(packed) // 2], block_size)
    content = b"".join(source.chunks())
    assert TEXT.encode().startswith(content)
    assert len(content) > len(TEXT) // 4
    assert "cut off" in source.damage


def test_a_wrong_checksum_is_reported_and_loses_nothing(tmp_path):
    source = source_of(tmp_path, gzip.compress(TEXT.encode())[:-8] + bytes(8))
    assert b"".join(source.chunks()) == TEXT.encode()
    assert "damaged" in source.damage


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(LogError, match=r"cannot read gone\.log"):
        list(Source(tmp_path / "gone.log", "gone.log").chunks())


def test_a_file_that_expands_out_of_all_proportion_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source_module, "_ALWAYS_ALLOWED", 1 << 20)
    with pytest.raises(LogError, match="expands to more than"):
        list(source_of(tmp_path, bz2.compress(b"x" * (4 << 20))).chunks())
