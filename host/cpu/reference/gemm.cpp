#include "host/cpu/reference/gemm.h"

#include "host/core/parallel.h"
#include "host/cpu/reference/epilogue.h"
#include "host/cpu/reference/stored.h"
#include "host/cpu/reference/tile.h"

namespace anygemm::host {

void reference_gemm(const Problem& problem, const Operands& operands) {
  validate_plain(problem, operands);
  const Scalars scalars = scalars_of(problem);
  const TileGrid grid(problem);
  parallel_for(grid.size(), grid.operations_per_tile(), [&](uint64_t index) {
    const Tile tile = grid.at(index);
    TileSums sums = sum_tile(problem, operands, tile, Magnitudes::skip);
    Panel& result = sums.sums;
    const Panel c = read_tile(problem, operands, Operand::c, tile);
    const Panel bias = read_tile(problem, operands, Operand::bias, tile);
    for (size_t i = 0; i < result.rows(); ++i) {
      for (size_t j = 0; j < result.columns(); ++j) {
        const double sum = result.row(i)[j] * sums.a_scales[i] * sums.b_scales[j];
        result.row(i)[j] = activate(problem.activation, scalars.combine(sum, c.row(i)[j], bias.row(i)[j]));
      }
    }
    write_panel(problem, operands, tile.batch, tile.rows, tile.columns, result);
  });
}

}  // namespace anygemm::host
