use std::ffi::CString;
use std::ptr;

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{self, Handle};
use crate::{sys, Tensor};

pub(crate) type ValueHandle = Handle<sys::stoker_value>;

/// An argument or a result of a [`Module`](crate::Module).
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Double(f64),
    String(String),
    Tensor(Tensor),
    Tuple(Vec<Value>),
    List(Vec<Value>),
    /// Keys and values, in order.
    Dict(Vec<(Value, Value)>),
    /// An instance of a TorchScript class, such as "__torch__.Box".
    Object {
        class_name: String,
        attributes: Vec<(String, Value)>,
    },
}

macro_rules! conversions {
    ($($from:ty => $kind:ident),*) => {$(
        impl From<$from> for Value {
            fn from(content: $from) -> Self { Self::$kind(content.into()) }
        }
    )*};
}

conversions!(bool => Bool, i32 => Int, i64 => Int, f64 => Double, &str => String, String => String);
conversions!(Tensor => Tensor, Vec<Value> => List);

/// # Safety
/// Where `make` succeeds, it must have written a new value.
pub(crate) unsafe fn create(
    make: impl FnOnce(*mut *mut sys::stoker_value) -> sys::stoker_status,
) -> Result<ValueHandle> {
    // SAFETY: the caller's promise.
    unsafe { Handle::create(sys::stoker_value_free, make) }
}

/// Values as C's, with their names where they have them.
pub(crate) struct Arguments(Vec<(Option<CString>, ValueHandle)>);

impl Arguments {
    pub fn new<'a>(values: impl IntoIterator<Item = (Option<&'a str>, &'a Value)>) -> Result<Self> {
        let convert = |(name, value): (Option<&str>, &Value)| {
            Ok((name.map(ffi::c_string).transpose()?, value.to_raw()?))
        };
        values.into_iter().map(convert).collect::<Result<_>>().map(Self)
    }

    fn unnamed<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<Self> {
        Self::new(values.into_iter().map(|value| (None, value)))
    }

    /// They point into `self`, as do the `values`.
    pub fn raw(&self) -> Vec<sys::stoker_argument> {
        let name = |name: &Option<CString>| name.as_ref().map_or(ptr::null(), |name| name.as_ptr());
        self.0
            .iter()
            .map(|(each, value)| sys::stoker_argument { name: name(each), value: value.raw() })
            .collect()
    }

    fn values(&self) -> Vec<*const sys::stoker_value> {
        self.0.iter().map(|(_, value)| value.raw().cast_const()).collect()
    }
}

impl Value {
    /// The tensor, or an error that says what it is instead.
    pub fn into_tensor(self) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            other => Err(Error::argument(format!("{other:?} is not a tensor"))),
        }
    }

    pub(crate) fn to_raw(&self) -> Result<ValueHandle> {
        // SAFETY: each call makes a value, which holds its own share of its parts.
        unsafe {
            match self {
                Self::None => create(|out| sys::stoker_value_none(out)),
                Self::Bool(content) => create(|out| sys::stoker_value_bool(*content, out)),
                Self::Int(content) => create(|out| sys::stoker_value_int(*content, out)),
                Self::Double(content) => create(|out| sys::stoker_value_double(*content, out)),
                Self::String(text) => {
                    create(|out| sys::stoker_value_string(text.as_ptr().cast(), text.len(), out))
                }
                Self::Tensor(tensor) => create(|out| sys::stoker_value_tensor(tensor.handle.raw(), out)),
                Self::Tuple(items) | Self::List(items) => {
                    let make = if matches!(self, Self::Tuple(_)) {
                        sys::stoker_value_tuple
                    } else {
                        sys::stoker_value_list
                    };
                    let parts = Arguments::unnamed(items)?;
                    create(|out| make(parts.values().as_ptr(), items.len(), out))
                }
                Self::Dict(entries) => {
                    let keys = Arguments::unnamed(entries.iter().map(|entry| &entry.0))?;
                    let items = Arguments::unnamed(entries.iter().map(|entry| &entry.1))?;
                    create(|out| {
                        sys::stoker_value_dict(
                            keys.values().as_ptr(),
                            items.values().as_ptr(),
                            entries.len(),
                            out,
                        )
                    })
                }
                Self::Object { class_name, attributes } => {
                    let class_name = ffi::c_string(class_name.as_str())?;
                    let parts =
                        Arguments::new(attributes.iter().map(|(name, value)| (Some(name.as_str()), value)))?;
                    create(|out| {
                        sys::stoker_value_object(
                            class_name.as_ptr(),
                            parts.raw().as_ptr(),
                            attributes.len(),
                            out,
                        )
                    })
                }
            }
        }
    }

    pub(crate) fn from_raw(handle: &ValueHandle) -> Result<Self> {
        let raw = handle.raw();
        // SAFETY: the handle is live, and its texts are copied at once.
        unsafe {
            Ok(match sys::stoker_value_kind_of(raw) {
                sys::STOKER_VALUE_NONE => Self::None,
                sys::STOKER_VALUE_BOOL => {
                    Self::Bool(ffi::output(false, |out| sys::stoker_value_as_bool(raw, out))?)
                }
                sys::STOKER_VALUE_INT => Self::Int(ffi::output(0, |out| sys::stoker_value_as_int(raw, out))?),
                sys::STOKER_VALUE_DOUBLE => {
                    Self::Double(ffi::output(0.0, |out| sys::stoker_value_as_double(raw, out))?)
                }
                sys::STOKER_VALUE_STRING => Self::String(string_of(handle)?),
                sys::STOKER_VALUE_TENSOR => {
                    Self::Tensor(Tensor::adopt(Handle::create(sys::stoker_tensor_free, |out| {
                        sys::stoker_value_as_tensor(raw, out)
                    })?)?)
                }
                sys::STOKER_VALUE_TUPLE => Self::Tuple(items_of(handle)?),
                sys::STOKER_VALUE_LIST => Self::List(items_of(handle)?),
                sys::STOKER_VALUE_DICT => Self::Dict(entries_of(handle, Self::from_raw)?),
                sys::STOKER_VALUE_OBJECT => Self::Object {
                    class_name: ffi::text(ffi::output(ptr::null(), |out| {
                        sys::stoker_value_class_name(raw, out)
                    })?),
                    attributes: entries_of(handle, string_of)?,
                },
                kind => {
                    return Err(Error::new(
                        ErrorKind::Unsupported,
                        format!("value kind {kind} is newer than this crate"),
                    ))
                }
            })
        }
    }
}

pub(crate) fn string_of(handle: &ValueHandle) -> Result<String> {
    let mut size = 0;
    // SAFETY: the handle is live, and owns that many bytes of text.
    unsafe {
        let text = ffi::output(ptr::null(), |out| sys::stoker_value_as_string(handle.raw(), out, &mut size))?;
        Ok(String::from_utf8_lossy(ffi::slice(text.cast(), size)).into_owned())
    }
}

fn items_of(handle: &ValueHandle) -> Result<Vec<Value>> {
    // SAFETY: the handle is live, and each item is a new value.
    unsafe {
        let size = ffi::output(0, |out| sys::stoker_value_size(handle.raw(), out))?;
        (0..size)
            .map(|index| Value::from_raw(&create(|out| sys::stoker_value_item(handle.raw(), index, out))?))
            .collect()
    }
}

pub(crate) fn entries_of<Key>(
    handle: &ValueHandle,
    read: fn(&ValueHandle) -> Result<Key>,
) -> Result<Vec<(Key, Value)>> {
    // SAFETY: the handle is live, and each key is a new value.
    let key = |index| unsafe { create(|out| sys::stoker_value_key(handle.raw(), index, out)) };
    items_of(handle)?.into_iter().enumerate().map(|(index, item)| Ok((read(&key(index)?)?, item))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_goes_to_c_and_back() -> Result<()> {
        let attributes = vec![("corners".into(), Tensor::from_vec(vec![1_i32, 2], &[2])?.into())];
        let object = Value::Object { class_name: "__torch__.Box".into(), attributes };
        let scalars = vec![Value::None, true.into(), 3.into(), 0.5.into(), "a\0é".into()];
        let value =
            Value::Tuple(vec![scalars.into(), Value::Dict(vec![(7.into(), object)]), Value::Tuple(vec![])]);
        assert_eq!(format!("{:?}", Value::from_raw(&value.to_raw()?)?), format!("{value:?}"));
        Ok(())
    }
}
