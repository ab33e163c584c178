/* Runs a sweep's passes band by band, each its lag behind the front.
   The generator defines the constants before this, and PASS after. */

typedef struct {
  long from[3], to[3];
  int is_first; /* the pass has done no band before this one, so its rings are empty */
} Box;

typedef struct {
  void (*prepare)(real *const *arrays, real *scratch);
  void (*run)(real *const *arrays, real *scratch, const Box *box);
  long lag[2], scratch;
  int view; /* which order the arrays are in, after the swaps of the passes before */
  int count;
  const int *uses; /* which of the arrays its functions take */
  real *constants; /* and they take these last */
} Pass;

static const Pass PASS[PASSES];

typedef const int32_t Boxes[REPEATS][PASSES][AXES][2];

typedef struct {
  real *views[VIEWS][ARRAYS];
  const int32_t (*boxes)[AXES][2];
} Repeat;

/* The part of a pass's box that lies in a part of the front. */
static int clip(Box *box, const int32_t range[AXES][2], const long lag[2], const Box *front) {
  for (int axis = 0; axis < AXES; axis++) {
    box->from[axis] = range[axis][0];
    box->to[axis] = range[axis][1];
    if (axis < AXES - 1) {
      box->from[axis] = most(box->from[axis], front->from[axis] - lag[axis]);
      box->to[axis] = least(box->to[axis], front->to[axis] - lag[axis]);
    }
    if (box->from[axis] >= box->to[axis]) return 0;
  }
  box->is_first = box->from[0] == range[0][0];
  return 1;
}

static real **arrays_of(const Pass *pass, const Repeat *repeat, real **room) {
  for (int n = 0; n < pass->count; n++) room[n] = repeat->views[pass->view][pass->uses[n]];
  room[pass->count] = pass->constants;
  return room;
}

static void prepare_tables(const Repeat *repeats, long depth, real *scratch) {
  real *room[ARRAYS + 1];
  for (long r = 0; r < depth; r++)
    for (const Pass *pass = PASS; pass < PASS + PASSES; pass++)
      pass->prepare(arrays_of(pass, repeats + r, room), scratch + r * SCRATCH + pass->scratch);
}

static void run_band(const Repeat *repeats, long depth, real *scratch, const Box *front) {
  real *room[ARRAYS + 1];
  for (long r = 0; r < depth; r++)
    for (int n = 0; n < PASSES; n++) {
      const Pass *pass = PASS + n;
      const long lag[2] = {pass->lag[0] + r * LAG[0], pass->lag[1] + r * LAG[1]};
      Box box;
      if (clip(&box, repeats[r].boxes[n], lag, front))
        pass->run(arrays_of(pass, repeats + r, room), scratch + r * SCRATCH + pass->scratch, &box);
    }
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

/* Lists the repeats from `first` on. It leaves in `found` where each array's values will end. */
static void list_repeats(Repeat *repeats, real *const *arrays, real **found, Boxes boxes, int first) {
  memcpy(found, arrays, ARRAYS * sizeof *found);
  for (int r = first; r < REPEATS; r++) {
    Repeat *repeat = repeats + r - first;
    const int slot = slot_of(r, first);
    repeat->boxes = boxes[slot];
    for (int view = 0; view < VIEWS; view++)
      for (int n = 0; n < ARRAYS; n++)
        repeat->views[view][n] = STACKED[n] ? arrays[n] + slot * ELEMENTS[n] : found[VIEW[view][n]];
    memcpy(found, repeat->views[VIEWS - 1], ARRAYS * sizeof *found);
  }
}
