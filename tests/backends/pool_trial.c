/* Follows the text of pool.c, and says how many threads come to each job. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  long long came, take_signals;
} Tally;

/* No thread leaves until all that were promised have come. */
static void meet(void *job, void *scratch, int threads) {
  Tally *tally = job;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  memset(scratch, 0, 1000);
  __atomic_add_fetch(&tally->take_signals, !sigismember(&blocked, SIGTERM), __ATOMIC_SEQ_CST);
  __atomic_add_fetch(&tally->came, 1, __ATOMIC_SEQ_CST);
  halo_pool.await(&tally->came, threads);
}

static void report(const char *when, int threads) {
  char scratch[1000];
  Tally tally = {0, 0};
  halo_pool.share(meet, &tally, scratch, sizeof scratch, threads);
  printf("%s: %lld threads, of which %lld take signals\n", when, tally.came, tally.take_signals);
  fflush(stdout);
}

static void call_again(void *job, void *scratch, int threads) { report("beside another call", 9); }

int main(void) {
  halo_allow_threads(4);
  report("alone", 9);
  report("asking for two", 2);
  usleep(50000);
  report("after sleeping", 9);
  if (!fork()) {
    alarm(50);
    report("in a child", 9);
    return 0;
  }
  wait(NULL);
  halo_pool.share(call_again, NULL, NULL, 0, 1);
}
