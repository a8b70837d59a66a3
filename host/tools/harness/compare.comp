#version 460
// Compares several results of one workload, bit for bit, with the one that the reference checks. That is read
// once for all of them. An item is one vector for each invocation. comparison.h describes the arguments.
#extension GL_GOOGLE_include_directive : require

#include "tool_kernel.glsl"

layout(buffer_reference, buffer_reference_align = 4) buffer Findings {
  uint has_mismatch, wrong_words, run, index, found, expected;
  uint has_dropped, dropped_run, workgroups_ran, workgroups_expected;
};

layout(push_constant) uniform Arguments {
  LIBRARY_ARGUMENTS;
  Address expected, results, findings, result_marks;
  uvec2 stride;
  uint count, first_run, words, edge_vectors, workgroups_each;
}
args;

const uint POISON = 0xFFFFFFFFu;

void check_marks() {
  Findings findings = Findings(args.findings);
  for (uint result = THREAD; result < args.count; result += gl_WorkGroupSize.x) {
    uint ran = atomicExchange(Words(args.result_marks).at[result], 0u);
    if (ran != args.workgroups_each && atomicExchange(findings.has_dropped, 1u) == 0u) {
      findings.dropped_run = args.first_run + result;
      findings.workgroups_ran = ran;
      findings.workgroups_expected = args.workgroups_each;
    }
  }
}

void main() {
  if (gl_WorkGroupID.x == 0u && args.first_item == 0u && args.result_marks != uvec2(0u)) check_marks();

  // Kept in registers, since a wholly wrong result would take seconds of atomics on one word.
  uint wrong_words = 0u;
  uvec4 example = uvec4(0u);
  uint vectors = (args.words - 1u) / 4u + 1u;
  FOR_EACH_ITEM(item) {
    uint vector = item * gl_WorkGroupSize.x + THREAD;
    if (vector >= vectors) break;
    uvec4 expected = Words4(advance(args.expected, vector, 16u)).at[0];
    uvec4 inside = uvec4(lessThan(uvec4(vector * 4u) + uvec4(0u, 1u, 2u, 3u), uvec4(args.words)));
    bool is_edge =
        args.edge_vectors != 0u && (vector < args.edge_vectors || vector + args.edge_vectors + 1u >= vectors);
    Address place = advance(args.results, vector, 16u);
    for (uint result = 0u; result < args.count; ++result) {
      uvec4 found = Words4(place).at[0];
      uvec4 wrong = uvec4(notEqual(found, expected)) & inside;
      if (wrong != uvec4(0u)) {
        uint lane = wrong.x != 0u ? 0u : wrong.y != 0u ? 1u : wrong.z != 0u ? 2u : 3u;
        if (wrong_words == 0u) {
          example = uvec4(args.first_run + result, vector * 4u + lane, found[lane], expected[lane]);
        }
        wrong_words += wrong.x + wrong.y + wrong.z + wrong.w;
      }
      if (is_edge) Words4(place).at[0] = uvec4(POISON);
      place = wide_sum(place, args.stride);
    }
  }

  Findings findings = Findings(args.findings);
  if (wrong_words != 0u) {
    // The count stops well short of wrapping round.
    if (atomicAdd(findings.wrong_words, wrong_words) >= 0x80000000u)
      atomicMin(findings.wrong_words, 0x80000000u);
    if (atomicExchange(findings.has_mismatch, 1u) == 0u) {
      findings.run = example.x;
      findings.index = example.y;
      findings.found = example.z;
      findings.expected = example.w;
    }
  }
  leave_mark(args.marks);
}
