/* The one thing that is read from EXIF data: how the camera was held. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* From 1 to 8. Data that give none, or are damaged, give 0: viewers show such a picture as it is stored. */
int tc_exif_orientation(const uint8_t *bytes, size_t size);
