"""Each bundled program computes what it says, by the word of NumPy, SciPy, zlib or a standard."""

import zlib

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from benchmarks.cpu_peers import OneRun


def run(name, **inputs):
    """Return the inputs of one run, and a function that reads a global after it."""
    ran = OneRun(name, inputs=inputs)
    return ran.values, lambda variable: ran.emulator.read(variable)[variable]


@pytest.mark.parametrize("name", ["bsort", "isort", "qsort"])
def test_sorts_sort(name):
    given, read = run(name)
    assert read("values").tolist() == sorted(given["values"])


def test_bsearch_finds_the_multiples_of_three():
    given, read = run("bsearch")
    assert (read("found") == np.where(given["keys"] % 3, -1, given["keys"] // 3)).all()


def test_matmul_multiplies():
    _, read = run("matmul")
    assert (read("product") == read("left") @ read("right")).all()


def test_fft_transforms():
    given, read = run("fft")
    expected = np.fft.fft(given["real"] + 1j * given["imaginary"])
    np.testing.assert_allclose(read("real") + 1j * read("imaginary"), expected, atol=1e-4)


def test_fir_correlates_and_saturates():
    given, read = run("fir", length=512)
    sums = np.correlate(given["samples"].astype(int), given["taps"].astype(int))[:512] >> 10
    assert (read("filtered") == sums.clip(-32768, 32767)).all()


def test_crc32_is_zlibs():
    given, read = run("crc32")
    assert read("checksum") == zlib.crc32(given["message"][: given["length"][0]].tobytes())


def test_aes_gives_the_example_of_fips_197():
    plain = bytes.fromhex("00112233445566778899aabbccddeeff")
    _, read = run("aes", key=range(16), text=plain * 16, blocks=1)
    assert read("text")[0].tobytes().hex() == "69c4e0d86a7b0430d8cdb78070b4c55a"


def test_dijkstra_agrees_with_scipy():
    given, read = run("dijkstra")
    graph = np.full((256, 256), np.inf)
    np.minimum.at(graph, (np.arange(256).repeat(4), given["neighbour"]), given["weight"])
    assert (read("distance") == np.minimum(dijkstra(graph, indices=0), 2**32 - 1)).all()


def test_lzss_can_be_unpacked():
    given, read = run("lzss")
    text = []
    for length, value in read("packed")[: read("packed_length")].reshape(-1, 2).tolist():
        for _ in range(length or 1):
            text.append(text[-value] if length else value)
    assert text == given["text"].tolist()
    assert read("packed_length") < 2 * len(text)


def test_parser_tells_good_frames_from_bad():
    frames = [1, 7, 2, 5, 6, 3] * 10 + [7, 1, 4, 5] * 3
    _, read = run("parser", line=frames + [0] * (1024 - len(frames)))
    assert (read("good_frames"), read("bad_frames")) == (10, 3)


def test_pid_follows_its_control_law():
    given, read = run("pid")
    error = given["loops.setpoint"] - given["loops.measured"]
    law = (
        2 * error
        + 0.5 * (given["loops.integral"] + error / 1000)
        + error
        - given["loops.last_error"]
    )
    np.testing.assert_allclose(read("commands"), law.clip(-10, 10), atol=1e-4)


def test_hashmap_counts_distinct_keys():
    given, read = run("hashmap")
    assert read("distinct") == len(set(given["keys"]))


def test_sobel_counts_strong_gradients():
    _, read = run("sobel", first_column=5, height=600, threshold=200)
    frame = read("frame")[:600].astype(int)
    gradients = [
        np.convolve(frame[:, c + 1] - frame[:, c - 1], [1, 2, 1])[:600] for c in range(5, 13)
    ]
    assert read("edges").tolist() == [(abs(gradient) > 200).sum() for gradient in gradients]
