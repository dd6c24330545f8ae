use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{align_of, size_of, size_of_val};
use std::sync::Arc;
use std::{fmt, ptr};

use crate::error::{Error, Result};
use crate::ffi::{self, Handle};
use crate::{sys, DataType, Device, Element};

pub(crate) type TensorHandle = Handle<sys::stoker_tensor>;

/// Dense elements on any device, which never change. Clones share them.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) handle: Arc<TensorHandle>,
    data_type: DataType,
}

/// Borrowed elements that a run reads.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    data: *const c_void,
    data_type: DataType,
    shape: &'a [i64],
    device: Device,
}

/// Borrowed elements that a run writes.
#[derive(Debug)]
pub struct ViewMut<'a>(pub(crate) View<'a>, PhantomData<&'a mut [u8]>);

// SAFETY: a view is a reference to numbers.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// `values` must be exactly as many as `shape` holds.
    pub fn new<T: Element>(values: &'a [T], shape: &'a [i64]) -> Result<Self> {
        let count = shape.iter().try_fold(1_usize, |count, &dim| count.checked_mul(dim.try_into().ok()?));
        if count != Some(values.len()) {
            return Err(Error::argument(format!("{} values do not have the shape {shape:?}", values.len())));
        }
        Ok(Self { data: values.as_ptr().cast(), data_type: T::TYPE, shape, device: Device::Cpu })
    }

    /// A view of memory that another library holds, such as on a GPU.
    ///
    /// # Safety
    /// `data` must point to that many dense elements on `device`, which nothing writes while the view lives.
    pub unsafe fn from_raw(
        data: *const c_void,
        data_type: DataType,
        shape: &'a [i64],
        device: Device,
    ) -> Self {
        Self { data, data_type, shape, device }
    }

    /// The same bits as another type of the same size, such as `u16` as fp16, or `u8` as bool.
    pub fn reinterpret(self, data_type: DataType) -> Result<Self> {
        if data_type.size() != self.data_type.size() {
            return Err(Error::argument(format!("{} and {data_type} differ in size", self.data_type)));
        }
        Ok(Self { data_type, ..self })
    }

    /// A copy on `device`.
    pub fn to(&self, device: Device) -> Result<Tensor> {
        // SAFETY: the source is dropped here, and the call waits for the copy, which is a new tensor.
        Tensor::adopt(unsafe {
            let source = self.lend(None)?;
            Handle::create(sys::stoker_tensor_free, |out| {
                sys::stoker_tensor_to(source.raw(), Device::to_raw(device), ptr::null_mut(), out)
            })
        }?)
    }

    /// # Safety
    /// Unless `options` keep the memory alive, the library must be done with it before the view's lifetime ends.
    pub(crate) unsafe fn lend(&self, options: Option<&sys::stoker_borrow_options>) -> Result<TensorHandle> {
        let (shape, device) = (ffi::shape(self.shape), Device::to_raw(self.device));
        let options = options.map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the caller's promise, and the view's own.
        unsafe {
            Handle::create(sys::stoker_tensor_free, |out| {
                sys::stoker_tensor_borrow(self.data, self.data_type as i32, shape, device, options, out)
            })
        }
    }
}

impl<'a> ViewMut<'a> {
    /// `values` must be exactly as many as `shape` holds.
    pub fn new<T: Element>(values: &'a mut [T], shape: &'a [i64]) -> Result<Self> {
        View::new(values, shape)?;
        // SAFETY: the shape fits, and the borrow is exclusive.
        Ok(unsafe { Self::from_raw(values.as_mut_ptr().cast(), T::TYPE, shape, Device::Cpu) })
    }

    /// A view of memory that another library holds, such as on a GPU.
    ///
    /// # Safety
    /// `data` must point to that many dense elements on `device`, which nothing else uses while the view lives.
    pub unsafe fn from_raw(data: *mut c_void, data_type: DataType, shape: &'a [i64], device: Device) -> Self {
        Self(View { data, data_type, shape, device }, PhantomData)
    }

    /// As [`View::reinterpret`].
    pub fn reinterpret(self, data_type: DataType) -> Result<Self> {
        Ok(Self(self.0.reinterpret(data_type)?, PhantomData))
    }
}

impl Tensor {
    /// Takes the vector over, without a copy.
    pub fn from_vec<T: Element>(values: Vec<T>, shape: &[i64]) -> Result<Self> {
        unsafe extern "C" fn release<T>(owner: *mut c_void) {
            // SAFETY: it is the box below, and this is called once.
            drop(unsafe { Box::from_raw(owner.cast::<Vec<T>>()) });
        }
        let owner = Box::into_raw(Box::new(values));
        let options = sys::stoker_borrow_options {
            struct_size: size_of::<sys::stoker_borrow_options>(),
            strides: ptr::null(),
            release: Some(release::<T>),
            owner: owner.cast(),
        };
        // SAFETY: the library releases the box, unless the call fails.
        unsafe {
            let lent = View::new(&*owner, shape).and_then(|view| view.lend(Some(&options)));
            Self::adopt(lent.inspect_err(|_| release::<T>(owner.cast()))?)
        }
    }

    pub(crate) fn adopt(handle: TensorHandle) -> Result<Self> {
        // SAFETY: the handle is live.
        let (number, is_dense) = unsafe {
            (sys::stoker_tensor_type(handle.raw()), sys::stoker_tensor_is_contiguous(handle.raw()))
        };
        assert!(is_dense, "the library gave a tensor with strides");
        let data_type = DataType::from_raw(number)?;
        Ok(Self { handle: Arc::new(handle), data_type })
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Its dimensions.
    pub fn shape(&self) -> &[i64] {
        // SAFETY: the dimensions belong to the handle.
        unsafe {
            let shape = sys::stoker_tensor_shape(self.handle.raw());
            ffi::slice(shape.dims, shape.rank)
        }
    }

    /// Where its elements are.
    pub fn device(&self) -> Device {
        // SAFETY: the handle is live.
        Device::from_raw(unsafe { sys::stoker_tensor_device(self.handle.raw()) })
    }

    /// Its address on its device.
    pub fn as_ptr(&self) -> *const c_void {
        // SAFETY: the handle is live.
        unsafe { sys::stoker_tensor_data(self.handle.raw()) }
    }

    /// For a run's input.
    pub fn view(&self) -> View<'_> {
        View { data: self.as_ptr(), data_type: self.data_type, shape: self.shape(), device: self.device() }
    }

    /// A copy on `device`.
    pub fn to(&self, device: Device) -> Result<Self> {
        self.view().to(device)
    }

    /// The bytes of a tensor on the host.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        if self.device() != Device::Cpu {
            return Err(Error::argument("the tensor is on a GPU: copy it with `to(Device::Cpu)`"));
        }
        // SAFETY: they are on the host, and nothing writes them.
        Ok(unsafe { ffi::slice(self.as_ptr().cast(), sys::stoker_tensor_bytes(self.handle.raw())) })
    }

    /// The elements of a tensor on the host, which must be of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        if self.data_type != T::TYPE {
            return Err(Error::argument(format!("the tensor holds {}, not {}", self.data_type, T::TYPE)));
        }
        let bytes = self.as_bytes()?;
        if !bytes.is_empty() && bytes.as_ptr().align_offset(align_of::<T>()) != 0 {
            return Err(Error::argument("the tensor is not aligned: copy it with `to(Device::Cpu)`"));
        }
        // SAFETY: the bytes are aligned, and any bits are a valid element.
        Ok(unsafe { ffi::slice(bytes.as_ptr().cast(), size_of_val(bytes) / size_of::<T>()) })
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Tensor({}{:?}, {:?})", self.data_type, self.shape(), self.device())
    }
}
