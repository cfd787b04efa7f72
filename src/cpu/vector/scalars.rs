//! Runs a solver program's scalar instructions. `shaders/vector/scalars.wgsl` does the same on a GPU.

use crate::backend::program::{
    COUNT, FAILURE_COUNT, FAILURE_COUNT_MODULUS, FAILURE_SUMMARY, HISTORY, HISTORY_LEN,
    Instruction, Opcode, STATUS, SUMMARY_LEN,
};
use crate::scalar::Scalar;

pub(super) fn run_instructions<T: Scalar>(instructions: &[Instruction], registers: &mut [T]) {
    for &Instruction { op, target, left, right } in instructions {
        let status = registers[STATUS as usize];
        let target = target as usize;
        let [left, right] = [left, right].map(|register| registers[register as usize]);
        let [left_re, right_re] = [left, right].map(|value| value.to_parts().0);
        let is_status_in_range = || (left_re..=right_re).contains(&status.to_parts().0);
        registers[target] = match op {
            Opcode::Resume if status == T::ZERO || is_status_in_range() => {
                registers[STATUS as usize] = T::ZERO;
                status
            }
            Opcode::LatchFailure if !is_status_in_range() => {
                registers.copy_within(..SUMMARY_LEN as usize, FAILURE_SUMMARY as usize);
                let count = registers[FAILURE_COUNT as usize].to_parts().0 as u32;
                registers[FAILURE_COUNT as usize] =
                    T::from_f64(((count + 1) % FAILURE_COUNT_MODULUS).into());
                continue;
            }
            _ if status != T::ZERO => continue,
            Opcode::Add => left + right,
            Opcode::Subtract => left - right,
            Opcode::Multiply => left * right,
            Opcode::Divide if right == T::ZERO => T::ZERO,
            Opcode::Divide => left.divide_robustly(right),
            Opcode::Conjugate => left.conjugate(),
            Opcode::RealPart => T::from_f64(left_re),
            Opcode::Hypot => T::from_f64(left.magnitude().hypot(right.magnitude())),
            Opcode::Sqrt => T::from_f64(if left_re < 0.0 { 0.0 } else { left_re.sqrt() }),
            Opcode::Min if right_re < left_re => right,
            Opcode::Max if right_re > left_re => right,
            Opcode::Min | Opcode::Max => left,
            Opcode::StopUnlessBelow if left_re < right_re => continue,
            Opcode::StopUnlessBelow => {
                registers[STATUS as usize] = registers[target];
                continue;
            }
            Opcode::Record => {
                let count = registers[COUNT as usize].to_parts().0 as u32;
                registers[(HISTORY + count % HISTORY_LEN) as usize] = left;
                registers[COUNT as usize] += T::ONE;
                continue;
            }
            Opcode::Resume | Opcode::LatchFailure => continue,
        };
    }
}
