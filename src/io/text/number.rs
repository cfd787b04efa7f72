//! Number parsers. Each consumes one token, and names it `field_name` in its error message.
//!
//! Cold paths take a copy of the cursor, so that the caller's cursor can stay in registers.

use atoi::{FromRadix10, FromRadix10Checked};
use fast_float2::FastFloat;

use super::{Cursor, quote_token};
use crate::scalar::{ElementType, Scalar, Value};

/// No number of this many digits overflows `u64`.
const MAX_DIGITS: usize = 19;
/// Spreadsheets save integers from here on in scientific notation, which drops digits.
const MAX_FLOAT_ID: f64 = 1e11;

/// Parses a non-negative integer of at most [`MAX_DIGITS`] digits.
#[inline(always)]
pub(in crate::io) fn parse_unsigned(
    cursor: &mut Cursor<'_>,
    field_name: &str,
) -> Result<u64, String> {
    let sign_len = usize::from(cursor.peek() == Some(b'+'));
    match u64::from_radix_10(&cursor.0[sign_len..cursor.0.len().min(sign_len + MAX_DIGITS)]) {
        (value, digit_count @ 1..) if cursor.try_skip_token(sign_len + digit_count) => Ok(value),
        _ => Err(format_parse_error(*cursor, field_name, "a non-negative integer below 10^19")),
    }
}

/// Parses a vertex id. It may be a hash, so it has the full range of `u64`.
#[inline(always)]
pub(in crate::io) fn parse_id(cursor: &mut Cursor<'_>, field_name: &str) -> Result<u64, String> {
    if let (Some(id), digit_count @ 1..) = u64::from_radix_10_checked(cursor.0)
        && cursor.try_skip_token(digit_count)
    {
        return Ok(id);
    }
    // `numpy.savetxt` writes integers as floats.
    let start = *cursor;
    match parse_float::<f64>(cursor, field_name) {
        Ok(id) if id.fract() == 0.0 && (0.0..MAX_FLOAT_ID).contains(&id) => Ok(id as u64),
        _ => Err(format_parse_error(start, field_name, "a non-negative integer below 2^64")),
    }
}

/// Parses a float directly in the precision of `T`, which avoids double rounding.
#[inline(always)]
pub(in crate::io) fn parse_real<T: Scalar>(
    cursor: &mut Cursor<'_>,
    field_name: &str,
) -> Result<f64, String> {
    if T::Real::TYPE == ElementType::F64 {
        return parse_float(cursor, field_name);
    }
    let mut start = *cursor;
    let value: f32 = parse_float(cursor, field_name)?;
    if value.is_infinite() && parse_float::<f64>(&mut { start }, field_name)?.is_finite() {
        return Err(format!("{field_name} {} overflows f32", quote_token(start.next_token())));
    }
    Ok(value.into())
}

#[inline(always)]
fn parse_float<F: FastFloat>(cursor: &mut Cursor<'_>, field_name: &str) -> Result<F, String> {
    cursor.peek();
    match fast_float2::parse_partial(cursor.0) {
        Ok((value, len)) if cursor.try_skip_token(len) => Ok(value),
        _ => {
            let start = *cursor;
            parse_fortran_float(cursor.next_token())
                .ok_or_else(|| format_parse_error(start, field_name, "a number"))
        }
    }
}

/// Fortran writes the exponent of a double with D, and one of three digits with no letter at all:
/// `0.1-100`.
#[cold]
fn parse_fortran_float<F: FastFloat>(token: &[u8]) -> Option<F> {
    let mut normalized: Vec<_> =
        token.iter().map(|&byte| if matches!(byte, b'd' | b'D') { b'e' } else { byte }).collect();
    if let [mantissa @ .., b'+' | b'-', b'1'..=b'9', b'0'..=b'9', b'0'..=b'9'] = token
        && mantissa.contains(&b'.')
        && !mantissa.iter().any(u8::is_ascii_alphabetic)
    {
        normalized.insert(mantissa.len(), b'e');
    }
    fast_float2::parse(normalized).ok()
}

#[cold]
fn format_parse_error(mut cursor: Cursor<'_>, field_name: &str, expected: &str) -> String {
    let token = cursor.next_token();
    if token.is_empty() {
        return format!("{field_name} is missing");
    }
    let hint = if token.contains(&b',') {
        " (use a decimal point, and separate numbers by whitespace)"
    } else {
        ""
    };
    format!("{field_name} is {}, but must be {expected}{hint}", quote_token(token))
}
