// Reads a digit from C, with a plan of digits.onnx. It needs only libstoker_runtime.
//
//   stoker build digits.onnx -o digits.plan && read_digit digits.plan seven.npy

#include <stdio.h>
#include <stdlib.h>
#include <stoker/c_api.h>

static void check(stoker_status status) {
  if (status == STOKER_OK) return;
  fprintf(stderr, "error: %s\n", stoker_last_error());
  exit(1);
}

// A .npy file ends with its elements.
static bool read_pixels(const char* path, uint8_t* pixels, long count) {
  FILE* file = fopen(path, "rb");
  if (!file) return false;
  const bool is_read = fseek(file, -count, SEEK_END) == 0 && fread(pixels, count, 1, file) == 1;
  fclose(file);
  return is_read;
}

static stoker_tensor* borrow(void* data, stoker_data_type type, const int64_t* dims, size_t rank) {
  stoker_tensor* tensor = NULL;
  check(stoker_tensor_borrow(data, type, (stoker_shape){dims, rank}, (stoker_device){STOKER_DEVICE_CPU, 0},
                             NULL, &tensor));
  return tensor;
}

int main(int argc, char** argv) {
  uint8_t pixels[64];
  float probabilities[10];
  if (argc != 3 || !read_pixels(argv[2], pixels, sizeof pixels)) {
    fputs("usage: read_digit PLAN PICTURE.npy\n", stderr);
    return 2;
  }

  stoker_engine* engine = NULL;
  stoker_context* context = NULL;
  stoker_io* io = NULL;
  check(stoker_load_file(argv[1], NULL, &engine));
  check(stoker_context_create(engine, NULL, &context));
  check(stoker_io_create(context, &io));

  // For a GPU's plan, each run copies these there and back.
  stoker_tensor* input = borrow(pixels, STOKER_UINT8, (int64_t[]){1, 1, 8, 8}, 4);
  stoker_tensor* output = borrow(probabilities, STOKER_FP32, (int64_t[]){1, 10}, 2);
  check(stoker_io_bind_input(io, "pixels", input));
  check(stoker_io_bind_output(io, "probabilities", output));
  check(stoker_io_run(io, NULL));

  int digit = 0;
  for (int i = 1; i < 10; ++i) {
    if (probabilities[i] > probabilities[digit]) digit = i;
  }
  printf("Stoker on %s reads a %d\n", stoker_engine_info(engine)->target, digit);

  stoker_tensor_free(input);
  stoker_tensor_free(output);
  stoker_io_free(io);
  stoker_context_free(context);
  stoker_engine_free(engine);
  return 0;
}
