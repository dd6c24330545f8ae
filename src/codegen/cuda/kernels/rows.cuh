// Softmax and norms. A team of neighbouring threads takes each row, and keeps it in registers if it fits.

#pragma once

#include "combine.cuh"
#include "sync.cuh"

/// One thread's share of a row.
template <class P>
class RowShare {
 public:
  using T = typename P::Sum;
  using Values = Vec<T, P::lanes>;

  DEVICE explicit RowShare(const P& p)
      : p_(p),
        wanted_(Index(blockIdx.x) * (P::threads / P::team) + threadIdx.x / P::team),
        row_(min(wanted_, p.rows() - 1)) {
    UNROLLED(i, P::held) held_[i] = p.input(row_, min(position(i), p.vectors() - 1));
    UNROLLED(i, P::held) operands_[i] = p.fetch(row_, min(position(i), p.vectors() - 1));
  }

  /// Combines `term(x)` over the whole row.
  template <class Op, int site, class Term>
  DEVICE T combine(Term term) const {
    T total = Op::template identity<T>();
    for_each([&](int, Index, const Values& values) {
      T part = term(values[0]);
      UNROLLED(lane, P::lanes - 1) part = Op::apply(part, term(values[lane + 1]));
      total = Op::apply(total, part);
    });
    return combine_neighbours<Op, P::team, P::threads, site>(total);
  }

  /// Hands `result(x)` to the epilogue.
  template <class Result>
  DEVICE void finish(Result result) const {
    if (wanted_ != row_) return;
    for_each([&](int i, Index vector, Values values) {
      UNROLLED(lane, P::lanes) values[lane] = result(values[lane]);
      p_.finish(row_, vector, P::held > 0 ? operands_[i] : p_.fetch(row_, vector), values);
    });
  }

 private:
  DEVICE static Index position(int i) { return i * P::team + threadIdx.x % P::team; }

  template <class Visit>
  DEVICE void for_each(Visit visit) const {
    if constexpr (P::held > 0) {
      UNROLLED(i, P::held) {
        if (position(i) < p_.vectors()) visit(i, position(i), held_[i]);
      }
    } else {
#pragma unroll 4
      for (Index vector = position(0); vector < p_.vectors(); vector += P::team)
        visit(0, vector, p_.input(row_, vector));
    }
  }

  static constexpr int room = P::held > 0 ? P::held : 1;

  const P& p_;
  Index wanted_, row_;
  Values held_[room];
  typename P::Operands operands_[room];
};

template <class P>
DEVICE void run(const P& p) {
  using T = typename P::Sum;
  await_predecessor();
  const RowShare<P> row(p);
  if constexpr (P::is_softmax) {
    const T peak = row.template combine<Max, 0>([](T x) { return x; });
    const auto power = [&](T x) { return op::exp(x - peak); };
    const T scale = 1 / row.template combine<Sum, 1>(power);
    row.finish([&](T x) { return power(x) * scale; });
  } else {
    const T share = T(1) / T(p.vectors() * P::lanes);
    T mean = 0;
    if constexpr (P::centers) mean = share * row.template combine<Sum, 0>([](T x) { return x; });
    const T variance = share * row.template combine<Sum, 1>([&](T x) { return (x - mean) * (x - mean); });
    const T scale = rsqrt(variance + T(__longlong_as_double(P::epsilon_bits)));
    row.finish([&](T x) { return (x - mean) * scale; });
  }
}
