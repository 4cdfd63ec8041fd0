/* The instructions of tensor cores, and the asynchronous copies that feed them, from sm_80 on. Addresses in shared
   memory are 32 bits. A register of an 8 x 8 matrix holds, in lane 4 g + t, the elements 2 t and 2 t + 1 of row g. */
#pragma once

#include "cuda/kernels/include/element.cuh"

TC_INLINE uint32_t shared_address(const void *p) { return (uint32_t)__cvta_generic_to_shared(p); }

/* Starts a copy of 4, 8 or 16 bytes. If the source does not exist it is not read, and zeros arrive. */
template <int Bytes> TC_INLINE void copy_async(uint32_t target, const void *source, bool exists) {
  auto from = __cvta_generic_to_global(source);
  int length = exists ? Bytes : 0;
  if constexpr (Bytes == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(from), "r"(length) : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(target), "l"(from), "r"(length), "n"(Bytes)
                 : "memory");
}

/* Waits for the copies of the whole block. */
TC_INLINE void await_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

/* Loads four 8 x 8 matrices. Lanes 8 i to 8 i + 7 give the addresses of the rows of matrix i. */
template <bool Transposes> TC_INLINE void load_matrices(uint32_t (&m)[4], uint32_t row) {
#define LDMATRIX(form)                                                                                                 \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"                              \
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                                                        \
               : "r"(row)                                                                                              \
               : "memory")
  if constexpr (Transposes)
    LDMATRIX(".trans");
  else
    LDMATRIX("");
}

/* Adds the product of a 16 x 16 and a 16 x 8 matrix to float32 sums. `a` is four matrices, down and then across, and
   `b` two transposed ones. A lane has two sums of row g in `upper`, and two of row g + 8 in `lower`, `Gap` apart.
   In float32, which is multiplied as TF32, the matrices are 8 x 4 and a lane has element t. */
template <int Dtype, int Gap = 1>
TC_INLINE void multiply_add(float *upper, float *lower, const uint32_t *a, const uint32_t *b) {
#define MMA(shape, type)                                                                                               \
  asm volatile("mma.sync.aligned" shape ".row.col.f32" type type ".f32 "                                               \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                       \
               : "+f"(upper[0]), "+f"(upper[Gap]), "+f"(lower[0]), "+f"(lower[Gap])                                    \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (Dtype == TC_FLOAT16)
    MMA(".m16n8k16", ".f16");
  else if constexpr (Dtype == TC_BFLOAT16)
    MMA(".m16n8k16", ".bf16");
  else
    MMA(".m16n8k8", ".tf32");
}

/* mma.sync cuts a float32 down to TF32, which would shrink every product. Adding half of TF32's last place, on
   average, leaves no bias and changes no exact value, in one instruction where cvt.rna takes three. */
TC_INLINE uint32_t as_tf32(float x) { return tc_float_bits(x * (1 + 0x1.7p-12f)); }
