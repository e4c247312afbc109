"""The one matrix product behind the forward pass, the backward pass and the gradient.

At these sizes BLAS spends longer on checking and repacking its operands than on multiplying them.
"""

from typing import Any

from setpoint.models.kernels.simd import LANES, ONE_REGISTER, broadcast, fma, load, store, subroutine


@subroutine
def matmul(a: Any, a_steps: tuple[int, int], b: Any, out: Any, shape: tuple[int, int, int], add: bool) -> None:
    """out (rows, columns) = a (rows, depth) @ b (depth, columns), on top of what `out` holds if `add`.

    `shape` is (rows, depth, columns), with columns a multiple of LANES. `b` and `out` are contiguous, while
    a[i, k] lies at i * a_steps[0] + k * a_steps[1], so that `a` is transposed for free.
    """
    rows, depth, columns = shape
    row_step, depth_step = a_steps
    zero = broadcast(0.0)
    # Eight registers of independent sums hide the latency of two multiply-add units, and more would spill to memory.
    # That is four rows by two vectors, or by one where a vector takes several registers.
    for row in range(0, rows, 4):
        # Past the end the last row is worked again, which spares a loop for the remainder.
        row1, row2, row3 = min(row + 1, rows - 1), min(row + 2, rows - 1), min(row + 3, rows - 1)
        a0, a1, a2, a3 = row * row_step, row1 * row_step, row2 * row_step, row3 * row_step
        out0, out1, out2, out3 = row * columns, row1 * columns, row2 * columns, row3 * columns
        for left in range(0, columns, 2 * LANES if ONE_REGISTER else LANES):
            right = left + LANES
            left0 = left1 = left2 = left3 = right0 = right1 = right2 = right3 = zero
            if add:
                left0, left1 = load(out, out0 + left), load(out, out1 + left)
                left2, left3 = load(out, out2 + left), load(out, out3 + left)
            if ONE_REGISTER and right < columns:
                if add:
                    right0, right1 = load(out, out0 + right), load(out, out1 + right)
                    right2, right3 = load(out, out2 + right), load(out, out3 + right)
                for k in range(depth):
                    b_left, b_right, ak = load(b, k * columns + left), load(b, k * columns + right), k * depth_step
                    left0, right0 = fma(a[a0 + ak], b_left, left0), fma(a[a0 + ak], b_right, right0)
                    left1, right1 = fma(a[a1 + ak], b_left, left1), fma(a[a1 + ak], b_right, right1)
                    left2, right2 = fma(a[a2 + ak], b_left, left2), fma(a[a2 + ak], b_right, right2)
                    left3, right3 = fma(a[a3 + ak], b_left, left3), fma(a[a3 + ak], b_right, right3)
                store(out, out0 + right, right0)
                store(out, out1 + right, right1)
                store(out, out2 + right, right2)
                store(out, out3 + right, right3)
            else:
                for k in range(depth):
                    b_left, ak = load(b, k * columns + left), k * depth_step
                    left0, left1 = fma(a[a0 + ak], b_left, left0), fma(a[a1 + ak], b_left, left1)
                    left2, left3 = fma(a[a2 + ak], b_left, left2), fma(a[a3 + ak], b_left, left3)
            store(out, out0 + left, left0)
            store(out, out1 + left, left1)
            store(out, out2 + left, left2)
            store(out, out3 + left, left3)
