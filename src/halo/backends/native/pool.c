/* Workers that help the threads which run sweeps. They start when they are first needed. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* In nanoseconds. A thread that waits first spins, then offers its core to others, then sleeps. */
static const long long SPIN = 5000, WAKEFUL = 500000, NAP = 50000;
static const long long CROWD_STAYS = 200000000;

typedef struct {
  Work *work;
  void *job;
  size_t scratch_bytes;
  int threads;
  long long finished; /* how many workers have */
} Offer;

typedef struct {
  _Alignas(128) Offer *_Atomic offer; /* NULL while it is idle, and TAKEN while it works */
  pthread_cond_t offered;
  int sleeps;
} Worker;

static Offer taken, *const TAKEN = &taken;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all of these */
static Worker workers[MOST_THREADS - 1];
static int cores = 1, started, callers, crowd;
static long long crowd_seen;

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ll + time.tv_nsec;
}

static void relax(long long waited) {
  if (waited > SPIN) sched_yield();
#if defined(__SSE2__)
  __builtin_ia32_pause();
#endif
}

static void await(const long long *counter, long long value) {
  for (const long long start = now(); __atomic_load_n(counter, __ATOMIC_ACQUIRE) < value;) {
    const long long waited = now() - start;
    if (waited < WAKEFUL) relax(waited);
    else nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
  }
}

static Offer *next_offer(Worker *self) {
  for (long long start = now();;) {
    Offer *offer = self->offer;
    if (offer && atomic_compare_exchange_strong(&self->offer, &offer, TAKEN)) return offer;
    const long long waited = now() - start;
    if (waited < WAKEFUL) {
      relax(waited);
      continue;
    }
    pthread_mutex_lock(&lock);
    self->sleeps = 1;
    if (!self->offer) pthread_cond_wait(&self->offered, &lock);
    self->sleeps = 0;
    pthread_mutex_unlock(&lock);
    start = now();
  }
}

static void *serve(void *worker) {
  Worker *self = worker;
  void *scratch = NULL;
  size_t bytes = 0;
  for (;;) {
    Offer *offer = next_offer(self);
    if (bytes < offer->scratch_bytes) {
      free(scratch);
      bytes = offer->scratch_bytes;
      if (posix_memalign(&scratch, 64, bytes)) scratch = NULL, bytes = 0;
    }
    if (bytes >= offer->scratch_bytes) offer->work(offer->job, scratch, offer->threads);
    self->offer = NULL;
    __atomic_add_fetch(&offer->finished, 1, __ATOMIC_RELEASE);
  }
  return NULL;
}

/* A worker takes no signals but those of its own faults. Returns whether it has started. */
static int start(Worker *worker) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  sigdelset(&blocked, SIGILL);
  *worker = (Worker){.offered = PTHREAD_COND_INITIALIZER};
  pthread_t thread;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const int failed = pthread_create(&thread, NULL, serve, worker);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!failed) pthread_detach(thread);
  return !failed;
}

/* Blocks call at about the same time, so the cores go to as many as have lately been seen at once. */
static int fair_share(void) {
  const long long time = now();
  if (callers >= crowd || time - crowd_seen > CROWD_STAYS) crowd = callers, crowd_seen = time;
  return cores > crowd ? cores / crowd : 1;
}

static void share(Work *work, void *job, void *scratch, size_t scratch_bytes, int threads) {
  Worker *asked[MOST_THREADS];
  int count = 0;

  pthread_mutex_lock(&lock);
  callers++;
  const int allowed = fair_share();
  Offer offer = {work, job, scratch_bytes, threads < allowed ? threads : allowed, 0};
  for (int n = 0; n < cores - 1 && count < offer.threads - 1; n++) {
    Worker *worker = workers + n;
    if (n == started) {
      if (!start(worker)) break;
      started++;
    }
    if (worker->offer) continue;
    worker->offer = &offer;
    if (worker->sleeps) pthread_cond_signal(&worker->offered);
    asked[count++] = worker;
  }
  pthread_mutex_unlock(&lock);

  work(job, scratch, offer.threads);

  int came = 0; /* the offer is withdrawn from the others */
  for (int n = 0; n < count; n++)
    came += !atomic_compare_exchange_strong(&asked[n]->offer, &(Offer *){&offer}, NULL);
  await(&offer.finished, came);
  pthread_mutex_lock(&lock);
  callers--;
  pthread_mutex_unlock(&lock);
}

const Pool halo_pool = {share, await};

void halo_allow_threads(int threads) {
  pthread_mutex_lock(&lock);
  cores = threads < MOST_THREADS ? threads : MOST_THREADS;
  pthread_mutex_unlock(&lock);
}

/* The child of a fork has none of the threads. */
static void forget_threads(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  started = callers = crowd = 0;
}

__attribute__((constructor)) static void on_load(void) { pthread_atfork(NULL, NULL, forget_threads); }
