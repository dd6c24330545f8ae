use std::fmt;

use crate::{ffi, sys};

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// The kind of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, type, shape, pointer or option that the call cannot take.
    InvalidArgument,
    /// A malformed model.
    InvalidModel,
    /// A plan that is damaged, cut short, too new or made for another GPU.
    InvalidPlan,
    /// Valid, but beyond what Stoker does.
    Unsupported,
    /// A file or a reader failed.
    Io,
    /// A GPU, its driver or one of its libraries is missing or failed.
    Device,
    /// The host or the device has no room.
    OutOfMemory,
    /// A check inside the model failed, such as an index out of range.
    RunFailed,
    /// A [`Canceller`](crate::Canceller) ended the run.
    Cancelled,
    /// A bug in Stoker.
    Internal,
}

/// A failure. It displays as a message that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: sys::stoker_status) -> Result<()> {
    use ErrorKind::*;
    const KINDS: [ErrorKind; 9] = [
        InvalidArgument,
        InvalidModel,
        InvalidPlan,
        Unsupported,
        Io,
        Device,
        OutOfMemory,
        RunFailed,
        Cancelled,
    ];
    if status == sys::STOKER_OK {
        return Ok(());
    }
    // SAFETY: the message is never null, and lasts until this thread's next failure.
    let message = unsafe { ffi::text(sys::stoker_last_error()) };
    Err(Error::new(KINDS.get(status as usize - 1).copied().unwrap_or(Internal), message))
}
