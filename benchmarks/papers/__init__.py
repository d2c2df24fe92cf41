"""The experiments of the PIPER paper and the BLDS poster. docs/figures.md gives their results.

Rows. A stratified 20% of each table stays untouched. The rest is split 70/30, as in the papers, and every system
selects on that 30%. The paper seems to report the score that it selected on, so both are given. No system refits, so
models train on 56% of the rows, against the papers' 70%. Gaps get the most frequent value, and categories are one-hot.

Statistics. Runs are averaged within a dataset. Each interval is a 95% t interval across datasets, with no correction
for the number of comparisons. Rank over time is the mean rank at seven times, from 1/64 of the budget to all of it. A
system with no answer yet counts as an error of 1, or an AUROC of 0.5. The systems that are compared on a dataset always
share a machine.

What limits the verdicts on the PIPER paper:

- The paper does not say how well its surrogate does, or name the datasets that it learned from.
- It gives no ranges. Our forests have 12 to 48 trees and our boosting 8 to 30 rounds, to fit two cores.
- PIPER_Z has 2.5 seconds for a structure, where the paper's had 10 minutes.
- TPOT 1.1 searches graphs of up to 8 of the same operators, with a population of 50. It finishes far fewer trials, so
  its place reflects its engine as well as its search. It fits an inner estimator four times to our three, and starts
  from random parameters. Its cache and its steady-state search are off, since they give it no more trials.

What limits those on the poster:

- It names neither datasets nor operators, so the 3,072 pipelines are our choice. Stages of 8, 8, 6 and 8 give its 26
  neighbours at discrepancy 1, and 278 within 2, where it prints 272.
- The runs are replays on a simulated clock, with one split. An optimizer pays the recorded seconds, and nothing for
  proposing.
- Operators stay at their defaults, and a minute covers a fifth of DAUB's bootstrap.
- A trial on 100 rows still predicts every validation row, so samples save less than their size suggests. The poster's
  claims may hold on larger tables.

Running. Each experiment takes about an hour on two cores, and goes on from its runs.jsonl, so in a clone it only
reports. It logs an MLflow run for each system. Pass options as ARGS="--help". After a change to the code, measure
afresh with --output. The papers' own scale, --full, takes thousands of hours and has not been run to its end.
"""
