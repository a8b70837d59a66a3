// The arithmetic of the kernels that are compiled twice: with the device's own operations for the level
// `run`, and with PORTABLE for the other two. as_stored() goes round each result that a node would store.
#ifdef PORTABLE
#define product_of pinned_product
#define sum_of pinned_sum
#define as_stored canonical
bool is_less(float x, float y) { return are_less(vec4(x), vec4(y)).x; }
#else
vec4 product_of(vec4 x, vec4 y) {
  precise vec4 product = x * y;
  return product;
}

vec4 sum_of(vec4 x, vec4 y) {
  precise vec4 sum = x + y;
  return sum;
}

#define as_stored(x) (x)
bool is_less(float x, float y) { return x < y; }
vec4 absolute(vec4 x) { return abs(x); }
vec4 negated(vec4 x) { return -x; }
#endif
