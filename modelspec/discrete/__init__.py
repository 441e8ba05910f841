"""Discrete unknowns: summed out of the density exactly, and drawn again given the other parameters.

| module           | step                                                                            |
|------------------|---------------------------------------------------------------------------------|
| `change_points`  | turns a continuous parameter that is only compared with data into a discrete one |
| `unknowns`       | lists the values that each element can take                                     |
| `lines`          | finds the log densities that read those elements                                |
| `substitution`   | writes an expression out for given rows and given values of the elements        |
| `tables`         | gives each row of a line its log density for all values of what it reads        |
| `elimination`    | sums the elements out, many at a time                                           |
| `summing_out`    | the rewrite: a model with that sum in place of the lines                        |
| `indicators`     | makes a `Mixture` prior of an unknown that only picks a prior                   |
| `conditional`    | draws the elements, in the reverse of that order                                |
| `cuts`           | where a count with no upper end is cut                                          |
| `chances`        | the chance of each term, by a pass back through the sum                         |
| `export`         | what PyMC needs of a model whose discrete unknowns are left in                  |
| `scores`         | the density of a row given the other rows                                       |
| `mixtures`       | each element's chance of each part of a `Mixture`                               |
"""
