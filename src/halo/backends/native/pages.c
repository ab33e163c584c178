/* Moves large arrays to huge pages. A stencil in three dimensions works in so many small ones at
   once that their addresses crowd each other out of the CPU. */
#if HUGE_PAGES
#include <sys/mman.h>

enum { COLLAPSE = 25 }; /* MADV_COLLAPSE, which older headers lack and older kernels refuse */

/* The move costs a copy, and the arrays may be new in each call. So most calls do not try. */
static void ask_for_huge_pages(real *const *arrays) {
  static long calls, refused;
  if (take_next(&calls) % 15 != 2) return;
  const uintptr_t page = 2 << 20;
  for (int n = 0; n < ARRAYS && __atomic_load_n(&refused, __ATOMIC_RELAXED) < ARRAYS; n++) {
    const uintptr_t first = ((uintptr_t)arrays[n] + page - 1) & -page;
    const uintptr_t end = (uintptr_t)(arrays[n] + ELEMENTS[n]) & -page;
    if (!STACKED[n] && first < end && madvise((void *)first, end - first, COLLAPSE))
      take_next(&refused);
  }
}
#else
static void ask_for_huge_pages(real *const *arrays) { (void)arrays; }
#endif
