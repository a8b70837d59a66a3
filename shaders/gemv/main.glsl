// The entry point of the GEMV kernels, included last. The includer defines process_item(item).
void main() {
  uint item = gl_WorkGroupID.x;
  do {
    process_item(item);
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < ARGUMENT(ITEM_COUNT));
  leave_mark(ADDRESS_ARGUMENT(MARKS));
}
