"""Aligning DBP15K's Chinese and English graphs, from structure alone.

One `sane search --budget 3m` with seed 0. Of the 15,000 pairs, 25% train, 5% validate and 70% test. Test pairs are
ranked among the 10,500 test counterparts, and validation pairs among all entities without a training pair. "Models"
is the mean ± standard deviation of the final trainings. The ensemble and the gap to the searched ensemble have
standard errors over entities. GCN-Align is the command's own baseline; [gcn_align.md](gcn_align.md) trains it on all
30%. The searched model grows its anchors from its own guesses and balances its scores, so it belongs with the
iterative methods.
"""

from functools import partial

from common import publish, remembered
from rankings import searched_file, standings


def main():
    result = remembered("alignment", "dbp15k_zh_en", partial(searched_file, "dbp15k_zh_en", "--budget", "3m"))
    others = ["hits@10", "mrr", "hits@1 reversed", "hits@10 reversed"]
    publish("alignment", "Entity alignment", __doc__, *standings(result, others))


if __name__ == "__main__":
    main()
