use std::collections::BTreeMap;
use std::ffi::c_char;
use std::path::Path;

use crate::error::Result;
use crate::ffi::{self, Handle};
use crate::{sys, DataType, Precision};

/// An input or an output of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The model's name for it.
    pub name: String,
    /// The type of its elements.
    pub data_type: DataType,
    /// [`DYNAMIC`](crate::DYNAMIC) stands for each dimension that varies.
    pub shape: Vec<i64>,
    /// The least shape.
    pub min: Vec<i64>,
    /// The shape that kernels were chosen for.
    pub opt: Vec<i64>,
    /// The largest shape, with [`UNBOUNDED`](crate::UNBOUNDED) where none was stated.
    pub max: Vec<i64>,
    /// At the maximum, where there is one.
    pub bytes_per_sample: Option<usize>,
    /// Whether only the run can tell this output's shape.
    pub is_sized_by_data: bool,
}

/// One piece of work for the device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The kind of kernel, such as "conv".
    pub kind: String,
    /// The model's nodes that it computes.
    pub nodes: Vec<String>,
}

/// What a plan says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanInfo {
    /// "cpu", or an architecture such as "sm_90".
    pub target: String,
    /// How it computes.
    pub precision: Precision,
    /// In the model's order.
    pub inputs: Vec<Binding>,
    /// In the model's order.
    pub outputs: Vec<Binding>,
    /// The batch's minimum, optimum and maximum.
    pub batch: [i64; 3],
    /// The memory that an engine takes.
    pub weight_bytes: usize,
    /// The memory that each context takes.
    pub scratch_bytes: usize,
    /// Whether `infer_async` never waits or allocates.
    pub is_async: bool,
    /// Whether a context carries values from each run to the next.
    pub has_state: bool,
    /// The NVIDIA libraries that it needs besides the driver.
    pub libraries: Vec<String>,
    /// The model's own.
    pub metadata: BTreeMap<String, String>,
    /// In the order that they run.
    pub steps: Vec<Step>,
}

impl PlanInfo {
    /// Reads only the description in a plan's file, and needs no device.
    pub fn inspect(path: impl AsRef<Path>) -> Result<Self> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the call makes a description.
        unsafe {
            let info = Handle::create(sys::stoker_plan_info_free, |out| {
                sys::stoker_inspect_file(path.as_ptr(), out)
            })?;
            Self::from_raw(&*info.raw())
        }
    }

    /// # Safety
    /// `info` must be the library's. So must the arguments of the functions below.
    pub(crate) unsafe fn from_raw(info: &sys::stoker_plan_info) -> Result<Self> {
        // SAFETY: each array has the count that comes with it.
        unsafe {
            let bindings = ffi::slice(info.bindings, info.input_count + info.output_count);
            let mut inputs = bindings.iter().map(|&each| binding(&*each)).collect::<Result<Vec<_>>>()?;
            let keys = texts(info.metadata_keys, info.metadata_count);
            Ok(Self {
                target: ffi::text(info.target),
                precision: Precision::from_raw(info.precision)?,
                outputs: inputs.split_off(info.input_count),
                inputs,
                batch: [info.min_batch, info.opt_batch, info.max_batch],
                weight_bytes: info.weight_bytes,
                scratch_bytes: info.scratch_bytes,
                is_async: info.is_async,
                has_state: info.has_state,
                libraries: texts(info.libraries, info.library_count),
                metadata: keys.into_iter().zip(texts(info.metadata_values, info.metadata_count)).collect(),
                steps: ffi::slice(info.steps, info.step_count).iter().map(|&each| step(&*each)).collect(),
            })
        }
    }
}

unsafe fn texts(first: *const *const c_char, count: usize) -> Vec<String> {
    // SAFETY: see `from_raw`.
    unsafe { ffi::slice(first, count).iter().map(|&each| ffi::text(each)).collect() }
}

unsafe fn step(step: &sys::stoker_step) -> Step {
    // SAFETY: see `from_raw`.
    unsafe { Step { kind: ffi::text(step.kind), nodes: texts(step.nodes, step.node_count) } }
}

unsafe fn binding(binding: &sys::stoker_binding) -> Result<Binding> {
    // SAFETY: see `from_raw`.
    let (name, [shape, min, opt, max]) = unsafe {
        let shapes = [binding.dims, binding.min, binding.opt, binding.max];
        (ffi::text(binding.name), shapes.map(|shape| ffi::slice(shape.dims, shape.rank).to_vec()))
    };
    Ok(Binding {
        name,
        data_type: DataType::from_raw(binding.type_)?,
        shape,
        min,
        opt,
        max,
        bytes_per_sample: binding.bytes_per_sample.try_into().ok(),
        is_sized_by_data: binding.is_sized_by_data,
    })
}
