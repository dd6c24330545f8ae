use std::fmt;

use crate::error::{Error, ErrorKind, Result};
use crate::{ffi, sys};

/// Stands in a shape for a dimension that varies between runs.
pub const DYNAMIC: i64 = -1;
/// The maximum of a dimension that has no stated range.
pub const UNBOUNDED: i64 = i64::MAX;

macro_rules! data_types {
    ($($name:ident),*) => {
        /// The type of a tensor's elements. Those narrower than a byte take a byte each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        #[non_exhaustive]
        pub enum DataType { $($name),* }

        const DATA_TYPES: &[DataType] = &[$(DataType::$name),*];
    };
}

// In the order of their numbers in C.
data_types!(
    Bool,
    Uint8,
    Int8,
    Uint16,
    Int16,
    Uint32,
    Int32,
    Uint64,
    Int64,
    Fp16,
    Bf16,
    Fp32,
    Fp64,
    Fp8E4m3fn,
    Fp8E4m3fnuz,
    Fp8E5m2,
    Fp8E5m2fnuz,
    Fp8E8m0,
    Fp4E2m1,
    Uint4,
    Int4,
    Uint2,
    Int2
);

impl DataType {
    pub(crate) fn from_raw(number: i32) -> Result<Self> {
        let unknown =
            || Error::new(ErrorKind::Unsupported, format!("type {number} is newer than this crate"));
        DATA_TYPES.get(number as usize).copied().ok_or_else(unknown)
    }

    /// Bytes per element.
    pub fn size(self) -> usize {
        // SAFETY: it takes any number.
        unsafe { sys::stoker_data_type_size(self as i32) }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: every type has a name.
        formatter.pad(&unsafe { ffi::text(sys::stoker_data_type_name(*self as i32)) })
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust number that tensors can hold. Bools and halves go as the integers of their size: see
/// [`View::reinterpret`](crate::View::reinterpret).
// Every bit pattern is a valid value of these, so the library may write anything to them.
pub trait Element: sealed::Sealed + Copy + Send + Sync + 'static {
    /// Its type in a tensor.
    const TYPE: DataType;
}

macro_rules! elements {
    ($($number:ty => $name:ident),*) => {$(
        impl sealed::Sealed for $number {}
        impl Element for $number { const TYPE: DataType = DataType::$name; }
    )*};
}

elements!(u8 => Uint8, i8 => Int8, u16 => Uint16, i16 => Int16, u32 => Uint32, i32 => Int32);
elements!(u64 => Uint64, i64 => Int64, f32 => Fp32, f64 => Fp64);

/// How an engine computes. Inputs and outputs keep the model's types whichever is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Precision {
    Fp32 = 1,
    Tf32,
    Fp16,
    Bf16,
}

impl Precision {
    pub(crate) fn from_raw(number: i32) -> Result<Self> {
        let known =
            [Self::Fp32, Self::Tf32, Self::Fp16, Self::Bf16].into_iter().find(|&each| each as i32 == number);
        known.ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, format!("precision {number} is newer than this crate"))
        })
    }
}
