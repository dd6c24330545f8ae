#pragma once

// Comes before any header of Highway's. It leaves AVX-512, AVX2, NEON and plain C++: the older x86 sets are
// not worth their compile time, and SVE's vectors cannot be kept in arrays.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
