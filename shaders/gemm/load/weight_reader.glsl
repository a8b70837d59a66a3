// Loads A's tile of quantized weights into registers, a step at a time. The includer defines A_SUB_BLOCKS,
// which one invocation loads in a step, and A_sub_block_place(i), the row and sub-block of each.

SubBlock A_sub_blocks[A_SUB_BLOCKS];
Source A_blocks;
const bool A_can_prefetch = true;

void A_start_reading(Source source) { A_blocks = source; }

void A_read_sub_blocks() {
  UNROLLED(i, A_SUB_BLOCKS) {
    uvec2 place = A_sub_block_place(i);
    A_sub_blocks[i] = read_sub_block(A_blocks, place.x, A_blocks.first_k / SUB_BLOCK_LENGTH + place.y);
  }
  A_blocks.first_k += STEP_STRIDE;
}

#ifndef MMA_F16
void A_prefetch() { A_read_sub_blocks(); }
void A_load_checked() { A_read_sub_blocks(); }
#endif
