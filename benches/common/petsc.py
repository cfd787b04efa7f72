"""Times PETSc's products or solves on every rank, checks the result, and prints the seconds."""

import glob
import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

# Debian installs each build of PETSc in a separate directory.
sys.path += glob.glob("/usr/lib/petscdir/*/*-real/lib/python3/dist-packages")
PETSc = importlib.import_module("petsc4py.PETSc")
WORLD = PETSc.COMM_WORLD


def load_matrix(directory: Path) -> Any:
    """Loads the local rows of a row partition that balances the entries."""
    offsets = np.fromfile(directory / "a.offsets", np.intp)
    order = len(offsets) - 1
    near_null_space = np.fromfile(directory / "near_null_space").reshape(-1, order)
    block_size = 3 if len(near_null_space) else 1
    entry_boundaries = np.linspace(0, offsets[-1], WORLD.size + 1)
    row_boundaries = np.searchsorted(offsets, entry_boundaries) // block_size * block_size
    row_boundaries[-1] = order
    start, end = row_boundaries[WORLD.rank : WORLD.rank + 2]
    entries = slice(offsets[start], offsets[end])
    arrays = (
        (offsets[start : end + 1] - offsets[start]).astype(PETSc.IntType),
        np.memmap(directory / "a.indices", np.int32, "r")[entries],
        np.memmap(directory / "a.values", np.float64, "r")[entries],
    )
    a = PETSc.Mat().createAIJ([(end - start, order)] * 2, bsize=block_size, csr=arrays)
    a.setOption(PETSc.Mat.Option.SPD, True)
    if len(near_null_space):
        orthonormal_basis = np.linalg.qr(near_null_space.T)[0].T
        vectors = [a.createVecLeft() for _ in near_null_space]
        for vector, basis_vector in zip(vectors, orthonormal_basis, strict=True):
            vector.array[:] = basis_vector[start:end]
        a.setNearNullSpace(PETSc.NullSpace().create(vectors=vectors))
    return a


def solve_system(a: Any, b: Any, x: Any) -> None:
    ksp = PETSc.KSP().create()
    ksp.setOperators(a)
    ksp.setFromOptions()
    ksp.solve(b, x)
    ksp.destroy()


def main(directory: str, task: str, call_count: int) -> None:
    a = load_matrix(Path(directory))
    x, b = a.createVecs()
    # The same as `compute_row_weight` in checksum.rs.
    b.array[:] = 1 + np.arange(*b.owner_range) * 7919 % 1009 / 1009
    if task == "multiply":
        for _ in range(max(call_count, 3)):
            a.mult(b, x)
    else:
        options = f"-ksp_type cg -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned {task}"
        PETSc.Options().insertString(options)
    WORLD.barrier()
    start = time.perf_counter()
    for _ in range(call_count):
        a.mult(b, x) if task == "multiply" else solve_system(a, b, x)
    WORLD.barrier()
    seconds = time.perf_counter() - start

    if task == "multiply":
        ones, column_sums = a.createVecs()
        ones.set(1)
        a.multTranspose(ones, column_sums)
        error = abs(x.sum() - column_sums.dot(b))
        assert error <= 1e-9 * x.norm(PETSc.NormType.N1), f"the sum of A·b is off by {error}"
    else:
        residual = (b - a * x).norm() / b.norm()
        assert residual < 2e-8, f"the solve stopped at a relative residual of {residual}"
    PETSc.Sys.Print(seconds)


if len(sys.argv) > 1:
    main(**json.loads(sys.argv[1]))
