/* Threads that decode image files, as RGB, before they are asked for. One thread at a time calls these functions, and
   none of them runs the collector. Images have positions, from 0, in the order in which they are to be taken. */
#pragma once

#include "core/tensor.h"

typedef struct tc_image_queue tc_image_queue;

/* It holds up to `capacity` images. NULL, with no failure, if the system has no thread or no memory for it. */
tc_image_queue *tc_image_queue_new(const tc_call *c, int64_t threads, int64_t capacity, tc_dtype dtype);
/* Takes NULL too. Waits for the files that are being decoded. */
void tc_image_queue_free(tc_image_queue *q);

/* Drops the images before `position`. Gives the position of the next path to add, or -1 when the queue is full. */
int64_t tc_image_queue_wanted(tc_image_queue *q, int64_t position);
void tc_image_queue_add(tc_image_queue *q, const char *path);

/* Waits for the image, and fails only at Ctrl-C. NULL if it could not be read, or in a forked child: the caller then
   reads the file itself, and so meets the error that it would have met with no queue. */
tc_tensor *tc_image_queue_take(tc_call *c, tc_image_queue *q, int64_t position);
