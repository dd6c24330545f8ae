#include <atomic>

#include "plan/access.h"
#include "runtime/backend.h"
#include "runtime/cuda/stretch_runner.h"

namespace stoker::runtime {
namespace {

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(const plan::Plan& plan, const Kernels& kernels,
               const std::shared_ptr<const gpu::Context>& context)
      : kernels_(kernels), status_(gpu::allocate_pinned(context, sizeof(std::uint32_t))) {
    status().store(0);
    for (const plan::Stretch* stretch : plan::items(plan.stretches())) runners_.emplace_back(plan, *stretch);
  }

  void prepare(std::uint32_t stretch, const Frame& frame) override {
    runners_[stretch].prepare(sources(frame));
  }

  void run(std::uint32_t stretch, const Frame& frame, Stream stream) override {
    runners_[stretch].run(sources(frame), stream);
  }

  std::vector<double> profile(std::uint32_t stretch, const Frame& frame, Stream stream) override {
    return runners_[stretch].profile(sources(frame), stream);
  }

  std::optional<std::uint32_t> take_failure() override {
    if (status().load() == 0) return std::nullopt;
    return status().exchange(0) - 1;
  }

 private:
  LaunchSources sources(const Frame& frame) const { return {kernels_, frame, status_.get()}; }

  std::atomic_ref<std::uint32_t> status() const {
    return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(status_.get()));
  }

  const Kernels& kernels_;
  // In the host's memory, so that reading it needs no copy and no wait.
  std::shared_ptr<std::byte> status_;
  std::vector<StretchRunner> runners_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(const plan::Plan& plan, std::span<const std::byte> code,
              std::shared_ptr<const gpu::Context> context)
      : plan_(plan), context_(std::move(context)), kernels_(plan, code) {}

  std::unique_ptr<Executor> create_executor(Workspace& /*workspace*/) const override {
    return std::make_unique<CudaExecutor>(plan_, kernels_, context_);
  }

 private:
  const plan::Plan& plan_;
  std::shared_ptr<const gpu::Context> context_;
  Kernels kernels_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(const plan::Plan& plan, std::span<const std::byte> code,
                                           std::shared_ptr<const gpu::Context> context) {
  const gpu::ContextScope scope(*context);
  return std::make_unique<CudaBackend>(plan, code, std::move(context));
}

}  // namespace stoker::runtime
