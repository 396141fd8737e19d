// The tiny kernel. Neighbouring threads compute neighbouring elements of the result,
// so stores coalesce, and the loads of a warp fall into a few lines that L1 shares out. Each thread
// repeats its elements in several matrices, which pays for its index arithmetic and keeps enough
// loads in flight. Any strides will do.
#include "cuda/contraction/kernels.cuh"

namespace paddle_ops::cuda {
namespace {

using namespace contraction;

constexpr int kThreads = 256;
constexpr int kChunk = 4;     // terms loaded before any is used
constexpr int kPosition = 3;  // the indexer's fourth offset: the place on the lane axis

// Elements of a row that a thread takes, where alignment allows. They are one store.
template <class T>
constexpr int kWide = std::min<int>(4, 16 / sizeof(T));

// A thread loads a row of its own whole, if that has at most so many terms and bytes, and is not
// short.
constexpr int kMostOwnTerms = 32, kLongestOwnRow = 256, kShortOwnRow = 20;

// A thread computes Width neighbouring elements, along which x stays put, in each of Repeats
// matrices. If the terms lie along one axis, Length may be their number, up to kChunk, or else a
// bound on it. With a Length of 0, they are taken a chunk at a time.
template <class T, int Width, int Length>
constexpr int repeats_for() {
  constexpr int least = sizeof(T) > 4 ? 1 : 2;
  if (Length > kChunk) return Length * sizeof(Acc<T>) > 64 ? 1 : least;
  return least * (Width > 1 ? 4 / Width : Length == 0 || Length == kChunk ? 2 : 4);
}

template <class T, class Index>
struct TinyJob {
  Tensors<T, Index> tensors;
  Indexer<Index, 4> threads;
  Indexer<Index, 2> k;
  Index thread_count, lane_size;
  Index step[4];      // from one of a thread's matrices to the next
  Index row_stride;   // of y, between a thread's elements
  bool packable[2];   // along k
  bool row_packable;  // y, along a thread's elements
};

template <int Terms, class T, class Index>
__device__ __forceinline__ bool exists(const TinyJob<T, Index>& job, int term) {
  return Terms <= kChunk || term <= Terms / 2 || term < job.tensors.length;
}

template <class T, class Index, int Repeats, int Terms, int Width>
__device__ __forceinline__ void load_terms(const TinyJob<T, Index>& job, int operand,
                                           const Index (&matrix)[Repeats], Index at,
                                           Acc<T> (&terms)[Repeats][Terms][Width]) {
  const Index k_stride = job.k.stride[0][operand];
  const auto load_matrices = [&](auto load) {
    load(terms[0], matrix[0] + at);
    if (job.step[operand]) {
#pragma unroll
      for (int r = 1; r < Repeats; ++r) load(terms[r], matrix[r] + at);
    } else {
#pragma unroll
      for (int r = 1; r < Repeats; ++r) {
#pragma unroll
        for (int e = 0; e < Terms * Width; ++e)
          terms[r][e / Width][e % Width] = terms[0][e / Width][e % Width];
      }
    }
  };
  if (Width > 1 && job.row_packable) {
    load_matrices([&](auto& to, Index from) {
#pragma unroll
      for (int i = 0; i < Terms; ++i)
        unpack(job.tensors.template read<Width>(operand, from + i * k_stride), to[i]);
    });
  } else if (Terms % kChunk == 0 && job.packable[operand]) {
    load_matrices([&](auto& to, Index from) {
#pragma unroll
      for (int e = 0; e < Terms / kChunk * Width; ++e) {
        const int first = e / Width * kChunk, j = e % Width;
        if (!exists<Terms>(job, first)) continue;
        const auto pack =
            job.tensors.template read<kChunk>(operand, from + first + j * job.row_stride);
#pragma unroll
        for (int i = 0; i < kChunk; ++i) to[first + i][j] = pack.of[i];
      }
    });
  } else {
    load_matrices([&](auto& to, Index from) {
#pragma unroll
      for (int e = 0; e < Terms * Width; ++e)
        if (exists<Terms>(job, e / Width))
          to[e / Width][e % Width] =
              job.tensors.read(operand, from + e / Width * k_stride + e % Width * job.row_stride)
                  .of[0];
    });
  }
}

template <int Terms, class T, class Index, int Repeats, int Width>
__device__ __forceinline__ void add_terms(const TinyJob<T, Index>& job,
                                          const Index (&matrix)[2][Repeats], OffsetsOf<Index, 2> at,
                                          Pack<Acc<T>, Width> (&sums)[Repeats]) {
  Acc<T> x[Repeats][Terms][1] = {}, y[Repeats][Terms][Width] = {};
  load_terms(job, kX, matrix[kX], at[kX], x);
  load_terms(job, kY, matrix[kY], at[kY], y);
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
#pragma unroll
    for (int e = 0; e < Terms * Width; ++e) {
      Acc<T>& sum = sums[r].of[e % Width];
      if (exists<Terms>(job, e / Width))
        sum = multiply_add(x[r][e / Width][0], y[r][e / Width][e % Width], sum);
    }
  }
}

template <class T, class Index, int Width, int Length>
__global__ void __launch_bounds__(kThreads)
    tiny_kernel(const __grid_constant__ TinyJob<T, Index> job) {
  constexpr int repeats = repeats_for<T, Width, Length>();
  const Index thread = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (thread >= job.thread_count) return;
  const auto at = job.threads(thread);
  if (at[kPosition] >= job.lane_size) return;

  // Past the end of the lane axis, a thread repeats its first matrix and drops the result.
  bool wanted[repeats];
  Index matrix[2][repeats];
#pragma unroll
  for (int r = 0; r < repeats; ++r) {
    wanted[r] = r * job.step[kPosition] < job.lane_size - at[kPosition];
    matrix[kX][r] = wanted[r] ? at[kX] + r * job.step[kX] : at[kX];
    matrix[kY][r] = wanted[r] ? at[kY] + r * job.step[kY] : at[kY];
  }

  Pack<Acc<T>, Width> sums[repeats] = {};
  if constexpr (Length > 0) {
    add_terms<Length>(job, matrix, {}, sums);
  } else {
    Index k = Index(blockIdx.y) * job.tensors.part_length;
    for (const Index end = job.tensors.part_end(k); k < end;) {
      const auto& inner = job.k.size[0];
      const Index left_in_run = inner.value - (k - inner.divide(k) * inner.value);
      Index count = left_in_run < end - k ? left_in_run : end - k;
      auto k_at = job.k(k);
      for (k += count; count >= kChunk; count -= kChunk) {
        add_terms<kChunk>(job, matrix, k_at, sums);
        k_at.of[kX] += kChunk * job.k.stride[0][kX];
        k_at.of[kY] += kChunk * job.k.stride[0][kY];
      }
      if (count == 1) add_terms<1>(job, matrix, k_at, sums);
      if (count == 2) add_terms<2>(job, matrix, k_at, sums);
      if (count == 3) add_terms<3>(job, matrix, k_at, sums);
    }
  }
#pragma unroll
  for (int r = 0; r < repeats; ++r)
    if (wanted[r]) job.tensors.write(blockIdx.y, at[kOut] + r * job.step[kOut], sums[r]);
}

// The role whose innermost axis is the result's contiguous one.
const Axes& row_role(const Plan& plan) {
  for (const Axes* role : {&plan.m, &plan.n})
    if (role->innermost().stride[kOut] == 1) return *role;
  return plan.batch;
}

// A thread reads an operand only once if that stays put along the axis of its repeats. But repeats
// along a short row of the result would cut each store of a warp into small pieces.
const Axis* repeated_axis(const Plan& plan, int repeats) {
  const Axis& lane = plan.batch[plan.lane];
  const bool both_move = lane.stride[kX] && lane.stride[kY];
  const bool is_short = lane.size * lane.stride[kOut] < kWarp * repeats;
  for (int i = plan.lane - 1; i >= 0 && (both_move || is_short); --i) {
    const Axis& axis = plan.batch[i];
    if (axis.size >= kFullLanes / 2 && !(axis.stride[kX] && axis.stride[kY])) return &axis;
  }
  return &lane;
}

template <class T, class Index, int Width, int Length>
void launch_tiny(const Job& job, void* partials, const Runtime& runtime) {
  constexpr int repeats = repeats_for<T, Width, Length>();
  const Plan& plan = job.plan;
  const Axes& rows = row_role(plan);
  AxesOf<4, Axes::kCapacity> threads;
  const Axis* const repeated = repeated_axis(plan, repeats);
  AxisOf<4> lane{};
  for (const Axes* role : {&plan.batch, &plan.m, &plan.n}) {
    for (const Axis& axis : *role) {
      const int64_t width = &axis == rows.end() - 1 ? Width : 1;
      const AxisOf<4> counted{
          axis.size / width,
          {axis.stride[kX] * width, axis.stride[kY] * width, axis.stride[kOut] * width, 0}};
      &axis == repeated ? void(lane = counted) : threads.push(counted);
    }
  }
  // The lane axis becomes chunks of `repeats` rows of slots; a thread takes one slot of each row.
  lane.stride[kPosition] = 1;
  const int64_t slots = std::min<int64_t>(kWarp, ceil_div(lane.size, repeats));
  threads.push(lane.in_steps_of(slots * repeats));
  threads.push({slots, lane.stride});
  threads.order_by(kOut);

  TinyJob<T, Index> arguments{{job, partials},
                              Indexer<Index, 4>(threads),
                              Indexer<Index, 2>(plan.k),
                              Index(threads.count()),
                              Index(lane.size),
                              {},
                              Index(rows.innermost().stride[kY]),
                              {is_packable<T>(plan, plan.k, kX, job.x, kChunk),
                               is_packable<T>(plan, plan.k, kY, job.y, kChunk)},
                              is_packable<T>(plan, rows, kY, job.y, Width)};
  std::copy_n(lane.in_steps_of(slots).stride.begin(), 4, arguments.step);
  launch(tiny_kernel<T, Index, Width, Length>,
         {ceil_div(threads.count(), kThreads), kThreads, plan.parts}, runtime, arguments);
}

// The bytes of the contiguous row that each thread alone reads, or 0. Taken a chunk at a time, the
// rows of all threads would push each other out of L1.
template <class T>
int64_t own_row_bytes(const Plan& plan) {
  const Axis k = plan.k.innermost();
  const bool own =
      (k.stride[kX] == 1 && plan.n.rank() == 0) || (k.stride[kY] == 1 && plan.m.rank() == 0);
  const bool fits =
      k.size > kChunk && k.size <= kMostOwnTerms && k.size * sizeof(T) <= kLongestOwnRow;
  return own && fits && plan.k.rank() == 1 && plan.parts == 1 ? k.size * sizeof(T) : 0;
}

template <class T, int Bound = 2 * kChunk>
void launch_own_rows(const Job& job, void* partials, const Runtime& runtime) {
  if constexpr (Bound * sizeof(T) > kShortOwnRow)
    if (job.plan.k.count() <= Bound)
      return launch_tiny<T, int32_t, 1, Bound>(job, partials, runtime);
  if constexpr (Bound < kMostOwnTerms && Bound * sizeof(T) < kLongestOwnRow)
    launch_own_rows<T, 2 * Bound>(job, partials, runtime);
}

template <class T, int Width>
void launch_by_length(const Job& job, void* partials, const Runtime& runtime) {
  constexpr void (*launchers[])(const Job&, void*, const Runtime&) = {
      launch_tiny<T, int32_t, Width, 0>, launch_tiny<T, int32_t, Width, 1>,
      launch_tiny<T, int32_t, Width, 2>, launch_tiny<T, int32_t, Width, 3>,
      launch_tiny<T, int32_t, Width, 4>};
  const Axes& k = job.plan.k;
  launchers[k.rank() <= 1 && k.count() <= kChunk ? k.count() : 0](job, partials, runtime);
}

}  // namespace

void contract_tiny(const Job& job, void* partials, const Runtime& runtime) {
  visit_types(job.plan, [&](auto element, auto index) {
    using T = decltype(element);
    if constexpr (std::is_integral_v<T> || sizeof index > 4) {
      launch_tiny<T, decltype(index), 1, 0>(job, partials, runtime);
    } else {
      const int64_t own_row = own_row_bytes<T>(job.plan);
      // Exchanging complex operands would change the order of rounding.
      if constexpr (!kIsComplex<T>) {
        const Axes& rows = row_role(job.plan);
        const Offsets along = rows.innermost().stride;
        if (own_row <= 32 && (!along[kX] || !along[kY]) &&
            is_packable<T>(job.plan, rows, kOut, job.out, kWide<T>))
          return launch_by_length<T, kWide<T> >(along[kX] ? swap_operands(job) : job, partials,
                                                runtime);
      }
      (own_row > kShortOwnRow ? launch_own_rows<T> : launch_by_length<T, 1>)(job, partials,
                                                                             runtime);
    }
  });
}

}  // namespace paddle_ops::cuda
