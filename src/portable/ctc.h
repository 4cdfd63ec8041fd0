/* The recursion of connectionist temporal classification (CTC), as a backend sees it. */
#ifndef TC_PORTABLE_CTC_H
#define TC_PORTABLE_CTC_H

#include "portable/portable.h"

/* A sample's states are its labels, with a blank before, between and after them. An alignment starts in one of the
   first two. With each frame it stays, moves on by one, or skips a blank between two labels that differ.

   `arrivals` gets the log-probability of reaching each state at each frame, before that frame's emission. With
   `reversed`, both time and the states run backwards. What lies past a sample's lengths is left alone. */
typedef struct tc_ctc_job {
  const double *emissions; /* {frames, batch, states}: the log-probability of each state's label */
  double *arrivals;        /* likewise */
  double *likelihoods;     /* {batch}: the log-probability of all of a sample's alignments */
  const int64_t *labels;   /* {batch, states} */
  const int64_t *lengths;  /* {batch, 2}: each sample's frames and states */
  int64_t batch, states;
  bool reversed;
} tc_ctc_job;

/* One sample of a job, in the order of its recursion. */
typedef struct tc_ctc_lattice {
  const double *emissions;
  double *arrivals;
  const int64_t *labels;
  int64_t frames, states, frame_step, state_step;
} tc_ctc_lattice;

TC_INLINE tc_ctc_lattice tc_ctc_lattice_of(const tc_ctc_job *job, int64_t sample) {
  int64_t frames = job->lengths[2 * sample], states = job->lengths[2 * sample + 1], row = job->batch * job->states;
  int64_t state = sample * job->states + (job->reversed ? states - 1 : 0), step = job->reversed ? -1 : 1;
  int64_t cell = state + (job->reversed && frames ? (frames - 1) * row : 0);
  tc_ctc_lattice l = {
      job->emissions + cell, job->arrivals + cell, job->labels + state, frames, states, step * row, step};
  return l;
}

TC_INLINE int64_t tc_ctc_cell(const tc_ctc_lattice *l, int64_t frame, int64_t state) {
  return frame * l->frame_step + state * l->state_step;
}

/* The log-probability of reaching a state by a move of 0, 1 or 2. Past the last frame, to reach the last state is to
   have finished. `never` is minus infinity, which each compiler spells in its own way. */
TC_INLINE double tc_ctc_way(const tc_ctc_lattice *l, int64_t frame, int64_t state, int move, double never) {
  if (frame == 0) return move == 0 && state < 2 ? 0 : never;
  if (state < move) return never;
  if (move == 2 && l->labels[state * l->state_step] == l->labels[(state - 2) * l->state_step]) return never;
  int64_t from = tc_ctc_cell(l, frame - 1, state - move);
  return l->arrivals[from] + l->emissions[from];
}

/* What to take from three log-probabilities before they are exponentiated: the greatest, if any is possible. */
TC_INLINE double tc_ctc_shift(double a, double b, double c, double never) {
  double greatest = a > b ? a : b;
  greatest = greatest > c ? greatest : c;
  return greatest == never ? 0 : greatest;
}

#endif
