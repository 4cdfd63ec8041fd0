/* One sample's step of an LSTM or a GRU; see tc_recurrent_job. It goes through the hidden units a tile at a time, in
   short vector loops between calls of the elementwise kernels for exp and tanh. */
#include "portable/recurrent.h"

#include "core/integers.h"
#include "cpu/kernels/isa.h"

enum { UNITS = 256 };

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define RECURRENT(T, dtype)                                                                                            \
  TC_CELL_FORMULAS(T, _##T)                                                                                            \
                                                                                                                       \
  static void tanh_##T(int64_t n, T *out, const T *x) { tc_cpu_kernels.op[TC_OP_tanh][dtype](n, out, x, NULL, NULL); } \
                                                                                                                       \
  /* x holds the negated argument. */                                                                                  \
  static void sigmoid_of_negated_##T(int64_t n, T *x) {                                                                \
    tc_cpu_kernels.op[TC_OP_exp][dtype](n, x, x, NULL, NULL);                                                          \
    FOR_EACH(j, n) x[j] = 1 / (1 + x[j]);                                                                              \
  }                                                                                                                    \
                                                                                                                       \
  /* An array's elements from `first` on, or zeros if there is none. */                                                \
  TC_INLINE const T *part_of_##T(const char *array, int64_t first) {                                                   \
    static const T zeros[UNITS];                                                                                       \
    return array ? (const T *)array + first : zeros;                                                                   \
  }                                                                                                                    \
                                                                                                                       \
  /* n units from `unit` on. They start at `i` in a row of states, and at `first` in the gates. */                     \
  static void step_##T(const tc_recurrent_job *job, int64_t n, int64_t unit, int64_t i, int64_t first) {               \
    T *gate[4], share[UNITS], *after = (T *)job->after + i, *out = (T *)job->out + i;                                  \
    const T *before = (const T *)job->before + i;                                                                      \
    for (int k = 0; k < tc_gate_count(job->gru); k++) {                                                                \
      int64_t offset = k * job->hidden;                                                                                \
      T *x = gate[k] = (T *)job->gates + first + offset;                                                               \
      const T *term = (const T *)job->terms + first + offset;                                                          \
      const T *state_bias = part_of_##T(job->state_bias, unit + offset),                                               \
              *bias = part_of_##T(job->input_bias, unit + offset);                                                     \
      if (k != 2) {                                                                                                    \
        FOR_EACH(j, n) x[j] = -(x[j] + bias[j] + (term[j] + state_bias[j]));                                           \
        sigmoid_of_negated_##T(n, x);                                                                                  \
        continue;                                                                                                      \
      }                                                                                                                \
      if (job->gru) {                                                                                                  \
        FOR_EACH(j, n) x[j] = x[j] + bias[j] + gate[0][j] * (share[j] = term[j] + state_bias[j]);                      \
      } else {                                                                                                         \
        FOR_EACH(j, n) x[j] = x[j] + bias[j] + (term[j] + state_bias[j]);                                              \
      }                                                                                                                \
      tanh_##T(n, x, x);                                                                                               \
    }                                                                                                                  \
    if (job->gru) {                                                                                                    \
      if (job->keeps_gates) memcpy((T *)job->candidate_share + i, share, (size_t)n * sizeof(T));                       \
      FOR_EACH(j, n) out[j] = after[j] = gru_state_##T(gate[2][j], before[j], gate[1][j]);                             \
      return;                                                                                                          \
    }                                                                                                                  \
    FOR_EACH(j, n) after[j] = gate[1][j] * before[j] + gate[0][j] * gate[2][j];                                        \
    tanh_##T(n, out, after);                                                                                           \
    FOR_EACH(j, n) out[j] *= gate[3][j];                                                                               \
  }                                                                                                                    \
                                                                                                                       \
  static void step_back_##T(const tc_recurrent_job *job, int64_t n, int64_t i, int64_t first) {                        \
    int64_t h = job->hidden;                                                                                           \
    const T *gate = (const T *)job->gates + first, *before = (const T *)job->before + i;                               \
    T squashed[UNITS], *carried = (T *)job->carried + i;                                                               \
    T *of_input = (T *)job->input_gradient + first, *of_state = (T *)job->state_gradient + first;                      \
    const T *term = part_of_##T(job->term_count ? job->terms : NULL, i), *of_out = part_of_##T(job->out_gradient, i);  \
    if (job->gru) {                                                                                                    \
      const T *share = (const T *)job->candidate_share + i;                                                            \
      FOR_EACH(j, n) {                                                                                                 \
        const cell_gradients_##T d = gru_gradients_##T(term[j] + of_out[j] + carried[j], gate[j], gate[h + j],         \
                                                       gate[2 * h + j], share[j], before[j]);                          \
        of_input[j] = of_state[j] = d.first;                                                                           \
        of_input[h + j] = of_state[h + j] = d.second;                                                                  \
        of_input[2 * h + j] = d.third;                                                                                 \
        of_state[2 * h + j] = d.fourth;                                                                                \
        carried[j] = d.carried;                                                                                        \
      }                                                                                                                \
      return;                                                                                                          \
    }                                                                                                                  \
    tanh_##T(n, squashed, (const T *)job->after + i);                                                                  \
    FOR_EACH(j, n) {                                                                                                   \
      const cell_gradients_##T d = lstm_gradients_##T(term[j] + of_out[j], carried[j], gate[j], gate[h + j],           \
                                                      gate[2 * h + j], gate[3 * h + j], before[j], squashed[j]);       \
      of_input[j] = d.first;                                                                                           \
      of_input[h + j] = d.second;                                                                                      \
      of_input[2 * h + j] = d.third;                                                                                   \
      of_input[3 * h + j] = d.fourth;                                                                                  \
      carried[j] = d.carried;                                                                                          \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  static void recurrent_##T(const tc_recurrent_job *job, int64_t sample) {                                             \
    for (int64_t unit = 0; unit < job->hidden; unit += UNITS) {                                                        \
      int64_t n = tc_int_min(UNITS, job->hidden - unit), i = sample * job->hidden + unit;                              \
      int64_t first = sample * tc_gate_count(job->gru) * job->hidden + unit;                                           \
      if (job->backward)                                                                                               \
        step_back_##T(job, n, i, first);                                                                               \
      else                                                                                                             \
        step_##T(job, n, unit, i, first);                                                                              \
    }                                                                                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

RECURRENT(float, TC_FLOAT32)
RECURRENT(double, TC_FLOAT64)

void INSTALL(recurrent)(tc_kernels *k) {
  k->recurrent[TC_FLOAT32] = recurrent_float;
  k->recurrent[TC_FLOAT64] = recurrent_double;
}
