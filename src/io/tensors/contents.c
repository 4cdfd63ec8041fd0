/* The named tensors of a file, and the check of the keys that were asked for. */
#include "io/tensors/contents.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *tc_fail_memory(tc_call *c) { return tc_fail_as(c, TC_OUT_OF_MEMORY, "out of memory on cpu"); }

static bool grow(tc_call *c, tc_contents *contents) {
  size_t capacity = 2 * contents->capacity + 16;
  const char **names = tc_realloc(c, contents->names, capacity * sizeof(char *));
  if (!names) return false;
  contents->names = names;
  tc_tensor **tensors = tc_realloc(c, contents->tensors, capacity * sizeof(tc_tensor *));
  if (!tensors) return false;
  contents->tensors = tensors;
  contents->capacity = capacity;
  return true;
}

bool tc_contents_add(tc_call *c, tc_contents *contents, const char *name, tc_tensor *t) {
  if (!t || (contents->count == contents->capacity && !grow(c, contents))) return false;
  if (!contents->places) contents->places = json_object();
  if (json_object_set_new_nocheck(contents->places, name, json_integer((json_int_t)contents->count)))
    return tc_fail_memory(c);
  contents->names[contents->count] = json_object_iter_key(json_object_iter_at(contents->places, name));
  contents->tensors[contents->count++] = t;
  return true;
}

tc_tensor *tc_contents_find(const tc_contents *contents, const char *name) {
  const json_t *place = json_object_get(contents->places, name);
  return place ? contents->tensors[json_integer_value(place)] : NULL;
}

void tc_contents_free(tc_contents *contents) {
  json_decref(contents->tree);
  json_decref(contents->places);
  free(contents->names);
  free(contents->tensors);
}

tc_text tc_keys_text(json_t *object) {
  enum { LONGEST_KEY = 100, ENOUGH = 200 };
  tc_text text = {"none"};
  size_t length = 0;
  void *item = json_object_iter(object);
  for (; item && length < ENOUGH; item = json_object_iter_next(object, item)) {
    const char *key = json_object_iter_key(item);
    length += (size_t)snprintf(text.s + length, sizeof text.s - length, "%s\"%.120s\"", length ? ", " : "",
                               tc_escaped_text(key, key + strlen(key), LONGEST_KEY).s);
  }
  if (item) stpcpy(text.s + length, ", ...");
  return text;
}

bool tc_check_keys(const tc_input *in, const tc_request *request, json_t *offered) {
  for (void *item = json_object_iter(request->keys); item; item = json_object_iter_next(request->keys, item))
    if (!json_object_get(offered, json_object_iter_key(item)))
      return tc_fail_file(in->call, in->path, "the file has no key \"%s\"; its keys are %s",
                          tc_quoted(json_object_iter_key(item)).s, tc_keys_text(offered).s);
  return true;
}
