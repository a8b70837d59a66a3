#include "host/core/text.h"
#include "host/tools/cli/commands.h"
#include "host/tools/common/flag_values.h"

// The flags of `anygemm multiply` and `anygemm plan`.

namespace anygemm::host {
namespace {

using Text = FlagSet::Text;

bool is_element(Type type) { return !is_quantized(type); }
bool is_input_element(Type type) { return is_element(type) && type != Type::i32; }
bool is_input(Type type) { return type != Type::i32; }

// Either case is accepted, because ggml writes the names of its formats in capitals.
template <typename Target>
Flag add_type(FlagSet flags, Text name, Text help, bool (*is_offered)(Type), Target& type) {
  Choices<Type> choices;
  for (const TypeInfo& row : kTypes) {
    if (is_offered(row.type)) choices.emplace_back(row.name, row.type);
  }
  return flags.add_parsed(name, names_of(choices), help, type, [choices](Text flag, Text text) {
    return parse_choice(flag, ascii_lower_case(text), choices);
  });
}

void add_narrowing(FlagSet flags, Narrowing& narrowing) {
  const std::string name = "--allow-narrowing";
  const Choices<bool Narrowing::*> choices{{"f16", &Narrowing::f16},
                                           {"bf16", &Narrowing::bf16},
                                           {"int8", &Narrowing::int8},
                                           {"f16-pairs", &Narrowing::f16_pairs}};
  const auto allow = [name, choices, &narrowing](FlagSet::Texts texts) {
    for (Text text : texts) narrowing.*parse_choice(name, text, choices) = true;
  };
  flags.add_list(name, names_of(choices), "Let inputs be rounded to these types, for speed", allow)
      .split_at_commas();
}

ExpertCounts parse_experts(Text name, Text text) {
  const std::vector<uint64_t> counts = parse_counts(name, text, 2, 2);
  if (counts[0] == 0) refuse(name + " needs at least one expert");
  return {.count = counts[0], .used = counts[1]};
}

// Without input files, these flags say what the files' shapes would. The last one is --experts.
std::array<Flag, 4> add_synthetic_flags(FlagSet flags, GemmFlags& gemm) {
  return {
      flags.add_choice<uint32_t>("--group-size",
                                 "How many weights of a row of w4, w8 or fp8 share a scale; by default 128",
                                 {{"32", 32}, {"64", 64}, {"128", 128}, {"row", 0}}, gemm.group_size),
      flags.add_choice<uint32_t>("--group-rows", "How many rows of fp8 share a scale; by default 1",
                                 {{"1", 1}, {"128", 128}, {"all", 0}}, gemm.group_rows),
      flags.add_switch("--zero-points", "Give the weight groups of w4 or w8 zero points", gemm.zero_points),
      flags.add_parsed("--experts", "COUNT,USED", "Route each of N tokens to USED of COUNT experts",
                       gemm.experts, parse_experts)};
}

void add_gemm_flags(FlagSet flags, GemmFlags& gemm) {
  flags.add_switch("--trans-a", "Transpose A", gemm.transposes.a);
  flags.add_switch("--trans-b", "Transpose B", gemm.transposes.b);
  add_type(flags, "--a-format", "A holds quantized weights in this format", is_quantized, gemm.a_format);
  add_type(flags, "--out-type",
           "The result's type; by default f32, f64 for f64 inputs, or i32 for unscaled i8", is_element,
           gemm.out_type);
  add_narrowing(flags, gemm.narrowing);
  flags.add_switch("--pack", "Prepack A on the device first, as an engine does with its weights", gemm.pack);
  flags.add_choice<Determinism>(
      "--determinism",
      "Give the same bits in every run (the default), at every batch size, or on every device",
      {{"run", Determinism::run}, {"batch", Determinism::batch}, {"portable", Determinism::portable}},
      gemm.determinism);
  flags.add_value("--kernel", "NAME",
                  "Force a kernel as `plan` names it, or a kernel family: scalar, vector, matrix, dot, gemv "
                  "or gemv_matrix",
                  [&](Text text) { gemm.planning.forced_kernel = text; });
  flags.add_parsed("--workspace-limit", "SIZE", "The most scratch memory to use, such as 64MiB",
                   gemm.planning.workspace_limit, parse_bytes);
}

}  // namespace

void add_multiply_flags(FlagSet flags, MultiplyRequest& request) {
  flags.add_file("A", "The left matrix, a .npy file", request.a);
  flags.add_file("B", "The right matrix, a .npy file", request.b);
  flags.add_file("-o,--output", "The .npy file for the result", request.output);
  const auto parse_sizes = [](Text name, Text text) {
    const std::vector<uint64_t> sizes = parse_counts(name, text, 3, 3);
    return std::array{sizes[0], sizes[1], sizes[2]};
  };
  flags
      .add_parsed("--random", "M,N,K", "Multiply random matrices from a fixed seed, instead of files",
                  request.random, parse_sizes)
      .excludes("A");
  add_type(flags, "--type", "The type of the random matrices; by default f32", is_input_element,
           request.random_type)
      .needs("--random");
  for (Flag flag : add_synthetic_flags(flags, request.gemm)) flag.needs("--random");
  for (Flag flag :
       {flags.add_file("--a-scales",
                       "Scales for the rows of an int8 A, or the weight groups of w4, w8 or fp8",
                       request.a_scales),
        flags.add_file("--a-zeros", "Zero points for the weight groups of w4 or w8", request.a_zeros),
        flags.add_file("--b-scales", "Scales for the columns of an int8 B", request.b_scales),
        flags.add_file("--ids", "Each token's experts, as int32 of shape (tokens, used)", request.ids)})
    flag.excludes("--random");
  flags.add_parsed("--alpha", "X", "Multiply A @ B by this; by default 1", request.alpha, parse_finite);
  flags.add_file("--c", "A .npy file to add, broadcast to the result's shape", request.c);
  flags.add_parsed("--beta", "X", "Multiply C by this; by default 1", request.beta, parse_finite);
  flags.add_file("--bias", "A .npy vector to add", request.bias);
  flags
      .add_choice<Bias>("--bias-per", "The bias has one value per row, or (by default) per column",
                        {{"row", Bias::per_row}, {"column", Bias::per_column}}, request.bias_per)
      .needs("--bias");
  flags.add_choice<Activation>(
      "--activation", "Apply this function to the result",
      {{"relu", Activation::relu}, {"gelu", Activation::gelu}, {"silu", Activation::silu}},
      request.activation);
  add_gemm_flags(flags, request.gemm);
  flags.add_switch("--check", "Check the result against the f64 reference", request.check);
  flags.add_limits(request.limits);
  flags.add_trace(request.trace);
}

void add_plan_flags(FlagSet flags, PlanRequest& request) {
  const auto add_size = [&](Text name, Text help, uint64_t& size) {
    flags.add_value(name, "", help, [name, &size, &request](Text text) {
      if (normalized(text).starts_with("attention"))
        refuse("an attention's shape goes in quotes after --shape");
      size = parse_count(name, text);
      ++request.sizes_given;
    });
  };
  add_size("M", "Rows of the result", request.sizes[0]);
  add_size("N", "Columns of the result", request.sizes[1]);
  add_size("K", "Columns of op(A), and rows of op(B)", request.sizes[2]);
  add_type(flags, "--type", "The type of both A and B; by default f32", is_input_element, request.type);
  Flag a_type = add_type(flags, "--a-type", "The type of A alone", is_input, request.a_type);
  add_type(flags, "--b-type", "The type of B alone", is_input_element, request.b_type);
  flags.add_choice<Layout>("--layout", "Row-major (by default) or column-major matrices",
                           {{"row", Layout::row_major}, {"column", Layout::column_major}}, request.layout);
  flags.add_value("--batch", "INNER[,OUTER]", "How many GEMMs the batch has; by default 1", [&](Text text) {
    const std::vector<uint64_t> counts = parse_counts("--batch", text, 1, 2);
    request.batch_count = {counts[0], counts.size() > 1 ? counts[1] : 1};
  });
  add_synthetic_flags(flags, request.gemm).back().excludes("--batch");
  add_gemm_flags(flags, request.gemm);
  a_type.excludes("--a-format");
  Flag shape = flags.add_value("--shape", "TEXT",
                               "Plan this shape, such as 'attention 512x16384 heads=32/8 dims=128x128'",
                               [&](Text text) { request.shape = text; });
  for (const char* name : {"M", "--type", "--a-type", "--b-type", "--layout", "--batch", "--group-size",
                           "--group-rows", "--zero-points", "--experts", "--trans-a", "--trans-b",
                           "--a-format", "--out-type", "--allow-narrowing", "--pack", "--determinism"})
    shape.excludes(name);
  flags.add_parsed("--load-limit", "PERCENT", "Plan for this limit on the workgroups in flight",
                   request.limits.load_percent, parse_load_percent);
  flags.add_parsed(
      "--time-budget", "TIME", "Cut the work into slices for this longest submission, such as 20ms",
      request.limits.budget_seconds, [](Text name, Text text) { return parse_budget(name, text, "ms"); });
  flags.add_file("--device-file", "Plan for a device saved by `devices --json` or by `conform`",
                 request.device_file);
}

}  // namespace anygemm::host
