find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stoker_cli ${sources})
set_target_properties(stoker_cli PROPERTIES OUTPUT_NAME stoker RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(stoker_cli PRIVATE STOKER_VERSION="${PROJECT_VERSION}")
target_link_libraries(stoker_cli PRIVATE stoker CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

# Parsing flags needs no speed, and optimising CLI11 takes most of a minute.
set_property(SOURCE main.cpp PROPERTY COMPILE_OPTIONS -O0)
