//! cuSPARSE through its C interface, on resident data, with descriptors made in advance.
//!
//! Its workspaces and results come from a warm pool, as in segsparse, so no timed call allocates.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use libloading::Library;
use segsparse::{Csr, Scalar};

type Pointer = *mut c_void;
pub type CudaResult<T> = Result<T, String>;

const INDEX_32: i32 = 2;
const BASE_ZERO: i32 = 0;
const NON_TRANSPOSE: i32 = 0;
const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
pub const SPMV_ALGORITHMS: [i32; 2] = [2, 3];
const SPGEMM_DEFAULT: i32 = 0;

/// Calls a C function that returns a status. Its signature follows from the arguments' types.
macro_rules! call {
    (@infer $argument:expr) => { _ };
    ($library:expr, $name:ident($($argument:expr),*)) => {{
        static ADDRESS: OnceLock<usize> = OnceLock::new();
        let address = *ADDRESS.get_or_init(|| find_symbol(&$library, stringify!($name)));
        // SAFETY: each call site passes the types that CUDA's headers declare.
        let function: extern "C" fn($(call!(@infer $argument)),*) -> i32 = unsafe { std::mem::transmute(address) };
        match function($($argument),*) {
            0 => Ok(()),
            status => Err(format!("{} failed with status {status}", stringify!($name))),
        }
    }};
}

fn find_symbol(library: &Library, name: &str) -> usize {
    // SAFETY: only the address is used.
    let symbol = unsafe { library.get::<Pointer>(name) };
    (*symbol.unwrap_or_else(|error| panic!("{name}: {error}"))).expose_provenance()
}

fn open_library(name: &str) -> CudaResult<Library> {
    let file_names = ["so", "so.13", "so.12"].map(|suffix| format!("lib{name}.{suffix}"));
    // SAFETY: CUDA's libraries have no initialiser with preconditions.
    let library = file_names.iter().find_map(|file_name| unsafe { Library::new(file_name) }.ok());
    library.ok_or_else(|| format!("lib{name}.so is not on the library path"))
}

pub struct Cusparse {
    runtime: Library,
    library: Library,
    handle: Pointer,
    /// Freed allocations, with their sizes.
    pool: RefCell<Vec<(usize, Pointer)>>,
}

struct Allocation<'a> {
    owner: &'a Cusparse,
    size: usize,
    pointer: Pointer,
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        self.owner.pool.borrow_mut().push((self.size, self.pointer));
    }
}

impl Cusparse {
    pub fn open() -> CudaResult<Self> {
        let runtime = open_library("cudart")?;
        let library = open_library("cusparse")?;
        let mut handle: Pointer = null_mut();
        call!(library, cusparseCreate(&raw mut handle))?;
        Ok(Self { runtime, library, handle, pool: RefCell::default() })
    }

    pub fn query_version(&self) -> CudaResult<i32> {
        let mut version = 0;
        call!(self.library, cusparseGetVersion(self.handle, &raw mut version)).map(|()| version)
    }

    pub fn synchronize(&self) -> CudaResult<()> {
        call!(self.runtime, cudaDeviceSynchronize())
    }

    pub fn release_memory(&self) -> CudaResult<()> {
        self.pool
            .take()
            .into_iter()
            .try_for_each(|(_, pointer)| call!(self.runtime, cudaFree(pointer)))
    }

    fn allocate(&self, size: usize) -> CudaResult<Allocation<'_>> {
        let mut pool = self.pool.borrow_mut();
        let mut pointer = null_mut();
        match pool.iter().position(|entry| entry.0 == size) {
            Some(index) => pointer = pool.swap_remove(index).1,
            None => call!(self.runtime, cudaMalloc(&raw mut pointer, size.max(16)))?,
        }
        Ok(Allocation { owner: self, size, pointer })
    }

    fn upload<T>(&self, values: &[T]) -> CudaResult<Allocation<'_>> {
        let allocation = self.allocate(size_of_val(values))?;
        call!(
            self.runtime,
            cudaMemcpy(allocation.pointer, values.as_ptr(), allocation.size, HOST_TO_DEVICE)
        )?;
        Ok(allocation)
    }

    pub fn upload_matrix<T: Scalar>(&self, a: &Csr<T>) -> CudaResult<Matrix<'_, T>> {
        let offsets = Vec::from_iter(a.offsets().iter().map(|&offset| offset as i32));
        Ok(Matrix {
            cusparse: self,
            sizes: [a.rows(), a.cols(), a.nnz()],
            arrays: [self.upload(&offsets)?, self.upload(a.indices())?, self.upload(a.values())?],
            alpha_beta: [T::ONE, T::ZERO],
        })
    }
}

pub struct Matrix<'a, T> {
    cusparse: &'a Cusparse,
    /// Rows, columns and entries.
    sizes: [usize; 3],
    /// Offsets, indices and values.
    arrays: [Allocation<'a>; 3],
    alpha_beta: [T; 2],
}

impl<T: Scalar> Matrix<'_, T> {
    /// `CUDA_R_32F` or `CUDA_R_64F`.
    const DATA_TYPE: i32 = (size_of::<T>() == 8) as i32;

    fn create_descriptor(&self, sizes: [usize; 3], arrays: [Pointer; 3]) -> CudaResult<Pointer> {
        let [rows, cols, nnz] = sizes.map(|size| size as i64);
        let [offsets, indices, values] = arrays;
        let mut descriptor = null_mut();
        call!(
            self.cusparse.library,
            cusparseCreateCsr(
                &raw mut descriptor,
                rows,
                cols,
                nnz,
                offsets,
                indices,
                values,
                INDEX_32,
                INDEX_32,
                BASE_ZERO,
                Self::DATA_TYPE
            )
        )?;
        Ok(descriptor)
    }

    fn create_matrix_descriptor(&self) -> CudaResult<Pointer> {
        self.create_descriptor(self.sizes, self.arrays.each_ref().map(|array| array.pointer))
    }

    /// Returns `A·x`, and a call that launches that product again after preprocessing.
    pub fn prepare_spmv(
        &self,
        x: &[T],
        algorithm: i32,
    ) -> CudaResult<(Vec<T>, impl Fn() -> CudaResult<()>)> {
        let Cusparse { library, runtime, handle, .. } = self.cusparse;
        let data_type = Self::DATA_TYPE;
        let mut result = vec![T::ZERO; self.sizes[0]];
        let vectors = [self.cusparse.upload(x)?, self.cusparse.upload(&result)?];
        let mut descriptors: [Pointer; 2] = [null_mut(); 2];
        for (descriptor, vector) in descriptors.iter_mut().zip(&vectors) {
            let len = (vector.size / size_of::<T>()) as i64;
            call!(library, cusparseCreateDnVec(descriptor, len, vector.pointer, data_type))?;
        }
        let [alpha, beta] = self.alpha_beta.each_ref();
        let a = self.create_matrix_descriptor()?;
        let [x, y] = descriptors;
        macro_rules! call_spmv {
            ($name:ident, $last:expr) => {
                call!(
                    library,
                    $name(
                        *handle,
                        NON_TRANSPOSE,
                        alpha,
                        a,
                        x,
                        beta,
                        y,
                        data_type,
                        algorithm,
                        $last
                    )
                )
            };
        }
        let mut size = 0usize;
        call_spmv!(cusparseSpMV_bufferSize, &raw mut size)?;
        let workspace = self.cusparse.allocate(size)?;
        call_spmv!(cusparseSpMV_preprocess, workspace.pointer)?;
        call_spmv!(cusparseSpMV, workspace.pointer)?;
        call!(
            runtime,
            cudaMemcpy(result.as_mut_ptr(), vectors[1].pointer, vectors[1].size, DEVICE_TO_HOST)
        )?;
        Ok((result, move || {
            let _keep_allocated = (&vectors, &workspace);
            call_spmv!(cusparseSpMV, workspace.pointer)
        }))
    }

    /// Converts to CSC, and waits.
    pub fn transpose(&self) -> CudaResult<()> {
        let cusparse = self.cusparse;
        let [rows, cols, nnz] = self.sizes;
        let output = [
            cusparse.allocate(4 * (cols + 1))?,
            cusparse.allocate(4 * nnz)?,
            cusparse.allocate(size_of::<T>() * nnz)?,
        ];
        let [[offsets, indices, values], [csc_offsets, csc_indices, csc_values]] =
            [&self.arrays, &output].map(|arrays| arrays.each_ref().map(|array| array.pointer));
        let copies_values = 1;
        let algorithm = 1;
        macro_rules! call_transpose {
            ($name:ident, $last:expr) => {
                call!(
                    cusparse.library,
                    $name(
                        cusparse.handle,
                        rows as i32,
                        cols as i32,
                        nnz as i32,
                        values,
                        offsets,
                        indices,
                        csc_values,
                        csc_offsets,
                        csc_indices,
                        Self::DATA_TYPE,
                        copies_values,
                        BASE_ZERO,
                        algorithm,
                        $last
                    )
                )
            };
        }
        let mut size = 0usize;
        call_transpose!(cusparseCsr2cscEx2_bufferSize, &raw mut size)?;
        let workspace = cusparse.allocate(size)?;
        call_transpose!(cusparseCsr2cscEx2, workspace.pointer)?;
        cusparse.synchronize()
    }

    /// Returns a call that computes A·A with the default algorithm, waits, and returns its entry count.
    pub fn prepare_square(&self) -> CudaResult<impl Fn() -> CudaResult<usize>> {
        let cusparse = self.cusparse;
        let order = self.sizes[0];
        let a = self.create_matrix_descriptor()?;
        let library = &cusparse.library;
        let [alpha, beta] = self.alpha_beta.each_ref();
        Ok(move || {
            let offsets = cusparse.allocate(4 * (order + 1))?;
            let c = self
                .create_descriptor([order, order, 0], [offsets.pointer, null_mut(), null_mut()])?;
            let mut state: Pointer = null_mut();
            call!(library, cusparseSpGEMM_createDescr(&raw mut state))?;
            macro_rules! call_spgemm {
                ($name:ident $(, $last:expr)*) => {
                    call!(library, $name(
                        cusparse.handle, NON_TRANSPOSE, NON_TRANSPOSE, alpha, a, a, beta, c, Self::DATA_TYPE,
                        SPGEMM_DEFAULT, state $(, $last)*
                    ))
                };
            }
            let mut size = 0usize;
            call_spgemm!(cusparseSpGEMM_workEstimation, &raw mut size, null_mut::<c_void>())?;
            let estimation_workspace = cusparse.allocate(size)?;
            call_spgemm!(
                cusparseSpGEMM_workEstimation,
                &raw mut size,
                estimation_workspace.pointer
            )?;
            call_spgemm!(cusparseSpGEMM_compute, &raw mut size, null_mut::<c_void>())?;
            let compute_workspace = cusparse.allocate(size)?;
            call_spgemm!(cusparseSpGEMM_compute, &raw mut size, compute_workspace.pointer)?;

            let [mut rows, mut cols, mut nnz] = [0i64; 3];
            call!(library, cusparseSpMatGetSize(c, &raw mut rows, &raw mut cols, &raw mut nnz))?;
            let nnz = nnz as usize;
            let indices = cusparse.allocate(4 * nnz)?;
            let values = cusparse.allocate(size_of::<T>() * nnz)?;
            call!(
                library,
                cusparseCsrSetPointers(c, offsets.pointer, indices.pointer, values.pointer)
            )?;
            call_spgemm!(cusparseSpGEMM_copy)?;
            cusparse.synchronize()?;
            call!(library, cusparseSpGEMM_destroyDescr(state))?;
            call!(library, cusparseDestroySpMat(c)).map(|()| nnz)
        })
    }
}
