//! What every wrapper needs at the edge of the C interface.

use std::ffi::{c_char, CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use crate::error::{check, Error, Result};
use crate::sys;

/// An object of the C interface, which is freed with its handle.
#[derive(Debug)]
pub struct Handle<T> {
    raw: *mut T,
    free: unsafe extern "C" fn(*mut T),
}

// SAFETY: any thread may use or free an object. Calls that must not overlap take their wrapper by `&mut`.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// # Safety
    /// `raw` must be the caller's to pass to `free`.
    pub unsafe fn adopt(raw: *mut T, free: unsafe extern "C" fn(*mut T)) -> Self {
        Self { raw, free }
    }

    /// # Safety
    /// Where `make` succeeds, it must have written a new object that `free` frees.
    pub unsafe fn create(
        free: unsafe extern "C" fn(*mut T),
        make: impl FnOnce(*mut *mut T) -> sys::stoker_status,
    ) -> Result<Self> {
        Ok(Self { raw: output(ptr::null_mut(), make)?, free })
    }

    pub fn raw(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: both constructors require it.
        unsafe { (self.free)(self.raw) }
    }
}

/// What a call writes through its last parameter.
pub fn output<T>(mut value: T, call: impl FnOnce(*mut T) -> sys::stoker_status) -> Result<T> {
    check(call(&mut value)).map(|()| value)
}

pub fn c_string(bytes: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::argument("a name or a path holds a zero byte"))
}

pub fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}

pub fn shape(dims: &[i64]) -> sys::stoker_shape {
    sys::stoker_shape { dims: dims.as_ptr(), rank: dims.len() }
}

/// # Safety
/// `text` must end with a zero.
pub unsafe fn text(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// # Safety
/// As for `slice::from_raw_parts`, except that C may give null for nothing.
pub unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(first, count) }
}
