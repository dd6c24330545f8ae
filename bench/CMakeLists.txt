add_executable(embedding_bench embedding.cpp)
set_target_properties(embedding_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(embedding_bench PRIVATE stoker fmt::fmt Threads::Threads)
