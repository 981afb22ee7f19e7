"""Averaging a graph over people and their tastes. There are three ways, for three kinds of job.

`expectation` gives a mean for every task at one set of parameters, in a kernel.
`points` and `rows` cross a few distinct tasks with a quadrature, in numpy.
`cases` and `batch` pair each task with its own tastes, for many sets of parameters.
"""
