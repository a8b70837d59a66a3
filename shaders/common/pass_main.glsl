// The entry point of every kernel that has no K loop, included last. The includer defines pass_items() and
// process_item(item). There are never more workgroups than items.
void main() {
  uint item = gl_WorkGroupID.x;
  do {
    process_item(item);
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < pass_items());
  leave_mark(args.marks);
}
