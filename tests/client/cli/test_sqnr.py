import json
import subprocess

import numpy as np
import pytest

from tests.support.service import BIN


@pytest.fixture
def sqnr(tmp_path):
    """An array or bytes among the arguments becomes a file."""

    def run(*arguments, status=0):
        words = []
        for argument in arguments:
            if not isinstance(argument, str):
                (tmp_path / f"{len(words)}.raw").write_bytes(bytes(argument))
                argument = f"{len(words)}.raw"
            words.append(argument)
        command = [BIN / "hexforge", "sqnr", *words]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert result.returncode == status, result.stderr
        return result.stderr if status == 2 else json.loads(result.stdout) if "--json" in words else result.stdout

    return run


def floats(*values):
    return np.array(values, np.float32)


def decibels(result):
    return [output["sqnrDb"] for output in result["outputs"]]


def test_quantized_outputs_give_numpys_figures(sqnr):
    goldens = np.random.default_rng(0).standard_normal((2, 1000), np.float32)
    encodings = [(0.03, 128), (0.25, 100)]
    outputs = [
        np.clip(np.round(g / s) + z, 0, 255).astype(np.uint8) for g, (s, z) in zip(goldens, encodings, strict=True)
    ]
    expected = [
        20 * np.log10(np.linalg.norm(g) / np.linalg.norm(g - (q.astype(float) - z) * s))
        for g, q, (s, z) in zip(goldens, outputs, encodings, strict=True)
    ]
    encoding = b"0.03 128\n0.25 100\n"
    result = sqnr("--golden", *goldens, "--output", *outputs, "--encoding", encoding, "--dtype", "uint8", "--json")
    assert decibels(result) == pytest.approx(expected, abs=1e-4)


def test_golden_values_are_float32_whatever_the_outputs_type(sqnr):
    assert "20.00 dB" in sqnr("-g", floats(10, 0), "-o", np.array([9, 0], np.float16), "-d", "float16")


@pytest.mark.parametrize(
    ("golden", "output", "expected", "notices"),
    [
        ((1, 2), (1, 2), 200, 0),
        ((0, 0), (0, 0), 0, 1),
        ((0, 0), (1, 0), -200, 1),
        ((1, 2), (0, 0), 0, 0),
        ((1, 2), (1, np.nan), -200, 1),
        ((np.nan, 2), (np.nan, 2), -200, 1),
        ((1, 2), (1, np.inf), -200, 1),
    ],
)
def test_degenerate_tensors_have_a_defined_answer(sqnr, golden, output, expected, notices):
    result = sqnr("-g", floats(*golden), "-o", floats(*output), "--json")
    assert (decibels(result), len(result["notices"])) == ([expected], notices)


def test_the_gate_fails_if_any_output_misses_it(sqnr):
    files = ["-g", floats(1), floats(10), "-o", floats(1), floats(9)]
    assert sqnr(*files, "--min-sqnr", "19.9 dB", "--json")["passed"]
    assert sqnr(*files, "--min-sqnr", "20.1", status=1).count("below the gate") == 1


@pytest.mark.parametrize(
    "encoding",
    [
        b"0.5 128",
        b"\xef\xbb\xbf0.5\t128\r\n\r\n",
        "5e-1, 128.0\r\n".encode("utf-16"),
        b"# output 0\rScale;Zero point\r +0.5 ; 128 # logits\r",
    ],
)
def test_an_encoding_file_is_read_as_people_save_it(sqnr, encoding):
    assert decibels(sqnr("-g", floats(-1, 2), "-o", bytes([126, 132]), "-e", encoding, "-d", "uint8", "--json")) == [
        200
    ]


@pytest.mark.parametrize(
    ("encoding", "reason"),
    [
        (b"\n0,5 128\n", "line 2: '0,5 128': write a scale, with a decimal point"),
        (b"0,5\n", "above zero"),
        (b"nan 128", "above zero"),
        (b"128 0.5", "a whole number"),
        (b"0.5 128\n0.5 128", "for each output: 1, not 2"),
        (b"", "for each output: 1, not 0"),
    ],
)
def test_a_wrong_encoding_file_is_refused(sqnr, encoding, reason):
    assert reason in sqnr("-g", floats(1), "-o", b"a", "-e", encoding, "-d", "uint8", status=2)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["-g", floats(1, 2), "-o", floats(1)], "3.raw against 1.raw: the output has 4 bytes, but 2 elements"),
        (["-g", b"12345", "-o", b"12345"], "not whole float32"),
        (["-g", b"", "-o", b""], "both files are empty"),
        (["-g", floats(1), floats(1), "-o", floats(1)], "not 2 and 1"),
        (["-g", "absent", "-o", floats(1)], "cannot read absent"),
        (["-g", floats(1), "-o", b"a", "-e", b"1 0"], "--dtype uint8"),
        (["-g", floats(1), "-o", b"a", "-d", "uint7"], "'uint7'"),
    ],
)
def test_files_that_cannot_be_compared_are_refused(sqnr, arguments, reason):
    assert reason in sqnr(*arguments, status=2)
