/* Runs an elementwise program, which cuda/ops/map.c has written as C statements. In a grid-stride loop each thread
   loads WIDTH elements of every input (128 bits where it can), runs the program in registers, and stores the
   outputs. Settings:

   COMPUTE                        the dtype of the program's registers
   WIDTH                          how many neighbouring elements a thread takes at a time
   FLAT                           whether the shape has one dimension
   MANY_REGISTERS                 defined for a program that needs them
   EACH_INPUT(X), EACH_OUTPUT(X)  X(operand, its dtype or TC_NO_DTYPE, its tc_gpu_access) for each
   PROGRAM(OPERAND)               statements that read the inputs and set the outputs, as OPERAND(operand) */
#include "cuda/kernels/include/fault.cuh"
#include "cuda/kernels/include/layout.cuh"
#include "portable/arithmetic.h"

using T = stored<COMPUTE>;

/* Integers wrap, as on the CPU. NVRTC has no -fwrapv, so each result is hidden from an optimiser that would assume
   that it did not overflow. */
template <class V> TC_INLINE V wrapped(V x) {
  if constexpr (is_same<V, int32_t>) asm("" : "+r"(x));
  if constexpr (is_same<V, int64_t>) asm("" : "+l"(x));
  return x;
}

template <int Dtype, int Access, int Width>
TC_INLINE void read(const tc_gpu_operand &operand, index_t offset, T (&x)[Width]) {
  if constexpr (Access == TC_BY_RUN && Width > 1) {
    run<Dtype, Width> r = load_run<Dtype, Width>(operand.data + offset);
#pragma unroll
    for (int i = 0; i < Width; i++) x[i] = convert<T>(r.at[i]);
  } else {
    bool by_value = Access == TC_BY_VALUE || (Access == TC_BY_EITHER && !operand.data);
    T one = by_value ? from_bits<T>(operand.value) : load<T, Dtype>(operand.data + offset, operand.dtype);
#pragma unroll
    for (int i = 0; i < Width; i++) x[i] = one;
  }
}

template <int Dtype, int Width> TC_INLINE void write(const tc_gpu_operand &operand, index_t offset, T (&x)[Width]) {
  if constexpr (Width > 1)
    store_run<Dtype>(operand.data + offset, x);
  else
    store<Dtype>(operand.data + offset, operand.dtype, x[0]);
}

/* Every input is read before any output is written, since an output may be an input. */
template <int Width> TC_INLINE void apply(const tc_map_arguments &job, offsets<TC_MAP_OPERANDS> offset) {
  T x[TC_MAP_OPERANDS][Width];
#define READ(k, dtype, access) read<dtype, access>(job.operand[k], offset.of[k], x[k]);
  EACH_INPUT(READ)
#pragma unroll
  for (int lane = 0; lane < Width; lane++) {
#define LANE(k) x[k][lane]
    PROGRAM(LANE)
  }
#define WRITE(k, dtype, access) write<dtype>(job.operand[k], offset.of[k], x[k]);
  EACH_OUTPUT(WRITE)
}

/* Left to itself, ptxas would spill around the calls of such a program, to make room for more blocks. */
#ifdef MANY_REGISTERS
#define BOUNDS __launch_bounds__(TC_BLOCK, 2)
#else
#define BOUNDS __launch_bounds__(TC_BLOCK)
#endif

extern "C" __global__ void BOUNDS tc_map(const tc_map_arguments job) {
  if (has_failed(job.guard)) return;
  GRID_LOOP(i, job.shape.count) apply<WIDTH>(job, locate<TC_MAP_OPERANDS, FLAT>(job.shape, job.operand, i));
#if FLAT && WIDTH > 1
  if (blockIdx.x == 0 && threadIdx.x < job.tail) {
    offsets<TC_MAP_OPERANDS> offset;
    index_t element = (index_t)job.shape.count * WIDTH + threadIdx.x;
#pragma unroll
    for (int k = 0; k < TC_MAP_OPERANDS; k++) offset.of[k] = element * ((index_t)job.operand[k].stride[0] / WIDTH);
    apply<1>(job, offset);
  }
#endif
}
