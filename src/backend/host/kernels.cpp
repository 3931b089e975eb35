#include "kernels.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace linksurvey::host {
namespace {

using Vector16 [[gnu::vector_size(16), gnu::may_alias]] = std::uint64_t;

// Each loop takes four vectors at a time. It is inlined into an instruction set's `run`, and compiled for
// that set there.

/// Returns the sum of the words, modulo 2^64. It keeps four sums, so that no addition waits for the one
/// before.
template <class Set>
std::uint64_t sum_words(std::span<const std::uint64_t> words) {
  using Vector = typename Set::Vector;
  Vector a{};
  Vector b{};
  Vector c{};
  Vector d{};
  const auto* end = reinterpret_cast<const Vector*>(words.data() + words.size());
  for (const auto* next = reinterpret_cast<const Vector*>(words.data()); next < end; next += 4) {
    a += next[0];
    b += next[1];
    c += next[2];
    d += next[3];
  }
  a += b + c + d;
  std::uint64_t sum = 0;
  for (std::size_t lane = 0; lane < sizeof(Vector) / sizeof(sum); ++lane) sum += a[lane];
  return sum;
}

/// Fills the words with the pattern `first`, `first + pattern_step` and so on. A non-temporal store bypasses
/// the cache.
template <class Set, bool non_temporal>
void fill_words(std::span<std::uint64_t> words, std::uint64_t first) {
  using Vector = typename Set::Vector;
  constexpr std::size_t lanes = sizeof(Vector) / sizeof(first);
  Vector value{};
  for (std::size_t lane = 0; lane < lanes; ++lane) value[lane] = first + lane * pattern_step;

  const auto* end = reinterpret_cast<Vector*>(words.data() + words.size());
  for (auto* next = reinterpret_cast<Vector*>(words.data()); next < end; next += 4) {
    const auto store = [&](Vector* to) {
      if constexpr (non_temporal) {
        Set::stream(to, value);
      } else {
        *to = value;
      }
      value += lanes * pattern_step;
    };
    store(next);
    store(next + 1);
    store(next + 2);
    store(next + 3);
  }
}

/// The instruction set for any processor. Its `write_nt` uses ordinary stores, because C++ has no others.
/// Arm's server cores notice a stream of stores, and bypass the cache by themselves.
struct Portable {
  using Vector = Vector16;
};
constexpr Kernels portable_kernels{.name = "portable",
                                   .read = sum_words<Portable>,
                                   .write = fill_words<Portable, /*non_temporal=*/false>,
                                   .write_nt = fill_words<Portable, /*non_temporal=*/false>};

#ifdef __x86_64__

// Each of these structs describes one instruction set. `stream` is its non-temporal store. `run` calls one of
// the loops above, and `flatten` inlines that loop so that it is compiled with the set's instructions.

struct Sse2 {
  using Vector = Vector16;
  static void stream(Vector* to, const Vector& value) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to), reinterpret_cast<const __m128i&>(value));
  }
  template <auto loop, class... Arguments>
  [[gnu::flatten]] static auto run(Arguments... arguments) {
    return loop(arguments...);
  }
};

struct Avx2 {
  using Vector [[gnu::vector_size(32), gnu::may_alias]] = std::uint64_t;
  [[gnu::target("avx2")]] static void stream(Vector* to, const Vector& value) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), reinterpret_cast<const __m256i&>(value));
  }
  template <auto loop, class... Arguments>
  [[gnu::target("avx2"), gnu::flatten]] static auto run(Arguments... arguments) {
    return loop(arguments...);
  }
};

struct Avx512 {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = std::uint64_t;
  [[gnu::target("avx512f")]] static void stream(Vector* to, const Vector& value) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), reinterpret_cast<const __m512i&>(value));
  }
  template <auto loop, class... Arguments>
  [[gnu::target("avx512f"), gnu::flatten]] static auto run(Arguments... arguments) {
    return loop(arguments...);
  }
};

/// Returns the three loops, compiled for the instruction set `Set`.
template <class Set>
Kernels x86_kernels(std::string_view name) {
  return {
      .name = name,
      .read = [](std::span<const std::uint64_t> words) { return Set::template run<sum_words<Set>>(words); },
      .write =
          [](std::span<std::uint64_t> words, std::uint64_t first) {
            Set::template run<fill_words<Set, /*non_temporal=*/false>>(words, first);
          },
      .write_nt =
          [](std::span<std::uint64_t> words, std::uint64_t first) {
            Set::template run<fill_words<Set, /*non_temporal=*/true>>(words, first);
            // This fence makes the last non-temporal stores leave the core.
            _mm_sfence();
          }};
}

#endif

}  // namespace

std::vector<Kernels> supported_kernels() {
  std::vector<Kernels> kernels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) kernels.push_back(x86_kernels<Avx512>("avx512"));
  if (__builtin_cpu_supports("avx2")) kernels.push_back(x86_kernels<Avx2>("avx2"));
  kernels.push_back(x86_kernels<Sse2>("sse2"));
#endif
  kernels.push_back(portable_kernels);
  return kernels;
}

}  // namespace linksurvey::host
