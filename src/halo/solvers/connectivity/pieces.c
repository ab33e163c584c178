/* Union-find on the nodes of a block. Node i is entry i + 1 of `parents`, and entry 0 is the root
   of all that is anchored. A parent never comes after its child. */

static inline int32_t root_of(int32_t *parents, int32_t entry) {
  while (parents[entry] != entry) entry = parents[entry] = parents[parents[entry]];
  return entry;
}

static inline void join(int32_t *parents, int32_t a, int32_t b) {
  if (parents[a] == parents[b]) return;
  const int32_t first = root_of(parents, a), second = root_of(parents, b);
  parents[first] = parents[second] = parents[a] = parents[b] = first < second ? first : second;
}

/* (words, own, anchored, each step's jump in the flat index, each step's reverse) -> roots */
EXPORT(find_pieces) {
  const int32_t *words = in[0]->data, *jumps = in[3]->data, *reverses = in[4]->data;
  const uint8_t *own = in[1]->data, *anchored = in[2]->data;
  const long nodes = elements(in[1]), steps = elements(in[3]);
  int32_t *parents = out[0]->data;
  parents[0] = 0;
  for (long i = 0; i < nodes; i++) parents[i + 1] = (words[i] & 1 & ~anchored[i]) * (i + 1);

  /* Each link is taken from its later end. A layer of nodes takes all steps while in cache. */
  enum { LAYER = 1024 };
  for (long from = 0; from < nodes; from += LAYER) {
    const long to = from + LAYER < nodes ? from + LAYER : nodes;
    for (long step = steps - 1; step > 0; step--) {
      const long jump = jumps[step], reverse = reverses[step];
      if (jump >= 0) continue;
      const int32_t *there = words + step / BITS * nodes, *back = words + reverse / BITS * nodes;
      const int bit = step % BITS, back_bit = reverse % BITS;
      for (long i = from > -jump ? from : -jump, j = i + jump; i < to; i++, j++) {
        if (parents[i + 1] == parents[j + 1]) continue;
        const int is_stated = there[i] >> bit | back[j] >> back_bit;
        if (is_stated & words[i] & words[j] & (own[i] | own[j]) & 1) join(parents, i + 1, j + 1);
      }
    }
  }
  for (long entry = 1; entry <= nodes; entry++) parents[entry] = parents[parents[entry]];
}
