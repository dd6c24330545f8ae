use std::collections::BTreeMap;
use std::ffi::CString;
use std::mem::size_of;
use std::path::Path;

use crate::error::Result;
use crate::{ffi, sys, DataType, Device, Engine, Precision};

/// The shapes that an input may take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeRange {
    /// The least.
    pub min: Vec<i64>,
    /// The one that kernels are chosen for.
    pub opt: Vec<i64>,
    /// The largest.
    pub max: Vec<i64>,
}

impl ShapeRange {
    /// A range.
    pub fn new(min: &[i64], opt: &[i64], max: &[i64]) -> Self {
        Self { min: min.into(), opt: opt.into(), max: max.into() }
    }

    /// One shape.
    pub fn fixed(shape: &[i64]) -> Self {
        Self::new(shape, shape, shape)
    }
}

/// How a model is compiled.
#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// The default is the calling thread's current GPU where there is one, else the CPU.
    pub device: Option<Device>,
    /// The default is the model's own.
    pub precision: Option<Precision>,
    /// By input. A dynamic dimension that is left out takes any size.
    pub shapes: BTreeMap<String, ShapeRange>,
    /// Types that inputs and outputs take in place of the model's.
    pub io_types: BTreeMap<String, DataType>,
    /// Whether GPU kernels are chosen by measurement. The default is yes for an engine and no for a module.
    pub tune: Option<bool>,
    /// CPU threads. 0 means all that the process may use.
    pub threads: u16,
    /// Nodes that stay in fp32 under a lower precision.
    pub keep_fp32: Vec<String>,
    /// An architecture such as "sm_87" to build for without that GPU. The engine can then be saved, not run.
    pub gpu: Option<String>,
    /// Makes sure that the plan needs no NVIDIA library but the driver.
    pub driver_only: bool,
}

impl BuildOptions {
    /// Calls `work` with the options as C's, which it must not keep.
    pub(crate) fn with_raw<T>(
        &self,
        work: impl FnOnce(&sys::stoker_build_options) -> Result<T>,
    ) -> Result<T> {
        let mut texts: Vec<CString> = Vec::new();
        let mut keep = |text: &str| {
            texts.push(ffi::c_string(text)?);
            Ok(texts[texts.len() - 1].as_ptr())
        };
        let mut shapes = Vec::new();
        for (name, range) in &self.shapes {
            let [min, opt, max] = [&range.min, &range.opt, &range.max].map(|dims| ffi::shape(dims));
            shapes.push(sys::stoker_shape_range { name: keep(name)?, min, opt, max });
        }
        let mut io_types = Vec::new();
        for (name, &data_type) in &self.io_types {
            io_types.push(sys::stoker_io_type { name: keep(name)?, type_: data_type as i32 });
        }
        let keep_fp32 = self.keep_fp32.iter().map(|node| keep(node)).collect::<Result<Vec<_>>>()?;
        work(&sys::stoker_build_options {
            struct_size: size_of::<sys::stoker_build_options>(),
            device: Device::to_raw(self.device),
            precision: self.precision.map_or(sys::STOKER_PRECISION_DEFAULT, |precision| precision as i32),
            tune: match self.tune {
                None => sys::STOKER_TUNE_DEFAULT,
                Some(true) => sys::STOKER_TUNE_ON,
                Some(false) => sys::STOKER_TUNE_OFF,
            },
            threads: self.threads.into(),
            driver_only: self.driver_only,
            portable_kernels: false,
            shapes: shapes.as_ptr(),
            shape_count: shapes.len(),
            io_types: io_types.as_ptr(),
            io_type_count: io_types.len(),
            keep_fp32: keep_fp32.as_ptr(),
            keep_fp32_count: keep_fp32.len(),
            gpu: keep(self.gpu.as_deref().unwrap_or_default())?,
        })
    }
}

impl Engine {
    /// Compiles a model's file. Its format is recognised by content.
    pub fn build(path: impl AsRef<Path>, options: &BuildOptions) -> Result<Self> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the call makes an engine, and keeps none of its arguments.
        options.with_raw(|options| unsafe {
            Self::create(|out| sys::stoker_build_file(path.as_ptr(), options, out))
        })
    }

    /// Compiles a model that is in memory, and has no external data.
    pub fn build_from_bytes(model: &[u8], options: &BuildOptions) -> Result<Self> {
        // SAFETY: as in `build`.
        options.with_raw(|options| unsafe {
            Self::create(|out| sys::stoker_build_memory(model.as_ptr().cast(), model.len(), options, out))
        })
    }
}
