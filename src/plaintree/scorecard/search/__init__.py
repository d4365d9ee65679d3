"""Fit a scorecard: one table for each column, and a few for pairs.

| Stage | File | What it does |
|---|---|---|
| 1 | `axes` | Lays round knots and fine bins on each column, from the inputs alone |
| 2 | `screening` | Finds the columns, cliffs and pairs that the residuals ask for |
| 3 | `reference` | Fits them as detailed, smoothed tables (`terms`), and drops those that do not pay |
| 4 | `shortening` | Takes away the cheapest line again and again, keeping as close to the reference as it can |
| 5 | `path` | Scores every size on held-out rows, and writes one out as lines |
| 6 | `finishing` | Gives the lines their limits, round numbers and counts; or refits them |

Rows are seen only through the sums of `sums`, under the loss and link of `objective`.
"""
