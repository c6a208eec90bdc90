"""The notebooks' exercises, by name. Their solutions are in `notebooks/solutions`."""

from pglab.course.exercises import critics, estimators, practice

EXERCISES = estimators.EXERCISES | critics.EXERCISES | practice.EXERCISES
