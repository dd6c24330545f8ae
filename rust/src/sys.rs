//! The C interface itself, which `<stoker/c_api.h>` documents.
// Written by scripts/rust_bindings.py.
#![allow(missing_docs, non_camel_case_types)]

use std::ffi::{c_char, c_void};

#[repr(C)]
#[derive(Debug)]
pub struct CUstream_st {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    _opaque: [u8; 0],
}

pub type stoker_status = i32;

pub const STOKER_OK: i32 = 0;
pub const STOKER_ERROR_INVALID_ARGUMENT: i32 = 1;
pub const STOKER_ERROR_INVALID_MODEL: i32 = 2;
pub const STOKER_ERROR_INVALID_PLAN: i32 = 3;
pub const STOKER_ERROR_UNSUPPORTED: i32 = 4;
pub const STOKER_ERROR_IO: i32 = 5;
pub const STOKER_ERROR_DEVICE: i32 = 6;
pub const STOKER_ERROR_OUT_OF_MEMORY: i32 = 7;
pub const STOKER_ERROR_RUN_FAILED: i32 = 8;
pub const STOKER_ERROR_CANCELLED: i32 = 9;
pub const STOKER_ERROR_INTERNAL: i32 = 10;

pub type stoker_log_level = i32;

pub const STOKER_LOG_DEBUG: i32 = 0;
pub const STOKER_LOG_PROGRESS: i32 = 1;
pub const STOKER_LOG_INFO: i32 = 2;
pub const STOKER_LOG_WARNING: i32 = 3;

pub type stoker_log_callback =
    Option<unsafe extern "C" fn(user: *mut c_void, level: stoker_log_level, message: *const c_char)>;

pub type stoker_data_type = i32;

pub const STOKER_BOOL: i32 = 0;
pub const STOKER_UINT8: i32 = 1;
pub const STOKER_INT8: i32 = 2;
pub const STOKER_UINT16: i32 = 3;
pub const STOKER_INT16: i32 = 4;
pub const STOKER_UINT32: i32 = 5;
pub const STOKER_INT32: i32 = 6;
pub const STOKER_UINT64: i32 = 7;
pub const STOKER_INT64: i32 = 8;
pub const STOKER_FP16: i32 = 9;
pub const STOKER_BF16: i32 = 10;
pub const STOKER_FP32: i32 = 11;
pub const STOKER_FP64: i32 = 12;
pub const STOKER_FP8_E4M3FN: i32 = 13;
pub const STOKER_FP8_E4M3FNUZ: i32 = 14;
pub const STOKER_FP8_E5M2: i32 = 15;
pub const STOKER_FP8_E5M2FNUZ: i32 = 16;
pub const STOKER_FP8_E8M0: i32 = 17;
pub const STOKER_FP4_E2M1: i32 = 18;
pub const STOKER_UINT4: i32 = 19;
pub const STOKER_INT4: i32 = 20;
pub const STOKER_UINT2: i32 = 21;
pub const STOKER_INT2: i32 = 22;

pub type stoker_precision = i32;

pub const STOKER_PRECISION_DEFAULT: i32 = 0;
pub const STOKER_PRECISION_FP32: i32 = 1;
pub const STOKER_PRECISION_TF32: i32 = 2;
pub const STOKER_PRECISION_FP16: i32 = 3;
pub const STOKER_PRECISION_BF16: i32 = 4;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_shape {
    pub dims: *const i64,
    pub rank: usize,
}

pub const STOKER_DEVICE_DEFAULT: i32 = 0;
pub const STOKER_DEVICE_CPU: i32 = 1;
pub const STOKER_DEVICE_CUDA: i32 = 2;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_device {
    pub kind: i32,
    pub index: i32,
}

pub type stoker_stream = *mut CUstream_st;

#[repr(C)]
#[derive(Debug)]
pub struct stoker_owned_stream {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Debug)]
pub struct stoker_tensor {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_borrow_options {
    pub struct_size: usize,
    pub strides: *const i64,
    pub release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
    pub owner: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_binding {
    pub name: *const c_char,
    pub index: usize,
    pub is_input: bool,
    pub type_: stoker_data_type,
    pub dims: stoker_shape,
    pub sample_dims: stoker_shape,
    pub min: stoker_shape,
    pub opt: stoker_shape,
    pub max: stoker_shape,
    pub elements_per_sample: i64,
    pub bytes_per_sample: i64,
    pub is_sized_by_data: bool,
    pub counted_axis: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_step {
    pub kind: *const c_char,
    pub nodes: *const *const c_char,
    pub node_count: usize,
    pub operations: u64,
    pub bytes: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_plan_info {
    pub target: *const c_char,
    pub precision: stoker_precision,
    pub bindings: *const *const stoker_binding,
    pub input_count: usize,
    pub output_count: usize,
    pub min_batch: i64,
    pub opt_batch: i64,
    pub max_batch: i64,
    pub weight_bytes: usize,
    pub scratch_bytes: usize,
    pub is_async: bool,
    pub has_state: bool,
    pub libraries: *const *const c_char,
    pub library_count: usize,
    pub metadata_keys: *const *const c_char,
    pub metadata_values: *const *const c_char,
    pub metadata_count: usize,
    pub steps: *const *const stoker_step,
    pub step_count: usize,
}

pub type stoker_access = i32;

pub const STOKER_ACCESS_FORWARD: i32 = 0;
pub const STOKER_ACCESS_RANDOM: i32 = 1;
pub const STOKER_ACCESS_CONCURRENT: i32 = 2;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_reader {
    pub struct_size: usize,
    pub read_at:
        Option<unsafe extern "C" fn(user: *mut c_void, offset: u64, to: *mut c_void, bytes: usize) -> i64>,
    pub user: *mut c_void,
    pub access: stoker_access,
    pub size: u64,
}

#[repr(C)]
#[derive(Debug)]
pub struct stoker_engine {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_load_options {
    pub struct_size: usize,
    pub device: stoker_device,
    pub threads: i32,
}

#[repr(C)]
#[derive(Debug)]
pub struct stoker_context {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_context_options {
    pub struct_size: usize,
    pub scratch: *mut c_void,
    pub scratch_bytes: usize,
    pub memory_limit: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_sizes {
    pub batch: i64,
    pub shapes: *const stoker_shape,
}

#[repr(C)]
#[derive(Debug)]
pub struct stoker_io {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_shape_range {
    pub name: *const c_char,
    pub min: stoker_shape,
    pub opt: stoker_shape,
    pub max: stoker_shape,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_io_type {
    pub name: *const c_char,
    pub type_: stoker_data_type,
}

pub const STOKER_TUNE_DEFAULT: i32 = 0;
pub const STOKER_TUNE_ON: i32 = 1;
pub const STOKER_TUNE_OFF: i32 = 2;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_build_options {
    pub struct_size: usize,
    pub device: stoker_device,
    pub precision: stoker_precision,
    pub tune: i32,
    pub threads: i32,
    pub driver_only: bool,
    pub portable_kernels: bool,
    pub shapes: *const stoker_shape_range,
    pub shape_count: usize,
    pub io_types: *const stoker_io_type,
    pub io_type_count: usize,
    pub keep_fp32: *const *const c_char,
    pub keep_fp32_count: usize,
    pub gpu: *const c_char,
}

#[repr(C)]
#[derive(Debug)]
pub struct stoker_value {
    _opaque: [u8; 0],
}

pub type stoker_value_kind = i32;

pub const STOKER_VALUE_NONE: i32 = 0;
pub const STOKER_VALUE_BOOL: i32 = 1;
pub const STOKER_VALUE_INT: i32 = 2;
pub const STOKER_VALUE_DOUBLE: i32 = 3;
pub const STOKER_VALUE_STRING: i32 = 4;
pub const STOKER_VALUE_TENSOR: i32 = 5;
pub const STOKER_VALUE_TUPLE: i32 = 6;
pub const STOKER_VALUE_LIST: i32 = 7;
pub const STOKER_VALUE_DICT: i32 = 8;
pub const STOKER_VALUE_OBJECT: i32 = 9;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct stoker_argument {
    pub name: *const c_char,
    pub value: *const stoker_value,
}

#[repr(C)]
#[derive(Debug)]
pub struct stoker_module {
    _opaque: [u8; 0],
}

extern "C" {
    pub fn stoker_last_error() -> *const c_char;
    pub fn stoker_version() -> *const c_char;
    pub fn stoker_set_log_callback(
        callback: stoker_log_callback,
        user: *mut c_void,
        least: stoker_log_level,
    ) -> stoker_status;
    pub fn stoker_data_type_size(type_: stoker_data_type) -> usize;
    pub fn stoker_data_type_name(type_: stoker_data_type) -> *const c_char;
    pub fn stoker_gpu_count() -> i32;
    pub fn stoker_synchronize(device: stoker_device, stream: stoker_stream) -> stoker_status;
    pub fn stoker_owned_stream_create(
        device: stoker_device,
        stream: *mut *mut stoker_owned_stream,
    ) -> stoker_status;
    pub fn stoker_owned_stream_get(stream: *const stoker_owned_stream) -> stoker_stream;
    pub fn stoker_owned_stream_synchronize(stream: *const stoker_owned_stream) -> stoker_status;
    pub fn stoker_owned_stream_free(stream: *mut stoker_owned_stream);
    pub fn stoker_tensor_create(
        type_: stoker_data_type,
        shape: stoker_shape,
        device: stoker_device,
        tensor: *mut *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_tensor_borrow(
        data: *const c_void,
        type_: stoker_data_type,
        shape: stoker_shape,
        device: stoker_device,
        options: *const stoker_borrow_options,
        tensor: *mut *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_tensor_from_dlpack(
        managed: *mut DLManagedTensor,
        tensor: *mut *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_tensor_from_dlpack_versioned(
        managed: *mut DLManagedTensorVersioned,
        tensor: *mut *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_tensor_to_dlpack(
        tensor: *const stoker_tensor,
        managed: *mut *mut DLManagedTensor,
    ) -> stoker_status;
    pub fn stoker_tensor_to_dlpack_versioned(
        tensor: *const stoker_tensor,
        managed: *mut *mut DLManagedTensorVersioned,
    ) -> stoker_status;
    pub fn stoker_tensor_to(
        tensor: *const stoker_tensor,
        device: stoker_device,
        stream: stoker_stream,
        copy: *mut *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_tensor_copy_from(
        target: *mut stoker_tensor,
        source: *const stoker_tensor,
        stream: stoker_stream,
    ) -> stoker_status;
    pub fn stoker_tensor_free(tensor: *mut stoker_tensor);
    pub fn stoker_tensor_data(tensor: *const stoker_tensor) -> *mut c_void;
    pub fn stoker_tensor_type(tensor: *const stoker_tensor) -> stoker_data_type;
    pub fn stoker_tensor_shape(tensor: *const stoker_tensor) -> stoker_shape;
    pub fn stoker_tensor_strides(tensor: *const stoker_tensor) -> *const i64;
    pub fn stoker_tensor_device(tensor: *const stoker_tensor) -> stoker_device;
    pub fn stoker_tensor_bytes(tensor: *const stoker_tensor) -> usize;
    pub fn stoker_tensor_is_contiguous(tensor: *const stoker_tensor) -> bool;
    pub fn stoker_find_binding(info: *const stoker_plan_info, name: *const c_char) -> *const stoker_binding;
    pub fn stoker_inspect_file(path: *const c_char, info: *mut *mut stoker_plan_info) -> stoker_status;
    pub fn stoker_inspect_memory(
        data: *const c_void,
        size: usize,
        info: *mut *mut stoker_plan_info,
    ) -> stoker_status;
    pub fn stoker_inspect_reader(
        reader: *const stoker_reader,
        info: *mut *mut stoker_plan_info,
    ) -> stoker_status;
    pub fn stoker_plan_info_free(info: *mut stoker_plan_info);
    pub fn stoker_load_file(
        path: *const c_char,
        options: *const stoker_load_options,
        engine: *mut *mut stoker_engine,
    ) -> stoker_status;
    pub fn stoker_load_memory(
        data: *const c_void,
        size: usize,
        options: *const stoker_load_options,
        engine: *mut *mut stoker_engine,
    ) -> stoker_status;
    pub fn stoker_load_reader(
        reader: *const stoker_reader,
        options: *const stoker_load_options,
        engine: *mut *mut stoker_engine,
    ) -> stoker_status;
    pub fn stoker_engine_free(engine: *mut stoker_engine);
    pub fn stoker_engine_info(engine: *const stoker_engine) -> *const stoker_plan_info;
    pub fn stoker_engine_device(engine: *const stoker_engine, device: *mut stoker_device) -> stoker_status;
    pub fn stoker_engine_save(engine: *const stoker_engine, path: *const c_char) -> stoker_status;
    pub fn stoker_engine_serialized_bytes(engine: *const stoker_engine) -> usize;
    pub fn stoker_engine_serialize(
        engine: *const stoker_engine,
        to: *mut c_void,
        size: usize,
    ) -> stoker_status;
    pub fn stoker_context_create(
        engine: *const stoker_engine,
        options: *const stoker_context_options,
        context: *mut *mut stoker_context,
    ) -> stoker_status;
    pub fn stoker_context_free(context: *mut stoker_context);
    pub fn stoker_context_infer_async(
        context: *mut stoker_context,
        inputs: *const *const c_void,
        outputs: *const *mut c_void,
        stream: stoker_stream,
        sizes: *const stoker_sizes,
    ) -> stoker_status;
    pub fn stoker_context_infer(
        context: *mut stoker_context,
        inputs: *const *const c_void,
        outputs: *const *mut c_void,
        stream: stoker_stream,
        sizes: *const stoker_sizes,
    ) -> stoker_status;
    pub fn stoker_context_profile(
        context: *mut stoker_context,
        inputs: *const *const c_void,
        outputs: *const *mut c_void,
        stream: stoker_stream,
        sizes: *const stoker_sizes,
        microseconds: *mut f64,
    ) -> stoker_status;
    pub fn stoker_context_output_shape(
        context: *mut stoker_context,
        sizes: *const stoker_sizes,
        output: usize,
        dims: *mut i64,
    ) -> stoker_status;
    pub fn stoker_context_last_output_shape(
        context: *mut stoker_context,
        output: usize,
        dims: *mut i64,
    ) -> stoker_status;
    pub fn stoker_context_scratch_bytes(
        context: *mut stoker_context,
        sizes: *const stoker_sizes,
        bytes: *mut usize,
    ) -> stoker_status;
    pub fn stoker_context_prepare(context: *mut stoker_context, sizes: *const stoker_sizes) -> stoker_status;
    pub fn stoker_context_check(context: *mut stoker_context) -> stoker_status;
    pub fn stoker_context_cancel(context: *mut stoker_context) -> stoker_status;
    pub fn stoker_context_trim(context: *mut stoker_context) -> stoker_status;
    pub fn stoker_io_create(context: *mut stoker_context, io: *mut *mut stoker_io) -> stoker_status;
    pub fn stoker_io_free(io: *mut stoker_io);
    pub fn stoker_io_bind_input(
        io: *mut stoker_io,
        name: *const c_char,
        tensor: *const stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_io_bind_output(
        io: *mut stoker_io,
        name: *const c_char,
        tensor: *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_io_allocate_output(
        io: *mut stoker_io,
        name: *const c_char,
        device: stoker_device,
    ) -> stoker_status;
    pub fn stoker_io_bind_count(
        io: *mut stoker_io,
        name: *const c_char,
        count: *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_io_clear_inputs(io: *mut stoker_io) -> stoker_status;
    pub fn stoker_io_clear_outputs(io: *mut stoker_io) -> stoker_status;
    pub fn stoker_io_run_async(io: *mut stoker_io, stream: stoker_stream) -> stoker_status;
    pub fn stoker_io_run(io: *mut stoker_io, stream: stoker_stream) -> stoker_status;
    pub fn stoker_io_outputs(
        io: *mut stoker_io,
        outputs: *mut *mut stoker_tensor,
        count: usize,
    ) -> stoker_status;
    pub fn stoker_build_file(
        path: *const c_char,
        options: *const stoker_build_options,
        engine: *mut *mut stoker_engine,
    ) -> stoker_status;
    pub fn stoker_build_memory(
        data: *const c_void,
        size: usize,
        options: *const stoker_build_options,
        engine: *mut *mut stoker_engine,
    ) -> stoker_status;
    pub fn stoker_value_none(value: *mut *mut stoker_value) -> stoker_status;
    pub fn stoker_value_bool(content: bool, value: *mut *mut stoker_value) -> stoker_status;
    pub fn stoker_value_int(content: i64, value: *mut *mut stoker_value) -> stoker_status;
    pub fn stoker_value_double(content: f64, value: *mut *mut stoker_value) -> stoker_status;
    pub fn stoker_value_string(
        text: *const c_char,
        size: usize,
        value: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_value_tensor(tensor: *const stoker_tensor, value: *mut *mut stoker_value) -> stoker_status;
    pub fn stoker_value_tuple(
        items: *const *const stoker_value,
        count: usize,
        value: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_value_list(
        items: *const *const stoker_value,
        count: usize,
        value: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_value_dict(
        keys: *const *const stoker_value,
        items: *const *const stoker_value,
        count: usize,
        value: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_value_object(
        class_name: *const c_char,
        attributes: *const stoker_argument,
        count: usize,
        value: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_value_free(value: *mut stoker_value);
    pub fn stoker_value_kind_of(value: *const stoker_value) -> stoker_value_kind;
    pub fn stoker_value_as_bool(value: *const stoker_value, content: *mut bool) -> stoker_status;
    pub fn stoker_value_as_int(value: *const stoker_value, content: *mut i64) -> stoker_status;
    pub fn stoker_value_as_double(value: *const stoker_value, content: *mut f64) -> stoker_status;
    pub fn stoker_value_as_string(
        value: *const stoker_value,
        text: *mut *const c_char,
        size: *mut usize,
    ) -> stoker_status;
    pub fn stoker_value_as_tensor(
        value: *const stoker_value,
        tensor: *mut *mut stoker_tensor,
    ) -> stoker_status;
    pub fn stoker_value_class_name(value: *const stoker_value, name: *mut *const c_char) -> stoker_status;
    pub fn stoker_value_size(value: *const stoker_value, size: *mut usize) -> stoker_status;
    pub fn stoker_value_item(
        value: *const stoker_value,
        index: usize,
        item: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_value_key(
        value: *const stoker_value,
        index: usize,
        key: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_value_find(
        value: *const stoker_value,
        name: *const c_char,
        item: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_module_load_file(
        path: *const c_char,
        options: *const stoker_build_options,
        module: *mut *mut stoker_module,
    ) -> stoker_status;
    pub fn stoker_module_load_memory(
        data: *const c_void,
        size: usize,
        options: *const stoker_build_options,
        module: *mut *mut stoker_module,
    ) -> stoker_status;
    pub fn stoker_module_load_reader(
        reader: *const stoker_reader,
        options: *const stoker_build_options,
        module: *mut *mut stoker_module,
    ) -> stoker_status;
    pub fn stoker_module_free(module: *mut stoker_module);
    pub fn stoker_module_device(module: *const stoker_module) -> stoker_device;
    pub fn stoker_module_method_name(module: *const stoker_module, index: usize) -> *const c_char;
    pub fn stoker_module_input_name(module: *const stoker_module, index: usize) -> *const c_char;
    pub fn stoker_module_call(
        module: *const stoker_module,
        method: *const c_char,
        arguments: *const stoker_argument,
        count: usize,
        stream: stoker_stream,
        result: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_module_call_on(
        module: *const stoker_module,
        object: *mut stoker_value,
        method: *const c_char,
        arguments: *const stoker_argument,
        count: usize,
        stream: stoker_stream,
        result: *mut *mut stoker_value,
    ) -> stoker_status;
    pub fn stoker_module_run(
        module: *const stoker_module,
        inputs: *const stoker_argument,
        count: usize,
        stream: stoker_stream,
        outputs: *mut *mut stoker_value,
    ) -> stoker_status;
}
