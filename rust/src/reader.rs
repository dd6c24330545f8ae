//! Lets the library read from a `Read`.

use std::ffi::c_void;
use std::io::{self, Read};
use std::mem::size_of;
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice, thread};

use crate::error::{Error, ErrorKind, Result};
use crate::sys;

struct Source<'a> {
    read: &'a mut dyn Read,
    /// An error or a panic, neither of which can pass through C.
    failure: Option<thread::Result<io::Error>>,
}

unsafe extern "C" fn read_next(user: *mut c_void, _offset: u64, to: *mut c_void, bytes: usize) -> i64 {
    // A `Read` may look at its buffer, so that must be initialised. The limit keeps short reads cheap.
    let bytes = bytes.min(256 << 10);
    // SAFETY: `user` is the source of `with_reader`, on its thread, and `to` has room for `bytes`.
    let (source, buffer) = unsafe {
        ptr::write_bytes(to.cast::<u8>(), 0, bytes);
        (&mut *user.cast::<Source>(), slice::from_raw_parts_mut(to.cast(), bytes))
    };
    loop {
        source.failure = Some(match panic::catch_unwind(AssertUnwindSafe(|| source.read.read(buffer))) {
            Ok(Ok(count)) if count <= bytes => return count as i64,
            Ok(Ok(_)) => Ok(io::Error::other("it gave more than its buffer holds")),
            Ok(Err(error)) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(Err(error)) => Ok(error),
            Err(panic) => Err(panic),
        });
        return -1;
    }
}

/// Calls `work` with a forward reader, which it must not keep.
pub fn with_reader<T>(mut read: impl Read, work: impl FnOnce(&sys::stoker_reader) -> Result<T>) -> Result<T> {
    let mut source = Source { read: &mut read, failure: None };
    let result = work(&sys::stoker_reader {
        struct_size: size_of::<sys::stoker_reader>(),
        read_at: Some(read_next),
        user: ptr::from_mut(&mut source).cast(),
        access: sys::STOKER_ACCESS_FORWARD,
        size: 0,
    });
    match source.failure {
        None => result,
        Some(Ok(error)) => Err(Error::new(ErrorKind::Io, format!("the reader failed: {error}"))),
        Some(Err(panic)) => panic::resume_unwind(panic),
    }
}
