/* Jansson's reader and writer, the same in every locale, with failures as ours. */
#ifndef TC_IO_TENSORS_JSON_H
#define TC_IO_TENSORS_JSON_H

#include "io/file.h"

#include <jansson.h>

/* `what` names the text in a message about the file. The caller owns the value. */
json_t *tc_json_parse(const tc_input *in, const char *what, const char *text, size_t length);

/* The key and the value last until it returns, unless it takes a reference. Gives false after a failure. */
typedef bool tc_json_visitor(void *context, const char *key, json_t *value);
/* Reads an object from a file one member at a time, so that a long one takes little memory, and a false length costs
   nothing. It is for the visitor to refuse a key that is repeated. */
bool tc_json_read_members(const tc_input *in, const char *what, int64_t offset, int64_t length, tc_json_visitor *visit,
                          void *context);

/* With no spaces. The caller frees it. */
char *tc_json_text(tc_call *c, const json_t *value);

#endif
