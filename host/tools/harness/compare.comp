#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

// Compares several results of one product, bit for bit, with the one that the reference checks. That is read
// once for all of them. comparer.h describes the arguments and the findings.

layout(local_size_x = 128) in;
#define THREAD gl_LocalInvocationID.x

#include "common/address.glsl"

layout(buffer_reference, buffer_reference_align = 4) buffer Findings {
  uint workgroups_ended;
  uint has_mismatch, wrong_words, product, index, found, expected;
  uint has_dropped, dropped_product, workgroups_ran, workgroups_expected;
};

layout(push_constant) uniform Arguments {
  Address expected, results, marks, findings;
  uvec2 pitch;
  uint count, first_product;
  uint words, first_vector, end_vector, edge_vectors;
  uint workgroups_each;
}
args;

const uint POISON = 0xFFFFFFFFu;

void check_marks() {
  Findings findings = Findings(args.findings);
  for (uint result = THREAD; result < args.count; result += gl_WorkGroupSize.x) {
    uint ran = atomicExchange(Words(args.marks).at[result], 0u);
    if (ran != args.workgroups_each && atomicExchange(findings.has_dropped, 1u) == 0u) {
      findings.dropped_product = args.first_product + result;
      findings.workgroups_ran = ran;
      findings.workgroups_expected = args.workgroups_each;
    }
  }
}

void main() {
  if (gl_WorkGroupID.x == 0u && args.first_vector == 0u) check_marks();

  // Kept in registers, since a wholly wrong result would take seconds of atomics on one word.
  uint wrong_words = 0u;
  uvec4 example = uvec4(0u);
  uint vectors = (args.words - 1u) / 4u + 1u;
  uint stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
  for (uint vector = args.first_vector + gl_GlobalInvocationID.x; vector < args.end_vector;
       vector += stride) {
    uvec4 expected = Words4(advance(args.expected, vector, 16u)).at[0];
    uvec4 inside = uvec4(lessThan(uvec4(vector * 4u) + uvec4(0u, 1u, 2u, 3u), uvec4(args.words)));
    bool is_edge = vector < args.edge_vectors || vector + args.edge_vectors + 1u >= vectors;
    Address place = advance(args.results, vector, 16u);
    for (uint result = 0u; result < args.count; ++result) {
      uvec4 found = Words4(place).at[0];
      uvec4 wrong = uvec4(notEqual(found, expected)) & inside;
      if (wrong != uvec4(0u)) {
        uint lane = wrong.x != 0u ? 0u : wrong.y != 0u ? 1u : wrong.z != 0u ? 2u : 3u;
        if (wrong_words == 0u) {
          example = uvec4(args.first_product + result, vector * 4u + lane, found[lane], expected[lane]);
        }
        wrong_words += wrong.x + wrong.y + wrong.z + wrong.w;
      }
      if (is_edge) Words4(place).at[0] = uvec4(POISON);
      place = wide_sum(place, args.pitch);
    }
  }

  Findings findings = Findings(args.findings);
  if (wrong_words != 0u) {
    // The count stops well short of wrapping round.
    if (atomicAdd(findings.wrong_words, wrong_words) >= 0x80000000u)
      atomicMin(findings.wrong_words, 0x80000000u);
    if (atomicExchange(findings.has_mismatch, 1u) == 0u) {
      findings.product = example.x;
      findings.index = example.y;
      findings.found = example.z;
      findings.expected = example.w;
    }
  }
  leave_mark(args.findings);
}
