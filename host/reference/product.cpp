#include "host/reference/product.h"

#include "host/plan/validate.h"
#include "host/reference/epilogue.h"
#include "host/reference/parallel.h"
#include "host/reference/tile.h"

namespace anygemm::host {

void reference_product(const Problem& problem, const Operands& operands) {
  validate(problem);
  validate(operand_needs(problem), operands);
  const Scalars scalars = scalars_of(problem);
  const TileGrid grid(problem);
  parallel_for(grid.size(), grid.steps_per_tile(), [&](uint64_t index) {
    const Tile tile = grid.at(index);
    Panel result = sum_tile(problem, operands, tile, Magnitudes::skip).sums;
    const Panel c = read_tile(problem, operands, Operand::c, tile);
    const Panel bias = read_tile(problem, operands, Operand::bias, tile);
    for (size_t i = 0; i < result.values().size(); ++i) {
      double& value = result.values()[i];
      value = activate(problem.activation, scalars.combine(value, c.values()[i], bias.values()[i]));
    }
    encode_rows(problem, operands, tile.batch, tile.rows, tile.columns, result);
  });
}

}  // namespace anygemm::host
