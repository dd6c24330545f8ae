#pragma once

// Stoker from C99, and so from any language. The C++ headers give the contracts of the calls that these
// mirror. Everything before "Building" is in libstoker_runtime, and all of it is in libstoker.
//
// - A call that can fail gives a status, and `stoker_last_error` then names the cause. A failed call leaves
//   its objects usable, and sets a handle that it would have made to NULL.
// - What a call makes is the caller's to free. Objects may be freed in any order, and freeing NULL does
//   nothing. A `const` result belongs to the object that gave it.
// - An options struct starts with its own size, so that later releases can add to it. Zero is each field's
//   default, and NULL is all of them: `stoker_load_options options = {.struct_size = sizeof options};`
// - Calls that give no status give 0 or NULL for a NULL handle.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <stoker/export.h>

struct CUstream_st;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors and the log

typedef int32_t stoker_status;
enum {
  STOKER_OK = 0,
  STOKER_ERROR_INVALID_ARGUMENT = 1,
  STOKER_ERROR_INVALID_MODEL = 2,
  STOKER_ERROR_INVALID_PLAN = 3,
  STOKER_ERROR_UNSUPPORTED = 4,
  STOKER_ERROR_IO = 5,
  STOKER_ERROR_DEVICE = 6,
  STOKER_ERROR_OUT_OF_MEMORY = 7,
  STOKER_ERROR_RUN_FAILED = 8,
  STOKER_ERROR_CANCELLED = 9,
  STOKER_ERROR_INTERNAL = 10,
};

/// The message of the calling thread's latest failure, or "". It lasts until that thread's next failure.
STOKER_API const char* stoker_last_error(void);

/// Such as "0.1.0".
STOKER_API const char* stoker_version(void);

typedef int32_t stoker_log_level;
enum { STOKER_LOG_DEBUG = 0, STOKER_LOG_PROGRESS = 1, STOKER_LOG_INFO = 2, STOKER_LOG_WARNING = 3 };

typedef void (*stoker_log_callback)(void* user, stoker_log_level level, const char* message);

/// Sends messages of `least` and above to `callback`, which any thread may call. NULL ends the logging.
STOKER_API stoker_status stoker_set_log_callback(stoker_log_callback callback, void* user,
                                                 stoker_log_level least);

// ---- Types and shapes

typedef int32_t stoker_data_type;
enum {
  STOKER_BOOL = 0,
  STOKER_UINT8 = 1,
  STOKER_INT8 = 2,
  STOKER_UINT16 = 3,
  STOKER_INT16 = 4,
  STOKER_UINT32 = 5,
  STOKER_INT32 = 6,
  STOKER_UINT64 = 7,
  STOKER_INT64 = 8,
  STOKER_FP16 = 9,
  STOKER_BF16 = 10,
  STOKER_FP32 = 11,
  STOKER_FP64 = 12,
  STOKER_FP8_E4M3FN = 13,
  STOKER_FP8_E4M3FNUZ = 14,
  STOKER_FP8_E5M2 = 15,
  STOKER_FP8_E5M2FNUZ = 16,
  STOKER_FP8_E8M0 = 17,
  STOKER_FP4_E2M1 = 18,
  STOKER_UINT4 = 19,
  STOKER_INT4 = 20,
  STOKER_UINT2 = 21,
  STOKER_INT2 = 22,
};

/// Bytes per element, and a name such as "fp16". They are 0 and NULL for a number that is no type.
STOKER_API size_t stoker_data_type_size(stoker_data_type type);
STOKER_API const char* stoker_data_type_name(stoker_data_type type);

typedef int32_t stoker_precision;
enum {
  STOKER_PRECISION_DEFAULT = 0,  ///< The model's own.
  STOKER_PRECISION_FP32 = 1,
  STOKER_PRECISION_TF32 = 2,
  STOKER_PRECISION_FP16 = 3,
  STOKER_PRECISION_BF16 = 4,
};

/// A dimension that varies between runs, and the maximum of one that has no stated range.
#define STOKER_DYNAMIC INT64_C(-1)
#define STOKER_UNBOUNDED INT64_MAX

typedef struct stoker_shape {
  const int64_t* dims;
  size_t rank;
} stoker_shape;

// ---- Devices and streams

enum { STOKER_DEVICE_DEFAULT = 0, STOKER_DEVICE_CPU = 1, STOKER_DEVICE_CUDA = 2 };

/// The default is the calling thread's current GPU where there is one, else the CPU. Memory of the caller's
/// must be given its kind.
typedef struct stoker_device {
  int32_t kind;
  int32_t index;
} stoker_device;

/// 0 where there is no driver or no GPU.
STOKER_API int32_t stoker_gpu_count(void);

/// A `cudaStream_t` or `CUstream`. NULL is CUDA's default stream. The CPU ignores it.
typedef struct CUstream_st* stoker_stream;

STOKER_API stoker_status stoker_synchronize(stoker_device device, stoker_stream stream);

/// A stream for programs that do not link CUDA.
typedef struct stoker_owned_stream stoker_owned_stream;

STOKER_API stoker_status stoker_owned_stream_create(stoker_device device, stoker_owned_stream** stream);
STOKER_API stoker_stream stoker_owned_stream_get(const stoker_owned_stream* stream);
STOKER_API stoker_status stoker_owned_stream_synchronize(const stoker_owned_stream* stream);
STOKER_API void stoker_owned_stream_free(stoker_owned_stream* stream);

// ---- Tensors

/// Each handle holds a share of the memory. So does whatever it is given to, which leaves it free to go.
typedef struct stoker_tensor stoker_tensor;

/// Allocates a dense, row-major tensor. Its elements are not set.
STOKER_API stoker_status stoker_tensor_create(stoker_data_type type, stoker_shape shape, stoker_device device,
                                              stoker_tensor** tensor);

typedef struct stoker_borrow_options {
  size_t struct_size;
  /// One for each dimension, in elements. The default is dense and row-major.
  const int64_t* strides;
  /// Called with `owner`, on any thread, once nothing uses the memory. It is not called after a failure.
  void (*release)(void* owner);
  void* owner;
} stoker_borrow_options;

/// A view of the caller's memory, which must last as long as it is used.
STOKER_API stoker_status stoker_tensor_borrow(const void* data, stoker_data_type type, stoker_shape shape,
                                              stoker_device device, const stoker_borrow_options* options,
                                              stoker_tensor** tensor);
/// Both take over `managed` without a copy. After a failure it is still the caller's.
STOKER_API stoker_status stoker_tensor_from_dlpack(struct DLManagedTensor* managed, stoker_tensor** tensor);
STOKER_API stoker_status stoker_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned* managed,
                                                             stoker_tensor** tensor);
/// Both share the memory until the receiver calls the result's deleter.
STOKER_API stoker_status stoker_tensor_to_dlpack(const stoker_tensor* tensor,
                                                 struct DLManagedTensor** managed);
STOKER_API stoker_status stoker_tensor_to_dlpack_versioned(const stoker_tensor* tensor,
                                                           struct DLManagedTensorVersioned** managed);
/// A dense copy on `device`, made after the work on `stream`. Both of these wait for the copy.
STOKER_API stoker_status stoker_tensor_to(const stoker_tensor* tensor, stoker_device device,
                                          stoker_stream stream, stoker_tensor** copy);
STOKER_API stoker_status stoker_tensor_copy_from(stoker_tensor* target, const stoker_tensor* source,
                                                 stoker_stream stream);
STOKER_API void stoker_tensor_free(stoker_tensor* tensor);

STOKER_API void* stoker_tensor_data(const stoker_tensor* tensor);
STOKER_API stoker_data_type stoker_tensor_type(const stoker_tensor* tensor);
STOKER_API stoker_shape stoker_tensor_shape(const stoker_tensor* tensor);
STOKER_API const int64_t* stoker_tensor_strides(const stoker_tensor* tensor);
STOKER_API stoker_device stoker_tensor_device(const stoker_tensor* tensor);
/// The size that it has when dense.
STOKER_API size_t stoker_tensor_bytes(const stoker_tensor* tensor);
STOKER_API bool stoker_tensor_is_contiguous(const stoker_tensor* tensor);

// ---- What a plan says of itself. Later releases may add to the ends of these structs.

typedef struct stoker_binding {
  const char* name;
  size_t index;
  bool is_input;
  stoker_data_type type;
  stoker_shape dims, sample_dims;
  stoker_shape min, opt, max;
  int64_t elements_per_sample, bytes_per_sample;
  bool is_sized_by_data;
  /// -1 where there is none.
  int32_t counted_axis;
} stoker_binding;

typedef struct stoker_step {
  const char* kind;
  const char* const* nodes;
  size_t node_count;
  uint64_t operations, bytes;
} stoker_step;

typedef struct stoker_plan_info {
  const char* target;
  stoker_precision precision;
  /// The inputs, and then the outputs.
  const stoker_binding* const* bindings;
  size_t input_count, output_count;
  int64_t min_batch, opt_batch, max_batch;
  size_t weight_bytes, scratch_bytes;
  bool is_async, has_state;
  const char* const* libraries;
  size_t library_count;
  const char* const* metadata_keys;
  const char* const* metadata_values;
  size_t metadata_count;
  const stoker_step* const* steps;
  size_t step_count;
} stoker_plan_info;

/// NULL where there is none of that name.
STOKER_API const stoker_binding* stoker_find_binding(const stoker_plan_info* info, const char* name);

// ---- Sources

typedef int32_t stoker_access;
enum {
  STOKER_ACCESS_FORWARD = 0,     ///< Each read starts where the last one ended, as in a pipe.
  STOKER_ACCESS_RANDOM = 1,      ///< Any offset, on the calling thread.
  STOKER_ACCESS_CONCURRENT = 2,  ///< Several threads at once, so that a plan loads in parallel.
};

/// A source of bytes. Stoker keeps no hold on it after the call that takes it.
typedef struct stoker_reader {
  size_t struct_size;
  /// Copies up to `bytes` from `offset` to host memory. Gives the count, which is 0 only at the end, or a
  /// negative `errno` value.
  int64_t (*read_at)(void* user, uint64_t offset, void* to, size_t bytes);
  void* user;
  stoker_access access;
  /// The length of the source, or 0 where that is unknown.
  uint64_t size;
} stoker_reader;

/// These read only a plan's description, and need no device.
STOKER_API stoker_status stoker_inspect_file(const char* path, stoker_plan_info** info);
STOKER_API stoker_status stoker_inspect_memory(const void* data, size_t size, stoker_plan_info** info);
STOKER_API stoker_status stoker_inspect_reader(const stoker_reader* reader, stoker_plan_info** info);
STOKER_API void stoker_plan_info_free(stoker_plan_info* info);

// ---- Engines

/// One compiled plan with its weights. Threads may share it.
typedef struct stoker_engine stoker_engine;

typedef struct stoker_load_options {
  size_t struct_size;
  /// The default is of the kind that the plan was built for.
  stoker_device device;
  /// CPU threads. The default is what the plan was built with.
  int32_t threads;
} stoker_load_options;

/// A plan holds code: trust it as you would a library.
STOKER_API stoker_status stoker_load_file(const char* path, const stoker_load_options* options,
                                          stoker_engine** engine);
STOKER_API stoker_status stoker_load_memory(const void* data, size_t size, const stoker_load_options* options,
                                            stoker_engine** engine);
STOKER_API stoker_status stoker_load_reader(const stoker_reader* reader, const stoker_load_options* options,
                                            stoker_engine** engine);
STOKER_API void stoker_engine_free(stoker_engine* engine);

STOKER_API const stoker_plan_info* stoker_engine_info(const stoker_engine* engine);
/// It fails for an engine that was built for a named `gpu`, which cannot run.
STOKER_API stoker_status stoker_engine_device(const stoker_engine* engine, stoker_device* device);

STOKER_API stoker_status stoker_engine_save(const stoker_engine* engine, const char* path);
STOKER_API size_t stoker_engine_serialized_bytes(const stoker_engine* engine);
/// `size` must be exactly that.
STOKER_API stoker_status stoker_engine_serialize(const stoker_engine* engine, void* to, size_t size);

// ---- Contexts

/// What one caller needs to run an engine. Any thread may use it, one at a time.
typedef struct stoker_context stoker_context;

typedef struct stoker_context_options {
  size_t struct_size;
  /// The caller's memory to work in, on the engine's device and aligned to 256 bytes.
  void* scratch;
  size_t scratch_bytes;
  /// The most that the context may allocate to work in. The default is no limit.
  size_t memory_limit;
} stoker_context_options;

STOKER_API stoker_status stoker_context_create(const stoker_engine* engine,
                                               const stoker_context_options* options,
                                               stoker_context** context);
/// Waits for the runs that are queued.
STOKER_API void stoker_context_free(stoker_context* context);

/// The size of a run. NULL will do where no dimension varies.
typedef struct stoker_sizes {
  /// Read only where `shapes` is NULL.
  int64_t batch;
  /// One for each input.
  const stoker_shape* shapes;
} stoker_sizes;

/// Queues a run on `stream`. The arrays have a pointer for each input and each output, in the bindings'
/// order, to dense buffers that the engine's device can address.
STOKER_API stoker_status stoker_context_infer_async(stoker_context* context, const void* const* inputs,
                                                    void* const* outputs, stoker_stream stream,
                                                    const stoker_sizes* sizes);
/// The same, and then waits for `stream` and checks.
STOKER_API stoker_status stoker_context_infer(stoker_context* context, const void* const* inputs,
                                              void* const* outputs, stoker_stream stream,
                                              const stoker_sizes* sizes);
/// The same, and writes a time for each of the plan's steps.
STOKER_API stoker_status stoker_context_profile(stoker_context* context, const void* const* inputs,
                                                void* const* outputs, stoker_stream stream,
                                                const stoker_sizes* sizes, double* microseconds);

/// Both write as many `dims` as the output's rank. `output` counts from the first output.
STOKER_API stoker_status stoker_context_output_shape(stoker_context* context, const stoker_sizes* sizes,
                                                     size_t output, int64_t* dims);
STOKER_API stoker_status stoker_context_last_output_shape(stoker_context* context, size_t output,
                                                          int64_t* dims);
STOKER_API stoker_status stoker_context_scratch_bytes(stoker_context* context, const stoker_sizes* sizes,
                                                      size_t* bytes);
/// Does the work that the first run of this size would do.
STOKER_API stoker_status stoker_context_prepare(stoker_context* context, const stoker_sizes* sizes);
/// Reports a failed check in a run that has finished. Call it after your own wait.
STOKER_API stoker_status stoker_context_check(stoker_context* context);
/// Ends the run that is in a loop now. Any thread may call it at any time.
STOKER_API stoker_status stoker_context_cancel(stoker_context* context);
/// Frees the memory that has grown with the runs.
STOKER_API stoker_status stoker_context_trim(stoker_context* context);

// ---- Bound tensors

/// Named inputs and outputs, bound once and run many times. Tensors on other devices are copied at each run.
typedef struct stoker_io stoker_io;

STOKER_API stoker_status stoker_io_create(stoker_context* context, stoker_io** io);
STOKER_API void stoker_io_free(stoker_io* io);

STOKER_API stoker_status stoker_io_bind_input(stoker_io* io, const char* name, const stoker_tensor* tensor);
STOKER_API stoker_status stoker_io_bind_output(stoker_io* io, const char* name, stoker_tensor* tensor);
/// Each run allocates the output on `device`. One that is not bound is allocated on the engine's.
STOKER_API stoker_status stoker_io_allocate_output(stoker_io* io, const char* name, stoker_device device);
/// For an output with a `counted_axis`: each run leaves its number of rows in this int64, on the stream.
STOKER_API stoker_status stoker_io_bind_count(stoker_io* io, const char* name, stoker_tensor* count);
STOKER_API stoker_status stoker_io_clear_inputs(stoker_io* io);
STOKER_API stoker_status stoker_io_clear_outputs(stoker_io* io);

STOKER_API stoker_status stoker_io_run_async(stoker_io* io, stoker_stream stream);
STOKER_API stoker_status stoker_io_run(stoker_io* io, stoker_stream stream);
/// Makes a handle for each output of the latest run, in the model's order. `count` must be their number.
STOKER_API stoker_status stoker_io_outputs(stoker_io* io, stoker_tensor** outputs, size_t count);

// ---- Building

/// The shapes that an input may take. With `opt` alone, it has that one shape.
typedef struct stoker_shape_range {
  const char* name;
  stoker_shape min, opt, max;
} stoker_shape_range;

typedef struct stoker_io_type {
  const char* name;
  stoker_data_type type;
} stoker_io_type;

/// The default is to tune for an engine, and not for a module.
enum { STOKER_TUNE_DEFAULT = 0, STOKER_TUNE_ON = 1, STOKER_TUNE_OFF = 2 };

typedef struct stoker_build_options {
  size_t struct_size;
  stoker_device device;
  stoker_precision precision;
  int32_t tune;
  int32_t threads;
  bool driver_only;
  bool portable_kernels;
  const stoker_shape_range* shapes;
  size_t shape_count;
  const stoker_io_type* io_types;
  size_t io_type_count;
  const char* const* keep_fp32;
  size_t keep_fp32_count;
  /// An architecture such as "sm_87" to build for without that GPU.
  const char* gpu;
} stoker_build_options;

/// A model's format is recognised by content. Its external data is found only for a file.
STOKER_API stoker_status stoker_build_file(const char* path, const stoker_build_options* options,
                                           stoker_engine** engine);
STOKER_API stoker_status stoker_build_memory(const void* data, size_t size,
                                             const stoker_build_options* options, stoker_engine** engine);

// ---- Values

/// An argument or a result of a module. Whatever it is given to keeps a share of it, which leaves it free to
/// go.
typedef struct stoker_value stoker_value;

typedef int32_t stoker_value_kind;
enum {
  STOKER_VALUE_NONE = 0,
  STOKER_VALUE_BOOL = 1,
  STOKER_VALUE_INT = 2,
  STOKER_VALUE_DOUBLE = 3,
  STOKER_VALUE_STRING = 4,
  STOKER_VALUE_TENSOR = 5,
  STOKER_VALUE_TUPLE = 6,
  STOKER_VALUE_LIST = 7,
  STOKER_VALUE_DICT = 8,
  STOKER_VALUE_OBJECT = 9,
};

/// An argument, which goes by position where `name` is NULL. Or an object's attribute.
typedef struct stoker_argument {
  const char* name;
  const stoker_value* value;
} stoker_argument;

STOKER_API stoker_status stoker_value_none(stoker_value** value);
STOKER_API stoker_status stoker_value_bool(bool content, stoker_value** value);
STOKER_API stoker_status stoker_value_int(int64_t content, stoker_value** value);
STOKER_API stoker_status stoker_value_double(double content, stoker_value** value);
STOKER_API stoker_status stoker_value_string(const char* text, size_t size, stoker_value** value);
STOKER_API stoker_status stoker_value_tensor(const stoker_tensor* tensor, stoker_value** value);
STOKER_API stoker_status stoker_value_tuple(const stoker_value* const* items, size_t count,
                                            stoker_value** value);
STOKER_API stoker_status stoker_value_list(const stoker_value* const* items, size_t count,
                                           stoker_value** value);
STOKER_API stoker_status stoker_value_dict(const stoker_value* const* keys, const stoker_value* const* items,
                                           size_t count, stoker_value** value);
/// An instance of a TorchScript class, such as "__torch__.Box".
STOKER_API stoker_status stoker_value_object(const char* class_name, const stoker_argument* attributes,
                                             size_t count, stoker_value** value);
STOKER_API void stoker_value_free(stoker_value* value);

STOKER_API stoker_value_kind stoker_value_kind_of(const stoker_value* value);

// These fail for a value of another kind, except that an int can be read as a double.
STOKER_API stoker_status stoker_value_as_bool(const stoker_value* value, bool* content);
STOKER_API stoker_status stoker_value_as_int(const stoker_value* value, int64_t* content);
STOKER_API stoker_status stoker_value_as_double(const stoker_value* value, double* content);
/// The text ends with a zero, and may hold others. `size` may be NULL.
STOKER_API stoker_status stoker_value_as_string(const stoker_value* value, const char** text, size_t* size);
STOKER_API stoker_status stoker_value_as_tensor(const stoker_value* value, stoker_tensor** tensor);
STOKER_API stoker_status stoker_value_class_name(const stoker_value* value, const char** name);

/// How many items, entries or attributes a tuple, list, dict or object has.
STOKER_API stoker_status stoker_value_size(const stoker_value* value, size_t* size);
/// One of those by position, and for a dict or an object its key or name.
STOKER_API stoker_status stoker_value_item(const stoker_value* value, size_t index, stoker_value** item);
STOKER_API stoker_status stoker_value_key(const stoker_value* value, size_t index, stoker_value** key);
/// The entry or the attribute of that name.
STOKER_API stoker_status stoker_value_find(const stoker_value* value, const char* name, stoker_value** item);

// ---- Modules

/// A model of any format, opened without shapes. Threads may share it.
typedef struct stoker_module stoker_module;

/// The options may have no `shapes` and no `gpu`.
STOKER_API stoker_status stoker_module_load_file(const char* path, const stoker_build_options* options,
                                                 stoker_module** module);
STOKER_API stoker_status stoker_module_load_memory(const void* data, size_t size,
                                                   const stoker_build_options* options,
                                                   stoker_module** module);
STOKER_API stoker_status stoker_module_load_reader(const stoker_reader* reader,
                                                   const stoker_build_options* options,
                                                   stoker_module** module);
STOKER_API void stoker_module_free(stoker_module* module);

STOKER_API stoker_device stoker_module_device(const stoker_module* module);
/// Both give NULL past the last. The inputs are those of "forward".
STOKER_API const char* stoker_module_method_name(const stoker_module* module, size_t index);
STOKER_API const char* stoker_module_input_name(const stoker_module* module, size_t index);

/// Calls a method, such as "forward", and waits for its result. Arguments by position come first.
STOKER_API stoker_status stoker_module_call(const stoker_module* module, const char* method,
                                            const stoker_argument* arguments, size_t count,
                                            stoker_stream stream, stoker_value** result);
/// Calls a method of an object of one of the model's classes. `object` takes the method's changes.
STOKER_API stoker_status stoker_module_call_on(const stoker_module* module, stoker_value* object,
                                               const char* method, const stoker_argument* arguments,
                                               size_t count, stoker_stream stream, stoker_value** result);
/// Takes every input by name, and gives a dict of tensors in the model's order.
STOKER_API stoker_status stoker_module_run(const stoker_module* module, const stoker_argument* inputs,
                                           size_t count, stoker_stream stream, stoker_value** outputs);

#ifdef __cplusplus
}
#endif
