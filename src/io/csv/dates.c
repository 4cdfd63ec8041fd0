/* Dates and times in the forms of ISO 8601, as seconds since 1970 in UTC. */
#include "io/csv/cells.h"

/* Each of these reads from the start of `rest`, and moves it on. */
static bool take(tc_cell *rest, const char *letters) {
  bool found = rest->at < rest->end && *rest->at && strchr(letters, *rest->at);
  rest->at += found;
  return found;
}

static bool has_digit_next(const tc_cell *rest) { return rest->at < rest->end && tc_is_digit(*rest->at); }

/* A field of exactly that many digits, from 0 to `max`. */
static bool take_field(tc_cell *rest, int digits, int max, int *value) {
  for (*value = 0; digits > 0 && has_digit_next(rest); digits--) *value = *value * 10 + (*rest->at++ - '0');
  return digits == 0 && *value <= max;
}

/* From March of the year -400, so that a leap day ends its year and no quotient is negative. */
static int days_until(int year, int month) {
  int months = (year + 400) * 12 + month - 3, years = months / 12;
  return years * 365 + years / 4 - years / 100 + years / 400 + (months % 12 * 153 + 2) / 5;
}

/* 2024-01-31, 20240131, 2024/01/31, or 2024-01 for its first day. */
static bool take_date(tc_cell *rest, double *seconds) {
  int year = 0, month = 0, day = 1;
  if (!take_field(rest, 4, 9999, &year)) return false;
  const char mark[] = {(char)(take(rest, "-/") ? rest->at[-1] : 0), 0};
  if (!take_field(rest, 2, 12, &month) || month == 0) return false;
  if (*mark != '-' || rest->at < rest->end) {
    int days_in_month = days_until(year, month + 1) - days_until(year, month);
    if ((*mark && !take(rest, mark)) || !take_field(rest, 2, days_in_month, &day) || day == 0) return false;
  }
  *seconds = 86400.0 * (days_until(year, month) - days_until(1970, 1) + day - 1);
  return true;
}

/* Hours, perhaps minutes, and then perhaps seconds with a fraction. The colons may be left out. */
static bool take_time(tc_cell *rest, double *seconds) {
  int hour = 0, minute = 0, second = 0, fields = 1;
  if (!take_field(rest, 2, 24, &hour)) return false;
  for (; fields < 3 && (take(rest, ":") || has_digit_next(rest)); fields++)
    if (!(fields == 1 ? take_field(rest, 2, 59, &minute) : take_field(rest, 2, 60, &second))) return false;
  double fraction = 0, parts = 1;
  if (fields == 3 && take(rest, ".,")) {
    for (; has_digit_next(rest); rest->at++)
      if (parts < 1e15) fraction = fraction * 10 + (*rest->at - '0'), parts *= 10;
    if (parts == 1) return false;
  }
  *seconds = hour * 3600 + minute * 60 + second + fraction / parts;
  return hour < 24 || *seconds == 86400;
}

bool tc_cell_date(tc_cell cell, double *seconds) {
  double time = 0, offset = 0;
  if (!take_date(&cell, seconds)) return false;
  if (take(&cell, "Tt ")) {
    if (!take_time(&cell, &time)) return false;
    bool is_behind = cell.at < cell.end && *cell.at == '-';
    if (!take(&cell, "Zz") && take(&cell, "+-") && !take_time(&cell, &offset)) return false;
    *seconds = *seconds + (is_behind ? offset : -offset) + time;
  }
  return cell.at == cell.end;
}
