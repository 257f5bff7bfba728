import pytest
from hexforge_toolchain.llm import calibration_text, tokenizer
from hexforge_toolchain.messages import TaskError
from hexforge_toolchain.step import Step

from tests.support import language_models


@pytest.fixture
def cut(tmp_path):
    language_models.save_tokenizer(tmp_path)

    def sequences(data, length=64):
        (tmp_path / "text").write_bytes(data)
        step = Step(tmp_path, print)
        found = calibration_text.sequences(tmp_path / "text", tokenizer.load(tmp_path), length, step)
        return found, [notice["id"] for notice in step.notices]

    return sequences


def test_the_built_in_text_has_no_keyword_of_the_question_that_checks_a_binary(warm_tasks, tmp_path):
    from hexforge_toolchain.llm.reference import BUILT_IN_PROMPT

    language_models.save_tokenizer(tmp_path)
    words = tokenizer.load(tmp_path)
    text = words.decode(calibration_text.sequences(None, words, 4096, Step(tmp_path, print))[0])
    assert "tides" in text and "lighthouse" in text
    assert not [word for word in BUILT_IN_PROMPT.rstrip("?").split() if len(word) > 4 and word in text]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_from_windows_gives_the_same_sequences(cut, encoding):
    assert cut("café\r\nau lait".encode(encoding)) == cut("café\nau lait".encode())


@pytest.mark.parametrize("size", [1, 64, 65, 1000])
def test_every_sequence_fills_the_context(cut, size):
    sequences, notices = cut(b"x" * size)
    assert {len(sequence) for sequence in sequences} == {64}
    assert len(sequences) >= size / 64
    assert notices == []


def test_a_long_text_is_cut_with_a_notice(cut):
    sequences, notices = cut(b"x" * 100_000)
    assert len(sequences) == calibration_text.MAX_TOKENS // 64 + 1
    assert notices == ["calibration_cut"]


@pytest.mark.parametrize("data", [b" \n", b"PK\x03\x04\x00\x00", b"\x93NUMPY"])
def test_what_is_not_text_is_refused(cut, data):
    with pytest.raises(TaskError, match="holds no text"):
        cut(data)
