/* The instruction set that a file of this directory is being compiled for. */
#pragma once

#include "cpu/kernels.h"

/* LANES32 and LANES64 count the elements of a vector. VECTOR_ABI is the set's letter in the names of libmvec. */
#if defined(TC_ISA_avx512)
#define INSTALL(file) tc_install_##file##_avx512
#define LANES32 16
#define LANES64 8
#define VECTOR_ABI "e"
#elif defined(TC_ISA_avx2)
#define INSTALL(file) tc_install_##file##_avx2
#define LANES32 8
#define LANES64 4
#define VECTOR_ABI "d"
#else
#define INSTALL(file) tc_install_##file##_baseline
#define LANES32 4
#define LANES64 2
#define VECTOR_ABI "b"
#endif

/* A strip is the width of the tile that a GEMM kernel sums in registers. */
enum { VECTOR_BYTES = 4 * LANES32, STRIP_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));

/* A vector that may lie at any address. */
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(1), may_alias))

typedef float vector_float VECTOR(VECTOR_BYTES);
typedef double vector_double VECTOR(VECTOR_BYTES);
typedef uint32_t vector_uint32_t VECTOR(VECTOR_BYTES);
typedef uint64_t vector_uint64_t VECTOR(VECTOR_BYTES);
enum { LANES_float = LANES32, LANES_uint32_t = LANES32, LANES_double = LANES64, LANES_uint64_t = LANES64 };
#define FLOATS_AT(pointer) (*(vector_float *)(pointer))

/* Picks lanes from a and then b. V is a vector of integers as wide as theirs. */
#ifdef __clang__
#define SHUFFLE(V, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(V, a, b, ...) __builtin_shuffle(a, b, (V){__VA_ARGS__})
#endif

/* A loop whose rounds do not depend on each other. */
#define FOR_EACH(i, n) _Pragma("omp simd") for (int64_t i = 0; i < (n); i++)
/* Precedes a loop with a small constant count, so that its arrays can live in registers. */
#define UNROLLED _Pragma("GCC unroll 16")

/* Keeps one offset for all the rows, where a compiler would advance a pointer for each. */
#define OPAQUE(value) __asm__("" : "+r"(value))

/* Keeps a value in a register, where a compiler would load it again for each use, or reorder the sums that make it. */
#ifdef __x86_64__
#define IN_REGISTER(value) __asm__("" : "+v"(value))
#else
#define IN_REGISTER(value) (void)0
#endif

/* Asks for cache lines that will be needed soon. They may lie past the end of an array. */
TC_INLINE void fetch(const void *base, int64_t offset, int bytes) {
  UNROLLED for (int line = 0; line < bytes; line += 64) __builtin_prefetch((const char *)base + offset + line);
}

/* A processor fetches what a loop reads well ahead of time, but not what it writes. */
enum { WRITE_AHEAD = 2048, WRITE_CHUNK = 512 };

/* Where the chunk of a result that starts at element `start` ends. Also fetches the result's lines further on. */
TC_INLINE int64_t chunk_end(const void *out, int64_t size, int64_t start, int64_t n) {
  if (n - start < WRITE_CHUNK / size) return n;
  fetch(out, start * size + WRITE_AHEAD, WRITE_CHUNK);
  return start + WRITE_CHUNK / size;
}

/* FOR_EACH, for a loop that writes out[i]. */
#define FOR_EACH_RESULT(i, n, out)                                                                                     \
  for (int64_t start_ = 0, end_; start_ < (n) && (end_ = chunk_end(out, sizeof *(out), start_, n), true);              \
       start_ = end_)                                                                                                  \
  _Pragma("omp simd") for (int64_t i = start_; i < end_; i++)

/* FOR_EACH over one vector. Clang would unroll so short a loop first, and then leave some expressions scalar. */
#ifdef __clang__
#define FOR_EACH_LANE(j, lanes)                                                                                        \
  _Pragma("clang loop unroll(disable) vectorize(assume_safety)") for (int j = 0; j < (lanes); j++)
#else
#define FOR_EACH_LANE(j, lanes) FOR_EACH(j, lanes)
#endif
