// Preloaded, this makes a local disk behave like the file system that DISK names.
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is(const char *disk) { return strcmp(getenv("DISK"), disk) == 0; }

static int fail(int error) {
  errno = error;
  return -1;
}

static bool path_has(int file, const char *part) {
  char link[64], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && strstr(path, part);
}

// A file with more than the experiment or the record has, which a quota no longer allows.
static bool is_over_quota(int file) { return path_has(file, "draft") && lseek(file, 0, SEEK_CUR) > 4096; }

int close(int file) {
  bool fails = is("quota-at-close") && is_over_quota(file);
  int outcome = syscall(SYS_close, file);
  return fails ? fail(EDQUOT) : outcome;
}

int fsync(int file) {
  if (is("no-sync")) return fail(EOPNOTSUPP);
  if (is("quota-at-sync") && is_over_quota(file)) return fail(EDQUOT);
  if (is("quota-in-journal") && path_has(file, "/journal/")) return fail(EDQUOT);
  return syscall(SYS_fsync, file);
}

int fdatasync(int file) { return fsync(file); }

int flock(int file, int operation) { return is("local-locks") ? 0 : syscall(SYS_flock, file, operation); }
