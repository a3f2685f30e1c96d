//! `bit`: operations on 32-bit integers, as LuaBitOp defines them.

use crate::script::bridge::{Result, Stack};
use crate::script::host::Host;

pub fn push_module(lua: &mut Stack) -> Result<()> {
    lua.push_table(0, 32)?;
    lua.set_inlined(-1, "tobit", |lua, _| unary(lua, |bits| bits))?;
    lua.set_inlined(-1, "bnot", |lua, _| unary(lua, |bits| !bits))?;
    lua.set_inlined(-1, "bswap", |lua, _| unary(lua, u32::swap_bytes))?;
    lua.set_inlined(-1, "band", |lua, _| fold(lua, |left, right| left & right))?;
    lua.set_inlined(-1, "bor", |lua, _| fold(lua, |left, right| left | right))?;
    lua.set_inlined(-1, "bxor", |lua, _| fold(lua, |left, right| left ^ right))?;
    lua.set_inlined(-1, "lshift", |lua, _| shift(lua, u32::wrapping_shl))?;
    lua.set_inlined(-1, "rshift", |lua, _| shift(lua, u32::wrapping_shr))?;
    lua.set_inlined(-1, "arshift", |lua, _| {
        shift(lua, |bits, by| (bits as i32).wrapping_shr(by) as u32)
    })?;
    lua.set_inlined(-1, "rol", |lua, _| shift(lua, u32::rotate_left))?;
    lua.set_inlined(-1, "ror", |lua, _| shift(lua, u32::rotate_right))?;
    lua.set_inlined(-1, "tohex", tohex)
}

/// The number rounded to the nearest integer, modulo 2^32.
#[inline(always)]
fn operand(lua: &Stack, slot: i32) -> Result<u32> {
    // Adding this leaves the integer in the low bits of the significand.
    const ALIGNER: f64 = ((1u64 << 52) + (1 << 51)) as f64;
    Ok((lua.expect_number(slot)? + ALIGNER).to_bits() as u32)
}

#[inline(always)]
fn signed_result(lua: &mut Stack, bits: u32) -> Result<i32> {
    lua.push_number((bits as i32).into()).map(|()| 1)
}

#[inline(always)]
fn unary(lua: &mut Stack, operation: impl Fn(u32) -> u32) -> Result<i32> {
    signed_result(lua, operation(operand(lua, 1)?))
}

#[inline(always)]
fn shift(lua: &mut Stack, operation: impl Fn(u32, u32) -> u32) -> Result<i32> {
    signed_result(lua, operation(operand(lua, 1)?, operand(lua, 2)?))
}

#[inline(always)]
fn fold(lua: &mut Stack, operation: impl Fn(u32, u32) -> u32) -> Result<i32> {
    let mut bits = operand(lua, 1)?;
    for slot in (2..=lua.arguments()).rev() {
        bits = operation(bits, operand(lua, slot)?);
    }
    signed_result(lua, bits)
}

/// A negative width asks for capitals.
fn tohex(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    let bits = operand(lua, 1)?;
    let width = if lua.arguments() < 2 { 8 } else { operand(lua, 2)? as i32 };
    let alphabet = if width < 0 { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    let digits: [u8; 8] = std::array::from_fn(|at| alphabet[(bits >> (28 - 4 * at)) as usize & 15]);
    lua.push_bytes(&digits[8 - width.unsigned_abs().min(8) as usize..]).map(|()| 1)
}
