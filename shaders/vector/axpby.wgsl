// y = scale * (alpha * x + beta * y) + addend, element by element. A vector whose factor is
// zero is not read.

struct Params {
    alpha: T,
    beta: T,
    len: u32,
    has_scale: u32,
    has_addend: u32,
}

var<storage> x: array<T>;
var<storage> scale: array<T>;
var<storage> addend: array<T>;
var<storage, read_write> y: array<T>;

fn run_workgroup(workgroup: u32, thread: u32) {
    let index = workgroup * WORKGROUP_SIZE + thread;
    if index >= params.len {
        return;
    }
    var value = T();
    if !is_zero(params.alpha) {
        value = multiply(params.alpha, x[index]);
    }
    if !is_zero(params.beta) {
        value += multiply(params.beta, y[index]);
    }
    if params.has_scale != 0u {
        value = multiply(value, scale[index]);
    }
    if params.has_addend != 0u {
        value += addend[index];
    }
    y[index] = value;
}
