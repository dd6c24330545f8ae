add_executable(batch_range batch_range.cpp)
target_link_libraries(batch_range PRIVATE stoker::stoker)
