use crate::error::{check, Result};
use crate::ffi::Handle;
use crate::sys;

/// Where an engine runs, or where memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// The host.
    Cpu,
    /// The GPU of this index.
    Cuda(i32),
}

impl Device {
    /// `None` is the default.
    pub(crate) fn to_raw(device: impl Into<Option<Self>>) -> sys::stoker_device {
        let (kind, index) = match device.into() {
            None => (sys::STOKER_DEVICE_DEFAULT, 0),
            Some(Self::Cpu) => (sys::STOKER_DEVICE_CPU, 0),
            Some(Self::Cuda(index)) => (sys::STOKER_DEVICE_CUDA, index),
        };
        sys::stoker_device { kind, index }
    }

    pub(crate) fn from_raw(device: sys::stoker_device) -> Self {
        match device.kind {
            sys::STOKER_DEVICE_CUDA => Self::Cuda(device.index),
            _ => Self::Cpu,
        }
    }
}

/// 0 where there is no driver or no GPU.
pub fn gpu_count() -> usize {
    // SAFETY: it has no conditions.
    unsafe { sys::stoker_gpu_count() as usize }
}

/// A `cudaStream_t` or a `CUstream`. Null is CUDA's default stream.
pub type RawStream = sys::stoker_stream;

/// A stream for programs that have no CUDA binding of their own. For the CPU it does nothing.
#[derive(Debug)]
pub struct Stream(Handle<sys::stoker_owned_stream>);

impl Stream {
    /// A stream that does not wait for the default one.
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: the call makes a stream.
        unsafe {
            Handle::create(sys::stoker_owned_stream_free, |out| {
                sys::stoker_owned_stream_create(Device::to_raw(device), out)
            })
        }
        .map(Self)
    }

    /// CUDA's handle, which lasts as long as this does.
    pub fn as_raw(&self) -> RawStream {
        // SAFETY: the handle is live.
        unsafe { sys::stoker_owned_stream_get(self.0.raw()) }
    }

    /// Waits for the work that is queued.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::stoker_owned_stream_synchronize(self.0.raw()) })
    }
}
