use std::ffi::{c_char, c_void};
use std::mem::size_of;
use std::ptr;
use std::sync::{Arc, Weak};

use crate::error::{check, Error, Result};
use crate::ffi::{self, Handle};
use crate::{sys, Binding, Device, Engine, RawStream, Stream, Tensor, View, ViewMut};

/// The size of a run.
#[derive(Clone, Copy, Debug)]
pub enum Sizes<'a> {
    /// No dimension varies.
    Fixed,
    /// The first dimension of every input in which that varies.
    Batch(i64),
    /// Each input's shape.
    Shapes(&'a [&'a [i64]]),
}

/// What one caller needs to run an engine, which it keeps alive. It may move between threads.
#[derive(Debug)]
pub struct Context {
    io: Handle<sys::stoker_io>,
    handle: Arc<Handle<sys::stoker_context>>,
    stream: Stream,
    engine: Engine,
}

/// Ends a context's run that is in a loop, from another thread.
#[derive(Clone, Debug)]
pub struct Canceller(Weak<Handle<sys::stoker_context>>);

impl Canceller {
    /// Does nothing where no run is under way.
    pub fn cancel(&self) {
        if let Some(context) = self.0.upgrade() {
            // SAFETY: any thread may call it at any time.
            unsafe { sys::stoker_context_cancel(context.raw()) };
        }
    }
}

fn require_count(count: usize, bindings: &[Binding], kind: &str) -> Result<()> {
    if count == bindings.len() {
        return Ok(());
    }
    let names: Vec<_> = bindings.iter().map(|binding| &binding.name).collect();
    Err(Error::argument(format!("there are {count} {kind}, but the plan has {names:?}")))
}

impl Context {
    pub(crate) fn new(engine: &Engine, memory_limit: usize) -> Result<Self> {
        let options = sys::stoker_context_options {
            struct_size: size_of::<sys::stoker_context_options>(),
            scratch: ptr::null_mut(),
            scratch_bytes: 0,
            memory_limit,
        };
        // SAFETY: each call makes what is freed with it.
        unsafe {
            let handle = Handle::create(sys::stoker_context_free, |out| {
                sys::stoker_context_create(engine.raw(), &options, out)
            })?;
            let io = Handle::create(sys::stoker_io_free, |out| sys::stoker_io_create(handle.raw(), out))?;
            Ok(Self {
                io,
                handle: Arc::new(handle),
                stream: Stream::new(engine.device()?)?,
                engine: engine.clone(),
            })
        }
    }

    /// Runs on the inputs, in the model's order, and waits. The outputs are on the host.
    pub fn run(&mut self, inputs: &[View]) -> Result<Vec<Tensor>> {
        self.run_to(Device::Cpu, inputs)
    }

    /// The same, with the outputs on `device`.
    pub fn run_to(&mut self, device: Device, inputs: &[View]) -> Result<Vec<Tensor>> {
        let run = Run::start(self, inputs)?;
        let (io, count) = (run.0.io.raw(), run.0.engine.info().outputs.len());
        let mut outputs = vec![ptr::null_mut(); count];
        // SAFETY: the handles are live, and `outputs` has room for the new ones.
        let handles: Vec<_> = unsafe {
            for index in 0..count {
                check(sys::stoker_io_allocate_output(
                    io,
                    run.name(inputs.len() + index),
                    Device::to_raw(device),
                ))?;
            }
            check(sys::stoker_io_run(io, run.0.stream.as_raw()))?;
            check(sys::stoker_io_outputs(io, outputs.as_mut_ptr(), count))?;
            outputs.into_iter().map(|raw| Handle::adopt(raw, sys::stoker_tensor_free)).collect()
        };
        handles.into_iter().map(Tensor::adopt).collect()
    }

    /// Runs into the caller's buffers, and waits. One for an output that is sized by data needs only enough room,
    /// and [`last_output_shapes`](Self::last_output_shapes) tells how much was used.
    pub fn run_into(&mut self, inputs: &[View], outputs: &mut [ViewMut]) -> Result<()> {
        require_count(outputs.len(), &self.engine.info().outputs, "outputs")?;
        let run = Run::start(self, inputs)?;
        // SAFETY: `run` takes the views back before this returns.
        unsafe {
            for (index, output) in outputs.iter().enumerate() {
                let name = run.name(inputs.len() + index);
                check(sys::stoker_io_bind_output(run.0.io.raw(), name, output.0.lend(None)?.raw()))?;
            }
            check(sys::stoker_io_run(run.0.io.raw(), run.0.stream.as_raw()))
        }
    }

    /// Queues a run on the caller's pointers and stream. Wait for the stream, and then call [`check`](Self::check).
    ///
    /// # Safety
    /// Each pointer must be to a dense buffer of its binding's type and of these sizes, which the engine's device
    /// can address. The buffers and the stream must last until the run has finished, and until then nothing else
    /// may write the inputs or use the outputs.
    pub unsafe fn infer_async(
        &mut self,
        inputs: &[*const c_void],
        outputs: &[*mut c_void],
        stream: RawStream,
        sizes: Sizes,
    ) -> Result<()> {
        require_count(inputs.len(), &self.engine.info().inputs, "inputs")?;
        require_count(outputs.len(), &self.engine.info().outputs, "outputs")?;
        // SAFETY: the caller's promise.
        self.with_sizes(sizes, |context, sizes| unsafe {
            sys::stoker_context_infer_async(context, inputs.as_ptr(), outputs.as_ptr(), stream, sizes)
        })
    }

    /// Reports a failed check in a run that has finished.
    pub fn check(&mut self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::stoker_context_check(self.handle.raw()) })
    }

    /// Does the work that the first run of this size would do.
    pub fn prepare(&mut self, sizes: Sizes) -> Result<()> {
        // SAFETY: both pointers are live.
        self.with_sizes(sizes, |context, sizes| unsafe { sys::stoker_context_prepare(context, sizes) })
    }

    /// The outputs' shapes for a run of this size.
    pub fn output_shapes(&mut self, sizes: Sizes) -> Result<Vec<Vec<i64>>> {
        self.each_shape(|index, dims| {
            // SAFETY: `dims` has room for the output's rank.
            self.with_sizes(sizes, |context, sizes| unsafe {
                sys::stoker_context_output_shape(context, sizes, index, dims)
            })
        })
    }

    /// The shapes that the latest run gave.
    pub fn last_output_shapes(&mut self) -> Result<Vec<Vec<i64>>> {
        self.each_shape(|index, dims| {
            // SAFETY: `dims` has room for the output's rank.
            check(unsafe { sys::stoker_context_last_output_shape(self.handle.raw(), index, dims) })
        })
    }

    /// Frees the memory that has grown with the runs.
    pub fn trim(&mut self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::stoker_context_trim(self.handle.raw()) })
    }

    /// For another thread to hold.
    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::downgrade(&self.handle))
    }

    fn each_shape(&self, write: impl Fn(usize, *mut i64) -> Result<()>) -> Result<Vec<Vec<i64>>> {
        let mut shapes: Vec<_> =
            self.engine.info().outputs.iter().map(|output| output.shape.clone()).collect();
        for (index, shape) in shapes.iter_mut().enumerate() {
            write(index, shape.as_mut_ptr())?;
        }
        Ok(shapes)
    }

    fn with_sizes(
        &self,
        sizes: Sizes,
        call: impl FnOnce(*mut sys::stoker_context, *const sys::stoker_sizes) -> sys::stoker_status,
    ) -> Result<()> {
        let context = self.handle.raw();
        check(match sizes {
            Sizes::Fixed => call(context, ptr::null()),
            Sizes::Batch(batch) => call(context, &sys::stoker_sizes { batch, shapes: ptr::null() }),
            Sizes::Shapes(shapes) => {
                require_count(shapes.len(), &self.engine.info().inputs, "shapes")?;
                let shapes: Vec<_> = shapes.iter().map(|dims| ffi::shape(dims)).collect();
                call(context, &sys::stoker_sizes { batch: 0, shapes: shapes.as_ptr() })
            }
        })
    }
}

/// A run on borrowed views. However it ends, the library has finished with them once it is dropped.
struct Run<'a>(&'a mut Context);

impl<'a> Run<'a> {
    fn start(context: &'a mut Context, inputs: &[View<'a>]) -> Result<Self> {
        require_count(inputs.len(), &context.engine.info().inputs, "inputs")?;
        let run = Self(context);
        for (index, input) in inputs.iter().enumerate() {
            // SAFETY: the views outlive the run.
            check(unsafe {
                sys::stoker_io_bind_input(run.0.io.raw(), run.name(index), input.lend(None)?.raw())
            })?;
        }
        Ok(run)
    }

    /// The library's own text, since a name need not be UTF-8.
    fn name(&self, binding: usize) -> *const c_char {
        // SAFETY: the description belongs to the engine.
        unsafe {
            let info = &*sys::stoker_engine_info(self.0.engine.raw());
            (*ffi::slice(info.bindings, info.input_count + info.output_count)[binding]).name
        }
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        // A run that failed halfway may have left copies queued. Its own error is the one to report.
        let _ = self.0.stream.synchronize();
        // SAFETY: the handle is live.
        unsafe {
            sys::stoker_io_clear_inputs(self.0.io.raw());
            sys::stoker_io_clear_outputs(self.0.io.raw());
        }
    }
}
