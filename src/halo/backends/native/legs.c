/* Divides a sweep into legs: crossings of the first axis, by a group of repeats within one tile.
   Threads take the legs in order, and each keeps behind the leg before its own.

       rows ->   ....[repeats 4 to 7]....[repeats 0 to 3]........
                      second thread       first thread                                           */

static const long long LEG = 1ll << 34; /* further than any front goes */

/* What the threads of one sweep share. */
typedef struct {
  Repeat repeats[REPEATS];
  long count, next_leg;
  /* How far the latest legs have come: a leg's number times LEG, plus its front. */
  struct { _Alignas(128) long long reached; } progress[MOST_THREADS];
} Course;

typedef struct {
  long groups, tiles, band;
} Division;

static long parts(long whole, long part) { return (whole + part - 1) / part; }

static long take_next(long *next) { return __atomic_fetch_add(next, 1, __ATOMIC_ACQ_REL); }

static Division divide(long repeats, int threads) {
  if (threads == 1) return (Division){parts(repeats, DEPTH), TILES, BAND};
  /* At the start and the end, threads wait for as long as a leg takes to get clear of the next. */
  const long room = LAYERS / (6 * threads);
  const long depth = least(DEPTH, most(2, room / most(1, 2 * LAG[0])));
  const long band = least(BAND, most(least(16, 2 + room / 2), room / 8));
  Division division = {parts(repeats, depth), TILES, band};
  while (division.groups * division.tiles % threads && division.groups < repeats) division.groups++;
  while (division.groups * division.tiles % threads && division.tiles < MOST_TILES) division.tiles++;
  return division;
}

/* The tiles lean by the lags. They get equal work, since a leg cannot overtake the one before. */
static long tile_edge(long tile, long tiles, long depth) {
  if (tile == 0 || tile == tiles) return tile ? INT32_MAX : 0;
  return TILED_FROM + (depth - 1) * LAG[1] / 2 + tile * TILED_ROWS / tiles;
}

static void run_legs(void *job, void *scratch, int threads) {
  Course *course = job;
  const unsigned long mode = get_mode();
  set_mode(mode | FLUSH_DENORMALS);

  const Division division = divide(course->count, threads);
  const long groups = division.groups, tiles = division.tiles;
  const long gap = parts(course->count, groups) * LAG[0] + CLEARANCE;
  for (long leg, prepared = -1; (leg = take_next(&course->next_leg)) < groups * tiles;) {
    const long group = leg / tiles, first = group * course->count / groups;
    const long depth = (group + 1) * course->count / groups - first;
    if (group != prepared) prepare_tables(course->repeats + first, depth, scratch);
    prepared = group;

    const int follows = threads > 1 && leg > 0;
    const long long *ahead = &course->progress[(leg + threads - 1) % threads].reached;
    long long *own = &course->progress[leg % threads].reached;
    Box front = {.from[1] = tile_edge(leg % tiles, tiles, depth)};
    front.to[1] = tile_edge(leg % tiles + 1, tiles, depth);
    for (; front.from[0] < LAYERS + (depth - 1) * LAG[0]; front.from[0] = front.to[0]) {
      front.to[0] = front.from[0] + division.band;
      if (follows) find_pool()->await(ahead, (leg - 1) * LEG + front.to[0] + gap);
      run_band(course->repeats + first, depth, scratch, &front);
      __atomic_store_n(own, leg * LEG + front.to[0], __ATOMIC_RELEASE);
    }
    if (follows) find_pool()->await(ahead, leg * LEG);
    __atomic_store_n(own, (leg + 1) * LEG, __ATOMIC_RELEASE);
  }
  set_mode(mode);
}

static void run_on_threads(Work *work, void *job, real *scratch, int threads) {
  const Pool *pool = threads > 1 ? find_pool() : NULL;
  if (pool) pool->share(work, job, scratch, DEPTH * SCRATCH * sizeof(real), threads);
  else work(job, scratch, 1);
}

/* Runs the repeats from `first` on, with at most so many threads. */
static void sweep(real *const *arrays, real *scratch, Boxes boxes, int first, int threads) {
  if (first >= REPEATS) return;
  Course course;
  real *found[ARRAYS];
  list_repeats(course.repeats, arrays, found, boxes, first);
  course.count = REPEATS - first;
  course.next_leg = 0;

  const long legs_in_a_crossing = LAYERS / (LAG[0] + CLEARANCE + 4);
  threads = least(threads, least(legs_in_a_crossing, course.count * MOST_TILES));
  for (int n = 0; n < threads; n++) course.progress[n].reached = 0;
  run_on_threads(run_legs, &course, scratch, threads);
  put_back(arrays, found);
}
