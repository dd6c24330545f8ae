use std::ffi::c_char;
use std::path::Path;
use std::ptr;

use crate::error::Result;
use crate::ffi::{self, Handle};
use crate::value::{self, Arguments};
use crate::{sys, BuildOptions, Device, Tensor, Value};

/// A model of any format, opened without shapes. It builds an engine for each kind of call. Threads may share it.
#[derive(Debug)]
pub struct Module(Handle<sys::stoker_module>);

fn join<'a>(positional: &'a [Value], keywords: &'a [(&'a str, Value)]) -> Result<Arguments> {
    let named = keywords.iter().map(|(name, value)| (Some(*name), value));
    Arguments::new(positional.iter().map(|value| (None, value)).chain(named))
}

impl Module {
    /// Opens a model's file. The options may have no `shapes` and no `gpu`.
    pub fn load(path: impl AsRef<Path>, options: &BuildOptions) -> Result<Self> {
        let path = ffi::c_path(path.as_ref())?;
        // SAFETY: the call makes a module, and keeps none of its arguments.
        options.with_raw(|options| unsafe {
            Handle::create(sys::stoker_module_free, |out| {
                sys::stoker_module_load_file(path.as_ptr(), options, out)
            })
            .map(Self)
        })
    }

    /// Opens a copy of a model that is in memory.
    pub fn from_bytes(model: &[u8], options: &BuildOptions) -> Result<Self> {
        // SAFETY: as in `load`.
        options.with_raw(|options| unsafe {
            Handle::create(sys::stoker_module_free, |out| {
                sys::stoker_module_load_memory(model.as_ptr().cast(), model.len(), options, out)
            })
            .map(Self)
        })
    }

    /// Calls `forward`, and waits. Results are on the module's device if any argument is, and otherwise on the host.
    pub fn forward(&self, arguments: &[Value]) -> Result<Value> {
        self.call("forward", arguments, &[])
    }

    /// Calls any method, with arguments by position and by name.
    pub fn call(&self, method: &str, arguments: &[Value], keywords: &[(&str, Value)]) -> Result<Value> {
        let (method, arguments) = (ffi::c_string(method)?, join(arguments, keywords)?);
        let raw = arguments.raw();
        // SAFETY: the call makes a value. Its arguments own their tensors, which it never writes.
        Value::from_raw(&unsafe {
            value::create(|out| {
                sys::stoker_module_call(
                    self.0.raw(),
                    method.as_ptr(),
                    raw.as_ptr(),
                    raw.len(),
                    ptr::null_mut(),
                    out,
                )
            })
        }?)
    }

    /// Calls a method of an object of one of the model's classes. `object` takes the method's changes.
    pub fn call_on(&self, object: &mut Value, method: &str, arguments: &[Value]) -> Result<Value> {
        let (method, arguments, changed) = (ffi::c_string(method)?, join(arguments, &[])?, object.to_raw()?);
        let (module, raw) = (self.0.raw(), arguments.raw());
        // SAFETY: as in `call`.
        let result = unsafe {
            value::create(|out| {
                sys::stoker_module_call_on(
                    module,
                    changed.raw(),
                    method.as_ptr(),
                    raw.as_ptr(),
                    raw.len(),
                    ptr::null_mut(),
                    out,
                )
            })
        }?;
        *object = Value::from_raw(&changed)?;
        Value::from_raw(&result)
    }

    /// Takes the inputs by name, and gives the outputs by name, in the model's order.
    pub fn run(&self, inputs: &[(&str, Value)]) -> Result<Vec<(String, Tensor)>> {
        let inputs = join(&[], inputs)?;
        let raw = inputs.raw();
        // SAFETY: as in `call`.
        let outputs = unsafe {
            value::create(|out| {
                sys::stoker_module_run(self.0.raw(), raw.as_ptr(), raw.len(), ptr::null_mut(), out)
            })
        }?;
        let entries = value::entries_of(&outputs, value::string_of)?;
        entries.into_iter().map(|(name, value)| Ok((name, value.into_tensor()?))).collect()
    }

    /// Where it runs.
    pub fn device(&self) -> Device {
        // SAFETY: the handle is live.
        Device::from_raw(unsafe { sys::stoker_module_device(self.0.raw()) })
    }

    /// The methods that `call` takes.
    pub fn method_names(&self) -> Vec<String> {
        self.names(sys::stoker_module_method_name)
    }

    /// The parameters of `forward`.
    pub fn input_names(&self) -> Vec<String> {
        self.names(sys::stoker_module_input_name)
    }

    fn names(
        &self,
        name_at: unsafe extern "C" fn(*const sys::stoker_module, usize) -> *const c_char,
    ) -> Vec<String> {
        // SAFETY: the handle is live, and each name up to the null is its own.
        unsafe {
            let names = (0..).map(|index| name_at(self.0.raw(), index));
            names.take_while(|name| !name.is_null()).map(|name| ffi::text(name)).collect()
        }
    }
}
