# Sources made at build time: the plan's FlatBuffers code, and the CUDA templates as strings.

set(STOKER_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)

file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/plan/*.fbs)
list(TRANSFORM schemas REPLACE ".*/(.+)\\.fbs" "${STOKER_GENERATED_DIR}/plan/\\1_generated.h"
  OUTPUT_VARIABLE schema_headers)
add_custom_command(
  OUTPUT ${schema_headers}
  COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api
          -o ${STOKER_GENERATED_DIR}/plan ${schemas}
  DEPENDS ${schemas})
add_custom_target(stoker_schema DEPENDS ${schema_headers})

file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/codegen/cuda/kernels/*.cuh)
set(STOKER_EMBEDDED_KERNELS ${STOKER_GENERATED_DIR}/embedded_kernels.cpp)
add_custom_command(
  OUTPUT ${STOKER_EMBEDDED_KERNELS}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${kernels}" -DOUTPUT=${STOKER_EMBEDDED_KERNELS}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  DEPENDS ${kernels} ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  VERBATIM)
