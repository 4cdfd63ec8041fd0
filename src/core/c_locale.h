/* The C locale, in which numbers have a decimal point and letter case is ASCII's, whatever the host program has set. */
#pragma once

#include <locale.h>

/* For uselocale and the functions that end in _l. glibc and musl give a static object, so there is nothing to free. */
static inline locale_t tc_c_locale(void) { return newlocale(LC_ALL_MASK, "C", (locale_t)0); }
