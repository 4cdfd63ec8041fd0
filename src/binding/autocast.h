/* Autocast: in a region, the functions whose signatures carry a mark get their tensors in another dtype. */
#pragma once

#include "binding/frame.h"

/* What becomes of tensors in float32 or a half. No others are touched. */
typedef enum tc_cast_policy {
  TC_AS_GIVEN,
  TC_TO_LOWER,   /* the region's dtype */
  TC_TO_FLOAT32, /* by way of the function's `dtype`, if it has one */
  TC_TO_WIDEST   /* float32, unless they all have one dtype */
} tc_cast_policy;

/* The marks of one signature. Each mask has a bit for each parameter. */
typedef struct tc_cast_plan {
  uint16_t tensors, lists; /* that the marks cover */
  uint16_t dtypes;         /* the parameter that names the result's dtype, if any */
  uint8_t policy[2];       /* on the CPU, and on GPUs */
} tc_cast_plan;

/* The value of an autocast mode is these flags, plus its dtype in the bits above them. */
enum { TC_AUTOCAST_ON = 1, TC_AUTOCAST_CACHES = 2, TC_AUTOCAST_FLAG_BITS = 2 };

static inline tc_mode tc_autocast_mode(tc_device device) {
  return device == TC_CPU ? TC_MODE_CPU_AUTOCAST : TC_MODE_GPU_AUTOCAST;
}
static inline bool tc_autocast_is_on(int value) { return value != TC_MODE_UNSET && value & TC_AUTOCAST_ON; }

/* The dtype of the region in force for that kind of device, or TC_NO_DTYPE. */
tc_dtype tc_autocast_dtype(tc_frame *f, tc_device device);

/* Reads a mark, such as "@lower" or "@cuda:float32", into the plan's policies. */
bool tc_parse_mark(tc_cast_plan *plan, const char *word, size_t length);

/* Casts the arguments. In a function that can defer, a cast joins the operation in one pass: then this sets
   call.defers, and tc_finish_autocast must follow the body. */
bool tc_autocast_arguments(tc_frame *f, const tc_cast_plan *plan, bool can_defer);
void tc_finish_autocast(tc_frame *f);
