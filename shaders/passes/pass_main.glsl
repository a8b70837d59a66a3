// The entry point of the passes round a product, included last. The includer defines pass_items() and
// take_item(item). There are never more workgroups than items.
void main() {
  uint item = gl_WorkGroupID.x;
  do {
    take_item(item);
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < pass_items());
  leave_mark(args.marks);
}
