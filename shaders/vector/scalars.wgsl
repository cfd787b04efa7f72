// Interprets a solver's scalar instructions, on one thread. `Opcode` in `src/backend/program.rs` defines
// them, and the host passes their codes and the fixed registers as constants.

// The operation, the target, and the two operands.
var<storage> instructions: array<vec4<u32>>;

fn compute_scalar(op: u32, left: T, right: T) -> T {
    switch op {
        case OP_ADD: { return left + right; }
        case OP_SUBTRACT: { return left - right; }
        case OP_MULTIPLY: { return multiply(left, right); }
        case OP_DIVIDE: { return divide(left, right); }
        case OP_CONJUGATE: { return conjugate(left); }
        case OP_REAL_PART: { return from_real(re(left)); }
        case OP_HYPOT: { return from_real(hypot(magnitude(left), magnitude(right))); }
        case OP_SQRT: { return select(from_real(sqrt(abs(re(left)))), T(), re(left) < Real()); }
        case OP_MIN: { return select(left, right, re(right) < re(left)); }
        default: { return select(left, right, re(right) > re(left)); }
    }
}

fn run_instructions(start: u32, end: u32) {
    for (var index = start; index < end; index++) {
        let instruction = instructions[index];
        let op = instruction.x;
        let status = get_register(STATUS);
        let left = get_register(instruction.z);
        let right = get_register(instruction.w);
        let is_status_in_range = re(left) <= re(status) && re(status) <= re(right);
        if op == OP_RESUME {
            if is_zero(status) || is_status_in_range {
                set_register(instruction.y, status);
                set_register(STATUS, T());
            }
        } else if op == OP_LATCH_FAILURE {
            if !is_status_in_range {
                for (var offset = 0u; offset < SUMMARY_LEN; offset++) {
                    set_register(FAILURE_SUMMARY + offset, get_register(offset));
                }
                set_register(FAILURE_COUNT, from_real(Real((u32(re(get_register(FAILURE_COUNT))) + 1u) % FAILURE_COUNT_MODULUS)));
            }
        } else if !is_zero(status) {
            continue;
        } else if op == OP_STOP_UNLESS_BELOW {
            set_register(STATUS, select(get_register(instruction.y), T(), re(left) < re(right)));
        } else if op == OP_RECORD {
            set_register(HISTORY + u32(re(get_register(COUNT))) % HISTORY_LEN, left);
            set_register(COUNT, get_register(COUNT) + from_real(Real(1)));
        } else {
            set_register(instruction.y, compute_scalar(op, left, right));
        }
    }
}
