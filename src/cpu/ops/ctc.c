/* The recursion of CTC, a sample to a thread. The exponentials and logarithms of a run of states are taken together, by
   the elementwise kernels. */
#include "portable/ctc.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

/* Vector exponentials are slow where they underflow, and a term below NEGLIGIBLE changes no sum that has a 1. */
enum { RUN = 128, NEGLIGIBLE = -50, WORK_PER_STATE = 30 };

/* Writes the arrivals of n states at a frame to out[0], out[step] and so on. */
static void arrive(const tc_ctc_lattice *l, int64_t frame, int64_t first, int64_t n, double *out, int64_t step) {
  double terms[3 * RUN], shifts[RUN];
  for (int64_t i = 0; i < n; i++) {
    double ways[] = {tc_ctc_way(l, frame, first + i, 0, -INFINITY), tc_ctc_way(l, frame, first + i, 1, -INFINITY),
                     tc_ctc_way(l, frame, first + i, 2, -INFINITY)};
    double shift = tc_ctc_shift(ways[0], ways[1], ways[2], -INFINITY);
    shifts[i] = ways[0] == -INFINITY && ways[1] == -INFINITY && ways[2] == -INFINITY ? -INFINITY : shift;
    for (int k = 0; k < 3; k++) terms[k * n + i] = ways[k] - shift < NEGLIGIBLE ? NEGLIGIBLE : ways[k] - shift;
  }
  tc_cpu_kernels.op[TC_OP_exp][TC_FLOAT64](3 * n, terms, terms, NULL, NULL);
  for (int k = 1; k < 3; k++) tc_cpu_kernels.op[TC_OP_add][TC_FLOAT64](n, terms, terms, terms + k * n, NULL);
  tc_cpu_kernels.op[TC_OP_log][TC_FLOAT64](n, terms, terms, NULL, NULL);
  for (int64_t i = 0; i < n; i++) out[i * step] = terms[i] + shifts[i];
}

static void do_samples(void *context, int64_t begin, int64_t end) {
  const tc_ctc_job *job = context;
  for (int64_t sample = begin; sample < end; sample++) {
    tc_ctc_lattice l = tc_ctc_lattice_of(job, sample);
    for (int64_t frame = 0; frame < l.frames; frame++)
      for (int64_t first = 0; first < l.states; first += RUN)
        arrive(&l, frame, first, tc_int_min(RUN, l.states - first), l.arrivals + tc_ctc_cell(&l, frame, first),
               l.state_step);
    arrive(&l, l.frames, l.states - 1, 1, job->likelihoods + sample, 1);
  }
}

bool tc_cpu_ctc(tc_call *c, tc_device device, const tc_ctc_job *job) {
  (void)device;
  tc_ctc_job shared = *job;
  int64_t cells = 0;
  for (int64_t i = 0; i < job->batch; i++) cells += job->lengths[2 * i] * job->lengths[2 * i + 1];
  tc_parallel(c->state, cells * WORK_PER_STATE, job->batch, do_samples, &shared);
  return true;
}
