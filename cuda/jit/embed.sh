#!/bin/sh
# Prints the C definitions of cuda/jit/sources.h for the given files, each under the name by which it is included.
set -eu

echo '#include "cuda/jit/sources.h"'
echo "const int tc_gpu_source_count = $#;"
echo 'const char *const tc_gpu_source_names[] = {'
for file in "$@"; do echo "\"${file#src/}\","; done
echo '};'
echo 'const char *const tc_gpu_source_texts[] = {'
for file in "$@"; do
  bytes=$(od -An -v -to1 "$file")
  printf '%s\n' "$bytes" | sed -e 's/ *$//' -e 's/  */\\/g' -e 's/.*/"&"/'
  echo ','
done
echo '};'
