/* Runs an elementwise program in place on many dense tensors. Each block takes one chunk of one row
   of the table, so large and small tensors load the GPU evenly. A thread takes WIDTH elements of
   each tensor at a time (128 bits of the widest), or one where a row is not aligned. Settings:

   COMPUTE                          the dtype of the program's registers
   WIDTH                            how many neighbouring elements a thread takes at a time
   COUNTS, HAS_FACTOR               whether the program reads a step, and a factor
   CHECKS                           whether an output that is not finite is noted
   TENSORS, OUTPUTS, INPUTS         how many the program has of each
   EACH_TENSOR(X), EACH_OUTPUT(X)   X(tensor, its dtype) for each
   PROGRAM(OPERAND)                 see cuda/ops/map.h */
#include "cuda/kernels/include/fault.cuh"
#include "cuda/kernels/include/multi_tensor.cuh"
#include "portable/arithmetic.h"

using T = stored<COMPUTE>;

constexpr int attempts_word = TC_ROW_ADDRESSES + TENSORS, skips_word = attempts_word + 1;
constexpr int row_words = attempts_word + 2 * COUNTS, first_setting = TENSORS + COUNTS + HAS_FACTOR;

/* No update overflows an integer. */
TC_INLINE T wrapped(T x) { return x; }

/* `uniform` has the inputs that follow the tensors. The compiler takes the steps that depend on
   those alone, such as Adam's bias corrections, out of the loops. */
template <int Width> TC_INLINE void apply(char *const *data, unsigned i, const T *uniform, float *nonfinite) {
  T x[OUTPUTS + INPUTS][Width];
#define READ(k, dtype) read_run<dtype, Width>(data[k], i, x[OUTPUTS + k]);
  EACH_TENSOR(READ)
  bool is_finite = true;
#pragma unroll
  for (int lane = 0; lane < Width; lane++) {
#pragma unroll
    for (int k = TENSORS; k < INPUTS; k++) x[OUTPUTS + k][lane] = uniform[k];
#define LANE(k) x[k][lane]
    PROGRAM(LANE)
    is_finite &= x[0][lane] * 0 == 0;
  }
#define WRITE(k, dtype)                                                                                                \
  if constexpr (Width > 1)                                                                                             \
    store_run<dtype>(data[k] + i * (unsigned)sizeof(stored<dtype>), x[k]);                                             \
  else                                                                                                                 \
    store<dtype>(data[k] + i * (unsigned)sizeof(stored<dtype>), dtype, x[k][0]);
  EACH_OUTPUT(WRITE)
  if (CHECKS && !is_finite) *nonfinite = 1;
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_multi_map(const tc_multi_map_arguments a) {
  const tc_tensor_table &table = a.table;
  const chunk mine = chunk_of_block<row_words>(table);
  int64_t *skips = COUNTS ? (int64_t *)table.word[mine.row + skips_word].address : nullptr;
  /* A launch either counts a skip or reads the count, so its blocks cannot race. */
  if (is_gate_closed(a.gate) || (a.veto && *a.veto != 0)) {
    if (COUNTS && mine.start == 0 && threadIdx.x == 0) ++*skips;
    return;
  }
  if (threadIdx.x >= mine.length) return;

  T uniform[INPUTS];
  if constexpr (COUNTS) {
    tc_table_word attempts = table.word[mine.row + attempts_word];
    uniform[TENSORS] = (T)((a.is_replayed ? *(const int64_t *)attempts.address : (int64_t)attempts.number) - *skips);
  }
  if constexpr (HAS_FACTOR) uniform[first_setting - 1] = *(const T *)a.factor;
  unsigned settings = table.word[mine.row + TC_ROW_HEAD].head.settings;
#pragma unroll
  for (int k = 0; k < INPUTS - first_setting; k++)
    uniform[first_setting + k] = a.is_replayed ? *(const T *)(table.word[settings].address + k * sizeof(uint64_t))
                                               : from_bits<T>(table.word[settings + k].number);

  char *data[TENSORS];
  bool has_runs = true;
#define LOCATE(k, dtype) has_runs &= is_aligned<dtype, WIDTH>(data[k] = address_of<dtype>(table, mine, k));
  EACH_TENSOR(LOCATE)
  unsigned whole = has_runs ? mine.length / WIDTH * WIDTH : 0;
#pragma unroll 1
  for (unsigned i = threadIdx.x * WIDTH; i < whole; i += blockDim.x * WIDTH)
    apply<WIDTH>(data, i, uniform, a.nonfinite);
#pragma unroll 1
  for (unsigned i = whole + threadIdx.x; i < mine.length; i += blockDim.x) apply<1>(data, i, uniform, a.nonfinite);
}
