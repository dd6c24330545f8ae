# Writes OUTPUT, a source file that holds each of FILES as a string.

set(entries "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"codegen/cuda/embedded_kernels.h\"

std::vector<stoker::codegen::cuda::Header> stoker::codegen::cuda::embedded_kernels() {
  return {
${entries}  };
}
")
