import numpy as np
import pytest

from monitor.ground.evaluation.metrics import confusion, gain, performance

WEIGHTS = (0.6, 0.3, 0.1)

# K. Goebel, "Sensitivity of fusion performance to classifier model variations", in parts in 10,000.
TABLE_1 = [
    [9999, 0, 0, 0, 0, 0, 1],
    [7, 9991, 0, 0, 0, 1, 1],
    [1, 0, 9999, 0, 0, 0, 0],
    [11, 0, 0, 9985, 0, 4, 0],
    [56, 1, 1, 1, 9922, 15, 4],
    [57, 0, 7, 2, 1, 9922, 11],
    [0, 0, 0, 0, 0, 0, 10000],
]
TABLE_2 = [
    [9906, 6, 2, 3, 1, 56, 26],
    [87, 9813, 10, 6, 2, 65, 17],
    [62, 2, 9891, 1, 0, 36, 8],
    [157, 1, 6, 9655, 9, 140, 32],
    [242, 19, 21, 43, 9110, 435, 130],
    [235, 32, 69, 38, 13, 9435, 178],
    [9, 0, 0, 0, 0, 8, 9983],
]


@pytest.mark.parametrize(
    ("matrix", "table_4"),
    [(TABLE_1, [0.0001, 0.0019, 0.0026, 0.9991]), (TABLE_2, [0.0094, 0.0113, 0.0315, 0.9878])],
)
def test_goebels_table_4_to_its_last_digit(matrix, table_4):
    assert [round(value, 4) for value in performance(np.array(matrix), WEIGHTS)] == table_4


def test_a_class_that_never_occurs_is_left_out():
    matrix = confusion(np.array([0, 0, 0, 0, 2, 2]), np.array([0, 0, 0, 1, 2, 0]), 3)
    assert matrix.tolist() == [[3, 1, 0], [0, 0, 0], [1, 0, 1]]
    assert performance(matrix, (1, 0, 0)) == (0.25, 0.25, 0.375, 0.75)


def test_gain_is_the_share_of_the_way_to_perfect():
    assert gain(0.95, 0.8) == pytest.approx(0.75)
    assert gain(0.7, 0.8) == pytest.approx(-0.5)
    assert gain(1.0, 1.0) is None
