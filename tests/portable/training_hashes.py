"""Draws the cases of host/cpu/portable/training_cases.txt and hashes their results under operations.py.

Run as a program, it writes the hashes into that file.
"""

import numpy as np
import operations
from definition import stored_bits
from hashes import CASES_FILE, Case, write_hashes

TRAINING_CASES_FILE = CASES_FILE.with_name("training_cases.txt")


class TrainingCase(Case):
    def along_last_axis(self, key):
        outer, length, inner = map(int, self.parts("shape"))
        x = self.values(key, "f32", outer, length * inner).astype(np.float64)
        x = x.reshape(outer, length, inner).swapaxes(1, 2)
        return x / 3 if "thirds" in self.settings else x

    @np.errstate(all="ignore")
    def result(self):
        name = self.settings["op"].replace("-", "_")
        if name != "ordered_sum":
            x = self.values("x", "f32", *map(int, self.parts("shape")))
            return stored_bits(getattr(operations, name)(x), "f32")
        factors = self.along_last_axis("y") if "y" in self.settings else 1
        sums = operations.ordered_sum(self.along_last_axis("x"), factors)
        return np.ascontiguousarray(sums).view(np.uint64)


if __name__ == "__main__":
    write_hashes(TRAINING_CASES_FILE, TrainingCase)
