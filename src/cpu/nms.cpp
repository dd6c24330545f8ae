#include <algorithm>
#include <limits>

#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/overlap.h"

namespace stoker::kernels {
namespace {

struct Candidate {
  float score;
  Index position;

  // A heap has its greatest first.
  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : position > other.position;
  }
};

}  // namespace

// A heap gives the candidates in order without sorting the many that are never reached.
Kernel make_nms(const Layout& result, const Layout& boxes, const Layout& scores) {
  const Index classes = scores.dims[1];
  const Index count = scores.dims[2];
  const Index most = result.dims[2];
  const auto suppress = [=](const Call& call, Index image, Index kind, std::byte* memory) {
    auto* const heap = as<Candidate>(memory);
    const Tile kept{memory + count * sizeof(Candidate), most * Index{sizeof(float)}};
    const std::byte* line = call.operands[1] + image * scores.strides[0] + kind * scores.strides[1];
    Candidate* end = heap;
    for (Index i = 0; i < count; ++i) {
      const float score = *as<float>(line + i * scores.strides[2]);
      if (score > -std::numeric_limits<float>::infinity()) *end++ = {score, i};
    }
    std::make_heap(heap, end);

    const float threshold = *as<float>(call.operands[2]);
    std::byte* picks = call.result + image * result.strides[0] + kind * result.strides[1];
    Index found = 0;
    for (; end != heap && found < most; std::pop_heap(heap, end--)) {
      const std::byte* corners =
          call.operands[0] + image * boxes.strides[0] + heap->position * boxes.strides[1];
      Box box{};
      for (int i = 0; i < 4; ++i) box[i] = *as<float>(corners + i * boxes.strides[2]);
      box[4] = (box[2] - box[0]) * (box[3] - box[1]);
      if (is_covered(box, kept, found, threshold)) continue;
      for (int i = 0; i < std::ssize(box); ++i) kept.row<float>(i)[found] = box[i];
      *as<Index>(picks + found++ * result.strides[2]) = heap->position;
    }
    for (; found < most; ++found) *as<Index>(picks + found * result.strides[2]) = -1;
  };
  const auto run = [=](const Call& call) {
    parallel_for(call.threads, scores.dims[0] * classes, 2 * scores.elements(),
                 [&](Index begin, Index end, int thread) {
                   for (Index line = begin; line < end; ++line)
                     suppress(call, line / classes, line % classes, call.memory_of(thread));
                 });
  };
  return {.run = run, .thread_bytes = count * Index{sizeof(Candidate)} + most * Index{sizeof(Box)}};
}

}  // namespace stoker::kernels
