"""Runs the Python baselines for the benchmark, which sends one JSON request per line.

A request with an "operation" calls `prepare_{operation}` and stores the call that it returns. A
request without one times the stored call.
"""

import bz2
import gc
import gzip
import io
import itertools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import graphblas
import numpy as np
import pyamg
import scipy.io
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
import sp_matmul_rs
import sparse_dot_topn
import zstandard

Call = Callable[[], Any]
THREAD_COUNT = int(sys.argv[2])
DTYPES = {"f32": "f4", "f64": "f8", "complex f32": "c8", "complex f64": "c16"}
ROW_MULTIPLIER = 7919
COLUMN_MULTIPLIER = 389


def load_matrix(directory: Path, name: str, shape: list[int], scalar_type: str) -> Any:
    offsets = np.fromfile(directory / f"{name}.offsets", np.uintp).astype(np.int32)
    indices = np.fromfile(directory / f"{name}.indices", np.int32)
    values = np.fromfile(directory / f"{name}.values", DTYPES[scalar_type])
    return scipy.sparse.csr_array((values, indices, offsets), shape=tuple(shape))


def compute_weights(length: int, multiplier: int) -> Any:
    """The same as `compute_weight` in checksum.rs."""
    return 1 + np.arange(length, dtype=np.int64) * multiplier % 1009 / 1009


def compute_checksum(result: Any) -> dict[str, Any]:
    if isinstance(result, Path):
        result = prepare_read("SciPy", str(result))()
    if isinstance(result, graphblas.Matrix):
        offsets, indices, values = result.to_csr(sort=False)
        result = scipy.sparse.csr_array((values, indices, offsets), shape=result.shape)
    if isinstance(result, float):
        result = np.array([result])
    if isinstance(result, np.ndarray):
        nnz = len(result)
        is_sorted = True
        row_sums = result
    else:
        nnz = result.nnz
        is_sorted = bool(result.has_sorted_indices)
        row_sums = result @ compute_weights(result.shape[1], COLUMN_MULTIPLIER)
    weighted_sum = complex(compute_weights(len(row_sums), ROW_MULTIPLIER) @ row_sums)
    return {"nnz": nnz, "is_sorted": is_sorted, "re": weighted_sum.real, "im": weighted_sum.imag}


def prune_matrix(matrix: Any, tolerance: float) -> Any:
    pruned = matrix.copy()
    pruned.data[abs(pruned.data) <= tolerance] = 0
    pruned.eliminate_zeros()
    return pruned


def sort_rows(matrix: Any) -> Any:
    matrix.sort_indices()
    return matrix


def prepare_spmv(baseline: str, a: Any) -> Call:
    x = compute_weights(a.shape[1], COLUMN_MULTIPLIER).astype(a.dtype)
    return lambda: a @ x


def prepare_transpose(baseline: str, a: Any) -> Call:
    if baseline == "SciPy":
        return lambda: a.tocsc().T
    matrix = graphblas.io.from_scipy_sparse(a)
    return lambda: matrix.T.new().wait()


def prepare_spgemm(baseline: str, a: Any, b: Any = None) -> Call:
    if baseline == "SciPy":
        return lambda: sort_rows(a @ (a if b is None else b))
    left = graphblas.io.from_scipy_sparse(a)
    right = left if b is None else graphblas.io.from_scipy_sparse(b)
    return lambda: left.mxm(right).new().wait()


def prepare_masked_product(baseline: str, lower: Any) -> Call:
    left = graphblas.io.from_scipy_sparse(lower)
    right = left if baseline == "GraphBLAS" else left.T.new().T
    return lambda: left.mxm(right).new(mask=left.S).wait()


def prepare_top_k_product(baseline: str, a: Any, b: Any, k: int) -> Call:
    """Both libraries return unsorted rows. Only the first result is sorted, for its checksum."""
    library = sparse_dot_topn if baseline == "sparse_dot_topn" else sp_matmul_rs
    left = scipy.sparse.csr_matrix(a)
    right = scipy.sparse.csr_matrix(b)
    call_indices = itertools.count()

    def multiply_matrices() -> Any:
        result = library.sp_matmul_topn(left, right, top_n=k, n_threads=THREAD_COUNT)
        return result if next(call_indices) else sort_rows(result)

    return multiply_matrices


def prepare_assembly(baseline: str, rows: Any, cols: Any, values: Any, order: int) -> Call:
    coordinates = np.array(rows, np.int32), np.array(cols, np.int32)
    triplets = scipy.sparse.coo_array((np.array(values), coordinates), shape=(order, order))
    return lambda: triplets.tocsr()


def prepare_sum(baseline: str, a: Any, b: Any) -> Call:
    return lambda: a + b


def prepare_submatrix(baseline: str, a: Any, start: int, end: int) -> Call:
    return lambda: a[start:end, start:end]


def prepare_selection(baseline: str, a: Any, indices: Any) -> Call:
    index_array = np.array(indices, np.int32)
    return lambda: sort_rows(a[index_array][:, index_array])


def prepare_amg(baseline: str, a: Any, near_null_space: list[list[float]]) -> Call:
    b = compute_weights(a.shape[0], ROW_MULTIPLIER)
    options = {}
    if near_null_space:
        a = a.tobsr((3, 3))
        options["B"] = np.array(near_null_space).T.copy()
    build_hierarchy = (
        pyamg.smoothed_aggregation_solver if baseline == "PyAMG SA" else pyamg.ruge_stuben_solver
    )

    def solve_system() -> None:
        x = build_hierarchy(a, **options).solve(b, tol=1e-8, accel="cg", maxiter=500)
        residual = np.linalg.norm(b - a @ x) / np.linalg.norm(b)
        assert residual < 2e-8, f"{baseline} stopped at a relative residual of {residual}"

    return solve_system


def prepare_cg(baseline: str, a: Any, iteration_count: int) -> Call:
    b = compute_weights(a.shape[0], ROW_MULTIPLIER)
    return lambda: scipy.sparse.linalg.cg(a, b, rtol=0, maxiter=iteration_count)[0]


def prepare_expression(baseline: str, a: Any, b: Any, expression: str) -> Call:
    order = a.shape[0]
    variables = {
        "a": a,
        "b": b,
        "x": compute_weights(order, ROW_MULTIPLIER),
        "reversal": np.arange(order)[::-1].copy(),
    }
    if "lower" in expression:
        variables["lower"] = scipy.sparse.tril(a, format="csr")
    call: Call = eval(f"lambda: {expression}", globals() | variables)
    return call


def prepare_read(baseline: str, path: str) -> Call:
    if path.endswith(".npz"):
        return lambda: scipy.sparse.load_npz(path)
    if path.endswith(".zst"):
        decode = zstandard.ZstdDecompressor().stream_reader
        return lambda: scipy.io.mmread(decode(open(path, "rb"), read_across_frames=True)).tocsr()
    return lambda: scipy.io.mmread(path).tocsr()


def prepare_write(baseline: str, a: Any, path: str, symmetry: str) -> Call:
    # These are segsparse's compression levels. Python's defaults are slower.
    compressors: dict[str, Callable[[Any], bytes]] = {
        ".gz": lambda text: gzip.compress(text, 3),
        ".bz2": lambda text: bz2.compress(text, 5),
        ".zst": zstandard.ZstdCompressor(3, threads=THREAD_COUNT).compress,
    }

    def write_file() -> Path:
        Path(path).unlink(missing_ok=True)
        if path.endswith(".npz"):
            scipy.sparse.save_npz(path, a, compressed=False)
        elif path.endswith(".mtx"):
            scipy.io.mmwrite(path, a, symmetry=symmetry)
        else:
            text = io.BytesIO()
            scipy.io.mmwrite(text, a, symmetry=symmetry)
            Path(path).write_bytes(compressors[Path(path).suffix](text.getbuffer()))
        return Path(path)

    return write_file


def prepare_call(directory: Path, request: dict[str, Any]) -> Call:
    matrices = {
        name: load_matrix(directory, name, shape, request["type"])
        for name, shape in request["shapes"].items()
    }
    prepare_operation = globals()[f"prepare_{request['operation']}"]
    call: Call = prepare_operation(request["baseline"], **matrices, **request["arguments"])
    return call


def time_calls(baseline: str, call: Call, call_count: int) -> float:
    start = time.perf_counter()
    for _ in range(call_count):
        result = call()
        if baseline.startswith("GraphBLAS"):
            # Its matrices are in reference cycles, so `del` alone would not free them.
            result.clear()
        del result
    return time.perf_counter() - start


def main() -> None:
    directory = Path(sys.argv[1])
    graphblas.ss.config["nthreads"] = scipy.io._fast_matrix_market.PARALLELISM = THREAD_COUNT
    calls: dict[str, Call] = {}
    for line in sys.stdin:
        request = json.loads(line)
        baseline = request["baseline"]
        if "operation" in request:
            calls[baseline] = prepare_call(directory, request)
            # An AMG solve is slow, so the timed call checks its own residual.
            is_amg = request["operation"] == "amg"
            response = None if is_amg else compute_checksum(calls[baseline]())
            gc.collect()
        else:
            response = {"seconds": time_calls(baseline, calls[baseline], request["call_count"])}
        print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
