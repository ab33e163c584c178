/* Runs a sweep's passes band by band, each its lag behind the front.
   The generator defines the constants before this, and PASS after. */

typedef struct {
  long from[3], to[3];
  int is_first; /* the pass has done no band before this one, so its rings are empty */
} Box;

typedef struct {
  void (*prepare)(real *const *arrays, real *scratch);
  void (*run)(real *const *arrays, real *scratch, Box box);
  long lag[2], scratch;
  int view; /* which order the arrays are in, after the swaps of the passes before */
} Pass;

static const Pass PASS[PASSES];

typedef const int32_t Boxes[REPEATS][PASSES][AXES][2];

/* The part of a pass's box that lies in the band and the tile that begin at `front`. */
static int clip(Box *box, const int32_t range[AXES][2], const long lag[2], const long front[2]) {
  const long size[2] = {BAND, TILE};
  for (int axis = 0; axis < AXES; axis++) {
    box->from[axis] = range[axis][0];
    box->to[axis] = range[axis][1];
    if (axis < AXES - 1) {
      box->from[axis] = most(box->from[axis], front[axis] - lag[axis]);
      box->to[axis] = least(box->to[axis], front[axis] - lag[axis] + size[axis]);
    }
    if (box->from[axis] >= box->to[axis]) return 0;
  }
  box->is_first = box->from[0] == range[0][0];
  return 1;
}

/* After an odd number of swaps, values lie in each other's arrays. */
static void put_back(real *const *arrays, real **found) {
  for (int n = 0; n < OUTPUTS; n++)
    for (int m = n + 1; m < OUTPUTS; m++) {
      if (found[m] != arrays[n]) continue;
      real *restrict const a = found[n], *restrict const b = found[m];
      for (long i = 0; i < ELEMENTS[n]; i++) {
        const real held = a[i];
        a[i] = b[i];
        b[i] = held;
      }
      found[n] = b;
      found[m] = a;
    }
}

/* Whose boxes and stacked values a repeat takes, when those before `first` are skipped. */
static int slot_of(int repeat, int first) { return BACKWARDS ? REPEATS - 1 + first - repeat : repeat; }

__attribute__((noinline)) static void sweep(real *const *arrays, real *scratch, Boxes boxes,
                                            const int first) {
  real *views[REPEATS][VIEWS][ARRAYS], *found[ARRAYS];
  long end[2] = {1, 1};
  memcpy(found, arrays, sizeof found);
  for (int repeat = first; repeat < REPEATS; repeat++) {
    const int slot = slot_of(repeat, first);
    for (int view = 0; view < VIEWS; view++)
      for (int n = 0; n < ARRAYS; n++)
        views[repeat][view][n] = STACKED[n] ? arrays[n] + slot * ELEMENTS[n] : found[VIEW[view][n]];
    memcpy(found, views[repeat][VIEWS - 1], sizeof found);
    for (int n = 0; n < PASSES; n++) {
      PASS[n].prepare(views[repeat][PASS[n].view], scratch + repeat * SCRATCH + PASS[n].scratch);
      for (int axis = 0; axis < AXES - 1; axis++)
        end[axis] = most(end[axis], boxes[slot][n][axis][1] + PASS[n].lag[axis] + repeat * LAG[axis]);
    }
  }

  long front[2];
  for (front[1] = 0; front[1] < end[1]; front[1] += TILE)
    for (front[0] = 0; front[0] < end[0]; front[0] += BAND)
      for (int repeat = first; repeat < REPEATS; repeat++)
        for (int n = 0; n < PASSES; n++) {
          const Pass *pass = PASS + n;
          const long lag[2] = {pass->lag[0] + repeat * LAG[0], pass->lag[1] + repeat * LAG[1]};
          Box box;
          if (clip(&box, boxes[slot_of(repeat, first)][n], lag, front))
            pass->run(views[repeat][pass->view], scratch + repeat * SCRATCH + pass->scratch, box);
        }
  put_back(arrays, found);
}
