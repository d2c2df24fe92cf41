"""Judge the paper's forest on the paper's labels, leaving each dataset out of training in turn."""

from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.project import PAPER_VERDICT, Params, run_stage, say
from piper_automl.stages.train import LABEL, learn_as_in_paper
from piper_automl.stages.verdict import Verdict


def evaluate(params: Params) -> None:
    rows, features = read_meta_dataset()
    left_out = rows[["dataset", "structure"]].assign(predicted=0.0, measured=rows[LABEL])
    for _, own in rows.groupby("dataset"):
        left_out.loc[own.index, "predicted"] = learn_as_in_paper(rows.drop(own.index), features, params).predict(own)
    verdict = Verdict(left_out)
    verdict.write(PAPER_VERDICT)
    say("Left out: Spearman {spearman:.2f}, regret {regret:.4f}, random {random_regret:.4f}".format(**verdict.metrics))


if __name__ == "__main__":
    run_stage(evaluate)
