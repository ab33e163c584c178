/* The threads that all sweeps of a process share. pool.c has them, and exports them as halo_pool. */
#include <dlfcn.h>
#include <stddef.h>

enum { MOST_THREADS = 64 };

/* Takes parts of a job until none is left. Up to `threads` do so at once, but any may never come. */
typedef void Work(void *job, void *scratch, int threads);

typedef struct {
  /* Does the work on this thread and on up to `threads` - 1 others, each with its own scratch. */
  void (*share)(Work *work, void *job, void *scratch, size_t scratch_bytes, int threads);
  /* Returns once another thread has raised the counter to this value. */
  void (*await)(const long long *counter, long long value);
} Pool;

/* NULL unless the process has loaded pool.c. */
__attribute__((unused)) static const Pool *find_pool(void) {
  static const Pool *found;
  const Pool *pool = __atomic_load_n(&found, __ATOMIC_RELAXED);
  if (!pool) pool = dlsym(dlopen(NULL, RTLD_LAZY), "halo_pool");
  __atomic_store_n(&found, pool, __ATOMIC_RELAXED);
  return pool;
}
