/* One step of an LSTM or a GRU, with a thread for each hidden unit of each sample. A step has too few elements to fill
   a GPU with fewer threads, so none reads 128 bits; neighbouring threads read neighbouring elements. Settings:

   DTYPE     that of the products' factors
   GRU       whether it is a GRU
   BACKWARD  whether it computes the gradients */
#include "cuda/kernels/include/layout.cuh"
#include "portable/recurrent.h"

using T = either<DTYPE == TC_FLOAT64, double, float>;
using Factor = stored<DTYPE>;
constexpr bool IS_HALF = !is_same<T, Factor>;
constexpr int GATES = GRU ? 3 : 4;

TC_CELL_FORMULAS(T, )

TC_INLINE T sigmoid(T x) { return 1 / (1 + exp(-x)); }
TC_INLINE T &at(const char *array, index_t i) { return ((T *)array)[i]; }

/* There are at most three terms, and their loads overlap. The last are the smallest. */
TC_INLINE T sum_terms(const tc_recurrent_job &a, index_t i, index_t size) {
  T sum = 0;
#pragma unroll
  for (int k = IS_HALF ? 2 : 0; k >= 0; k--)
    if (k < a.term_count) sum += at(a.terms, k * size + i);
  return sum;
}

TC_INLINE T load_factor(const tc_recurrent_job &a, const char *array, index_t i) {
  return IS_HALF && !a.piece_count ? convert<T>(((const Factor *)array)[i]) : at(array, i);
}

TC_INLINE void store_factor(const tc_recurrent_job &a, char *array, index_t i, T x) {
  if (IS_HALF && !a.piece_count)
    ((Factor *)array)[i] = convert<Factor>(x);
  else
    at(array, i) = x;
}

/* For what the next product reads. */
TC_INLINE void store_with_pieces(const tc_recurrent_job &a, char *array, index_t i, index_t size, T x) {
  store_factor(a, array, i, x);
#pragma unroll 1
  for (int k = 0; IS_HALF && k < a.piece_count; k++) {
    Factor piece = convert<Factor>(x);
    ((Factor *)a.pieces)[k * size + i] = piece;
    x -= convert<T>(piece);
  }
}

TC_INLINE void step(const tc_recurrent_job &a, index_t i, index_t unit, index_t first) {
  index_t hidden = a.hidden, size = a.batch * a.hidden;
  T from_input[GATES], from_state[GATES], gate[GATES], before = at(a.before, i), out, after;
#pragma unroll
  for (int k = 0; k < GATES; k++) {
    from_input[k] = at(a.gates, first + k * hidden) + (a.input_bias ? at(a.input_bias, unit + k * hidden) : 0);
    from_state[k] = sum_terms(a, first + k * hidden, GATES * size);
    from_state[k] += a.state_bias ? at(a.state_bias, unit + k * hidden) : 0;
  }
  gate[0] = sigmoid(from_input[0] + from_state[0]);
  gate[1] = sigmoid(from_input[1] + from_state[1]);
  gate[2] = tanh(from_input[2] + (GRU ? gate[0] * from_state[2] : from_state[2]));
  if constexpr (GRU) {
    out = after = gru_state(gate[2], before, gate[1]);
    if (a.keeps_gates) at(a.candidate_share, i) = from_state[2];
  } else {
    gate[GATES - 1] = sigmoid(from_input[GATES - 1] + from_state[GATES - 1]);
    after = gate[1] * before + gate[0] * gate[2];
    out = gate[GATES - 1] * tanh(after);
  }
  at(a.after, i) = after;
  store_with_pieces(a, a.out, i, size, out);
#pragma unroll
  for (int k = 0; k < GATES; k++)
    if (a.keeps_gates) at(a.gates, first + k * hidden) = gate[k];
}

TC_INLINE void step_back(const tc_recurrent_job &a, index_t i, index_t first) {
  index_t hidden = a.hidden, size = a.batch * a.hidden;
  T dh = sum_terms(a, i, size) + (a.out_gradient ? load_factor(a, a.out_gradient, i) : 0);
  T gate[GATES], carried = at(a.carried, i), before = at(a.before, i);
#pragma unroll
  for (int k = 0; k < GATES; k++) gate[k] = at(a.gates, first + k * hidden);
  cell_gradients d;
  if constexpr (GRU)
    d = gru_gradients(dh + carried, gate[0], gate[1], gate[2], at(a.candidate_share, i), before);
  else
    d = lstm_gradients(dh, carried, gate[0], gate[1], gate[2], gate[GATES - 1], before, tanh(at(a.after, i)));
  at(a.carried, i) = d.carried;
  T of_input[] = {d.first, d.second, d.third, d.fourth};
#pragma unroll
  for (int k = 0; k < GATES; k++) {
    if (GRU) store_factor(a, a.input_gradient, first + k * hidden, of_input[k]);
    store_with_pieces(a, a.state_gradient, first + k * hidden, GATES * size, GRU && k == 2 ? d.fourth : of_input[k]);
  }
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_recurrent(const tc_recurrent_job a) {
  GRID_LOOP(i, a.batch * a.hidden) {
    index_t sample = i, unit = peel(sample, a.hidden), first = sample * GATES * (index_t)a.hidden + unit;
    if constexpr (BACKWARD)
      step_back(a, i, first);
    else
      step(a, i, unit, first);
  }
}
