"""Finds a judge that agrees better with the labels, and proves it on labels that were held out.

`align_judge.align` loads the labelled answers, which `split` divides. `fit` and `prompt_search`
propose candidates from the working part only. `proof` then compares the best one with the original
judge on the held-out part.
"""
