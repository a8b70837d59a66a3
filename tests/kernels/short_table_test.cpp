// Batched and routed GEMMs whose argument table lies in the push constants, and those just too large for
// that.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/shader_interface.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;
using cases::routed_problem;

enum class Table { in_push_constants, in_workspace };

void check_table(const Problem& problem, Table expected, uint32_t split = 1) {
  // One column a tile, so that routed columns are not sorted.
  const PlanOptions options = forcing(parse_kernel("vector-u1x1x4-w4x1x8-r2x1x1-b1").kernel, split);
  const bool has_pass =
      std::ranges::any_of(make_plan(problem, device().facts(), options).pipelines,
                          [](const PipelineKey& key) { return key.module == kTableModule; });
  CHECK(has_pass == (expected == Table::in_workspace));
  check_case(Case(problem, {.data = Data::exact}), options);
}

TEST_CASE("batches take no table pass up to divisors of 255", "[device]") {
  Problem problem = dense_problem(7, 3, 70, Type::f32);
  problem.alpha = -2;
  problem.batch_count = {7, 9};
  problem.a.batch_stride = {500, 1509};
  problem.b.batch_stride = {1333, 211};
  problem.d.batch_stride = {220, 23};
  problem.a.batch_divisor = {3, 2};
  problem.b.batch_divisor = {4, 5};
  check_table(problem, Table::in_push_constants);
  check_table(problem, Table::in_push_constants, 2);

  problem.batch_count = {1, 258};
  problem.b.batch_divisor = {1, 255};
  check_table(problem, Table::in_push_constants);
  problem.b.batch_divisor = {1, 256};
  check_table(problem, Table::in_workspace);
}

TEST_CASE("routing takes no table pass where its counts fit 16 bits and D has no gaps", "[device][experts]") {
  for (const cases::Layer layer : {cases::Layer{5, 4, 3, 2}, cases::Layer{5, 1, 3}, cases::Layer{5, 4, 1}})
    check_table(routed_problem(Type::f32, layer), Table::in_push_constants);

  const Problem usual = routed_problem(Type::f32, {5, 4, 3, 2});
  check_table(usual, Table::in_push_constants, 2);
  Problem problem = usual;
  problem.routing.id_stride[1] = 65535;
  check_table(problem, Table::in_push_constants);
  problem.routing.id_stride[1] = 65536;
  check_table(problem, Table::in_workspace);
  problem.routing.id_stride = {3, 1};
  check_table(problem, Table::in_workspace);

  problem = usual;
  problem.d.batch_stride[1] += 1;
  check_table(problem, Table::in_workspace);

  problem = usual;
  problem.m = problem.k = problem.a.batch_stride[0] = 4;
  problem.routing.experts = 65535;
  check_table(problem, Table::in_push_constants);
  problem.routing.experts = 65536;
  check_table(problem, Table::in_workspace);
}

}  // namespace
}  // namespace anygemm::test
