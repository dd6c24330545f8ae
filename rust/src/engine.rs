use std::io::Read;
use std::mem::size_of;
use std::path::Path;
use std::sync::Arc;

use crate::error::{check, Result};
use crate::ffi::{self, Handle};
use crate::{reader, sys, Context, Device, PlanInfo};

/// How a plan is loaded.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions {
    /// The default is of the kind that the plan was built for.
    pub device: Option<Device>,
    /// CPU threads. 0 means what the plan was built with.
    pub threads: u16,
}

impl LoadOptions {
    fn to_raw(self) -> sys::stoker_load_options {
        sys::stoker_load_options {
            struct_size: size_of::<sys::stoker_load_options>(),
            device: Device::to_raw(self.device),
            threads: self.threads.into(),
        }
    }
}

/// One compiled plan with its weights. It never changes, so threads may share it. Clones share the plan.
#[derive(Clone, Debug)]
pub struct Engine {
    handle: Arc<Handle<sys::stoker_engine>>,
    info: Arc<PlanInfo>,
}

impl Engine {
    /// # Safety
    /// Where `make` succeeds, it must have written a new engine.
    pub(crate) unsafe fn create(
        make: impl FnOnce(*mut *mut sys::stoker_engine) -> sys::stoker_status,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let handle = Handle::create(sys::stoker_engine_free, make)?;
            let info = PlanInfo::from_raw(&*sys::stoker_engine_info(handle.raw()))?;
            Ok(Self { handle: Arc::new(handle), info: Arc::new(info) })
        }
    }

    pub(crate) fn raw(&self) -> *const sys::stoker_engine {
        self.handle.raw()
    }

    /// Loads a plan's file.
    pub fn load(path: impl AsRef<Path>, options: LoadOptions) -> Result<Self> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the call makes an engine, and keeps none of its arguments.
        unsafe { Self::create(|out| sys::stoker_load_file(path.as_ptr(), &options.to_raw(), out)) }
    }

    /// Loads a plan from memory, which it keeps no hold on.
    pub fn from_bytes(plan: &[u8], options: LoadOptions) -> Result<Self> {
        // SAFETY: as in `load`.
        unsafe {
            Self::create(|out| {
                sys::stoker_load_memory(plan.as_ptr().cast(), plan.len(), &options.to_raw(), out)
            })
        }
    }

    /// Loads a plan as it is read, up to its end, with no whole copy on the host.
    pub fn from_reader(plan: impl Read, options: LoadOptions) -> Result<Self> {
        // SAFETY: as in `load`.
        reader::with_reader(plan, |reader| unsafe {
            Self::create(|out| sys::stoker_load_reader(reader, &options.to_raw(), out))
        })
    }

    /// Writes the plan. After a failure, a file that was already there is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the handle is live.
        check(unsafe { sys::stoker_engine_save(self.raw(), path.as_ptr()) })
    }

    /// The plan's bytes.
    pub fn serialize(&self) -> Result<Vec<u8>> {
        // SAFETY: the handle is live, and the buffer has that size.
        unsafe {
            let mut bytes = vec![0_u8; sys::stoker_engine_serialized_bytes(self.raw())];
            check(sys::stoker_engine_serialize(self.raw(), bytes.as_mut_ptr().cast(), bytes.len()))?;
            Ok(bytes)
        }
    }

    /// Its bindings, memory and steps.
    pub fn info(&self) -> &PlanInfo {
        &self.info
    }

    /// Where it runs. One that was built for a named `gpu` can only be saved, and gives an error.
    pub fn device(&self) -> Result<Device> {
        // SAFETY: the handle is live.
        ffi::output(Device::to_raw(None), |out| unsafe { sys::stoker_engine_device(self.raw(), out) })
            .map(Device::from_raw)
    }

    /// What one thread needs to run it.
    pub fn create_context(&self) -> Result<Context> {
        Context::new(self, 0)
    }

    /// The same, for a context that may allocate at most `bytes` to work in.
    pub fn create_context_within(&self, bytes: std::num::NonZeroUsize) -> Result<Context> {
        Context::new(self, bytes.get())
    }
}
