// How kernels overlap their neighbours, and how threads, copies and blocks wait for each other.

#pragma once

#include "types.cuh"

/// Every kernel calls this before it touches anything but weights, and lets its successor start from then on.
DEVICE void await_predecessor() {
#if STOKER_STARTS_EARLY
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// Brings the weights of a later kernel into L2, so that it never waits for device memory.
DEVICE void prefetch_weights(const char* weights, int bytes) {
#if __CUDA_ARCH__ >= 900
  constexpr uint32 most_blocks = 64;
  const uint32 blocks = min(gridDim.x, most_blocks);
  const int share = ceil_div(uint32(bytes), blocks * 16) * 16;
  const int start = blockIdx.x * share;
  if (threadIdx.x == 0 && blockIdx.x < blocks && start < bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(weights + start),
                 "r"(min(share, bytes - start)));
  }
#endif
}

DEVICE char* shared_memory() {
  extern __shared__ __align__(1024) char memory[];
  return memory;
}

DEVICE uint32 shared_address(const void* pointer) { return uint32(__cvta_generic_to_shared(pointer)); }

/// The warp's index, in a form that the compiler knows to be the same in all its lanes.
DEVICE int warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }
DEVICE int lane_index() { return threadIdx.x % 32; }

// ---- Copies of 16 bytes to shared memory, which arrive in groups

/// Where something is to be copied from. What does not exist is not read, and arrives as zeros.
struct Origin {
  const void* address;
  bool exists;

  DEVICE Origin only_if(bool condition) const { return {address, exists && condition}; }
};

DEVICE void copy_chunk(char* to, Origin from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("{.reg .pred p; setp.eq.b32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p;}" ::"r"(
                   shared_address(to)),
               "l"(from.address), "r"(int(from.exists))
               : "memory");
#else
  *reinterpret_cast<uint4*>(to) = from.exists ? *static_cast<const uint4*>(from.address) : uint4{};
#endif
}

DEVICE void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until at most `pending` groups of the whole block are still on their way.
template <int pending>
DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
  __syncthreads();
}

// ---- From sm_90 on

/// A barrier in shared memory that counts threads and the bytes of asynchronous copies.
struct Barrier {
  uint64 state;

  DEVICE uint32 address() const { return shared_address(this); }

  /// Call `publish_barriers` afterwards.
  DEVICE void initialize(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }
  DEVICE void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address()) : "memory"); }
  DEVICE void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
  }
  /// Waits for the end of an even or an odd phase. A new barrier passes for one whose odd phase has ended.
  DEVICE void await(int parity) {
    asm volatile(
        "{.reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN;}" ::"r"(
            address()),
        "r"(parity)
        : "memory");
  }
};

/// Makes newly initialised barriers visible to all threads of a cluster of `blocks`, and to their copies.
template <int blocks>
DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  __syncthreads();
  if constexpr (blocks > 1)
    asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

/// Waits for all threads of a cluster of `blocks`, and sees what they have written.
template <int blocks>
DEVICE void await_cluster() {
  if constexpr (blocks > 1) {
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
  } else {
    __syncthreads();
  }
}

/// What another block of a cluster of `blocks` has at this place of its shared memory.
template <int blocks, class T>
DEVICE const T& in_block(int rank, const T& own) {
  const T* theirs = &own;
  if constexpr (blocks > 1) asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(&own), "r"(rank));
  return *theirs;
}

/// Writes 16 bytes to the shared memory of another block of the cluster, and counts them on its barrier.
DEVICE void send_to_block(int rank, float4* to, Barrier& barrier, float4 value) {
  asm volatile(
      "{.reg .b32 to, barrier; mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 barrier, %1, %2;"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [to], {%3, %4, %5, %6}, "
      "[barrier];}" ::"r"(shared_address(to)),
      "r"(barrier.address()), "r"(rank), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
      : "memory");
}
