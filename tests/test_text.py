"""Users' files, in the encodings that editors save."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach.parameters.imports import import_file
from coach.text import decode_text

WESTERN = st.lists(st.sampled_from(["é", "ñ", "ß ", "“a”", "€5", "°C", "a", "\n"]), max_size=6)


@settings(derandomize=True, deadline=None)
@given(WESTERN, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_even_a_short_text_is_read_exactly(pieces, encoding):
    text = "k = " + " ".join(pieces)
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_empty(encoding, caplog):
    assert (decode_text("".encode(encoding)), caplog.text) == ("", "")


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "cp1251"])
def test_a_comment_in_another_encoding_spoils_no_value(encoding):
    assert decode_text("# карта、\nk = 1".encode(encoding, "ignore")).endswith("\nk = 1")


@pytest.mark.parametrize("byte", b"\x81\x8d\x8f\x90\x9d")
def test_a_byte_that_windows_1252_lacks_spoils_no_other(byte):
    content = b"# %c\nfolder = caf\xe9" % byte
    assert decode_text(content).endswith("\nfolder = café")


@pytest.mark.parametrize(
    ("first", "encoding"),
    [("", "utf-8"), ("", "utf-16"), ("\ufeff", "utf-16-be"), ("# coding: cp1251\n", "cp1251")],
)
def test_a_python_file_keeps_its_strings(tmp_path, first, encoding):
    (file := tmp_path / "mine.py").write_bytes(f"{first}name = 'карта'".encode(encoding))
    assert import_file(str(file)).name == "карта"


def test_a_python_file_that_does_not_declare_its_encoding_is_not_guessed_at(tmp_path):
    (file := tmp_path / "mine.py").write_bytes("name = 'карта'".encode("cp1251"))
    with pytest.raises(coach.InputError, match="utf-8"):
        import_file(str(file))
