//! Runs ONNX and PyTorch models on NVIDIA GPUs and on CPUs. This is a thin layer over Stoker's C interface.
//!
//! ```
//! # #[cfg(feature = "compiler")] {
//! use stoker::{BuildOptions, Engine, Tensor};
//!
//! let engine = Engine::build("../examples/digits/digits.onnx", &BuildOptions::default())?;
//! let input = &engine.info().inputs[0];
//! let pixels = Tensor::from_vec(vec![0_u8; 64], &input.opt)?;
//! let outputs = engine.create_context()?.run(&[pixels.view()])?;
//! assert_eq!(outputs[0].as_slice::<f32>()?.len(), 10);
//! # }
//! # Ok::<(), stoker::Error>(())
//! ```
//!
//! A plan holds code: trust it as you would a library.

#[cfg(feature = "compiler")]
mod build;
mod context;
mod device;
mod engine;
mod error;
mod ffi;
#[cfg(feature = "compiler")]
mod module;
mod plan_info;
mod reader;
pub mod sys;
mod tensor;
mod types;
#[cfg(feature = "compiler")]
mod value;

#[cfg(feature = "compiler")]
pub use {
    build::{BuildOptions, ShapeRange},
    module::Module,
    value::Value,
};
pub use {
    context::{Canceller, Context, Sizes},
    device::{gpu_count, Device, RawStream, Stream},
    engine::{Engine, LoadOptions},
    error::{Error, ErrorKind, Result},
    plan_info::{Binding, PlanInfo, Step},
    tensor::{Tensor, View, ViewMut},
    types::{DataType, Element, Precision, DYNAMIC, UNBOUNDED},
};
