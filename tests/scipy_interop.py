"""SciPy reads all that the command writes, and the command reads all that SciPy writes.

Run as: python tests/scipy_interop.py PATH_TO_SEGSPARSE
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
import zstandard


def run_command(*arguments):
    subprocess.run([sys.argv[1], *map(str, arguments)], check=True)


def load_matrix(path):
    if path.suffix == ".npz":
        return scipy.sparse.load_npz(path)
    if path.suffix == ".zst":
        reader = zstandard.ZstdDecompressor().stream_reader(
            path.read_bytes(), read_across_frames=True
        )
        return scipy.io.mmread(io.BytesIO(reader.read()))
    return scipy.io.mmread(path)


def assert_equal(actual, expected, context):
    actual = scipy.sparse.csr_array(actual)
    expected = scipy.sparse.csr_array(expected)
    assert actual.shape == expected.shape and (actual != expected).nnz == 0, context


def generate_matrix(shape, dtype=np.float64):
    return scipy.sparse.random_array(shape, density=0.2, dtype=dtype, rng=1, format="csr")


def check_scipy_reads_output(directory):
    real = generate_matrix((400, 400))
    complex_matrix = generate_matrix((400, 400), np.complex128)
    cases = [
        (real, []),
        (complex_matrix[:7], ["--comment", "two\nlines, café"]),
        (scipy.sparse.csr_array((3, 0)), []),
        (real + real.T, ["--symmetry", "symmetric"]),
        (real - real.T, ["--symmetry", "skew-symmetric"]),
        (complex_matrix + complex_matrix.conj().T, ["--symmetry", "hermitian"]),
        (real.sign(), ["--pattern"]),
        ((real + real.T).sign(), ["--pattern", "--symmetry", "symmetric"]),
    ]
    for matrix, options in cases:
        scipy.sparse.save_npz(directory / "in.npz", matrix, compressed=False)
        extensions = ["mtx", "mtx.gz", "mtx.bz2", "mtx.zst"] + ([] if options else ["npz"])
        for path in (directory / f"out.{extension}" for extension in extensions):
            run_command("convert", directory / "in.npz", "-o", path, *options)
            assert_equal(load_matrix(path), matrix, (path, options))
    for path in (directory / "y.mtx", directory / "y.npz"):
        run_command("spmv", "gallery:poisson2d:2", "--dtype", "f32", "-o", path)
        assert_equal(load_matrix(path), np.full((4, 1), 2.0), path)


def check_command_reads_scipy_files(directory):
    a = generate_matrix((12, 18))
    output = directory / "out.npz"
    int64_indices = scipy.sparse.csr_array(
        (a.data, a.indices.astype(np.int64), a.indptr.astype(np.int64))
    )
    fortran_order = a.todia()
    fortran_order.data = np.asfortranarray(fortran_order.data)
    layouts = [a.tocsc(), a.tocoo(), a.tobsr((3, 2)), a.todia(), fortran_order, int64_indices]
    dtypes = [bool, np.int8, np.uint16, np.int64, np.float32, np.complex64, np.complex128]
    other_classes = [scipy.sparse.csr_matrix(a), scipy.sparse.coo_array(np.arange(5.0))]
    for matrix in layouts + [(a * 100).astype(dtype) for dtype in dtypes] + other_classes:
        scipy.sparse.save_npz(directory / "in.npz", matrix)
        run_command("convert", directory / "in.npz", "-o", output)
        assert_equal(load_matrix(output), np.atleast_2d(matrix.toarray()), repr(matrix))
        assert scipy.sparse.isspmatrix(load_matrix(output)) == scipy.sparse.isspmatrix(matrix)
    square = a[:, :12]
    for matrix in [a, a.toarray(), square + square.T, (square - square.T).toarray()]:
        scipy.io.mmwrite(directory / "in.mtx", matrix)
        text = (directory / "in.mtx").read_bytes()
        (directory / "in.zst").write_bytes(
            zstandard.ZstdCompressor(19, write_checksum=True).compress(text)
        )
        run_command("convert", directory / "in.zst", "-o", output)
        assert_equal(load_matrix(output), matrix, text[:60])


def check_npy_files(directory):
    """The product with the identity returns every finite float16, and each other dtype."""
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    others = [np.arange(5).astype(dtype) for dtype in [bool, ">i4", np.float32, np.complex64]]
    for x in [halves[np.isfinite(halves)], *others]:
        scipy.sparse.save_npz(directory / "a.npz", scipy.sparse.eye_array(len(x)))
        np.save(directory / "x.npy", x)
        run_command("spmv", directory / "a.npz", directory / "x.npy", "-o", directory / "y.npy")
        assert np.array_equal(np.load(directory / "y.npy"), x), x.dtype
    dense = generate_matrix((12, 18)).toarray()
    for array in [dense, np.asfortranarray(dense)]:
        np.save(directory / "a.npy", array)
        run_command("convert", directory / "a.npy", "-o", directory / "a.npz")
        assert_equal(load_matrix(directory / "a.npz"), dense, array.flags)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name:
        check_scipy_reads_output(Path(directory_name))
        check_command_reads_scipy_files(Path(directory_name))
        check_npy_files(Path(directory_name))
