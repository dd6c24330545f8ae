#include "support/gpu.h"

#include <dlfcn.h>

#include <chrono>
#include <thread>

// A function that Stoker itself does not use, by the name that cuda.h's macros give it.
#define STOKER_QUOTE(name) #name
#define STOKER_FIND(name) \
  reinterpret_cast<decltype(&::name)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), STOKER_QUOTE(name)))

namespace stoker::test {

using gpu::check;
using gpu::driver;

gpu::UniqueGraphExec capture(CUstream stream, const std::function<void()>& work) {
  check(STOKER_FIND(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), "starting a capture");
  work();
  CUgraph captured = nullptr;
  check(STOKER_FIND(cuStreamEndCapture)(stream, &captured), "ending a capture");
  const gpu::UniqueGraph graph(captured);
  CUgraphExec executable = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&executable, captured, 0), "instantiating a graph");
  return gpu::UniqueGraphExec(executable);
}

void launch(const gpu::UniqueGraphExec& graph, CUstream stream) {
  check(driver().cuGraphLaunch(graph.get(), stream), "launching a graph");
}

std::shared_ptr<void> allocate_managed(std::size_t bytes) {
  CUdeviceptr address = 0;
  check(STOKER_FIND(cuMemAllocManaged)(&address, bytes, CU_MEM_ATTACH_GLOBAL), "allocating managed memory");
  return {reinterpret_cast<void*>(address), [address](void*) { driver().cuMemFree(address); }};
}

void delay(CUstream stream) {
  const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(30)); };
  check(STOKER_FIND(cuLaunchHostFunc)(stream, sleep, nullptr), "delaying a stream");
}

}  // namespace stoker::test
