/* Ranges and Philox random numbers (portable/generate.h). A thread turns one counter into 128 bits, and so into 4
   float32 or 2 wider values; normals come by Box-Muller. KIND is the tc_generate_kind. */
#include "cuda/kernels/include/layout.cuh"

constexpr bool is_single = KIND == TC_UNIFORM32 || KIND == TC_NORMAL32;
constexpr int group_size = is_single ? 4 : 2;
constexpr bool is_whole = KIND == TC_INTEGER_STEPS || KIND == TC_RANDOM_INTEGERS;
/* A group of these is 128 bits. */
constexpr int made_dtype = is_single ? TC_FLOAT32 : is_whole ? TC_INT64 : TC_FLOAT64;
using T = stored<made_dtype>;

/* sincospi needs no reduction of its argument. */
template <class R> TC_INLINE void normal_pair(const tc_generate_params &s, R u, R v, R *z) {
  R radius = sqrt(-2 * log(1 - u)), sine, cosine;
  if constexpr (is_same<R, float>)
    sincospif(2 * v, &sine, &cosine);
  else
    sincospi(2 * v, &sine, &cosine);
  z[0] = (R)s.a + radius * cosine * (R)s.b;
  z[1] = (R)s.a + radius * sine * (R)s.b;
}

template <class V> TC_INLINE void make_group(const tc_generate_params &s, tc_philox_key key, uint64_t group, V *x) {
  tc_words w = tc_philox(key.seed, key.offset + group);
  const uint32_t narrow[] = {w.w0, w.w1, w.w2, w.w3};
  const uint64_t wide[] = {tc_join(w.w0, w.w1), tc_join(w.w2, w.w3)};
#pragma unroll
  for (int j = 0; j < group_size; j++) {
    int64_t i = (int64_t)group * group_size + j;
    if constexpr (KIND == TC_INTEGER_STEPS) x[j] = tc_integer_step(&s, i);
    if constexpr (KIND == TC_REAL_STEPS) x[j] = tc_real_step(&s, i);
    if constexpr (KIND == TC_RANDOM_INTEGERS) x[j] = tc_random_integer(&s, wide[j]);
    if constexpr (KIND == TC_UNIFORM32) x[j] = tc_uniform32(&s, narrow[j]);
    if constexpr (KIND == TC_UNIFORM64) x[j] = tc_uniform64(&s, wide[j]);
  }
  if constexpr (KIND == TC_NORMAL64) normal_pair<V>(s, tc_unit64(wide[0]), tc_unit64(wide[1]), x);
  if constexpr (KIND == TC_NORMAL32) {
    normal_pair<V>(s, tc_unit32(w.w0, 24), tc_unit32(w.w1, 24), x);
    normal_pair<V>(s, tc_unit32(w.w2, 24), tc_unit32(w.w3, 24), x + 2);
  }
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_generate(const tc_generate_arguments a) {
  bool takes_runs = a.dtype == made_dtype && (uint64_t)a.out % TC_VECTOR_BYTES == 0;
  tc_philox_key key = tc_resolve_key(a.params.key);
  GRID_LOOP(group, ((uint64_t)a.count + group_size - 1) / group_size) {
    T x[group_size];
    make_group(a.params, key, group, x);
    if (takes_runs && group < (uint64_t)a.count / group_size) {
      store_run<made_dtype>(a.out + group * sizeof x, x);
      continue;
    }
#pragma unroll
    for (int j = 0; j < group_size; j++) {
      int64_t i = (int64_t)group * group_size + j;
      if (i < a.count) store(a.out + i * a.element_size, a.dtype, x[j]);
    }
  }
}
