/* The device code, and the headers that it shares with the CPU, as text. embed.sh writes the definitions. */
#pragma once

extern const int tc_gpu_source_count;
extern const char *const tc_gpu_source_names[];
extern const char *const tc_gpu_source_texts[];
